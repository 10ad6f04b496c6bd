package ledger

import (
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
)

// Break is a stored disagreement.
type Break struct {
	ID       int64
	OpenedAt time.Time
	Kind     string
	IntentID string
	Action   string
	Record   string
	Message  string
	// Fingerprint is the same whenever the same disagreement is found.
	Fingerprint string
	// ClosedAt is nil while it is open.
	ClosedAt *time.Time
	ClosedBy string
	Note     string
}

const breakColumns = `id, opened_at, kind, intent_id, action, record, message, coalesce(fingerprint, ''), closed_at, closed_by, note`

func (l *Ledger) queryBreaks(ctx context.Context, q query, rest string) ([]Break, error) {
	list, err := collect(ctx, l.db, pgx.RowToStructByPos[Break], `SELECT `+breakColumns+` FROM breaks`+q.where()+rest, q.planned()...)
	return list, while("reading breaks", err)
}

// Breaks reads one page, oldest first.
func (l *Ledger) Breaks(ctx context.Context, closedToo bool, after int64, limit int) ([]Break, error) {
	var q query
	q.and(`id > ?`, after)
	if !closedToo {
		q.and(`closed_at IS NULL`)
	}
	return l.queryBreaks(ctx, q, ` ORDER BY id LIMIT `+strconv.Itoa(limit))
}

// BreaksLike reads the breaks, open or closed, that have one of the fingerprints.
func (l *Ledger) BreaksLike(ctx context.Context, fingerprints []string) ([]Break, error) {
	var q query
	q.and(`fingerprint = ANY(?::text[])`, fingerprints)
	return l.queryBreaks(ctx, q, ` ORDER BY id`)
}

func (a *Amendment) queueBreaks(b *pgx.Batch) {
	for _, br := range a.Breaks {
		if br.ClosedAt != nil {
			b.Queue(`UPDATE breaks SET closed_at = $2, closed_by = $3, note = $4 WHERE id = $1`, br.ID, br.ClosedAt, br.ClosedBy, br.Note)
			continue
		}
		b.Queue(`INSERT INTO breaks (opened_at, kind, intent_id, action, record, message, fingerprint) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
			br.OpenedAt, br.Kind, br.IntentID, br.Action, br.Record, br.Message, br.Fingerprint)
	}
}

const isOpenAlarm = `EXISTS (SELECT FROM breaks WHERE closed_at IS NULL AND kind = $1 AND message = $2)`

// AlarmOpen reports whether such a break is open.
func (l *Ledger) AlarmOpen(ctx context.Context, kind, message string) (open bool, err error) {
	err = l.unconfirmed.row(ctx, `SELECT `+isOpenAlarm, kind, message).Scan(&open)
	return open, while("reading breaks", err)
}

// AlarmAgain is Alarm for trouble that can come back: only an open break stands in for a new one.
func (l *Ledger) AlarmAgain(ctx context.Context, kind, message string) error {
	b := &pgx.Batch{}
	b.Queue(`SELECT pg_advisory_xact_lock($1, 0)`, lockAlarm)
	b.Queue(`INSERT INTO breaks (opened_at, kind, intent_id, action, message) SELECT now(), $1, '', '', $2 WHERE NOT `+isOpenAlarm, kind, message)
	return while("opening a break", l.db.send(ctx, b))
}
