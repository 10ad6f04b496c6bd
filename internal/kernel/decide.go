package kernel

import (
	"bytes"
	"context"
	"crypto/rand"
	"slices"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/money"
	"github.com/remit/remit/internal/targets"
)

// decide asks grants and policy about a stored intent, under the active bundle and at this time.
// With mayStart, the change may begin an attempt.
func (t *turn) decide(ctx context.Context, c *intent.Change, mayStart bool) error {
	if err := t.open(); err != nil {
		return err
	}
	return promptly(ctx, func(ctx context.Context) error { return t.decideAgain(ctx, c, mayStart) })
}

func (t *turn) decideAgain(ctx context.Context, c *intent.Change, mayStart bool) error {
	d := t.askGraph(&c.Intent, c.Now())
	if mayStart && c.Intent.Batch != nil && c.Intent.State.Waiting() {
		if err := t.askBatch(ctx, &d); err != nil {
			return err
		}
		mayStart = d.Turn == intent.TurnCome
	}
	if d.Ruling.Denied == nil && (d.Ruling.Frozen == nil || c.Intent.State.Waiting()) {
		if instance := t.bindToActive(ctx, &d); instance != nil {
			if _, err := t.askConditions(ctx, &d, instance, &c.Intent, c.Now()); err != nil {
				return err
			}
		}
	}
	return t.conclude(ctx, c, d, mayStart)
}

func (t *turn) askGraph(in *intent.Intent, now time.Time) intent.Decision {
	question := authority.Question{
		Request: in.Request, Proposer: in.Proposer, Executor: in.Executor, Approvers: in.Approvers(),
		Parties: in.Parties, ChargedGrants: in.ChargedGrants, Usage: t.usage,
	}
	ruling := t.k.Authority.Decide(question, now)
	recallAmount(ruling.Denied, in, t.active.Bundle.Units)
	return intent.Decision{Bundle: t.active.Bundle.Digest, KeyHolder: t.holder, Ruling: ruling}
}

// recallAmount adds what the intent's amount meant to the reasons that read it otherwise. Grants compare
// minor units, and write them as the active bundle does.
func recallAmount(reasons []authority.Reason, in *intent.Intent, active money.Units) {
	for i, reason := range reasons {
		citesAmount := in.Amount != nil && (reason.Code == authority.AmountNotCovered || reason.Code == authority.BudgetExceeded)
		if citesAmount && in.FormatAmount() != active.Format(*in.Amount, in.Unit) {
			reasons[i].Message += " (it was proposed as " + in.FormatAmount() + ", before the unit's decimal places changed)"
		}
	}
}

// askConditions checks the evidence and the prerequisites and then, if they hold, asks the policy.
func (t *turn) askConditions(ctx context.Context, d *intent.Decision, instance *action.Instance, in *intent.Intent, now time.Time) (*action.Verdict, error) {
	evidence, holds, err := t.checkEvidence(ctx, d, instance, now)
	if !holds {
		return nil, err
	}
	met, holds, err := instance.CheckPrerequisites(ctx, d, in, func(r action.Required, p *intent.Prerequisite) error {
		return t.k.Undos.FindHolder(ctx, t.active.Bundle, r, p, &d.Relies)
	})
	if !holds {
		return nil, err
	}
	ctx, end := t.span(ctx, "policy")
	defer end()
	verdict, err := instance.Decide(ctx, action.Circumstances{
		Derived: action.Derived{Resources: in.Resources, Amount: in.Amount, Unit: in.Unit},
		Purpose: in.Purpose, Proposer: d.Ruling.Proposer, Now: now, Evidence: evidence, Requires: met, Batch: in.Batch.Told(),
	})
	verdict.Inform(d, err)
	return &verdict, nil
}

