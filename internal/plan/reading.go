package plan

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/effort"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/money"
	"github.com/remit/remit/internal/pin"
	"github.com/remit/remit/policy"
	"github.com/remit/remit/receipts"
)

// Record is one stored receipt.
type Record struct {
	ID    int64
	Chain string
	Body  []byte
	// The rest is set for a decision only. FirstAttempt is the Seq of the intent's first attempt, or zero.
	Detail       []byte
	Intent       *intent.Intent
	FirstAttempt int64
}

// decision is a record with all that can be worked out from it alone, and so in parallel.
type decision struct {
	Record
	receipt receipts.Receipt
	// judged is false of a decision that only spends: one before Since, or with a gap.
	judged   bool
	gap      Gap
	readings [2]reading
}

// weighs reports whether grants and policy had a say in whether the first attempt is made.
func (d *decision) weighs() bool {
	switch Outcome(d.receipt.Outcome) {
	case Allowed, NeedsApproval, Denied, Duplicate:
		return !authority.BuiltIn(d.Intent.Action) && (d.FirstAttempt == 0 || d.receipt.Seq < d.FirstAttempt)
	}
	return false
}

func (d *decision) starts() bool { return d.receipt.Seq+1 == d.FirstAttempt }

// reading is what one bundle's action and policy make of an intent.
type reading struct {
	request authority.Request
	// units are those of the bundle that derived the request's amount.
	units     money.Units
	key       string
	approvals []authority.Requirement
	// refused comes before grants, and denied after them.
	refused, denied []authority.Reason
	slow            bool
}

// asked is what a decision was made on.
type asked struct {
	*intent.Intent
	content pin.Content
	at      time.Time
	// pinned keeps the resources and amount that the intent's call was rendered with.
	pinned bool
}

// read has both bundles read a decision's intent at a time.
func (r *Replay) read(ctx context.Context, d *decision, at time.Time, pinned bool) error {
	content, err := pin.Open(d.Intent.Content, d.Intent.Digest)
	if errors.Is(err, pin.ErrErased) {
		d.gap = Erased
		return nil
	} else if err != nil {
		return fmt.Errorf("intent %s: %w", d.Chain, err)
	}
	q := asked{Intent: d.Intent, content: content, at: at, pinned: pinned}
	var bound *binding
	for i, w := range r.worlds {
		act := w.bundle.Actions[q.Action]
		if act == nil {
			d.readings[i] = reading{request: q.Request, units: q.Units, refused: because(intent.ActionChanged, "the bundle has no action %s", q.Action)}
			continue
		}
		seen, gap, err := r.recall(d, content, act)
		d.gap = gap
		if gap != "" || err != nil {
			return err
		}
		if bound == nil || !r.derivesAlike[q.Action] {
			bound = r.bind(ctx, act, q, seen.Facts)
		}
		var unmet []authority.Reason
		seen.Prerequisites, unmet, err = r.prerequisites(ctx, d, bound, at)
		if err != nil {
			return err
		}
		d.readings[i] = bound.ask(ctx, w, act, q, seen, unmet)
	}
	d.judged = true
	return ctx.Err()
}

// binding is an intent under one definition of its action.
type binding struct {
	instance *action.Instance
	reading
	// input is the latest that was made, for this proposer. Both worlds mostly see the same one.
	input    *policy.Input
	proposer authority.Principal
}

func (r *Replay) bind(ctx context.Context, act *action.Action, q asked, facts json.RawMessage) *binding {
	b := &binding{reading: reading{request: q.Request, units: q.Units}}
	var err error
	if r.derivesAsPinned(act, q.Bundle) {
		b.key = keyOf(q.Intent)
		b.instance, err = act.Rebind(q.content.Params, q.ID, q.ProposedAt)
	} else {
		err = r.bindAfresh(ctx, act, q, facts, b)
	}
	if err != nil {
		b.refused = because(intent.ActionChanged, "the params do not fit the action: %v", err)
		b.slow = effort.TooLarge(err)
	}
	return b
}

// pinning is an action of one of the worlds, and the digest of the bundle that an intent of it was proposed under.
type pinning struct {
	act    *action.Action
	digest string
}

