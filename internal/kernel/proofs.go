package kernel

import (
	"context"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/authority"
)

// Checkpoint signs the head of the log, which covers every receipt that had committed before the call.
// It holds no secret, and the more people keep one the better, so any principal may ask.
func (k *Kernel) Checkpoint(ctx context.Context, caller authority.Actor) (audit.Signed, error) {
	if _, err := k.identify(ctx, caller); err != nil {
		return audit.Signed{}, err
	}
	signed, err := k.receipts.Checkpoint(ctx)
	return signed, logError(err)
}

// ProveInclusion proves that the receipt at a position is among the first size.
func (k *Kernel) ProveInclusion(ctx context.Context, caller authority.Actor, position, size int64) ([]tlog.Hash, error) {
	if err := k.mayProve(ctx, caller, size); err != nil {
		return nil, err
	}
	if position < 0 || position >= size {
		return nil, InvalidField("position", "it must be from 0 to %d", size-1)
	}
	proof, err := k.receipts.Inclusion(ctx, position, size)
	return proof, logError(err)
}

// ProveConsistency proves that the first size receipts begin with the first earlier ones.
func (k *Kernel) ProveConsistency(ctx context.Context, caller authority.Actor, earlier, size int64) ([]tlog.Hash, error) {
	if err := k.mayProve(ctx, caller, size); err != nil {
		return nil, err
	}
	if earlier < 0 || earlier > size {
		return nil, InvalidField("earlier_size", "it must be from 0 to %d", size)
	}
	proof, err := k.receipts.Consistency(ctx, earlier, size)
	return proof, logError(err)
}

func (k *Kernel) mayProve(ctx context.Context, caller authority.Actor, size int64) (err error) {
	if _, err := k.identify(ctx, caller); err != nil {
		return err
	}
	head, _ := k.receipts.Newest()
	if size > head.Size {
		if head, err = k.receipts.Seal(ctx); err != nil {
			return logError(err)
		}
	}
	if size < 1 || size > head.Size {
		return InvalidField("size", "it must be the size of a checkpoint, from 1 to %d", head.Size)
	}
	return nil
}

// Export streams the log, or a part of it, to whoever may inspect everything. Even one intent's export
// holds the whole history of authority.
func (k *Kernel) Export(ctx context.Context, caller authority.Actor, scope audit.Scope, send func(audit.Chunk) error) error {
	p, err := k.identify(ctx, caller)
	if err != nil {
		return err
	}
	if err := k.mayExport(ctx, p, scope); err != nil {
		return err
	}
	place, err := k.room.exports.take(caller, 1)
	if err != nil {
		return err
	}
	defer place.Release()
	return logError(k.receipts.Export(ctx, scope, func(c audit.Chunk) error {
		switch p, err := k.stillPrincipal(caller); {
		case err != nil:
			return err
		case !k.inspectsAll(p):
			return lacks(p, authority.Inspect)
		case k.draining.Err() != nil:
			return errStopping
		}
		return send(c)
	}))
}

func (k *Kernel) mayExport(ctx context.Context, p authority.Principal, scope audit.Scope) (err error) {
	switch {
	case !k.inspectsAll(p):
		return fail(Forbidden, authority.NoGrant, "an export needs the right to inspect every action and resource, and no live grant gives that to %s", p.ID)
	case scope.Earlier < 0:
		return InvalidField("earlier_size", "it is negative")
	case !scope.Until.IsZero() && !scope.Since.Before(scope.Until):
		return InvalidField("until", "it must be after since")
	case scope.Intent != "" && (!scope.Since.IsZero() || !scope.Until.IsZero()):
		return InvalidField("intent_id", "give an intent or a period, not both")
	case scope.Intent != "":
		_, err = k.visible(ctx, p, scope.Intent)
	}
	return err
}
