package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// ErrLeaseLost says that a lease has been released or has passed on, or that its task is no longer ready.
var ErrLeaseLost = errors.New("the lease is lost")

// Want is the tasks that a principal asks for. An empty Task means any of its own.
type Want struct {
	Principal, Topology, Task string
}

// Lease keeps other claims away from one turn of a task. It passes on only when another claim takes that turn.
type Lease struct {
	Run, Turn string
	// Nonce tells it from the turn's other leases.
	Nonce  string
	Holder string
}

// wantedTeam is the condition that the team t does what w wants.
const wantedTeam = `t.topology = w.topology AND t.task <> '' AND w.task IN ('', t.task, t.base_task) AND w.principal = ANY(t.principals)`

// claimable is the condition that a row of ready_tasks may be leased.
const claimable = `NOT under_way AND leased_until <= now()`

// claimCandidates is how many of the oldest tasks a claim tries. It is more than the claims that can run at once.
const claimCandidates = "128"

// LeaseOldest leases the wanted task that has been ready longest, or returns ErrNotFound.
func (r *Runs) LeaseOldest(ctx context.Context, want Want, nonce string, length time.Duration) (lease Lease, until time.Time, err error) {
	lease = Lease{Nonce: nonce, Holder: want.Principal}
	// Candidates are chosen without a lock, since one that is locked and not taken would be hidden from other claims.
	err = byIndex{r.db}.row(ctx, `UPDATE ready_tasks SET lease = $4, leased_by = $1, leased_until = now() + $5::bigint * interval '1 microsecond'
		WHERE (run, turn) = (
			SELECT free.* FROM (
				SELECT r.* FROM (VALUES ($1::text, $2::text, $3::text)) w (principal, topology, task) JOIN teams t ON `+wantedTeam+`,
				LATERAL (SELECT run, turn, ready_since, rank FROM ready_tasks WHERE team = t.id AND `+claimable+`
					ORDER BY ready_since, rank LIMIT `+claimCandidates+`) r
				ORDER BY ready_since, rank LIMIT `+claimCandidates+`) oldest,
			LATERAL (SELECT run, turn FROM ready_tasks WHERE run = oldest.run AND turn = oldest.turn AND `+claimable+`
				FOR NO KEY UPDATE SKIP LOCKED) free
			LIMIT 1)
		RETURNING run, turn, leased_until`, want.Principal, want.Topology, want.Task, nonce, length.Microseconds()).Scan(&lease.Run, &lease.Turn, &until)
	return lease, until, while("claiming a task", err)
}

// Satisfiable picks the wants for which there is a task to claim.
func (r *Runs) Satisfiable(ctx context.Context, wants []Want) ([]Want, error) {
	found, err := collect(ctx, byIndex{r.unconfirmed}, pgx.RowToStructByPos[Want], `SELECT w.*
		FROM unnest($1::text[], $2::text[], $3::text[]) w (principal, topology, task),
		LATERAL (SELECT FROM teams t, LATERAL (SELECT FROM ready_tasks WHERE team = t.id AND `+claimable+` ORDER BY ready_since LIMIT 1) r
			WHERE `+wantedTeam+` LIMIT 1) one`,
		column(wants, func(w *Want) string { return w.Principal }),
		column(wants, func(w *Want) string { return w.Topology }),
		column(wants, func(w *Want) string { return w.Task }))
	return found, while("looking for ready tasks", err)
}

// heldLease is the condition that a row of ready_tasks has the lease that $1 to $4 give.
const heldLease = `run = $1 AND turn = $2 AND lease = $3 AND leased_by = $4`

// ExtendLease makes a lease last so long from now, or returns ErrLeaseLost.
func (r *Runs) ExtendLease(ctx context.Context, l Lease, length time.Duration) (until time.Time, err error) {
	err = byIndex{r.db}.row(ctx, `UPDATE ready_tasks SET leased_until = now() + $5::bigint * interval '1 microsecond' WHERE `+heldLease+` RETURNING leased_until`,
		l.Run, l.Turn, l.Nonce, l.Holder, length.Microseconds()).Scan(&until)
	if errors.Is(err, pgx.ErrNoRows) {
		return until, ErrLeaseLost
	}
	return until, while("extending a lease", err)
}

// ReleaseLease ends a lease, unless it is lost already.
func (r *Runs) ReleaseLease(ctx context.Context, l Lease) error {
	err := byIndex{r.db}.exec(ctx, `UPDATE ready_tasks SET lease = '', leased_by = '', leased_until = '-infinity' WHERE `+heldLease, l.Run, l.Turn, l.Nonce, l.Holder)
	return while("releasing a lease", err)
}

// queueLeaseCheck finds out whether an append's lease is held, and keeps it from passing on until the commit.
func (w *runWrite) queueLeaseCheck(b *pgx.Batch) {
	if l := w.Lease; l != nil {
		b.Queue(`SELECT EXISTS (SELECT FROM ready_tasks WHERE `+heldLease+` FOR NO KEY UPDATE)`, l.Run, l.Turn, l.Nonce, l.Holder).
			QueryRow(func(row pgx.Row) error { return row.Scan(&w.leaseHeld) })
	}
}

// TaskCursor is a task's place in the order of readiness. The zero cursor is before all.
type TaskCursor struct {
	ReadySince time.Time
	Rank       int
	Run, Turn  string
}

// ListedTask is a ready task with the lease that is running on it, if one is.
type ListedTask struct {
	TaskCursor
	LeasedBy    string
	LeasedUntil *time.Time
}

// ReadyTasks reads a page of the wanted tasks, oldest first, without effects. Here an empty topology means any.
func (r *Runs) ReadyTasks(ctx context.Context, want Want, after TaskCursor, limit int) ([]ListedTask, error) {
	list, err := collect(ctx, byIndex{r.db}, pgx.RowToStructByPos[ListedTask], `SELECT r.ready_since, r.rank, r.run, r.turn,
			CASE WHEN leased_until > now() THEN leased_by ELSE '' END, CASE WHEN leased_until > now() THEN leased_until END
		FROM teams t, LATERAL (SELECT * FROM ready_tasks WHERE team = t.id AND NOT under_way
			AND ready_since >= $4 AND (ready_since, rank, run, turn) > ($4, $5, $6, $7)
			ORDER BY ready_since, rank FETCH FIRST ($8::bigint) ROWS WITH TIES) r
		WHERE $1 = ANY(t.principals) AND $2 IN ('', t.topology) AND t.task <> '' AND $3 IN ('', t.task, t.base_task) AND NOT t.effect
		ORDER BY r.ready_since, r.rank, r.run, r.turn LIMIT $8`,
		want.Principal, want.Topology, want.Task, after.ReadySince, after.Rank, after.Run, after.Turn, limit)
	return list, while("listing ready tasks", err)
}