// derivesAsPinned reports that deriving again is sure to give what such an intent holds already.
func (r *Replay) derivesAsPinned(act *action.Action, digest string) bool {
	alike, ok := r.pinnings.Load(pinning{act, digest})
	if !ok {
		then, err := r.config.Action(digest, act.Name)
		alike = err == nil && !act.HasFacts() && act.DerivesLike(then)
		r.pinnings.Store(pinning{act, digest}, alike)
	}
	return alike.(bool)
}

func (r *Replay) bindAfresh(ctx context.Context, act *action.Action, q asked, facts json.RawMessage, b *binding) (err error) {
	b.instance, err = act.Bind(q.content.Params, q.ID, q.ProposedAt)
	if err == nil && act.HasFacts() {
		err = b.instance.SetFacts(facts)
	}
	if err != nil || q.pinned {
		return err
	}
	derived, err := b.instance.Derive(ctx)
	if err != nil {
		return err
	}
	b.request.Target = act.Target
	b.request.Resources = derived.Resources
	b.request.Amount = derived.Amount
	b.request.Unit = derived.Unit
	b.key = cmp.Or(ids.BusinessKeys(act.Name, derived.BusinessKey)...)
	_, err = b.instance.Render(ctx)
	return err
}

func (b *binding) ask(ctx context.Context, w *world, act *action.Action, q asked, seen intent.Seen, unmet []authority.Reason) reading {
	out := b.reading
	if !q.pinned && out.refused == nil {
		out.units = w.bundle.Units.Only(out.request.Unit)
	}
	proposer, gone := w.people.Proposer(q.Proposer, q.at)
	if out.refused != nil || gone != nil || unmet != nil {
		out.denied = unmet
		return out
	}
	verdict, err := b.judge(ctx, act, action.Circumstances{
		Derived: action.Derived{Resources: out.request.Resources, Amount: out.request.Amount, Unit: out.request.Unit},
		Purpose: q.Purpose, Proposer: proposer, Now: q.at, Evidence: seen.Evidence, Requires: seen.Prerequisites, Batch: q.Batch.Told(),
	})
	var said intent.Decision
	if verdict.Inform(&said, err); said.Unfinished != nil {
		said.Denied = []authority.Reason{*said.Unfinished}
	}
	out.denied = said.Denied
	out.approvals = said.Approvals
	out.slow = effort.TooLarge(err)
	return out
}

func (b *binding) judge(ctx context.Context, act *action.Action, c action.Circumstances) (action.Verdict, error) {
	if p := c.Proposer; b.input == nil || p.ID != b.proposer.ID || p.Kind != b.proposer.Kind || !slices.Equal(p.Groups, b.proposer.Groups) {
		input, err := b.instance.Input(c)
		if err != nil {
			return action.Verdict{}, err
		}
		b.input = &input
		b.proposer = p
	}
	return act.Judge(ctx, *b.input)
}

func because(code authority.Code, format string, args ...any) []authority.Reason {
	return []authority.Reason{intent.Because(code, format, args...)}
}

// recall gives the facts and evidence that an action needs, if they were recorded under the same
// definition. A fact of the same name that is read from elsewhere is another fact.
func (r *Replay) recall(d *decision, content pin.Content, act *action.Action) (intent.Seen, Gap, error) {
	if !act.HasFacts() && act.Spec.Evidence == nil {
		return intent.Seen{}, "", nil
	}
	var detail struct{ Data intent.Seen }
	if d.Detail != nil {
		if err := json.Unmarshal(d.Detail, &detail); err != nil {
			return intent.Seen{}, "", fmt.Errorf("intent %s: a decision's detail: %w", d.Chain, err)
		}
	}
	had := intent.Seen{Facts: content.Facts}
	under := d.Intent.Bundle
	if d.receipt.Proposer != nil {
		had = detail.Data
		under = d.receipt.Bundle
	}
	then, err := r.config.Action(under, act.Name)
	switch {
	case err != nil:
		return had, "", err
	case act.HasFacts() && (then == nil || had.Facts == nil || !readsAll(then.Spec, act.Spec)):
		return had, NoFacts, nil
	case act.Spec.Evidence == nil:
		had.Evidence = nil
	case then == nil || had.Evidence == nil || !then.Spec.Evidence.Same(act.Spec.Evidence):
		return had, NoEvidence, nil
	}
	return had, "", nil
}

func readsAll(then, now action.Spec) bool {
	for name, fact := range now.Facts {
		if !reflect.DeepEqual(then.Facts[name], fact) {
			return false
		}
	}
	return then.Target == now.Target
}
