package query

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/singleflight"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// maxPosition keeps sums of positions far from overflow.
const maxPosition = 1 << 60

// LogError words the log's own errors for a caller.
func LogError(err error) error {
	if _, ok := errors.AsType[*audit.Damaged](err); ok {
		return refusal.New(refusal.Precondition, refusal.LogDamaged, "%v", err)
	}
	if errors.Is(err, ledger.ErrForeignHead) {
		return refusal.New(refusal.Unavailable, refusal.LogDamaged, "%v", err)
	}
	return err
}

// tail follows the log for a caller, or with no position from its present end. It ends when the replica
// drains or the caller no longer counts.
func (q *Log) tail(ctx context.Context, caller authority.Actor, from *int64, each func(context.Context, access.Caller, []ledger.Entry) error) error {
	place, err := q.tails.Take(caller, 1)
	if err != nil {
		return err
	}
	defer place.Release()
	head, err := q.receipts.Seal(ctx)
	if err != nil {
		return LogError(err)
	}
	if from == nil {
		from = &head.Size
	} else if *from < 0 || *from > head.Size {
		return refusal.InvalidField("from_position", "it is %d and the log has %d receipts; after a restore, go back to a position that the log still has", *from, head.Size)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(q.jobs.UntilDrain(), cancel)()
	err = q.receipts.Tail(ctx, *from, func(batch []ledger.Entry) error {
		if now, _ := q.receipts.Newest(); now.Origin != head.Origin {
			return refusal.New(refusal.Precondition, refusal.LogDamaged, "the log was restored and goes on as %s, where positions may name other receipts; call again", now.Origin)
		}
		if err := q.syncThrough(ctx, head.Origin, batch[len(batch)-1].Position); err != nil {
			return err
		}
		who, err := q.authority.StillSignedIn(caller)
		if err != nil {
			return err
		}
		return each(ctx, who, batch)
	})
	if q.jobs.Draining() {
		return refusal.ErrStopping
	}
	return LogError(err)
}

// logSync is how much of the log this replica's copy of authority is known to reflect.
type logSync struct {
	shared singleflight.Group
	head   atomic.Pointer[receipts.Checkpoint]
}

// syncThrough makes a revocation that comes before a sealed receipt count for it. All streams share one query.
func (q *Log) syncThrough(ctx context.Context, origin string, position int64) error {
	for {
		synced := q.synced.head.Load()
		if synced != nil && (synced.Origin > origin || (synced.Origin == origin && synced.Size > position)) {
			return nil
		}
		_, err, _ := q.synced.shared.Do("", func() (any, error) {
			ctx, cancel := context.WithTimeout(q.jobs.UntilDrain(), background.Timeout)
			defer cancel()
			head, _ := q.receipts.Newest()
			err := q.authority.Sync(ctx)
			if err == nil {
				q.synced.head.Store(&head)
			}
			return nil, err
		})
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
}

// Watch calls send with each receipt that the caller may inspect, in the order of the log.
func (q *Log) Watch(ctx context.Context, caller authority.Actor, from *int64, send func(Receipt) error) error {
	who, err := q.authority.Identify(ctx, caller)
	if err != nil {
		return err
	}
	if err := mustInspect(who); err != nil {
		return err
	}
	size := func(e ledger.Entry) int { return e.Size }
	return q.tail(ctx, caller, from, func(ctx context.Context, who access.Caller, entries []ledger.Entry) error {
		if err := mustInspect(who); err != nil {
			return err
		}
		return inGroups(ctx, q.streams, q.authority.ShareOf(caller.ID), entries, size, func(group []ledger.Entry) error {
			return q.sendReceipts(ctx, who, group[0].Position, group[len(group)-1].Position+1, send)
		})
	})
}

func (q *Log) sendReceipts(ctx context.Context, who access.Caller, from, end int64, send func(Receipt) error) error {
	for from < end {
		batch, err := q.receipts.Read(ctx, from, end)
		if err != nil {
			return err
		}
		from += int64(len(batch))
		batch, err = q.inspectable(ctx, who, batch)
		if err != nil {
			return err
		}
		shown, err := q.withUnits(ctx, batch)
		for i := 0; i < len(shown) && err == nil; i++ {
			err = send(shown[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
