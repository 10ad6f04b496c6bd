package ledger

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

// Amendment is one change of authority. With no steps it changes nothing.
type Amendment struct {
	// Steps become receipts on the authority chain. Amend fills in their chain and time.
	Steps []intent.Step

	// Bundle is the digest of Files or, with teams, of Parts. They become the active bundle.
	Bundle string
	Files  map[string][]byte
	Parts  Parts
	Grant  *authority.Grant
	// Revoke names a grant.
	Revoke string
	// Tokens are new, or newly revoked.
	Tokens []authority.Token
	// RevokesPasskey narrows authority. Passkeys have no table.
	RevokesPasskey bool
	Freeze         *authority.FreezeOrder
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
	// EraseNote is the receipt of the authority chain whose detail is erased.
	EraseNote *receipts.Receipt
	Rekey     Rekeying
}

// narrows reports whether a decision made before the amendment could be wrong after it. A thaw
// counts too: it wakes the held intents, and would miss one whose hold committed just after it.
func (a *Amendment) narrows() bool {
	return a.Bundle != "" || a.Revoke != "" || a.Freeze != nil || a.Thaw != nil || a.Restore != nil || a.RevokesPasskey || a.Rekey != nil ||
		slices.ContainsFunc(a.Tokens, func(t authority.Token) bool { return t.Revoked })
}

// Amend changes authority. It calls decide while nobody else can amend, with the present standing and
// time. If the amendment narrows authority, then once Amend has returned, every commit that was
// decided under an earlier version meets a conflict.
func (l *Ledger) Amend(ctx context.Context, decide func(ctx context.Context, standing Standing, now time.Time) (Amendment, error)) error {
	// Amendments queue here and not in Postgres, so that those which wait hold no connection.
	waiting, cancel := context.WithTimeout(ctx, transactionTimeout)
	defer cancel()
	if err := l.amending.Acquire(waiting, 1); err != nil {
		return while(amendingAuthority, unavailable(err))
	}
	defer l.amending.Release(1)
	// The lock is a write, so the commit waits for the standby even if the amendment changes nothing.
	return inTransaction(ctx, l.writing, amendingAuthority, func(ctx context.Context, tx transaction) error {
		var read standingRead
		b := &pgx.Batch{}
		read.queue(b, ` FOR NO KEY UPDATE`)
		if err := tx.send(ctx, b); err != nil {
			return while(amendingAuthority, err)
		}
		// The new receipts must follow an end that is vouched for, or their MACs would vouch for forged ones.
		standing, err := l.standingOf(&read, l.learnRowKeys(&read.installationRow))
		if err != nil {
			return err
		}
		now := l.Now()
		a, err := decide(ctx, standing, now)
		if err != nil || len(a.Steps) == 0 {
			return err
		}
		read.end = standing.End
		b, err = l.amendmentBatch(&a, read.installationRow, now)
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

func (l *Ledger) amendmentBatch(a *Amendment, row installationRow, now time.Time) (*pgx.Batch, error) {
	for i := range a.Steps {
		a.Steps[i].Receipt.Chain = receipts.AuthorityChain
		a.Steps[i].Receipt.Time = now
	}
	row.version++
	encoded, err := l.encodeReceipts(&row.end, a.Steps, nil)
	if err != nil {
		return nil, err
	}
	b := &pgx.Batch{}
	// Every other amendment waits for this one, so it gives up on a row that someone else has locked.
	b.Queue(`SELECT ` + longLockWait)
	if err := a.queueRows(b, row.version); err != nil {
		return nil, err
	}
	a.queueBreaks(b)
	a.queueRestore(b)
	a.queueEraseNote(b)
	if a.narrows() {
		// This waits for the commits that read the old epoch. Their receipts come before its own.
		b.Queue(`SELECT `+unlimitedLockWait+`, pg_advisory_xact_lock($1, 0), `+longLockWait, lockEpoch)
		row.epoch = row.version
	}
	keys := l.rowKeys.Load()
	if a.Rekey != nil {
		keys = a.Rekey(*keys)
		l.putRowKeys(&row, keys)
	}
	row.mac = keys.MAC(row.digest())
	row.queueUpdate(b)
	queueReceipts(b, encoded)
	if a.Thaw != nil || a.Bundle != "" || a.Restore != nil {
		b.Queue(`UPDATE intents SET due = now()
			WHERE id = ANY(ARRAY(SELECT id FROM intents WHERE due IS NOT NULL AND held FOR NO KEY UPDATE SKIP LOCKED))`)
	}
	return b, nil
}

// queueEraseNote also erases the copy that a closed break has of its note.
func (a *Amendment) queueEraseNote(b *pgx.Batch) {
	r := a.EraseNote
	if r == nil {
		return
	}
	b.Queue(`SELECT erase_note($1)`, r.Seq)
	if r.Outcome == chronicle.BreakClosed {
		b.Queue(`UPDATE breaks SET note = '' WHERE coalesce(fingerprint, id::text) = $1`, r.Subject)
	}
}

// queueRows keeps the tables' copy of authority. A forged row in its way must not stop a revocation or a freeze.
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
		b.Queue(`INSERT INTO revoked_grants (name, version) VALUES ($1, $2) ON CONFLICT DO NOTHING`, a.Revoke, version)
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
		b.Queue(`INSERT INTO freezes (principal, action, target, reason, frozen_by, frozen_at) VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (principal, action, target) DO UPDATE SET reason = $4, frozen_by = $5, frozen_at = $6`,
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