// conclude hands the decision to the core. A denial is final, so it first makes sure that no grant
// was given just before on another replica.
func (t *turn) conclude(ctx context.Context, c *intent.Change, d intent.Decision, mayStart bool) error {
	if err := ctx.Err(); err != nil {
		// Whatever failed for that reason says nothing about the intent.
		return err
	}
	if d.Ruling.Denied != nil {
		if err := t.confirmAuthority(ctx); err != nil {
			return err
		}
	}
	if mayStart {
		d.Token = rand.Text()
		if !t.reservePlace(ctx, c, d) {
			d.Token = ""
			d.TargetBusy = true
		}
		d.FinishedAt = t.k.Ledger.Now()
	}
	c.Decide(d)
	return nil
}

// confirmAuthority returns errAgain if this try began with an outdated copy of authority.
func (t *turn) confirmAuthority(ctx context.Context) error {
	if t.synced {
		return nil
	}
	if err := t.k.Authority.Sync(ctx); err != nil {
		return err
	}
	t.synced = true
	if t.k.Authority.Active().Version != t.active.Version {
		return errAgain
	}
	return nil
}

// bindToActive binds the intent's params to the active bundle's action, with fresh facts. If it cannot,
// it says why in the decision and returns nil.
func (t *turn) bindToActive(ctx context.Context, d *intent.Decision) *action.Instance {
	active, ok := t.k.Targets.Define(t.active.Bundle, t.in.Action)
	if !ok {
		d.Denied = t.actionGone()
		return nil
	}
	unchanged := t.in.Bundle == t.active.Bundle.Digest || t.def.Action == active.Action
	if unchanged && !active.HasFacts() {
		return t.instance
	}
	// The call was rendered by the pinned definition, so that one says what the call amounts to.
	pinned := t.withFreshFacts(ctx, d, t.def, t.envelope(0))
	if pinned == nil || !t.derivesSame(ctx, d, pinned) {
		return nil
	}
	if unchanged {
		return pinned
	}
	return t.withFreshFacts(ctx, d, active, connector.Envelope{IntentID: t.in.ID, Action: t.in.Action, Principal: t.in.Proposer.ID})
}

func (t *turn) actionGone() []intent.Reason {
	return []intent.Reason{intent.Because(intent.ActionChanged, "the active bundle no longer has action %s", t.in.Action)}
}

// bind binds the intent's params to one version of its action, or says in the decision why it cannot.
func (t *turn) bind(d *intent.Decision, act *action.Action) *action.Instance {
	bind := act.Bind
	if bytes.Equal(act.Schema, t.def.Schema) {
		bind = act.Rebind
	}
	instance, err := bind(t.content.Params, t.in.ID, t.in.ProposedAt)
	if err != nil {
		d.Denied = []intent.Reason{intent.Because(intent.ActionChanged, "the params do not fit the action as it is now: %v", err)}
		return nil
	}
	return instance.Under(t.content.Arithmetic)
}

func (t *turn) withFreshFacts(ctx context.Context, d *intent.Decision, def targets.Definition, env connector.Envelope) *action.Instance {
	instance := t.bind(d, def.Action)
	if instance == nil {
		return nil
	}
	if _, err := instance.ReadFacts(t.paced(ctx), def.Connector, def.Others, env); err != nil {
		d.Unfinished = new(intent.Because(intent.FactsUnavailable, "the facts could not be read; Remit will try again: %v", err))
		return nil
	}
	return instance
}

func (t *turn) derivesSame(ctx context.Context, d *intent.Decision, instance *action.Instance) bool {
	derived, err := instance.Derive(ctx)
	if err != nil {
		d.Unfinished = new(intent.Because(intent.FactsUnavailable, "the facts could not be used; Remit will try again: %v", err))
		return false
	}
	if !sameEffect(t.in.Request, authority.Request{Resources: derived.Resources, Amount: derived.Amount, Unit: derived.Unit}) {
		d.Denied = []intent.Reason{intent.Because(intent.FactsChanged, "the target's facts now give another resource, amount or unit; propose it again under a new key")}
		return false
	}
	return true
}

func sameEffect(a, b authority.Request) bool {
	return authority.SameAmount(a.Amount, b.Amount) && a.Unit == b.Unit && slices.Equal(a.Resources, b.Resources)
}
