package ledger

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// RunIndex is what lets a run be found without reading it. It has no MAC, so whoever finds something
// through it must check that against the run. An erased run has the zero RunIndex.
type RunIndex struct {
	Team  *Team
	State string
	// Due is when time alone may change a run that is open. EndedAt is set for any other.
	Due, EndedAt time.Time
	Ready        []ReadyTask
}

// Team is the principals that take part in a topology or, if Task is set, may do that task.
type Team struct {
	ID                       string
	Topology, Task, BaseTask string
	Effect                   bool
	Principals               []string
}

// ReadyTask is one turn of a task or a slot whose inputs are in.
type ReadyTask struct {
	Turn       string
	Team       *Team
	ReadySince time.Time
	// Rank orders those that became ready together.
	Rank int
}

func (x *RunIndex) teamID() string {
	if x.Team == nil {
		return ""
	}
	return x.Team.ID
}

// storedIndex is what the index holds of some runs, by run.
type storedIndex struct {
	teams map[string]string
	turns map[string][]string
}

// queueIndexReads must follow the statement that locks the runs.
func queueIndexReads(b *pgx.Batch, ids []string) storedIndex {
	stored := storedIndex{teams: map[string]string{}, turns: map[string][]string{}}
	b.Queue(`SELECT id, coalesce(team, '') FROM runs WHERE id = ANY($1)`, ids).Query(intoMap(stored.teams))
	b.Queue(`SELECT run, array_agg(turn) FROM ready_tasks WHERE run = ANY($1) GROUP BY run`, ids).Query(intoMap(stored.turns))
	return stored
}

type readyRow struct {
	run string
	ReadyTask
}

// indexChanges is the difference between what the index holds and what it should.
type indexChanges struct {
	teams          map[string]*Team
	added, removed []readyRow
}

// queueWrites writes only the difference, so a task that stays ready keeps its row and its lease.
func (stored storedIndex) queueWrites(b *pgx.Batch, ws []runWrite) {
	changes := indexChanges{teams: map[string]*Team{}}
	for _, w := range ws {
		if team := w.Index.Team; team != nil && team.ID != stored.teams[w.Run] {
			changes.teams[team.ID] = team
		}
		changes.compare(w.Run, stored.turns[w.Run], w.Index.Ready)
	}
	changes.queue(b)
}

func (c *indexChanges) compare(run string, stored []string, ready []ReadyTask) {
	unmatched := make(map[string]bool, len(stored))
	for _, turn := range stored {
		unmatched[turn] = true
	}
	for _, task := range ready {
		if !unmatched[task.Turn] {
			c.added = append(c.added, readyRow{run, task})
			c.teams[task.Team.ID] = task.Team
		}
		delete(unmatched, task.Turn)
	}
	for turn := range unmatched {
		c.removed = append(c.removed, readyRow{run, ReadyTask{Turn: turn}})
	}
}

func (c *indexChanges) queue(b *pgx.Batch) {
	runOf := func(r *readyRow) string { return r.run }
	turnOf := func(r *readyRow) string { return r.Turn }
	// In one order, since two replicas may add the same teams at once.
	for _, id := range slices.Sorted(maps.Keys(c.teams)) {
		t := c.teams[id]
		b.Queue(`INSERT INTO teams (id, topology, task, base_task, effect, principals) VALUES ($1, $2, $3, $4, $5, coalesce($6::text[], '{}'))
			ON CONFLICT DO NOTHING`, t.ID, t.Topology, t.Task, t.BaseTask, t.Effect, t.Principals)
	}
	if len(c.removed) > 0 {
		b.Queue(`DELETE FROM ready_tasks r USING unnest($1::text[], $2::text[]) gone (run, turn)
			WHERE r.run = ANY($1) AND r.run = gone.run AND r.turn = gone.turn`, column(c.removed, runOf), column(c.removed, turnOf))
	}
	if len(c.added) > 0 {
		b.Queue(`INSERT INTO ready_tasks (run, turn, team, ready_since, rank, intent)
			SELECT run, turn, team, ready_since, rank, CASE WHEN effect THEN '' END
			FROM unnest($1::text[], $2::text[], $3::text[], $4::timestamptz[], $5::integer[], $6::boolean[]) n (run, turn, team, ready_since, rank, effect)`,
			column(c.added, runOf),
			column(c.added, turnOf),
			column(c.added, func(r *readyRow) string { return r.Team.ID }),
			column(c.added, func(r *readyRow) time.Time { return r.ReadySince }),
			column(c.added, func(r *readyRow) int { return r.Rank }),
			column(c.added, func(r *readyRow) bool { return r.Team.Effect }))
	}
}

// ClaimOutdated lists up to limit runs that time has changed since they were indexed, and as many that
// have grown since. It hides them from other such claims for the lease, or until they are indexed.
func (r *Runs) ClaimOutdated(ctx context.Context, limit int, lease time.Duration) ([]string, error) {
	ids, err := collect(ctx, byIndex{r.unconfirmed}, pgx.RowTo[string], `UPDATE runs SET swept_until = now() + $2::bigint * interval '1 microsecond'
		WHERE id = ANY(
			ARRAY(SELECT id FROM runs WHERE due <= now() AND swept_until <= now() ORDER BY due LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED) ||
			ARRAY(SELECT id FROM runs WHERE indexed <> receipts AND swept_until <= now() ORDER BY -number LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED))
		RETURNING id`, limit, lease.Microseconds())
	return ids, while("finding runs to index", err)
}

// UnindexErased takes a run that release 1 has erased out of the index.
func (r *Runs) UnindexErased(ctx context.Context, id string) error {
	err := byIndex{r.db}.exec(ctx, `WITH erased AS (
			UPDATE runs SET indexed = receipts, team = NULL, state = NULL, due = NULL, ended_at = NULL WHERE id = $1 AND erased RETURNING id)
		DELETE FROM ready_tasks WHERE run = $1 AND EXISTS (TABLE erased)`, id)
	return while("indexing an erased run", err)
}

// ClaimEnded lists up to limit runs that ended before a cutoff, and hides them from other such claims for the lease.
func (r *Runs) ClaimEnded(ctx context.Context, cutoff time.Time, limit int, lease time.Duration) ([]string, error) {
	ids, err := collect(ctx, byIndex{r.unconfirmed}, pgx.RowTo[string], `UPDATE runs SET kept_until = now() + $3::bigint * interval '1 microsecond'
		WHERE id = ANY(ARRAY(
			SELECT id FROM runs WHERE ended_at < $1 AND kept_until <= now() ORDER BY ended_at LIMIT $2 FOR NO KEY UPDATE SKIP LOCKED))
		RETURNING id`, cutoff, limit, lease.Microseconds())
	return ids, while("finding old runs", err)
}

// Keep hides a run from ClaimEnded until a time.
func (r *Runs) Keep(ctx context.Context, id string, until time.Time) error {
	return while("keeping a run", byIndex{r.unconfirmed}.exec(ctx, `UPDATE runs SET kept_until = $2 WHERE id = $1`, id, until))
}
