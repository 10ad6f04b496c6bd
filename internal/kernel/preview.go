package kernel

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
)

// Explanation is how a proposal would be decided.
type Explanation struct {
	Intent intent.Intent
	Fits   []authority.Fit
	// Verdict is nil if the policy was not asked.
	Verdict *action.Verdict
}

// Preview decides a proposal as Propose would, and stores nothing.
func (k *Kernel) Preview(ctx context.Context, caller authority.Actor, proposal Proposal) (Explanation, error) {
	who, err := k.Authority.Identify(ctx, caller)
	if err != nil {
		return Explanation{}, err
	}
	d, err := k.newDraft(caller, proposal, false)
	if err != nil {
		return Explanation{}, err
	}
	leave, err := k.Requests.Admit(caller, k.targetOf(proposal.Action))
	if err != nil {
		return Explanation{}, err
	}
	defer leave()
	in, err := k.decideWithoutStoring(ctx, d)
	if err != nil {
		return Explanation{}, err
	}
	fits := slices.Concat(who.ClosestGrants(authority.Propose, in.Request), who.ClosestGrants(authority.Execute, in.Request))
	return Explanation{Intent: in, Fits: fits, Verdict: d.verdict}, nil
}

func (k *Kernel) decideWithoutStoring(ctx context.Context, d *draft) (intent.Intent, error) {
	t := &turn{k: k}
	return t.rehearse(ctx, func(ctx context.Context) (*intent.Change, error) {
		d.verdict = nil
		return t.create(ctx, d)
	})
}

// Foresee says what would become of a waiting intent if its last approval came now. It stores nothing,
// and goes by the pinned facts instead of asking the target.
func (k *Kernel) Foresee(ctx context.Context, in intent.Intent) (outlook intent.Outlook, err error) {
	t := &turn{k: k}
	if err := t.adopt(ctx, in); err != nil {
		return outlook, err
	}
	if err := memory.TabOf(ctx).Parse(ctx, t.parsedCost()); err != nil {
		return outlook, err
	}
	if err := t.open(); err != nil {
		return outlook, err
	}
	_, err = t.rehearse(ctx, func(ctx context.Context) (*intent.Change, error) {
		c := t.begin()
		return c, promptly(ctx, func(ctx context.Context) error {
			d, err := t.askWithPinnedFacts(ctx, c.Now())
			outlook = c.Suppose(d)
			return err
		})
	})
	return outlook, err
}

func (t *turn) askWithPinnedFacts(ctx context.Context, now time.Time) (d intent.Decision, err error) {
	d = t.askGraph(&t.in, now)
	active := t.active.Bundle.Action(t.in.Action)
	instance := t.instance
	switch {
	case d.Ruling.Denied != nil:
		return d, nil
	case t.in.Bundle == t.active.Bundle.Digest:
	case active == nil:
		d.Denied = t.actionGone()
		return d, nil
	case !active.HasFacts() || reflect.DeepEqual(active.Spec.Facts, t.def.Spec.Facts):
		instance = t.bind(&d, active)
		if instance != nil && active.HasFacts() {
			err = instance.SetFacts(t.content.Facts)
		}
	default:
		err = errors.New("the active bundle reads other facts than the intent has")
	}
	if instance != nil && err == nil {
		_, err = t.askConditions(ctx, &d, instance, &t.in, now)
	}
	return d, err
}

// rehearse is turn.run with a look in place of the commit.
func (t *turn) rehearse(ctx context.Context, happen event) (intent.Intent, error) {
	t.synced = true
	t.active = t.k.Authority.Active()
	for range maxTries {
		c, err := happen(ctx)
		if err != nil {
			return intent.Intent{}, err
		}
		// Only keys and budgets are looked at, as they would be for a new intent.
		c.Guards = intent.Guards{CheckKeys: c.CheckKeys, MustFit: c.MustFit}
		c.Intent.Version = 0
		conflict, err := t.k.Ledger.Peek(ctx, c)
		if err != nil || conflict == nil {
			return c.Intent, err
		}
		if err := t.learn(ctx, conflict); err != nil {
			return intent.Intent{}, err
		}
	}
	return intent.Intent{}, errors.New("previewing: the budgets kept changing")
}
