package ledger

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"
)

// queueChange notes a new active bundle, and the intent that an amendment carries out.
func (a *Amendment) queueChange(b *pgx.Batch, version int64) {
	r := a.Steps[0].Receipt
	if a.Bundle != "" {
		queueBundle(b, a.Bundle, a.Files, a.Parts)
		b.Queue(`UPDATE installation SET bundle = $1`, a.Bundle)
		b.Queue(`INSERT INTO activations (version, digest, time, actor, intent_id) VALUES ($1, $2, $3, $4, $5)`, version, a.Bundle, r.Time, r.Actor, a.Enacts)
	}
	if a.Enacts != "" {
		b.Queue(`INSERT INTO enactments (intent_id, subject) VALUES ($1, $2) ON CONFLICT (intent_id) DO UPDATE SET subject = excluded.subject`, a.Enacts, r.Subject)
	}
}

// Enactment is what the ledger, as a target, knows of an intent of a built-in action.
type Enactment struct {
	// Fenced is the highest attempt that must be refused.
	Fenced int
	// Subject is the bundle or token of the authority receipt that carried it out, or empty.
	Subject string
}

// Enactment reads what has become of an intent. Inside Amend, the answer holds until the commit.
func (l *Ledger) Enactment(ctx context.Context, intentID string) (e Enactment, err error) {
	err = l.db.row(ctx, `SELECT fenced, subject FROM enactments WHERE intent_id = $1`, intentID).Scan(&e.Fenced, &e.Subject)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return e, while("reading a change", err)
	}
	return e, nil
}

// FenceEnactment waits for any amendment that is under way, and refuses attempts up to this one from then on.
func (l *Ledger) FenceEnactment(ctx context.Context, intentID string, attempt int) error {
	b := &pgx.Batch{}
	b.Queue(prepareWrite)
	b.Queue(`SELECT FROM installation FOR NO KEY UPDATE`)
	b.Queue(`INSERT INTO enactments (intent_id, fenced) VALUES ($1, $2)
		ON CONFLICT (intent_id) DO UPDATE SET fenced = greatest(enactments.fenced, excluded.fenced)`, intentID, attempt)
	err := l.db.send(ctx, b)
	return while("fencing a change", err)
}
