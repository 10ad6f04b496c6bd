package scenario

import (
	"cmp"
	"context"
	"encoding/json"
	"reflect"
	"slices"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/intent"
)

// notFound is the server's answer about an intent that the caller may not see.
const notFound authority.Code = "INTENT_NOT_FOUND"

// request does what a principal asks of an earlier intent, in the order of the server's own checks.
func (w *world) request(ctx context.Context, h *held, step bundle.Step) error {
	w.tick(h)
	if step.Get != "" {
		return nil
	}
	c := intent.Begin(h.Intent, h.action.Rules, w.now)
	p := w.bundle.Principals[step.As]
	actor := authority.Actor{ID: step.As}
	if why := w.forbids(p, h, step); why != nil {
		return refuse(why.Code, why.Message)
	}
	var again bool
	var err error
	switch {
	case step.Execute != "":
		again = c.RequestExecution(actor) || h.HoldReason != nil
	case step.Approve != "":
		if step.Signed {
			actor.Passkey = w.passkeyOf(p.ID)
		}
		again, err = c.Approve(actor, h.Digest, "")
	case step.Reject != "":
		err = c.Reject(intent.Rejection{By: p.ID}, "")
	default:
		err = c.Cancel(p.ID, "")
	}
	if again {
		// A member's reply is given with its batch, unless the step that sends it says otherwise.
		if h.job == nil || step.Reply != "" {
			h.reply = step.Reply
		}
		if step.Result != nil {
			h.result = step.Result
		}
		return w.decide(ctx, h, c)
	}
	h.Intent = c.Intent
	return err
}

func (w *world) forbids(p authority.Principal, h *held, step bundle.Step) *authority.Reason {
	switch {
	case !w.graph.MaySee(p, h.Parties, h.Request, w.now):
		return new(intent.Because(notFound, "there is no intent %s that %s may see", h.ID, p.ID))
	case step.Execute != "":
		if askedBefore := h.Executor != nil && h.Executor.ID == p.ID; !askedBefore && !w.graph.May(p, authority.Execute, h.Request, w.now) {
			return &w.graph.WhyNot(p, authority.Execute, h.Request, w.now)[0]
		}
		return nil
	case step.Cancel != "":
		return h.CannotCancel(w.graph, p)
	case step.Approve != "" && !step.Signed:
		return cmp.Or(h.CannotApprove(w.graph, p, w.now), h.NeedsSignature(p, w.now))
	}
	return h.CannotApprove(w.graph, p, w.now)
}

// passkeyOf takes the scenario's word that a principal has a confirmed passkey.
func (w *world) passkeyOf(principal string) (fingerprint string) {
	key := authority.Passkey{Fingerprint: "the passkey of " + principal, Principal: principal, Confirmed: true}
	w.graph.Apply(authority.Update{Enrolled: &key})
	return key.Fingerprint
}

// decide asks grants and policy, and if the core then begins an attempt, answers it.
func (w *world) decide(ctx context.Context, h *held, c *intent.Change) error {
	if err := w.readFacts(h); err != nil {
		return err
	}
	// A server takes every budget to have room until its ledger says otherwise, so any other reason comes first.
	known := authority.Usage{}
	before := *c
	for again := true; again; again = w.overdrawn(c.MustFit, known) {
		*c = before
		c.Decide(w.ask(ctx, h, &c.Intent, known))
	}
	in := &c.Intent
	if c.Send != nil {
		if err := w.answer(h, c); err != nil {
			return err
		}
	}
	if original := w.byID[in.Compensates]; c.ConcernsOriginal(h.State) {
		c.TellOriginal(original.Intent)
		if c.Along != nil {
			original.Intent = c.Along.Intent
		}
	}
	h.Intent = *in
	w.keep(c)
	return ctx.Err()
}

func (w *world) answer(h *held, c *intent.Change) error {
	w.sent++
	h.sentAs = w.sent
	body, err := json.Marshal(h.result)
	c.Replied(c.Send.Token, intent.Reply{Outcome: cmp.Or(h.reply, intent.OutcomeSucceeded), Message: "the scenario says so", Body: body})
	if in := &c.Intent; in.State == intent.Processing {
		// The action asks for a readback, and this target's records bear out its replies.
		c.ReadBack(intent.Readback{Finding: intent.Finding{Found: intent.FoundSucceeded, Record: body}, Began: w.now, Attempt: in.LatestAttempt()})
	}
	return err
}

func (w *world) ask(ctx context.Context, h *held, in *intent.Intent, usage authority.Usage) intent.Decision {
	d := intent.Decision{Token: "attempt", KeyHolder: w.holder(in), Ruling: w.graph.Decide(authority.Question{
		Request: in.Request, Proposer: in.Proposer, Executor: in.Executor, Approvers: in.Approvers(), Parties: in.Parties, Usage: usage,
	}, w.now)}
	if h.job != nil {
		d.Turn = h.job.turnOf(in)
	}
	if d.Ruling.Denied == nil {
		w.askPolicy(ctx, h, &d)
	}
	return d
}

func (w *world) askPolicy(ctx context.Context, h *held, d *intent.Decision) {
	derived, err := h.instance.Derive(ctx)
	switch {
	case err != nil:
		d.Unfinished = new(intent.Because(intent.FactsUnavailable, "the facts could not be used: %v", err))
	case !reflect.DeepEqual(derived.Amount, h.Amount) || derived.Unit != h.Unit || !slices.Equal(derived.Resources, h.Resources):
		d.Denied = []intent.Reason{intent.Because(intent.FactsChanged, "the target's facts now give another resource, amount or unit")}
	default:
		met, hold, _ := h.instance.CheckPrerequisites(ctx, d, &h.Intent, func(_ action.Required, p *intent.Prerequisite) error {
			w.findHolder(ctx, p)
			return nil
		})
		if !hold {
			return
		}
		verdict, err := h.instance.Decide(ctx, action.Circumstances{
			Derived: derived, Purpose: h.Purpose, Proposer: d.Ruling.Proposer, Now: w.now, Evidence: h.evidence, Requires: met, Batch: h.Batch.Told(),
		})
		verdict.Inform(d, err)
	}
}
