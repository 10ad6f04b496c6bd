package query

import (
	"context"
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
)

// GetByKey is Get for the intent that one of the caller's idempotency keys has made.
func (q *Intents) GetByKey(ctx context.Context, caller authority.Actor, key string) (intent.Intent, error) {
	who, err := q.authority.Identify(ctx, caller)
	if err != nil {
		return intent.Intent{}, err
	}
	_, roots := q.authority.KeyHolders(caller)
	anyVersion := map[string]int64{}
	for _, root := range roots {
		anyVersion[ids.Intent(q.ledger.Installation(), authority.Root(root), key)] = 0
	}
	found, err := q.ledger.Newer(ctx, anyVersion)
	if err != nil {
		return intent.Intent{}, err
	}
	if len(found) == 0 {
		return intent.Intent{}, refusal.New(refusal.NotFound, refusal.IntentNotFound, "no intent of %s has this idempotency key", authority.Root(who.ID))
	}
	// Two principals that became one may each have used the key.
	first := slices.MinFunc(found, func(a, b intent.Intent) int { return a.ProposedAt.Compare(b.ProposedAt) })
	return who.IntentToAnswer(ctx, first.ID)
}
