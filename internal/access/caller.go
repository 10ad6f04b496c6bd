package access

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
)

// Caller is a principal who has signed in and still counts. Its methods ask the copy of authority as it
// is at that moment.
type Caller struct {
	authority.Principal
	of *Authority
}

// Identify says who an actor is by the latest authority, which costs a query.
func (a *Authority) Identify(ctx context.Context, actor authority.Actor) (Caller, error) {
	if err := a.Sync(ctx); err != nil {
		return Caller{}, err
	}
	return a.Caller(actor)
}

// Caller says who an actor is by the copy as it stands.
func (a *Authority) Caller(actor authority.Actor) (Caller, error) {
	now := a.lock()
	defer a.unlock()
	principal, err := principalOf(a.graph, actor, now)
	return Caller{Principal: principal, of: a}, err
}

func principalOf(graph *authority.Graph, actor authority.Actor, now time.Time) (authority.Principal, error) {
	principal, gone := graph.Principal(actor, now)
	if gone != nil {
		return principal, refusal.New(refusal.Unauthenticated, gone.Code, "%s", gone.Message)
	}
	return principal, nil
}

// StillSignedIn is Caller for a stream, which can outlive the token that opened it.
func (a *Authority) StillSignedIn(actor authority.Actor) (Caller, error) {
	if _, live := a.token(actor.Token); actor.Token != "" && !live {
		return Caller{}, errBadToken
	}
	return a.Caller(actor)
}

// Administrator is Identify for a request that only an administrator may make.
func (a *Authority) Administrator(ctx context.Context, actor authority.Actor) (Caller, error) {
	who, err := a.Identify(ctx, actor)
	if err != nil {
		return Caller{}, err
	}
	return who, who.MustAdminister()
}

// MustAdminister refuses a caller who is no administrator.
func (c Caller) MustAdminister() error {
	if !c.Administers() {
		return c.Lacks(authority.Administer)
	}
	return nil
}

// Lacks is the refusal of a caller who does not hold a right.
func (c Caller) Lacks(right authority.Right) error { return lacks(c.ID, right) }

func lacks(principal string, right authority.Right) error {
	return refusal.New(refusal.Forbidden, authority.NoGrant, "no live grant gives %s the right to %s here", principal, right)
}

// Forbid turns the reason why a caller may not do something into a refusal. With no reason it returns nil.
func Forbid(why *authority.Reason) error {
	if why == nil {
		return nil
	}
	return refusal.New(refusal.Forbidden, why.Code, "%s", why.Message)
}

// Intent reads an intent that the caller may see. One that is hidden gets the same answer as one that does not exist.
func (c Caller) Intent(ctx context.Context, id string) (intent.Intent, error) {
	in, err := c.AnyIntent(ctx, id)
	if err == nil && !c.MaySee(&in) {
		return intent.Intent{}, c.noSuchIntent(id)
	}
	return in, err
}

// IntentToAnswer is Intent for one that will be sent back, so it takes the memory for that.
func (c Caller) IntentToAnswer(ctx context.Context, id string) (intent.Intent, error) {
	in, err := c.Intent(ctx, id)
	if err != nil {
		return in, err
	}
	return in, memory.TabOf(ctx).Keep(memory.AnswerCost(in.Size()))
}

// AnyIntent reads an intent without asking whether the caller may see it, so it must not be shown.
func (c Caller) AnyIntent(ctx context.Context, id string) (intent.Intent, error) {
	if id == "" {
		return intent.Intent{}, refusal.InvalidField("intent_id", "it is required")
	}
	if !ids.IsIntent(id) {
		return intent.Intent{}, c.noSuchIntent(id)
	}
	in, err := c.of.ledger.Intent(ctx, id)
	if errors.Is(err, ledger.ErrNotFound) {
		return intent.Intent{}, c.noSuchIntent(id)
	}
	return in, err
}

func (c Caller) noSuchIntent(id string) error {
	return refusal.New(refusal.NotFound, refusal.IntentNotFound, "there is no intent %.64q that %s may see", id, c.ID)
}
