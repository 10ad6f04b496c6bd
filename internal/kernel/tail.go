package kernel

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

const (
	sealEvery = 250 * time.Millisecond
	// maxPosition keeps sums of positions far from overflow.
	maxPosition = 1 << 60
)

// LogDamaged is the code of a refusal to sign or serve a log that the database no longer holds whole.
const LogDamaged authority.Code = "LOG_DAMAGED"

func (k *Kernel) seal(ctx context.Context) error {
	_, err := k.receipts.Seal(ctx)
	return err
}

// logError words the log's own errors for a caller.
func logError(err error) error {
	if _, ok := errors.AsType[*audit.Damaged](err); ok {
		return fail(Precondition, LogDamaged, "%v", err)
	}
	if errors.Is(err, ledger.ErrForeignHead) {
		return fail(Unavailable, LogDamaged, "%v", err)
	}
	return err
}

// tail follows the log for a caller, or with no position from its present end. It ends when the replica
// drains or the caller no longer counts.
func (k *Kernel) tail(ctx context.Context, caller authority.Actor, from *int64, each func(context.Context, authority.Principal, []ledger.Entry) error) error {
	place, err := k.room.tails.take(caller, 1)
	if err != nil {
		return err
	}
	defer place.Release()
	head, err := k.receipts.Seal(ctx)
	if err != nil {
		return logError(err)
	}
	if from == nil {
		from = &head.Size
	} else if *from < 0 || *from > head.Size {
		return InvalidField("from_position", "it is %d and the log has %d receipts; after a restore, go back to a position that the log still has", *from, head.Size)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(k.draining, cancel)()
	err = k.receipts.Tail(ctx, *from, func(batch []ledger.Entry) error {
		if now, _ := k.receipts.Newest(); now.Origin != head.Origin {
			return fail(Precondition, LogDamaged, "the log was restored and goes on as %s, where positions may name other receipts; call again", now.Origin)
		}
		if err := k.syncThrough(ctx, head.Origin, batch[len(batch)-1].Position); err != nil {
			return err
		}
		p, err := k.stillPrincipal(caller)
		if err != nil {
			return err
		}
		return each(ctx, p, batch)
	})
	if k.draining.Err() != nil {
		return errStopping
	}
	return logError(err)
}

// logSync is how much of the log this replica's copy of authority is known to reflect.
type logSync struct {
	shared singleflight.Group
	head   atomic.Pointer[receipts.Checkpoint]
}

// syncThrough makes a revocation that comes before a sealed receipt count for it. All streams share one query.
func (k *Kernel) syncThrough(ctx context.Context, origin string, position int64) error {
	for {
		synced := k.logSync.head.Load()
		if synced != nil && (synced.Origin > origin || (synced.Origin == origin && synced.Size > position)) {
			return nil
		}
		_, err, _ := k.logSync.shared.Do("", func() (any, error) {
			ctx, cancel := context.WithTimeout(k.draining, loopTimeout)
			defer cancel()
			head, _ := k.receipts.Newest()
			err := k.sync(ctx)
			if err == nil {
				k.logSync.head.Store(&head)
			}
			return nil, err
		})
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
}

// WatchReceipts calls send with each receipt that the caller may inspect, in the order of the log.
func (k *Kernel) WatchReceipts(ctx context.Context, caller authority.Actor, from *int64, send func(ledger.Receipt) error) error {
	p, err := k.identify(ctx, caller)
	if err != nil {
		return err
	}
	if err := k.mustInspect(p); err != nil {
		return err
	}
	size := func(e ledger.Entry) int { return e.Size }
	return k.tail(ctx, caller, from, func(ctx context.Context, p authority.Principal, entries []ledger.Entry) error {
		if err := k.mustInspect(p); err != nil {
			return err
		}
		return inGroups(ctx, k.room.streams, caller.ID, entries, size, func(group []ledger.Entry) error {
			return k.sendReceipts(ctx, p, group[0].Position, group[len(group)-1].Position+1, send)
		})
	})
}

func (k *Kernel) sendReceipts(ctx context.Context, p authority.Principal, from, end int64, send func(ledger.Receipt) error) error {
	for from < end {
		batch, err := k.receipts.Read(ctx, from, end)
		if err != nil {
			return err
		}
		from += int64(len(batch))
		batch, err = k.inspectable(ctx, p, batch)
		for i := 0; i < len(batch) && err == nil; i++ {
			err = send(batch[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
