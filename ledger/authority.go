package ledger

import (
	"bytes"
	"context"
	"encoding/json"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/authority"
)

// AuthorityVersion counts the changes of authority so far. It is only a hint that AuthoritySince has news.
// It also sets the clock.
func (l *Ledger) AuthorityVersion(ctx context.Context) (int64, error) {
	var version int64
	unconfirmed := database{l.authority, confirmWrites}
	r := clockReading{asked: time.Now()}
	if err := unconfirmed.row(ctx, `SELECT version, clock_timestamp() FROM installation`).Scan(&version, &r.at); err != nil {
		return 0, while("reading authority", err)
	}
	r.answered = time.Now()
	l.clock.observe(r)
	return version, nil
}

// News is what has changed in authority between an earlier version and Version.
type News struct {
	Version int64
	// Bundle is the digest of the active bundle. It is empty until one has been applied.
	Bundle string
	authority.Update
}

// AuthoritySince reads what a replica at that version has not seen.
func (l *Ledger) AuthoritySince(ctx context.Context, version int64) (News, error) {
	var n News
	stale := l.Now().Add(-authority.SubAgentGrace)
	b := &pgx.Batch{}
	b.Queue(`SELECT version, coalesce(bundle, ''), restored_at IS NOT NULL FROM installation`).QueryRow(func(row pgx.Row) error {
		return row.Scan(&n.Version, &n.Bundle, &n.Restoring)
	})
	b.Queue(selectTokens+`
		WHERE version > $1 AND (revoked OR expires IS NULL OR expires > $2)`, version, stale).Query(into(&n.Tokens, scanToken))
	n.queueDelegated(b, version, stale)
	n.queueActivation(b, version)
	b.Queue(`SELECT name FROM revoked_grants WHERE version > $1`, version).Query(into(&n.Revoked, pgx.RowTo[string]))
	b.Queue(`SELECT principal, action, target, reason, frozen_by, frozen_at, repeats FROM freezes ORDER BY frozen_at`).Query(into(&n.Freezes, scanFreeze))
	if err := (database{l.authority, confirmReads}).sendAtOneMoment(ctx, b); err != nil {
		return News{}, while("reading authority", err)
	}
	return n, nil
}

const selectTokens = `SELECT id, hash, principal, created, expires, revoked, made_with FROM tokens`

// Token reads a token however old, or returns ErrNotFound.
func (l *Ledger) Token(ctx context.Context, id string) (authority.Token, error) {
	token, err := first(ctx, l.db, scanToken, selectTokens+` WHERE id = $1`, id)
	if err != nil {
		return token, while("reading a token", err)
	}
	return token, nil
}

func scanToken(row pgx.CollectableRow) (authority.Token, error) {
	var t authority.Token
	var expires *time.Time
	err := row.Scan(&t.ID, &t.Hash, &t.Principal, &t.Created, &expires, &t.Revoked, &t.MadeWith)
	if expires != nil {
		t.Expires = *expires
	}
	return t, err
}

func scanGrant(row pgx.CollectableRow) (authority.Grant, error) {
	var grant authority.Grant
	var body []byte
	if err := row.Scan(&body); err != nil {
		return grant, err
	}
	// A field from a later release may narrow the grant.
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&grant)
	return grant, err
}

func scanFreeze(row pgx.CollectableRow) (authority.FreezeOrder, error) {
	var f authority.FreezeOrder
	err := row.Scan(&f.Principal, &f.Action, &f.Target, &f.Reason, &f.By, &f.At, &f.Repeats)
	return f, err
}

// BundleFiles reads a stored bundle, or returns ErrNotFound.
func (l *Ledger) BundleFiles(ctx context.Context, digest string) (map[string][]byte, error) {
	files := map[string][]byte{}
	if err := l.db.query(ctx, intoMap(files), `SELECT path, content FROM bundle_files WHERE digest = $1`, digest); err != nil {
		return nil, while("reading a bundle", err)
	}
	if len(files) == 0 {
		return nil, ErrNotFound
	}
	return files, nil
}
