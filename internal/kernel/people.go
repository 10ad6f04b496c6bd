package kernel

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

// Approve adds the caller's approval of exactly this digest.
func (k *Kernel) Approve(ctx context.Context, caller authority.Actor, id, digest, note string) (intent.Intent, error) {
	return k.personal(ctx, caller, id, note, func(ctx context.Context, t *turn, p authority.Principal) (*intent.Change, error) {
		if err := t.mayApprove(p); err != nil {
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
		if err := t.mayApprove(p); err != nil {
			return nil, err
		}
		c := t.begin()
		return changed(c, c.Reject(p.ID, digest, note))
	})
}

// Cancel withdraws an intent that the caller is a party to.
func (k *Kernel) Cancel(ctx context.Context, caller authority.Actor, id, note string) (intent.Intent, error) {
	return k.personal(ctx, caller, id, note, func(_ context.Context, t *turn, p authority.Principal) (*intent.Change, error) {
		if !slices.Contains(t.in.Parties, p.ID) {
			return nil, fail(Forbidden, authority.NoGrant, "only an intent's proposer, its executor, and those they act for may cancel it")
		}
		c := t.begin()
		return changed(c, c.Cancel(p.ID, note))
	})
}

// Resolve records the caller's word on whether the intent took effect, as of so many attempts.
func (k *Kernel) Resolve(ctx context.Context, caller authority.Actor, id string, attempts int, applied bool, note string) (intent.Intent, error) {
	return k.personal(ctx, caller, id, note, func(_ context.Context, t *turn, p authority.Principal) (*intent.Change, error) {
		if err := t.mayJudge(p, authority.Resolve); err != nil {
			return nil, err
		}
		c := t.begin()
		return changed(c, c.Resolve(p.ID, attempts, applied, note))
	})
}

// Compensate proposes the action that undoes a succeeded intent. Of p it uses only the idempotency
// key, purpose and note, and each may be empty.
func (k *Kernel) Compensate(ctx context.Context, caller authority.Actor, id string, p Proposal) (intent.Intent, error) {
	who, err := k.identify(ctx, caller)
	if err != nil {
		return intent.Intent{}, err
	}
	in, err := k.visible(ctx, who, id)
	if err != nil {
		return intent.Intent{}, err
	}
	if !k.may(who, authority.Compensate, &in) {
		return intent.Intent{}, lacks(who, authority.Compensate)
	}
	if p.Action, p.Params, err = k.undo(ctx, in); err != nil {
		return intent.Intent{}, err
	}
	p.IdempotencyKey, p.Purpose, p.compensates = cmp.Or(p.IdempotencyKey, "compensate:"+id), cmp.Or(p.Purpose, in.Purpose), id
	return k.Propose(ctx, caller, p)
}

// undo takes the pinned definition's word on how to undo an intent, since that is what made the call.
func (k *Kernel) undo(ctx context.Context, in intent.Intent) (name string, params map[string]any, err error) {
	t := &turn{k: k}
	if err := t.adopt(ctx, in); err != nil {
		return "", nil, err
	}
	switch {
	case in.State != intent.Succeeded:
		return "", nil, fail(Precondition, intent.WrongState, "the intent is %s; only one that has SUCCEEDED can be compensated", in.State)
	case t.def.Undo == "":
		return "", nil, fail(Precondition, NoUndo, "action %s declared no undo when this intent was proposed", in.Action)
	}
	if err = t.open(); err == nil {
		params, err = t.instance.UndoParams(ctx, in.Result)
	}
	if err != nil {
		return "", nil, fail(Precondition, NoUndo, "the params of %s cannot be worked out: %v", t.def.Undo, err)
	}
	return t.def.Undo, params, nil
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
		k.resume(t)
	}
	return in, nil
}

func changed(c *intent.Change, err error) (*intent.Change, error) {
	if err != nil || len(c.Steps) == 0 {
		return nil, err
	}
	return c, nil
}

func (k *Kernel) cannotJudge(p authority.Principal, right authority.Right, in *intent.Intent) *authority.Reason {
	return ask(k, func(g *authority.Graph, now time.Time) *authority.Reason {
		return g.MayJudge(p, right, in.Parties, in.Request, now)
	})
}

func (k *Kernel) cannotApprove(p authority.Principal, in *intent.Intent) *authority.Reason {
	why := k.cannotJudge(p, authority.Approve, in)
	if why == nil && in.State == intent.AwaitingApproval && !in.Quorum.Admits(p) {
		return new(intent.Because(authority.NoSeat, "%s is in none of the groups whose approval this intent needs", p.ID))
	}
	return why
}

func (t *turn) mayJudge(p authority.Principal, right authority.Right) error {
	if why := t.k.cannotJudge(p, right, &t.in); why != nil {
		return forbidden(*why)
	}
	return nil
}

func (t *turn) mayApprove(p authority.Principal) error {
	if why := t.k.cannotApprove(p, &t.in); why != nil {
		return forbidden(*why)
	}
	return nil
}
