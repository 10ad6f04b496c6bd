package query

import (
	"context"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/remit/remit/internal/access"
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
	return signed, logError(err)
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
	return proof, logError(err)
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
	return proof, logError(err)
}

func (q *Log) mayProve(ctx context.Context, caller authority.Actor, size int64) (err error) {
	if _, err := q.authority.Identify(ctx, caller); err != nil {
		return err
	}
	head, _ := q.receipts.Newest()
	if size > head.Size {
		head, err = q.receipts.Seal(ctx)
		if err != nil {
			return logError(err)
		}
	}
	if size < 1 || size > head.Size {
		return refusal.InvalidField("size", "it must be the size of a checkpoint, from 1 to %d", head.Size)
	}
	return nil
}

// Export streams the log, or a part of it, to whoever may inspect everything. Even one intent's export
// holds the whole history of authority.
func (q *Log) Export(ctx context.Context, caller authority.Actor, scope audit.Scope, send func(audit.Chunk) error) error {
	who, err := q.authority.Identify(ctx, caller)
	if err != nil {
		return err
	}
	if err := q.mayExport(ctx, who, scope); err != nil {
		return err
	}
	place, err := q.exports.Take(caller, 1)
	if err != nil {
		return err
	}
	defer place.Release()
	return logError(q.receipts.Export(ctx, scope, func(c audit.Chunk) error {
		switch who, err := q.authority.StillSignedIn(caller); {
		case err != nil:
			return err
		case !who.InspectsAll():
			return who.Lacks(authority.Inspect)
		case q.jobs.Draining():
			return refusal.ErrStopping
		}
		return send(c)
	}))
}

func (q *Log) mayExport(ctx context.Context, who access.Caller, scope audit.Scope) (err error) {
	switch {
	case !who.InspectsAll():
		return refusal.New(refusal.Forbidden, authority.NoGrant, "an export needs the right to inspect every action and resource, and no live grant gives that to %s", who.ID)
	case scope.Earlier < 0:
		return refusal.InvalidField("earlier_size", "it is negative")
	case !scope.Until.IsZero() && !scope.Since.Before(scope.Until):
		return refusal.InvalidField("until", "it must be after since")
	case scope.Intent != "" && (!scope.Since.IsZero() || !scope.Until.IsZero()):
		return refusal.InvalidField("intent_id", "give an intent or a period, not both")
	case scope.Intent != "":
		_, err = who.Intent(ctx, scope.Intent)
	}
	return err
}
