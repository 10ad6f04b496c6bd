package ledger

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
)

// StoreBundle keeps a bundle without making it active.
func (l *Ledger) StoreBundle(ctx context.Context, digest string, files map[string][]byte) error {
	b := &pgx.Batch{}
	queueBundle(b, digest, files)
	err := l.db.send(ctx, b)
	return while("storing a bundle", err)
}

func queueBundle(b *pgx.Batch, digest string, files map[string][]byte) {
	paths := slices.Sorted(maps.Keys(files))
	b.Queue(`WITH new AS (INSERT INTO bundles (digest) VALUES ($1) ON CONFLICT DO NOTHING RETURNING digest)
		INSERT INTO bundle_files (digest, path, content)
		SELECT digest, path, coalesce(content, '') FROM new, unnest($2::text[], $3::bytea[]) f (path, content)`,
		digest, paths, column(paths, func(path *string) []byte { return files[*path] }))
}

// queueChange notes a new active bundle, and the intent that an amendment carries out.
func (a *Amendment) queueChange(b *pgx.Batch, version int64) {
	r := a.Steps[0].Receipt
	if a.Bundle != "" {
		queueBundle(b, a.Bundle, a.Files)
		b.Queue(`UPDATE installation SET bundle = $1`, a.Bundle)
		b.Queue(`INSERT INTO activations (version, digest, time, actor, intent_id) VALUES ($1, $2, $3, $4, $5)`, version, a.Bundle, r.Time, r.Actor, a.Enacts)
	}
	if a.Enacts != "" {
		b.Queue(`INSERT INTO enactments (intent_id, subject) VALUES ($1, $2) ON CONFLICT (intent_id) DO UPDATE SET subject = excluded.subject`, a.Enacts, r.Subject)
	}
}

// Activation is one time that a bundle became active.
type Activation struct {
	Version int64
	Digest  string
	Time    time.Time
	// Actor is empty for the owner of the database. IntentID is set if the change was approved.
	Actor, IntentID string
	// Previous is the digest of the bundle that it replaced, or empty.
	Previous string
}

// Activations reads one page, newest first, below a version or with zero from the top.
func (l *Ledger) Activations(ctx context.Context, below int64, limit int) ([]Activation, error) {
	return collect(ctx, l.db, pgx.RowToStructByPos[Activation], `SELECT version, digest, time, actor, intent_id,
		coalesce((SELECT digest FROM activations WHERE version < a.version ORDER BY version DESC LIMIT 1), '') FROM activations a
		WHERE version < $1 OR $1 = 0 ORDER BY version DESC LIMIT $2`, below, limit)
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

// BundleDigest completes the beginning of a digest, or returns ErrNotFound unless exactly one stored bundle has it.
func (l *Ledger) BundleDigest(ctx context.Context, prefix string) (string, error) {
	digests, err := collect(ctx, l.db, pgx.RowTo[string], `SELECT digest FROM bundles WHERE starts_with(digest, $1) LIMIT 2`, prefix)
	if err != nil {
		return "", err
	}
	if len(digests) != 1 {
		return "", ErrNotFound
	}
	return digests[0], nil
}
