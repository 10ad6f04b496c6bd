package ledger

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/rowmac"
	"github.com/remit/remit/internal/stored"
)

// batchWrite is a batch's change in its final bytes.
type batchWrite struct {
	*batch.Change
	next     batch.Batch
	row      batchRow
	receipts []encodedReceipt
	keys     *rowmac.Keys
}

func (l *Ledger) encodeBatch(c *batch.Change) (w *batchWrite, err error) {
	w = &batchWrite{Change: c, next: c.Batch, keys: l.rowKeys.Load()}
	end := Tip{w.next.ReceiptCount, w.next.LastReceiptHash}
	w.receipts, err = l.encodeReceipts(&end, c.Steps, w.next.Content)
	if err != nil {
		return nil, err
	}
	w.next.Version++
	w.next.ReceiptCount = end.Length
	w.next.LastReceiptHash = end.Hash
	w.row = batchRow{id: w.next.ID, state: string(w.next.State), version: w.next.Version, proposedAt: w.next.ProposedAt}
	w.row.progress, err = stored.EncodeBatch(&w.next)
	w.row.mac = w.keys.MAC(w.row.digest())
	return w, err
}

// queueBeside stores what goes with the batch's row.
func (w *batchWrite) queueBeside(b *pgx.Batch) {
	queueReceipts(b, w.receipts)
	if w.EraseDetails {
		b.Queue(`SELECT erase_details($1, $2)`, w.next.ID, w.Batch.ReceiptCount)
	}
	if br := w.Break; br != nil {
		queueBreak(b, w.Now(), br.Member, br.Break)
	}
}

// membersAtOnce is how many members one statement stores.
const membersAtOnce = 256

// CreateBatch stores a batch with all its members, or nothing. It returns a *Conflict if one of them exists,
// or if authority has narrowed since the version that they were decided under. After any other error they may
// or may not have committed. The members reserve nothing, so their first attempts check the other guards.
func (l *Ledger) CreateBatch(ctx context.Context, c *batch.Change, members []*intent.Change, authorityVersion int64) (batch.Batch, error) {
	return l.writeBatch(ctx, c, func(ctx context.Context, tx transaction, w *batchWrite) error {
		b := &pgx.Batch{}
		b.Queue(`INSERT INTO batches (id, state, version, proposed_at, progress, mac, root, size, due) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
			w.row.id, w.row.state, w.row.version, w.row.proposedAt, w.row.progress, w.row.mac,
			authority.Root(w.next.Proposer.ID), w.next.Size, nullable(w.next.Due(w.Now())))
		w.queueBeside(b)
		for some := range slices.Chunk(members, membersAtOnce) {
			if err := l.queueMembers(b, some); err != nil {
				return err
			}
			if err := tx.send(ctx, b); collided(err) {
				return &Conflict{Stale: true}
			} else if err != nil {
				return err
			}
			b = &pgx.Batch{}
		}
		// The epoch's lock comes last, or a freeze would wait for all of the above, and every commit behind it.
		seen, err := lockEpochShared(ctx, tx, b)
		switch {
		case err != nil:
			return err
		case seen.keyVersion > w.keys.Version:
			return &Conflict{rekeyed: true}
		case authorityVersion < seen.epoch || authorityVersion > seen.authorityVersion:
			return &Conflict{Narrowed: true}
		}
		return nil
	})
}

func (l *Ledger) queueMembers(b *pgx.Batch, members []*intent.Change) error {
	writes := make([]*write, len(members))
	for i, c := range members {
		writes[i] = &write{Change: c, next: c.Intent, due: c.Due()}
		if err := l.encode(writes[i]); err != nil {
			return err
		}
		if writes[i].fields != nil {
			l.storedFields.Store(true)
		}
	}
	var q query
	sql := writeSQL(&q, `true`, writes)
	b.Queue(sql, q.args...)
	queueRareWrites(b, writes)
	return nil
}

// lockEpochShared sends b, and then holds authority and the row key still until the transaction ends.
func lockEpochShared(ctx context.Context, tx transaction, b *pgx.Batch) (*snapshot, error) {
	s := newSnapshot()
	b.Queue(`SELECT pg_advisory_xact_lock_shared($1, 0)`, lockEpoch)
	s.queueInstallation(b)
	return s, tx.send(ctx, b)
}

// CommitBatch makes a change to a stored batch durable, or returns a *Conflict. After any other error it may
// or may not have committed. No first attempt commits afterwards that was decided on the version before.
func (l *Ledger) CommitBatch(ctx context.Context, c *batch.Change) (batch.Batch, error) {
	return l.writeBatch(ctx, c, func(ctx context.Context, tx transaction, w *batchWrite) error {
		var version int64
		seen := newSnapshot()
		b := &pgx.Batch{}
		b.Queue(`SELECT pg_advisory_xact_lock_shared($1, 0), pg_advisory_xact_lock($2, $3), `+shortLockWait, lockEpoch, lockBatch, batchLock(w.row.id))
		b.Queue(`SELECT coalesce((SELECT version FROM batches WHERE id = $1 FOR NO KEY UPDATE), 0)`, w.row.id).QueryRow(func(row pgx.Row) error { return row.Scan(&version) })
		seen.queueInstallation(b)
		switch err := tx.send(ctx, b); {
		case err != nil:
			return err
		case seen.keyVersion > w.keys.Version:
			return &Conflict{rekeyed: true}
		case version != w.Batch.Version:
			return &Conflict{Stale: true}
		}
		b = &pgx.Batch{}
		b.Queue(`UPDATE batches SET state = $2, version = $3, progress = $4, mac = $5, due = CASE WHEN $6 THEN NULL ELSE due END WHERE id = $1`,
			w.row.id, w.row.state, w.row.version, w.row.progress, w.row.mac, w.next.State.Final())
		w.queueBeside(b)
		return tx.send(ctx, b)
	})
}

// writeBatch runs a transaction, and again if it met a locked row or a new row key.
func (l *Ledger) writeBatch(ctx context.Context, c *batch.Change, do func(context.Context, transaction, *batchWrite) error) (next batch.Batch, err error) {
	const doing = "committing a batch"
	err = untilUnlocked(func() error {
		w, err := l.encodeBatch(c)
		if err != nil {
			return err
		}
		next = w.next
		err = inTransaction(ctx, l.general, doing, func(ctx context.Context, tx transaction) error { return do(ctx, tx, w) })
		conflict, _ := errors.AsType[*Conflict](err)
		if conflict != nil && conflict.rekeyed {
			if err := l.catchUpRowKeys(ctx); err != nil {
				return err
			}
		}
		if sqlState(err) == lockNotAvailable || (conflict != nil && conflict.rekeyed) {
			return &Conflict{locked: true}
		}
		return err
	})
	return next, err
}
