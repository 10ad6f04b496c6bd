package query

import (
	"context"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/refusal"
)

// Checkpoint signs the head of the log, which covers every receipt that had committed before the call.
// It holds no secret, and the more people keep one the better, so any principal may ask.
func (q *Log) Checkpoint(ctx context.Context, caller authority.Actor) (audit.Signed, error) {
	if _, err := q.authority.Identify(ctx, caller); err != nil {
		return audit.Signed{}, err
	}
	signed, err := q.receipts.Checkpoint(ctx)
	return signed, LogError(err)
}

// ProveInclusion proves that the receipt at a position is among the first size.
func (q *Log) ProveInclusion(ctx context.Context, caller authority.Actor, position, size int64) ([]tlog.Hash, error) {
	if err := q.mayProve(ctx, caller, size); err != nil {
		return nil, err
	}
	if position < 0 || position >= size {
		return nil, refusal.InvalidField("position", "it must be from 0 to %d", size-1)
	}
	proof, err := q.receipts.Inclusion(ctx, position, size)
	return proof, LogError(err)
}

// ProveConsistency proves that the first size receipts begin with the first earlier ones.
func (q *Log) ProveConsistency(ctx context.Context, caller authority.Actor, earlier, size int64) ([]tlog.Hash, error) {
	if err := q.mayProve(ctx, caller, size); err != nil {
		return nil, err
	}
	if earlier < 0 || earlier > size {
		return nil, refusal.InvalidField("earlier_size", "it must be from 0 to %d", size)
	}
	proof, err := q.receipts.Consistency(ctx, earlier, size)
	return proof, LogError(err)
}

func (q *Log) mayProve(ctx context.Context, caller authority.Actor, size int64) (err error) {
	if _, err := q.authority.Identify(ctx, caller); err != nil {
		return err
	}
	head, _ := q.receipts.Newest()
	if size > head.Size {
		head, err = q.receipts.Seal(ctx)
		if err != nil {
			return LogError(err)
		}
	}
	if size < 1 || size > head.Size {
		return refusal.InvalidField("size", "it must be the size of a checkpoint, from 1 to %d", head.Size)
	}
	return nil
}
