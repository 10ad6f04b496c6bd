package kernel

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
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
	p, err := k.identify(ctx, caller)
	if err != nil {
		return Explanation{}, err
	}
	d, err := k.newDraft(caller, proposal, false)
	if err != nil {
		return Explanation{}, err
	}
	leave, err := k.admit(caller, k.targetOf(proposal.Action))
	if err != nil {
		return Explanation{}, err
	}
	defer leave()
	in, err := k.rehearse(ctx, d)
	if err != nil {
		return Explanation{}, err
	}
	fits := ask(k, func(g *authority.Graph, now time.Time) []authority.Fit {
		return slices.Concat(g.ClosestGrants(p, authority.Propose, in.Request, now), g.ClosestGrants(p, authority.Execute, in.Request, now))
	})
	return Explanation{Intent: in, Fits: fits, Verdict: d.verdict}, nil
}

// rehearse is turn.run with a look in place of the commit.
func (k *Kernel) rehearse(ctx context.Context, d *draft) (intent.Intent, error) {
	t := &turn{k: k, synced: true, edition: k.edition()}
	for range maxTries {
		d.verdict = nil
		c, err := t.create(ctx, d)
		if err != nil {
			return intent.Intent{}, err
		}
		c.CheckAuthority, c.CommitBefore = false, time.Time{}
		conflict, err := k.ledger.Peek(ctx, c)
		if err != nil || conflict == nil {
			return c.Intent, err
		}
		if err := t.learn(ctx, conflict); err != nil {
			return intent.Intent{}, err
		}
	}
	return intent.Intent{}, errors.New("previewing: the budgets kept changing")
}
