package ledger

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

// Amendment is one change of authority. With no steps it changes nothing.
type Amendment struct {
	// Steps become receipts on the authority chain. Amend fills in their chain and time.
	Steps []intent.Step

	// Bundle is the digest of Files, which become the active bundle.
	Bundle string
	Files  map[string][]byte
	Grant  *authority.Grant
	// Revoke names a grant.
	Revoke string
	// Tokens are new, or newly revoked.
	Tokens []authority.Token
	Freeze *authority.FreezeOrder
	// Repeat is a freeze in force, with one more repeat. That narrows nothing.
	Repeat *authority.FreezeOrder
	Thaw   *authority.Scope
	// Breaks are opened, or closed if they say when.
	Breaks []Break
	// EraseRecord is the break whose copy of a target's record is erased.
	EraseRecord int64
	// Restore marks a restore, or with the zero value finishes it.
	Restore *Restore
	// Enacts names the intent that the amendment carries out, if others had to approve it.
	Enacts string
	// NewOrigin lets the log go on under another name, since it may have lost receipts that were signed.
	NewOrigin bool
}

// narrows reports whether a decision made before the amendment could be wrong after it. A thaw
// counts too: it wakes the held intents, and would miss one whose hold committed just after it.
func (a *Amendment) narrows() bool {
	return a.Bundle != "" || a.Revoke != "" || a.Freeze != nil || a.Thaw != nil || a.Restore != nil ||
		slices.ContainsFunc(a.Tokens, func(t authority.Token) bool { return t.Revoked })
}

// Amend changes authority. It calls decide while nobody else can amend, with the present version and
// time. If the amendment narrows authority, then once Amend has returned, every commit that was
// decided under an earlier version meets a conflict.
func (l *Ledger) Amend(ctx context.Context, decide func(ctx context.Context, version int64, now time.Time) (Amendment, error)) error {
	// Amendments queue here and not in Postgres, so that those which wait hold no connection.
	waiting, cancel := context.WithTimeout(ctx, transactionTimeout)
	defer cancel()
	if err := l.amending.Acquire(waiting, 1); err != nil {
		return while(amendingAuthority, unavailable(err))
	}
	defer l.amending.Release(1)
	// The lock is a write, so the commit waits for the standby even if the amendment changes nothing.
	return inTransaction(ctx, l.writing, amendingAuthority, func(ctx context.Context, tx transaction) error {
		var version int64
		var end chainEnd
		b := &pgx.Batch{}
		b.Queue(`SELECT version, receipts, head FROM installation FOR NO KEY UPDATE`).QueryRow(func(row pgx.Row) error {
			return row.Scan(&version, &end.length, &end.hash)
		})
		if err := tx.send(ctx, b); err != nil {
			return while(amendingAuthority, err)
		}
		now := l.Now()
		a, err := decide(ctx, version, now)
		if err != nil || len(a.Steps) == 0 {
			return err
		}
		b, err = l.amendmentBatch(&a, version+1, end, now)
		if err == nil && a.NewOrigin {
			err = l.newOrigin(ctx, tx, b, now)
		}
		if err != nil {
			return err
		}
		return while(amendingAuthority, tx.send(ctx, b))
	})
}

const amendingAuthority = "changing authority"

func (l *Ledger) amendmentBatch(a *Amendment, version int64, end chainEnd, now time.Time) (*pgx.Batch, error) {
	for i := range a.Steps {
		a.Steps[i].Receipt.Chain = receipts.AuthorityChain
		a.Steps[i].Receipt.Time = now
	}
	encoded, err := l.encodeReceipts(&end, a.Steps, nil)
	if err != nil {
		return nil, err
	}
	b := &pgx.Batch{}
	// Every other amendment waits for this one, so it gives up on a row that someone else has locked.
	b.Queue(`SELECT ` + longLockWait)
	if err := a.queueRows(b, version); err != nil {
		return nil, err
	}
	a.queueBreaks(b)
	a.queueRestore(b)
	if a.narrows() {
		// This waits for the commits that read the old epoch. Their receipts come before its own.
		b.Queue(`SELECT `+unlimitedLockWait+`, pg_advisory_xact_lock($1, 0), `+longLockWait, lockEpoch)
	}
	b.Queue(`UPDATE installation SET version = $1, epoch = CASE WHEN $2 THEN $1 ELSE epoch END,
		bundle = coalesce(nullif($3, ''), bundle), receipts = $4, head = $5`, version, a.narrows(), a.Bundle, end.length, end.hash)
	queueReceipts(b, encoded)
	if a.Thaw != nil || a.Bundle != "" || a.Restore != nil {
		b.Queue(`UPDATE intents SET due = now()
			WHERE id = ANY(ARRAY(SELECT id FROM intents WHERE due IS NOT NULL AND held FOR NO KEY UPDATE SKIP LOCKED))`)
	}
	return b, nil
}

func (a *Amendment) queueRows(b *pgx.Batch, version int64) error {
	a.queueChange(b, version)
	if g := a.Grant; g != nil {
		body, err := json.Marshal(g)
		if err != nil {
			return err
		}
		b.Queue(`INSERT INTO delegated_grants (name, body, expires, version) VALUES ($1, $2, $3, $4)`, g.Name, body, nullable(g.Expires), version)
	}
	if a.Revoke != "" {
		b.Queue(`INSERT INTO revoked_grants (name, version) VALUES ($1, $2)`, a.Revoke, version)
	}
	for _, t := range a.Tokens {
		b.Queue(`INSERT INTO tokens (id, hash, principal, created, expires, revoked, made_with, version) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
			ON CONFLICT (id) DO UPDATE SET revoked = tokens.revoked OR excluded.revoked, version = excluded.version`,
			t.ID, t.Hash, t.Principal, t.Created, nullable(t.Expires), t.Revoked, t.MadeWith, version)
		if t.Revoked {
			// Replicas remember a revoked token for good, so those that have expired are left alone.
			b.Queue(`UPDATE tokens SET revoked = true, version = $2
				WHERE made_with @> ARRAY[$1::text] AND NOT revoked AND coalesce(expires > now(), true)`, t.ID, version)
		}
	}
	if f := a.Freeze; f != nil {
		b.Queue(`INSERT INTO freezes (principal, action, target, reason, frozen_by, frozen_at) VALUES ($1, $2, $3, $4, $5, $6)`,
			f.Principal, f.Action, f.Target, f.Reason, f.By, f.At)
	}
	if f := a.Repeat; f != nil {
		repeats, err := json.Marshal(f.Repeats)
		if err != nil {
			return err
		}
		b.Queue(`UPDATE freezes SET repeats = $4::text::jsonb WHERE (principal, action, target) = ($1, $2, $3)`, f.Principal, f.Action, f.Target, string(repeats))
	}
	if s := a.Thaw; s != nil {
		b.Queue(`DELETE FROM freezes WHERE (principal, action, target) = ($1, $2, $3)`, s.Principal, s.Action, s.Target)
	}
	return nil
}
