package ledger

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/rowmac"
	"github.com/remit/remit/receipts"
)

// ErrSubjectFull says that a subject has had all the runs that its topology allows.
var ErrSubjectFull = errors.New("the subject has no runs left")

// Append adds events to a run. With none, it only brings the index up to date.
type Append struct {
	Run string
	// After is the tip that they were decided on. With the zero tip, the append opens the run.
	After  Tip
	Events []RunEvent
	// Bodies are by digest.
	Bodies map[string][]byte
	// Before, unless zero, must still lie ahead on the database's clock.
	Before time.Time
	// Narrows says that some evidence from the run no longer counts.
	Narrows   bool
	Delivered int
	// Erases removes the details of all earlier events, and the bodies.
	Erases bool
	// Index is the run's once the events are in.
	Index RunIndex
	// Lease, if set, must still be held.
	Lease *Lease

	// Bundle, Subject and Most are for an opening: the subject may have Most runs in all.
	Bundle, Subject string
	Most            int
}

// RunEvent is an event as JSON, with its receipt.
type RunEvent struct {
	Receipt receipts.Receipt
	Data    json.RawMessage
}

type runWrite struct {
	Append
	tip      Tip
	receipts []encodedReceipt
	// row is the run's as the append leaves it.
	row       runRow
	leaseHeld bool
	refusal   error
}

// Append makes events durable, or returns a *Conflict, ErrSubjectFull or ErrLeaseLost. After any other
// error they may or may not have committed. Like Commit, it shares its transaction and takes no context.
func (r *Runs) Append(a Append) (Tip, error) {
	w := &runWrite{Append: a, tip: a.After}
	for _, e := range a.Events {
		detail := NewDetail(e.Data)
		e.Receipt.Chain = a.Run
		e.Receipt.Kind = receipts.KindExchange
		e.Receipt.Detail = receipts.Hash(detail)
		encoded, err := r.encodeReceipts(&w.tip, []intent.Step{{Receipt: e.Receipt}}, detail)
		if err != nil {
			return Tip{}, err
		}
		w.receipts = append(w.receipts, encoded...)
	}
	size := sizeOf(w.receipts)
	for _, body := range a.Bodies {
		size += len(body)
	}
	return w.tip, untilUnlocked(func() error { return r.appends.submit(w, size) })
}

func (r *Runs) commitAppends(writes []*runWrite) []error {
	ctx, cancel := context.WithTimeout(context.Background(), transactionTimeout)
	defer cancel()
	return commitOrSplit(writes, func(writes []*runWrite) ([]error, error) {
		batch := slices.Clone(writes)
		slices.SortStableFunc(batch, func(a, b *runWrite) int { return cmp.Compare(a.Run, b.Run) })
		err := r.retryCollisions(ctx, func(conn *pgxpool.Conn) error { return r.tryAppends(ctx, conn, batch) })
		return field(writes, func(w *runWrite) error { return w.refusal }), while("committing to a run", err)
	})
}

// lockedHead stands for the head of a run whose row another transaction has locked.
const lockedHead = "locked"

