package query

import (
	"context"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bykey"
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
	found, err := bykey.Find(ctx, q.ledger, roots, key)
	if err != nil {
		return intent.Intent{}, err
	}
	if len(found) == 0 {
		return intent.Intent{}, refusal.New(refusal.NotFound, refusal.IntentNotFound, "no intent of %s has this idempotency key", authority.Root(who.ID))
	}
	return who.IntentToAnswer(ctx, found[0].ID)
}
