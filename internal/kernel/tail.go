package kernel

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
)

const (
	sealEvery = 250 * time.Millisecond
	// maxTails bounds the callers of one replica that follow the whole log.
	maxTails = 256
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
	if errors.Is(err, audit.ErrBusy) {
		return fail(Exhausted, Overloaded, "%v", err).after(10 * time.Second)
	}
	if errors.Is(err, ledger.ErrForeignHead) {
		return fail(Unavailable, LogDamaged, "%v", err)
	}
	return err
}

// tail follows the log for a caller, or with no position from its present end. It ends when the replica
// drains or the caller no longer counts.
func (k *Kernel) tail(ctx context.Context, caller authority.Actor, from *int64, each func(authority.Principal, []ledger.Receipt) error) error {
	defer k.tails.Add(-1)
	if k.tails.Add(1) > maxTails {
		return fail(Exhausted, Overloaded, "%d callers follow the log on this replica, which is the limit; call again in a second", maxTails).after(time.Second)
	}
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
	err = k.receipts.Tail(ctx, *from, func(batch []ledger.Receipt) error {
		if now, _ := k.receipts.Newest(); now.Origin != head.Origin {
			return fail(Precondition, LogDamaged, "the log was restored and goes on as %s, where positions may name other receipts; call again", now.Origin)
		}
		// A revocation that comes before these receipts must count for them.
		if err := k.sync(ctx); err != nil {
			return err
		}
		p, err := k.stillPrincipal(caller)
		if err != nil {
			return err
		}
		return each(p, batch)
	})
	if k.draining.Err() != nil {
		return errStopping
	}
	return logError(err)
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
	return k.tail(ctx, caller, from, func(p authority.Principal, batch []ledger.Receipt) error {
		if err := k.mustInspect(p); err != nil {
			return err
		}
		batch, err := k.inspectable(ctx, p, batch)
		for i := 0; i < len(batch) && err == nil; i++ {
			err = send(batch[i])
		}
		return err
	})
}

// watchAll calls send with each intent that the caller may see, when it changes.
func (k *Kernel) watchAll(ctx context.Context, caller authority.Actor, send func(intent.Intent) error) error {
	return k.tail(ctx, caller, nil, func(p authority.Principal, batch []ledger.Receipt) error {
		versions, reached := map[string]int64{}, map[string]int64{}
		for _, r := range batch {
			versions[r.Chain], reached[r.Chain] = 0, r.Seq+1
		}
		changed, err := k.ledger.Newer(ctx, versions)
		slices.SortFunc(changed, func(a, b intent.Intent) int { return a.UpdatedAt.Compare(b.UpdatedAt) })
		for i := 0; i < len(changed) && err == nil; i++ {
			// One that has moved on since is sent when the log gets there, so that nothing is sent twice.
			if in := &changed[i]; in.Receipts <= reached[in.ID] && k.maySee(p, in) {
				err = send(*in)
			}
		}
		return err
	})
}