// tryAppends waits for no run. It holds the epoch only so that the row key cannot change under it.
func (r *Runs) tryAppends(ctx context.Context, conn *pgxpool.Conn, batch []*runWrite) error {
	heads := map[string]string{}
	opened := map[string]int{}
	ids := field(batch, func(w *runWrite) string { return w.Run })
	var stored []runRow
	var installation installationRow
	var clock clockReading
	b := &pgx.Batch{}
	b.Queue(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	b.Queue(prepareWrite+`, pg_advisory_xact_lock_shared($1, 0), `+shortLockWait, lockEpoch)
	// Subjects are counted before the heads are read. If another replica has just opened this very run
	// and the count includes it, the heads do too, so the append is told that it is stale and not that
	// the subject is full.
	if subjects := slices.DeleteFunc(field(batch, func(w *runWrite) string { return w.Subject }), func(s string) bool { return s == "" }); len(subjects) > 0 {
		b.Queue(`SELECT subject, max(ordinal) + 1 FROM runs WHERE subject = ANY($1) GROUP BY subject`, subjects).Query(intoMap(opened))
	}
	b.Queue(`SELECT id, coalesce((SELECT head FROM runs WHERE id = r.id FOR NO KEY UPDATE SKIP LOCKED), $2) FROM runs r WHERE id = ANY($1)`,
		ids, lockedHead).Query(intoMap(heads))
	b.Queue(`SELECT `+runColumns+` FROM runs WHERE id = ANY($1)`, ids).Query(into(&stored, scanRun))
	index := queueIndexReads(b, ids)
	for _, w := range batch {
		w.queueLeaseCheck(b)
	}
	b.Queue(selectInstallation).QueryRow(installation.scan)
	b.Queue(`SELECT clock_timestamp()`).QueryRow(func(row pgx.Row) error { return row.Scan(&clock.at) })
	if err := r.sendReadingClock(ctx, conn, b, &clock); err != nil {
		return err
	}

	keys := r.learnRowKeys(&installation)
	if keys.Version < installation.keyVersion {
		return unavailable(ErrForeignRowKey)
	}
	rows := map[string]runRow{}
	for _, row := range stored {
		rows[row.id] = row
	}
	var admitted []runWrite
	for _, w := range batch {
		w.refusal = w.check(heads[w.Run], opened[w.Subject], clock.at)
		if w.refusal == nil {
			w.refusal = w.advance(rows[w.Run], opened[w.Subject], keys)
		}
		if w.refusal == nil {
			// A second append to the run in this batch cannot have known the first.
			heads[w.Run] = "taken"
			opened[w.Subject]++
			admitted = append(admitted, *w)
		}
	}
	return conn.SendBatch(ctx, runWrites(admitted, index)).Close()
}

func (w *runWrite) check(head string, opened int, now time.Time) error {
	switch {
	case head == lockedHead:
		return &Conflict{locked: true}
	case head != w.After.Hash:
		return &Conflict{Stale: true}
	case !w.Before.IsZero() && !now.Before(w.Before):
		return &Conflict{Late: true}
	case w.After.Length == 0 && opened >= w.Most:
		return ErrSubjectFull
	case w.Lease != nil && !w.leaseHeld:
		return ErrLeaseLost
	}
	return nil
}

// advance works out the run's next row from its present one, which a new MAC must not vouch for if it is forged.
func (w *runWrite) advance(row runRow, opened int, keys *rowmac.Keys) error {
	if w.After.Length == 0 {
		row = runRow{id: w.Run, bundle: w.Bundle, subject: w.Subject, ordinal: int64(opened)}
	} else if err := keys.Check(row.mac, row.digest()); err != nil && keys.Required {
		return fmt.Errorf("reading the row of run %s: %w", w.Run, err)
	}
	row.tip = w.tip
	row.erased = row.erased || w.Erases
	if w.Narrows {
		row.narrowed = w.tip.Length
	}
	// Indexing a run of release 1 must not vouch for it.
	if len(w.Events) > 0 {
		row.mac = keys.MAC(row.digest())
	}
	w.row = row
	return nil
}

func runWrites(ws []runWrite, index storedIndex) *pgx.Batch {
	b := &pgx.Batch{}
	var updated []runWrite
	var list []encodedReceipt
	for _, w := range ws {
		list = append(list, w.receipts...)
		if w.After.Length > 0 {
			updated = append(updated, w)
		} else {
			b.Queue(`INSERT INTO runs (id, receipts, head, narrowed, bundle, subject, ordinal, mac, indexed, team, state, due, ended_at)
				VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $2, nullif($9, ''), nullif($10, ''), $11, $12)`,
				w.Run, w.tip.Length, w.tip.Hash, w.row.narrowed, w.Bundle, w.Subject, w.row.ordinal, w.row.mac,
				w.Index.teamID(), w.Index.State, nullable(w.Index.Due), nullable(w.Index.EndedAt))
		}
		if w.Erases {
			b.Queue(`SELECT erase_details($1, $2)`, w.Run, w.After.Length)
			b.Queue(`DELETE FROM artefact_bodies WHERE run = $1`, w.Run)
			b.Queue(`UPDATE runs SET erased = true WHERE id = $1`, w.Run)
		}
		for _, digest := range slices.Sorted(maps.Keys(w.Bodies)) {
			b.Queue(`INSERT INTO artefact_bodies (run, digest, content) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`, w.Run, digest, w.Bodies[digest])
		}
	}
	if len(updated) > 0 {
		queueRunUpdates(b, updated)
	}
	index.queueWrites(b, ws)
	queueReceipts(b, list)
	// The caller acts on a refusal, so what was read must be durable even if nothing is written.
	b.Queue(confirmReads)
	b.Queue(`COMMIT`)
	return b
}

func queueRunUpdates(b *pgx.Batch, updated []runWrite) {
	b.Queue(`UPDATE runs r SET receipts = n.receipts, head = n.head, delivered = n.delivered, narrowed = n.narrowed, mac = n.mac,
			indexed = n.receipts, team = nullif(n.team, ''), state = nullif(n.state, ''), due = n.due, ended_at = n.ended_at, swept_until = '-infinity'
		FROM unnest($1::text[], $2::bigint[], $3::text[], $4::bigint[], $5::bigint[], $6::bytea[], $7::text[], $8::text[], $9::timestamptz[], $10::timestamptz[])
			n (id, receipts, head, delivered, narrowed, mac, team, state, due, ended_at)
		WHERE r.id = ANY($1) AND r.id = n.id`,
		column(updated, func(w *runWrite) string { return w.Run }),
		column(updated, func(w *runWrite) int64 { return w.tip.Length }),
		column(updated, func(w *runWrite) string { return w.tip.Hash }),
		column(updated, func(w *runWrite) int { return w.Delivered }),
		column(updated, func(w *runWrite) int64 { return w.row.narrowed }),
		column(updated, func(w *runWrite) []byte { return w.row.mac }),
		column(updated, func(w *runWrite) string { return w.Index.teamID() }),
		column(updated, func(w *runWrite) string { return w.Index.State }),
		column(updated, func(w *runWrite) *time.Time { return nullable(w.Index.Due) }),
		column(updated, func(w *runWrite) *time.Time { return nullable(w.Index.EndedAt) }))
}
