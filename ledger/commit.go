package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/rowmac"
	"github.com/remit/remit/internal/stored"
)

// Conflict says which of a change's guards failed. Nothing of that change was written.
type Conflict struct {
	// Stale says that the intent has another version, or exists already.
	Stale bool
	// Narrowed says that authority has narrowed since the decision read it.
	Narrowed bool
	// Revised says that some evidence from the run that the change cites has ceased to count.
	Revised bool
	// Moved says that another row which the change relies on, or changes along with its own, is not as it was read.
	Moved bool
	// Late says that the change's time limit has passed.
	Late bool
	// locked says that another transaction holds one of its rows. Only the ledger sees this, and tries again.
	locked bool
	// rekeyed says that the row key has changed since its MAC was made. The same goes for this.
	rekeyed bool
	// Holder is the intent that holds one of the business keys.
	Holder string
	// Usage is what the change's meters hold, if a charge did not fit.
	Usage authority.Usage
}

func (c *Conflict) Error() string { return fmt.Sprintf("conflict: %+v", *c) }

// Committed is a change that is durable.
type Committed struct {
	Intent *intent.Intent
	// Along is the other intent that it changed, or nil.
	Along *intent.Intent
	// SendBy is the deadline of the change's attempt on this process's clock, erring early.
	SendBy time.Time
}

// write is one change on its way through a batch.
type write struct {
	*intent.Change
	// next is the intent as it will be stored.
	next             intent.Intent
	authorityVersion int64
	due              time.Time
	progress         []byte
	receipts         []encodedReceipt
	derived          derived
	// fields is nil unless the write creates an intent that has some.
	fields *fieldRow
	// digest and replyDigest are what the MACs of its row and of its reply cover, and keys what they are made with.
	digest, replyDigest rowmac.Digest
	keys                *rowmac.Keys
	mac                 []byte
	// along is the write of the change's Along, or nil.
	along *write

	// The batch fills in these two.
	conflict *Conflict
	clock    clockReading
}

// Commit makes a change durable with its receipts, or returns a *Conflict. After any other error the
// change may or may not have committed. authorityVersion is the version that the change was decided
// under, and due is when the intent next needs attention.
//
// It takes no context: its transaction is shared, and a cancelled commit can be visible yet not durable.
func (l *Ledger) Commit(c *intent.Change, authorityVersion int64, due time.Time) (Committed, error) {
	w := &write{Change: c, next: c.Intent, authorityVersion: authorityVersion, due: due}
	if err := l.encode(w); err != nil {
		return Committed{}, err
	}
	size := len(w.progress) + len(w.next.Result) + sizeOf(w.receipts)
	if c.PutAside != nil {
		size += len(c.PutAside.Body)
	}
	if w.fields != nil {
		size += len(w.fields.words) + len(w.fields.grams)
		defer l.storedFields.Store(true)
	}
	if err := untilUnlocked(func() error { return l.submit(w, size) }); err != nil {
		return Committed{}, err
	}
	done := Committed{Intent: &w.next}
	if w.along != nil {
		done.Along = &w.along.next
	}
	if c.Send != nil {
		done.SendBy = w.clock.local(c.Send.Deadline)
	}
	return done, nil
}

// submit has a batch commit the write, and again whenever the row key turns out to have changed.
func (l *Ledger) submit(w *write, size int) error {
	for {
		err := l.changes.submit(w, size)
		if conflict, ok := errors.AsType[*Conflict](err); !ok || !conflict.rekeyed {
			return err
		}
		if err := l.catchUpRowKeys(context.Background()); err != nil {
			return err
		}
		l.mark(w)
	}
}

func (l *Ledger) mark(w *write) {
	w.keys = l.rowKeys.Load()
	w.mac = w.keys.MAC(w.digest)
	if w.along != nil {
		l.mark(w.along)
	}
}

// encode works out the bytes to store. It runs before the write joins a batch, so it holds up no others.
func (l *Ledger) encode(w *write) (err error) {
	if w.next.Unreadable != nil {
		return w.next.Unreadable
	}
	if w.Along != nil {
		w.along = &write{Change: w.Along, next: w.Along.Intent}
		if err := l.encode(w.along); err != nil {
			return err
		}
	}
	end := Tip{w.next.ReceiptCount, w.next.LastReceiptHash}
	w.RecordGuards()
	w.receipts, err = l.encodeReceipts(&end, w.Steps, w.next.Content)
	if err != nil {
		return err
	}
	for i := range w.Steps {
		if r := &w.Steps[i].Receipt; r.State == string(intent.Succeeded) {
			w.next.EffectAt = r.Time
		}
	}
	w.derived = derive(&w.next)
	w.fields = newFieldRow(w.next.Fields)
	w.next.Fields = nil
	w.next.Version++
	w.next.ReceiptCount = end.Length
	w.next.LastReceiptHash = end.Hash
	w.progress, err = stored.Encode(&w.next.Progress)
	w.digest = intentDigest(&w.next, w.progress)
	l.mark(w)
	if w.PutAside != nil {
		w.replyDigest = replyDigest(w.next.ID, w.PutAside.Body)
	}
	return err
}

