package kernel

import (
	"cmp"
	"context"
	"errors"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/effort"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
)

// draft is a proposal on its way to becoming an intent.
type draft struct {
	id       string
	proposer authority.Actor
	asked    pin.Content
	params   action.Params
	execute  bool
	releases bool
	// hasEffectKey says that its idempotency key is that of a run's effect.
	hasEffectKey bool
	// verdict is what the policy last said, if it was asked.
	verdict *action.Verdict
}

// create makes the change that stores a new intent with its first decision.
func (t *turn) create(ctx context.Context, p *draft) (c *intent.Change, err error) {
	err = promptly(t.k.forTeamOf(ctx, p), func(ctx context.Context) error {
		c, err = t.decideDraft(ctx, p)
		return err
	})
	if err != nil {
		return nil, err
	}
	return c, nil
}

// forTeamOf makes a draft's evaluations the work of its proposer's team or, if that is the root, of its action's.
func (k *Kernel) forTeamOf(ctx context.Context, p *draft) context.Context {
	b := k.Authority.Bundle()
	return effort.ForTeam(ctx, cmp.Or(b.TeamOf(p.proposer.ID), b.TeamOf(p.asked.Action)))
}

// promptly runs what evaluates Rego for a change. If the replica has too much to evaluate, the change is
// not to be stored: a request is refused, and a stored intent is left for the sweep to try again.
func promptly(ctx context.Context, do func(context.Context) error) error {
	err := effort.Promptly(ctx, do)
	switch {
	case errors.Is(err, effort.ErrBusy):
		return refusal.Overload("%v; nothing was stored, so call again in a second", err)
	case err != nil && ctx.Err() != nil:
		// Whatever failed for that reason says nothing about the params.
		return ctx.Err()
	}
	return err
}

func (t *turn) decideDraft(ctx context.Context, p *draft) (*intent.Change, error) {
	proposer, err := t.k.Authority.Caller(p.proposer)
	if err != nil {
		return nil, err
	}
	// A change of bundle lands in the ledger itself, so a restore cannot have forgotten only half of it.
	if t.k.Authority.Restoring() && !authority.BuiltIn(p.asked.Action) {
		return nil, errRestoring
	}
	if err := t.derive(ctx, p, proposer); err != nil {
		return nil, err
	}
	return t.decideDerived(ctx, p, proposer)
}

// decideDerived makes a draft's first decision.
func (t *turn) decideDerived(ctx context.Context, p *draft, proposer access.Caller) (c *intent.Change, err error) {
	d := t.askGraph(&t.in, t.in.ProposedAt)
	switch {
	case d.Ruling.Denied == nil && t.in.Resources == nil:
		// A grant arrived after derive had found none and stopped short.
		return nil, errAgain
	case d.Ruling.Denied == nil:
		p.verdict, err = t.askConditions(ctx, &d, t.instance, &t.in, t.in.ProposedAt)
		if err != nil {
			return nil, err
		}
		if p.verdict != nil && errors.Is(p.verdict.Failure, effort.ErrTooManyBytes) {
			return nil, tooLargeToEvaluate(p.verdict.Failure)
		}
	case t.def.HasFacts():
		t.withholdFacts(p, proposer, &d)
	}
	content, err := t.content.Encode()
	if err != nil {
		return nil, err
	}
	t.in.Content = ledger.NewDetail(content)
	t.in.Fields = t.content.Fields
	c = intent.Propose(t.in, t.def.Rules)
	return c, t.conclude(ctx, c, d, p.execute && t.in.Batch == nil)
}

// derive works out, from the params and the facts, all that Remit does not take from the agent.
func (t *turn) derive(ctx context.Context, p *draft, proposer access.Caller) (err error) {
	var ok bool
	t.def, ok = t.k.Targets.Define(t.active.Bundle, p.asked.Action)
	if !ok || !proposer.Knows(p.asked.Action) {
		return unknownAction(p.asked.Action)
	}
	now := t.k.Ledger.Now()
	t.instance, err = t.def.BindParams(ctx, p.params, p.id, now)
	if err != nil {
		return invalidParams(err)
	}
	if err := t.checkSlots(p.asked); err != nil {
		return err
	}
	t.content = p.asked
	t.in = intent.Intent{
		ID: p.id, ProposedAt: now,
		Request:  authority.Request{Action: t.def.Name, Target: t.def.Target, Purpose: p.asked.Purpose},
		Progress: intent.Progress{Bundle: t.active.Bundle.Digest, Proposer: p.proposer, Compensates: p.asked.Compensates, Releases: p.releases},
	}
	if p.execute {
		t.in.Executor = &p.proposer
	}
	if t.def.HasFacts() && !proposer.MayOnSomeResource(authority.Propose, t.def.Name) {
		// It will be denied, so the target is not asked anything.
		return nil
	}
	if err := t.readTarget(ctx); err != nil {
		return err
	}
	derived, err := t.instance.Derive(ctx)
	if err == nil {
		t.content.Call, err = t.instance.Render(ctx)
	}
	if err != nil {
		return invalidParams(err)
	}
	t.in.Resources = derived.Resources
	t.in.Amount = derived.Amount
	t.in.Unit = derived.Unit
	t.in.Units = t.active.Bundle.Units.Only(derived.Unit)
	t.content.Summary = derived.Summary
	t.content.Fields = derived.Fields
	t.in.BusinessKeys = ids.BusinessKeys(t.def.Name, derived.BusinessKey)
	if p.asked.Compensates != "" {
		t.in.BusinessKeys = append(t.in.BusinessKeys, ids.UndoKey(p.asked.Compensates))
	}
	return t.addBinaryKey(ctx, derived.BusinessKey)
}

// readTarget pins the target's address and reads the facts from there.
func (t *turn) readTarget(ctx context.Context) (err error) {
	t.content.Address, err = t.def.Connector.Address()
	if err != nil {
		return refusal.New(refusal.Precondition, refusal.TargetUnavailable, "an operator must mend target %s: %v", t.def.Target, err)
	}
	t.content.Facts, err = t.instance.ReadFacts(t.paced(ctx), t.def.Connector, t.def.Others, t.envelope(0))
	if err != nil {
		if errors.Is(err, memory.ErrFull) {
			return refusal.ErrNoMemory
		}
		unread := refusal.New(refusal.Precondition, intent.FactsUnavailable, "nothing was stored, because the action's facts could not be read: %v", err)
		return cmp.Or[error](throttled(err), unread)
	}
	return nil
}

func unknownAction(name string) error {
	return refusal.New(refusal.Invalid, refusal.UnknownAction, "action: the active bundle has no action %q; ListActions names those that you may use", name).At("action")
}

// tooLargeToEvaluate has no time to call again, since the same params would meet the same limit.
func tooLargeToEvaluate(cause error) error {
	return refusal.New(refusal.Exhausted, refusal.Overloaded, "%v; nothing was stored, so send less, or have an operator simplify the action", cause)
}

func invalidParams(cause error) error {
	if effort.TooLarge(cause) {
		return tooLargeToEvaluate(cause)
	}
	field := "params"
	message := cause.Error()
	if bad, ok := errors.AsType[*action.ParamError](cause); ok {
		message = bad.Message
		if bad.Field != "" {
			field += "." + bad.Field
		}
	}
	err := refusal.InvalidField(field, "%s", message)
	err.Code = refusal.InvalidParams
	return err
}
