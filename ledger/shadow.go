package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Shadow is the bundle that is being compared with the active one, and how far that has got.
type Shadow struct {
	ID        int64
	Digest    string
	StartedBy string
	StartedAt time.Time
	// Position is that of the first receipt in the log that has not been compared.
	Position int64
	Coverage []byte
	// Trouble says why the comparison has stopped, or is empty.
	Trouble string
}

const shadowColumns = `id, digest, started_by, started_at, position, coverage, trouble`

// StartShadow replaces the shadow, and all that it found. The bundle must be stored.
func (l *Ledger) StartShadow(ctx context.Context, digest, by string) error {
	b := &pgx.Batch{}
	b.Queue(`LOCK shadow IN EXCLUSIVE MODE`)
	b.Queue(`DELETE FROM shadow`)
	b.Queue(`INSERT INTO shadow (digest, started_by, started_at) VALUES ($1, $2, $3)`, digest, by, l.Now())
	const doing = "starting the shadow"
	return inTransaction(ctx, l.general, doing, func(ctx context.Context, tx transaction) error { return while(doing, tx.send(ctx, b)) })
}

// StopShadow forgets the shadow and all that it found, or returns ErrNotFound.
func (l *Ledger) StopShadow(ctx context.Context) (Shadow, error) {
	return readShadow(ctx, l.db, `DELETE FROM shadow RETURNING `+shadowColumns)
}

// Shadow reads the shadow, or returns ErrNotFound.
func (l *Ledger) Shadow(ctx context.Context) (Shadow, error) {
	return readShadow(ctx, l.db, `SELECT `+shadowColumns+` FROM shadow`)
}

// ClaimShadow keeps other replicas from the shadow for the lease, or returns ErrNotFound. The lease
// only spares work: AdvanceShadow lets one replica record each stretch.
func (l *Ledger) ClaimShadow(ctx context.Context, holder string, lease time.Duration) (Shadow, error) {
	return readShadow(ctx, l.unconfirmed, `UPDATE shadow SET holder = $1, lease = now() + $2::bigint * interval '1 microsecond'
		WHERE trouble = '' AND (holder = $1 OR lease < now()) RETURNING `+shadowColumns, holder, lease.Microseconds())
}

func readShadow(ctx context.Context, db database, sql string, args ...any) (Shadow, error) {
	s, err := first(ctx, db, pgx.RowToStructByPos[Shadow], sql, args...)
	return s, while("reading the shadow", err)
}

// ShadowDifference is an intent on which the shadow disagreed with the active bundle.
type ShadowDifference struct {
	Number   int64
	IntentID string
	Body     []byte
}

// AdvanceShadow records what was found from a position up to s.Position, with one difference for each
// intent, and keeps the newest of them. It returns ErrNotFound if the shadow is no longer at from.
func (l *Ledger) AdvanceShadow(ctx context.Context, s Shadow, from int64, found []ShadowDifference, keep int) error {
	ids := column(found, func(d *ShadowDifference) string { return d.IntentID })
	b := &pgx.Batch{}
	b.Queue(prepareWrite+`, pg_advisory_xact_lock_shared($1, 0), `+shortLockWait, lockEpoch)
	// An erasure comes wholly before this, or after it and removes the difference too.
	b.Queue(`SELECT FROM intents WHERE id = ANY($1) ORDER BY id FOR SHARE`, ids)
	b.Queue(`WITH advanced AS (UPDATE shadow SET position = $3, coverage = $4, trouble = $5 WHERE id = $1 AND position = $2 RETURNING id),
		added AS (INSERT INTO shadow_differences (shadow, intent_id, body)
			SELECT advanced.id, f.intent_id, f.body FROM advanced, unnest($6::text[], $7::bytea[]) f (intent_id, body)
			WHERE (SELECT detail IS NOT NULL FROM receipts WHERE chain = f.intent_id AND seq = 0)
			ON CONFLICT (intent_id) DO UPDATE SET body = excluded.body)
		SELECT id FROM advanced`, s.ID, from, s.Position, s.Coverage, s.Trouble,
		ids, column(found, func(d *ShadowDifference) []byte { return d.Body }),
	).QueryRow(func(row pgx.Row) error { return row.Scan(&s.ID) })
	if len(found) > 0 {
		b.Queue(`DELETE FROM shadow_differences WHERE number <= (SELECT number FROM shadow_differences ORDER BY number DESC OFFSET $1 LIMIT 1)`, keep)
	}
	err := l.db.send(ctx, b)
	return while("recording the shadow", err)
}

// ShadowDifferences reads one page, newest first, below a number or with zero from the top.
func (l *Ledger) ShadowDifferences(ctx context.Context, below int64, limit int) ([]ShadowDifference, error) {
	return collect(ctx, l.db, pgx.RowToStructByPos[ShadowDifference], `SELECT number, intent_id, body FROM shadow_differences
		WHERE number < $1 OR $1 = 0 ORDER BY number DESC LIMIT $2`, below, limit)
}
