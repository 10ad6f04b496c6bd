package kernel

import (
	"context"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

// Approve adds the caller's approval of exactly this digest.
func (k *Kernel) Approve(ctx context.Context, caller authority.Actor, id, digest, note string) (intent.Intent, error) {
	return k.personal(ctx, caller, id, note, func(ctx context.Context, t *turn, p authority.Principal) (*intent.Change, error) {
		if err := forbid(k.cannotApprove(p, &t.in)); err != nil {
			return nil, err
		}
		if digest == "" {
			return nil, InvalidField("digest", "it is required; name the digest of the intent as you read it")
		}
		c := t.begin()
		if added, err := c.Approve(caller, digest, note); !added {
			return nil, err
		}
		return c, t.decide(ctx, c, false)
	})
}

// Reject ends an intent that the caller could approve.
func (k *Kernel) Reject(ctx context.Context, caller authority.Actor, id, digest, note string) (intent.Intent, error) {
	return k.personal(ctx, caller, id, note, func(_ context.Context, t *turn, p authority.Principal) (*intent.Change, error) {
		if err := forbid(k.cannotApprove(p, &t.in)); err != nil {
			return nil, err
		}
		c := t.begin()
		return changed(c, c.Reject(p.ID, digest, note))
	})
}

// Cancel withdraws an intent that the caller is a party to.
func (k *Kernel) Cancel(ctx context.Context, caller authority.Actor, id, note string) (intent.Intent, error) {
	return k.personal(ctx, caller, id, note, func(_ context.Context, t *turn, p authority.Principal) (*intent.Change, error) {
		if why := ask(k, func(g *authority.Graph, _ time.Time) *authority.Reason { return t.in.CannotCancel(g, p) }); why != nil {
			return nil, forbidden(*why)
		}
		c := t.begin()
		return changed(c, c.Cancel(p.ID, note))
	})
}

// Resolve records the caller's word on whether the intent took effect, as of so many attempts.
func (k *Kernel) Resolve(ctx context.Context, caller authority.Actor, id string, attempts int, applied bool, note string) (intent.Intent, error) {
	return k.personal(ctx, caller, id, note, func(_ context.Context, t *turn, p authority.Principal) (*intent.Change, error) {
		if err := forbid(k.cannotJudge(p, authority.Resolve, &t.in)); err != nil {
			return nil, err
		}
		c := t.begin()
		return changed(c, c.Resolve(p.ID, attempts, applied, note))
	})
}

// personal carries out a person's request, and leaves whatever follows from it to recovery.
func (k *Kernel) personal(ctx context.Context, caller authority.Actor, id, note string, do act) (intent.Intent, error) {
	if err := checkNote("note", note); err != nil {
		return intent.Intent{}, err
	}
	t, leave, err := k.request(ctx, caller, id, false, do)
	if err != nil {
		return intent.Intent{}, err
	}
	defer leave()
	in := t.in
	if !t.next.IsZero() {
		t.dropParsed()
		k.resumeAfterPerson(t)
	}
	return in, nil
}

// changed is the change unless it failed or recorded no step.
func changed(c *intent.Change, err error) (*intent.Change, error) {
	return wanted(c, err == nil && len(c.Steps) > 0), err
}

func wanted(c *intent.Change, want bool) *intent.Change {
	if !want {
		return nil
	}
	return c
}

func (k *Kernel) cannotJudge(p authority.Principal, right authority.Right, in *intent.Intent) *authority.Reason {
	return ask(k, func(g *authority.Graph, now time.Time) *authority.Reason {
		return g.CannotJudge(p, right, in.Parties, in.Request, now)
	})
}

func (k *Kernel) cannotApprove(p authority.Principal, in *intent.Intent) *authority.Reason {
	return ask(k, func(g *authority.Graph, now time.Time) *authority.Reason { return in.CannotApprove(g, p, now) })
}

// forbid is the error for a reason, if there is one.
func forbid(why *authority.Reason) error {
	if why != nil {
		return forbidden(*why)
	}
	return nil
}
