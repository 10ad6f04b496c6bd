package ledger

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// Wait is what people have been told of one intent's wait for approval.
type Wait struct {
	IntentID string
	Version  int64
	// ToldAt is when the latest notification of it was made.
	ToldAt time.Time
	// Known names the seats that people know to be open. Nil means that this was never noted.
	Known     []string
	Reminders int
}

// Asking is a decision that asked for approvals.
type Asking struct {
	IntentID string
	At       time.Time
	// Begins is false if the intent was awaiting approval already. Otherwise a new wait began, with Seats
	// if those are known.
	Begins bool
	Seats  []string
}

// NoteAskings begins a wait for each asking that does, and makes the waits of the others due.
// Noting one again changes nothing that people would see.
func (l *Ledger) NoteAskings(ctx context.Context, list []Asking) error {
	if len(list) == 0 {
		return nil
	}
	b := &pgx.Batch{}
	list = slices.SortedStableFunc(slices.Values(list), func(a, b Asking) int { return strings.Compare(a.IntentID, b.IntentID) })
	// All the members of a batch ask in its name.
	list = slices.CompactFunc(list, func(a, b Asking) bool { return a.IntentID == b.IntentID && !a.Begins && !b.Begins })
	// Rows are locked in one order, here and in AdoptWaits, so that two replicas cannot deadlock.
	for _, a := range list {
		if !a.Begins {
			b.Queue(`UPDATE waits SET version = version + 1, due = now() WHERE intent_id = $1`, a.IntentID)
			continue
		}
		b.Queue(`INSERT INTO waits AS w (intent_id, began_at, told_at, known) VALUES ($1, $2, $2, $3)
			ON CONFLICT (intent_id) DO UPDATE SET version = w.version + 1, began_at = $2, told_at = $2, known = $3, reminders = 0, due = now()
			WHERE w.began_at < $2`, a.IntentID, a.At, a.Seats)
	}
	return while("noting waits for approval", l.db.send(ctx, b))
}

// AdoptWaits gives a wait to each intent and batch that awaits approval and has none.
func (l *Ledger) AdoptWaits(ctx context.Context) error {
	err := l.db.exec(ctx, `INSERT INTO waits (intent_id, began_at, told_at)
		SELECT id, updated_at, updated_at FROM intents WHERE state = 'AWAITING_APPROVAL' AND batch_id IS NULL
		UNION ALL SELECT id, proposed_at, proposed_at FROM batches WHERE state = 'AWAITING_APPROVAL' ORDER BY id ON CONFLICT DO NOTHING`)
	return while("noting waits for approval", err)
}

// ClaimWaits takes up to limit that are due, and hides them for the lease.
func (l *Ledger) ClaimWaits(ctx context.Context, limit int, lease time.Duration) ([]Wait, error) {
	list, err := collect(ctx, l.unconfirmed, pgx.RowToStructByPos[Wait], `UPDATE waits SET version = version + 1, due = now() + $2::bigint * interval '1 microsecond'
		WHERE intent_id = ANY(ARRAY(SELECT intent_id FROM waits WHERE due <= now() ORDER BY due LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED))
		RETURNING intent_id, version, told_at, known, reminders`, limit, lease.Microseconds())
	return list, while("reading waits for approval", err)
}

// Retelling is a further notification of a wait, for each of some hooks.
type Retelling struct {
	Hooks        []string
	State, Cause string
	Reminder     int
}

// SaveWait stores a claimed wait together with its notifications, unless it has changed since the claim.
// They replace the wait's undelivered reminders, so that none pile up while a receiver is away.
func (l *Ledger) SaveWait(ctx context.Context, w Wait, due time.Time, again Retelling) error {
	err := l.db.exec(ctx, `WITH saved AS (
			UPDATE waits SET version = version + 1, told_at = $3, known = $4, reminders = $5, due = $6
			WHERE intent_id = $1 AND version = $2 RETURNING intent_id),
		replaced AS (
			DELETE FROM notifications WHERE intent_id = (SELECT intent_id FROM saved) AND reminder > 0 AND hook = ANY($7::text[]))
		INSERT INTO notifications (id, hook, state, intent_id, break_id, happened_at, cause, reminder)
		SELECT 'msg_' || gen_random_uuid(), hook, $8, intent_id, 0, $3, $9, $10 FROM saved, unnest($7::text[]) hook`,
		w.IntentID, w.Version, w.ToldAt, w.Known, w.Reminders, due, again.Hooks, again.State, again.Cause, again.Reminder)
	return while("saving a wait for approval", err)
}

// EndWait removes a claimed wait, unless it has changed since the claim.
func (l *Ledger) EndWait(ctx context.Context, w Wait) error {
	err := l.db.exec(ctx, `DELETE FROM waits WHERE intent_id = $1 AND version = $2`, w.IntentID, w.Version)
	return while("ending a wait for approval", err)
}
