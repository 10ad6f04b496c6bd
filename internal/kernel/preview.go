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

// decideWithoutStoring is turn.run with a look in place of the commit.
func (k *Kernel) decideWithoutStoring(ctx context.Context, d *draft) (intent.Intent, error) {
	t := &turn{k: k, synced: true, active: k.Authority.Active()}
	for range maxTries {
		d.verdict = nil
		c, err := t.create(ctx, d)
		if err != nil {
			return intent.Intent{}, err
		}
		c.CheckAuthority = false
		c.CommitBefore = time.Time{}
		conflict, err := k.Ledger.Peek(ctx, c)
		if err != nil || conflict == nil {
			return c.Intent, err
		}
		if err := t.learn(ctx, conflict); err != nil {
			return intent.Intent{}, err
		}
	}
	return intent.Intent{}, errors.New("previewing: the budgets kept changing")
}
