package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

// Conflict says which of a change's guards failed. Nothing of that change was written.
type Conflict struct {
	// Stale: the intent has another version, or exists already.
	Stale bool
	// Narrowed: authority has narrowed since the decision read it.
	Narrowed bool
	// Revised: some evidence from the run that it cites has ceased to count.
	Revised bool
	// Late: the change's time limit has passed.
	Late bool
	// Holder is the intent that holds one of the business keys.
	Holder string
	// Usage is what the change's meters hold, if a charge did not fit.
	Usage authority.Usage
}

func (c *Conflict) Error() string { return fmt.Sprintf("conflict: %+v", *c) }

// Committed is a change that is durable.
type Committed struct {
	Intent intent.Intent
	// SendBy is the deadline of the change's attempt on this process's clock, erring early.
	SendBy time.Time
}

// write is one change on its way through a batch.
type write struct {
	*intent.Change
	// next is the intent as it will be stored.
	next      intent.Intent
	authority int64
	due       time.Time
	progress  []byte
	receipts  []chained

	conflict *Conflict
	clock    reading
	done     chan error
}

// Commit makes a change durable with its receipts, or returns a *Conflict. The change was decided
// under that version of authority, and the intent is next due then. After any other error it may or
// may not have committed.
//
// It takes no context: its transaction is shared, and a cancelled commit can be visible yet not durable.
func (l *Ledger) Commit(c *intent.Change, authority int64, due time.Time) (Committed, error) {
	w := &write{Change: c, next: c.Intent, authority: authority, due: due, done: make(chan error, 1)}
	if err := l.encode(w); err != nil {
		return Committed{}, err
	}
	select {
	case l.queue <- w:
	case <-l.closing:
		return Committed{}, unavailable("committing", errors.New("the server is stopping"))
	}
	if err := <-w.done; err != nil {
		return Committed{}, err
	}
	done := Committed{Intent: w.next}
	if c.Send != nil {
		done.SendBy = w.clock.local(c.Send.Deadline)
	}
	return done, nil
}

// encode does the hashing on the caller's time, outside the transaction.
func (l *Ledger) encode(w *write) (err error) {
	end := head{length: w.next.Receipts, hash: w.next.Head}
	if w.receipts, err = l.chain(&end, w.Steps, w.next.Content); err != nil {
		return err
	}
	w.next.Version, w.next.Receipts, w.next.Head = w.next.Version+1, end.length, end.hash
	w.progress, err = json.Marshal(&w.next.Progress)
	return err
}

// A batch is cut off at this many changes, or once it holds this many bytes.
const (
	maxBatch      = 512
	maxBatchBytes = 16 << 20
)

// commitLoop takes whatever is waiting and never sleeps, so batches grow just as much as the load does.
func (l *Ledger) commitLoop() {
	defer close(l.committed)
	for {
		select {
		case w := <-l.queue:
			l.commitBatch(l.gather(w))
		case <-l.closing:
			return
		}
	}
}

func (l *Ledger) gather(first *write) []*write {
	batch, size := []*write{first}, first.size()
	for len(batch) < maxBatch && size < maxBatchBytes {
		select {
		case w := <-l.queue:
			batch, size = append(batch, w), size+w.size()
		default:
			return batch
		}
	}
	return batch
}

func (w *write) size() int {
	size := len(w.progress) + len(w.next.Result)
	for i := range w.receipts {
		size += len(w.receipts[i].body) + len(w.receipts[i].detail)
	}
	return size
}

// Two replicas that insert the same intent or business key collide once for each such key: the next
// try sees the winner and reports a conflict.
const maxBatchTries = 20

func (l *Ledger) commitBatch(writes []*write) {
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	err := l.transact(ctx, writes)
	for try := 1; try < maxBatchTries && collided(err); try++ {
		err = l.transact(ctx, writes)
	}
	if badData(err) && len(writes) > 1 {
		for _, w := range writes {
			l.commitBatch([]*write{w})
		}
		return
	}
	for _, w := range writes {
		switch {
		case err != nil:
			w.done <- unavailable("committing", err)
		case w.conflict != nil:
			w.done <- w.conflict
		default:
			w.done <- nil
		}
	}
}

// collided reports that Postgres rolled the batch back for a unique violation, a deadlock or a stall.
func collided(err error) bool {
	state := sqlState(err)
	return state == "23505" || state == "40P01" || state == "25P03"
}

// badData reports that Postgres rolled the batch back for one row's value, which should fail alone.
func badData(err error) bool {
	state := sqlState(err)
	return strings.HasPrefix(state, "22") || strings.HasPrefix(state, "54")
}

// transact takes two round trips: lock and read, then write and commit. If it returns early, the pool
// closes the connection and Postgres rolls back.
func (l *Ledger) transact(ctx context.Context, writes []*write) error {
	conn, err := l.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	seen, err := lockAndRead(ctx, conn, writes)
	if err != nil {
		return err
	}
	l.clock.observe(seen.clock)
	var admitted []*write
	for _, w := range writes {
		if w.clock, w.conflict = seen.clock, seen.check(w); w.conflict == nil {
			seen.admit(w)
			admitted = append(admitted, w)
		}
	}
	return writeAndCommit(ctx, conn, admitted)
}
