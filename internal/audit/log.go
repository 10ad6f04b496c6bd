// Package audit keeps the log of receipts, and serves those who check it: it seals, proves, exports
// and verifies.
package audit

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/internal/keyring"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// The kinds of break that the log opens.
const (
	BreakForged  = "forged_receipt"
	BreakDamaged = "damaged_log"
)

// Log is one replica's hold on the log.
type Log struct {
	ledger *ledger.Ledger
	keys   *keyring.Keyring
	logger *slog.Logger

	// sealing has room for one. Its holder alone changes newest and alarmed, and owns lastWhole.
	sealing chan struct{}
	alarmed atomic.Bool
	// passes counts the passes of Seal that have begun, and lastWhole is the latest that succeeded.
	passes    atomic.Int64
	lastWhole int64

	mu sync.Mutex
	// newest is the latest durable head that this replica has checked. It accepts only heads that extend it.
	newest receipts.Checkpoint
	grown  chan struct{}
}

// NewLog returns a log that does nothing until Seal is called.
func NewLog(store *ledger.Ledger, keys *keyring.Keyring, logger *slog.Logger) *Log {
	return &Log{ledger: store, keys: keys, logger: logger, sealing: make(chan struct{}, 1), grown: make(chan struct{})}
}

// Newest is the latest head that Seal has seen, and a channel that is closed when there is another.
func (l *Log) Newest() (receipts.Checkpoint, <-chan struct{}) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.newest, l.grown
}

func (l *Log) advance(head receipts.Checkpoint) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if head != l.newest {
		close(l.grown)
		l.newest = head
		l.grown = make(chan struct{})
	}
}

// check returns an error unless head extends the newest that was seen, and the database holds its tree.
func (l *Log) check(t *tree, head receipts.Checkpoint) error {
	seen, _ := l.Newest()
	if head.Origin < seen.Origin || (head.Origin == seen.Origin && head.Size < seen.Size) {
		return damaged("it had %d receipts and has gone back to %d; if the database was restored, run `remit restored`", seen.Size, head.Size)
	}
	if err := t.holds(head); err != nil {
		return err
	}
	if head.Origin == seen.Origin && head != seen {
		if err := extends(t, head, seen); err != nil {
			return err
		}
	}
	return t.endsWhole(head)
}

// extends checks a proof, since stored hashes below the tree's edge are vouched for by nothing else.
func extends(t *tree, head, seen receipts.Checkpoint) error {
	if seen.Size == 0 {
		return nil
	}
	proof, err := tlog.ProveTree(head.Size, seen.Size, t)
	if err == nil && tlog.CheckTree(proof, head.Size, head.Root, seen.Size, seen.Root) != nil {
		return damaged("it no longer begins with the %d receipts that it had; if the database was restored, run `remit restored`", seen.Size)
	}
	return err
}

// endsWhole notices a tail of receipts that was deleted from under the tree.
func (t *tree) endsWhole(head receipts.Checkpoint) error {
	if head.Size == 0 {
		return nil
	}
	last, err := t.store.Range(t.ctx, head.Size-1, head.Size)
	if err == nil && len(last) == 0 {
		return errMissing(head.Size - 1)
	}
	return err
}

func errMissing(position int64) error {
	return damaged("the receipt at position %d has been deleted from the database; put it back from a backup", position)
}

// Damaged reports whether sealing has opened a break for damage, and has not succeeded since.
func (l *Log) Damaged() bool { return l.alarmed.Load() }

// raise opens one break for each spell of damage.
func (l *Log) raise(ctx context.Context, err error) {
	if err == nil {
		l.alarmed.Store(false)
	} else if damage, ok := errors.AsType[*Damaged](err); ok && !l.alarmed.Load() {
		l.logger.Error("a break was opened, and no checkpoint will be signed", "kind", BreakDamaged, "message", damage.Error())
		l.alarmed.Store(l.ledger.Alarm(ctx, BreakDamaged, damage.Error()) == nil)
	}
}

// Tail calls each with the entries of the sealed receipts from a position on, in order and with no gap, as they come.
// It returns each's error, or ctx's. A position at the log's end or beyond waits for the log to get there.
func (l *Log) Tail(ctx context.Context, from int64, each func([]ledger.Entry) error) error {
	for {
		head, grown := l.Newest()
		for from < head.Size {
			batch, err := l.entries(ctx, from, head.Size)
			if err != nil {
				return err
			}
			if err := each(batch); err != nil {
				return err
			}
			from += int64(len(batch))
		}
		select {
		case <-grown:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Read returns one or more consecutive receipts from a position on, below end, which must be sealed.
func (l *Log) Read(ctx context.Context, from, end int64) ([]ledger.Receipt, error) {
	batch, err := l.ledger.Log().Range(ctx, from, end)
	if err != nil {
		return nil, err
	}
	return unbroken(batch, from, func(r ledger.Receipt) int64 { return r.Position })
}

func (l *Log) entries(ctx context.Context, from, end int64) ([]ledger.Entry, error) {
	batch, err := l.ledger.Log().Entries(ctx, from, end)
	if err != nil {
		return nil, err
	}
	return unbroken(batch, from, func(e ledger.Entry) int64 { return e.Position })
}

// unbroken cuts a batch at its first gap.
func unbroken[T any](batch []T, from int64, position func(T) int64) ([]T, error) {
	n := 0
	for n < len(batch) && position(batch[n]) == from+int64(n) {
		n++
	}
	if n == 0 {
		return nil, errMissing(from)
	}
	return batch[:n], nil
}