func (l *Ledger) commitChanges(writes []*write) []error {
	ctx, cancel := context.WithTimeout(context.Background(), transactionTimeout)
	defer cancel()
	return commitOrSplit(writes, func(writes []*write) ([]error, error) {
		err := l.retryCollisions(ctx, func(conn *pgxpool.Conn) error { return l.tryChanges(ctx, conn, writes) })
		return field(writes, (*write).outcome), while("committing", err)
	})
}

// withAlong lists the writes that commit as this one.
func (w *write) withAlong() []*write {
	if w.along == nil {
		return []*write{w}
	}
	return []*write{w, w.along}
}

func (w *write) outcome() error {
	if w.conflict != nil {
		return w.conflict
	}
	return nil
}

// commitOrSplit commits a batch, in halves if Postgres rolled it back for one row's value or lock, so that
// only that row's write fails.
func commitOrSplit[Write any](writes []Write, commit func([]Write) (outcomes []error, err error)) []error {
	outcomes, err := commit(writes)
	state := sqlState(err)
	locked := state == lockNotAvailable
	badData := strings.HasPrefix(state, "22") || strings.HasPrefix(state, "54")
	switch half := len(writes) / 2; {
	case err == nil:
		return outcomes
	case half > 0 && (locked || badData):
		return append(commitOrSplit(writes[:half], commit), commitOrSplit(writes[half:], commit)...)
	case locked:
		err = &Conflict{locked: true}
	}
	return slices.Repeat([]error{err}, len(writes))
}

// Two replicas that insert the same row collide once for each such row: the next try sees the winner
// and reports a conflict.
const maxBatchTries = 20

// retryCollisions calls try again for as long as it collides with another replica, up to maxBatchTries.
func (l *Ledger) retryCollisions(ctx context.Context, try func(*pgxpool.Conn) error) error {
	for tries := 1; ; tries++ {
		err := withConn(ctx, l.writing, try)
		if !collided(err) || tries == maxBatchTries {
			return err
		}
	}
}

// collided reports that Postgres rolled the batch back for a unique violation, a deadlock or a stall.
func collided(err error) bool {
	state := sqlState(err)
	return state == uniqueViolation || state == deadlock || state == stalled
}

// tryChanges commits a batch, and notes on each write the conflict that it met, if any.
func (l *Ledger) tryChanges(ctx context.Context, conn *pgxpool.Conn, writes []*write) error {
	committed, err := l.tryFast(ctx, conn, writes)
	if committed || err != nil {
		return err
	}
	err = l.commitLocked(ctx, conn, writes)
	l.contended = slices.ContainsFunc(writes, func(w *write) bool { return w.conflict != nil })
	return err
}

// commitLocked can commit any change. It takes two round trips: one locks and reads, and the other
// writes the changes whose guards hold.
func (l *Ledger) commitLocked(ctx context.Context, conn *pgxpool.Conn, writes []*write) error {
	b := begin(writes)
	seen := queueSnapshot(b, writes)
	if err := l.sendReadingClock(ctx, conn, b, &seen.clock); err != nil {
		return err
	}
	var admitted []*write
	for _, w := range writes {
		w.clock = seen.clock
		w.conflict = seen.check(w)
		if w.conflict == nil {
			seen.apply(w)
			admitted = append(admitted, w.withAlong()...)
		}
	}
	b = &pgx.Batch{}
	if admitted != nil {
		var q query
		sql := writeSQL(&q, `true`, admitted)
		b.Queue(sql, q.args...)
		queueRareWrites(b, admitted)
	}
	// The caller acts on a conflict, so what was read must be durable even if nothing is written.
	b.Queue(confirmReads)
	b.Queue(`COMMIT`)
	return conn.SendBatch(ctx, b).Close()
}

// sendReadingClock sends statements of which one reads the database's clock into clock.at.
func (l *Ledger) sendReadingClock(ctx context.Context, conn *pgxpool.Conn, b *pgx.Batch, clock *clockReading) error {
	clock.asked = time.Now()
	if err := conn.SendBatch(ctx, b).Close(); err != nil {
		return err
	}
	clock.answered = time.Now()
	l.clock.observe(*clock)
	return nil
}
