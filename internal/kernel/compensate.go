package kernel

import (
	"cmp"
	"context"
	"errors"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
)

// Compensate proposes the action that undoes a succeeded intent. Of p it uses only the idempotency
// key, purpose and note, and each may be empty.
func (k *Kernel) Compensate(ctx context.Context, caller authority.Actor, id string, p Proposal) (intent.Intent, error) {
	if err := k.fillInUndo(ctx, caller, id, &p); err != nil {
		return intent.Intent{}, err
	}
	return k.Propose(ctx, caller, p)
}

// fillInUndo takes the pinned definition's word on how to undo an intent, since that is what made the call.
func (k *Kernel) fillInUndo(ctx context.Context, caller authority.Actor, id string, p *Proposal) error {
	who, err := k.Authority.Identify(ctx, caller)
	if err != nil {
		return err
	}
	in, err := who.Intent(ctx, id)
	if err != nil {
		return err
	}
	if !who.May(authority.Compensate, in.Request) {
		return who.Lacks(authority.Compensate)
	}
	t := &turn{k: k}
	if err := t.adopt(ctx, in); err != nil {
		return err
	}
	p.Params, err = t.undoParams(ctx)
	if err != nil {
		return err
	}
	p.Action = t.def.Undo
	p.IdempotencyKey = cmp.Or(p.IdempotencyKey, intent.CompensateKey(id))
	p.Purpose = cmp.Or(p.Purpose, in.Purpose)
	p.compensates = id
	p.releases = t.def.Spec.Undo.Releases
	return nil
}

func (t *turn) undoParams(ctx context.Context) (params map[string]any, err error) {
	switch {
	case t.in.State != intent.Succeeded:
		return nil, refusal.New(refusal.Precondition, intent.WrongState, "the intent is %s; only one that has SUCCEEDED can be compensated", t.in.State)
	case t.def.Undo == "":
		return nil, refusal.New(refusal.Precondition, refusal.NoUndo, "action %s declared no undo when this intent was proposed", t.in.Action)
	}
	err = t.open()
	if err == nil {
		params, err = t.instance.UndoParams(ctx, t.in.Result)
	}
	if err != nil {
		return nil, cmp.Or[error](ctx.Err(), refusal.New(refusal.Precondition, refusal.NoUndo, "the params of %s cannot be worked out: %v", t.def.Undo, err))
	}
	return params, nil
}

// tellOriginal has an undo's change show on the intent that it undoes. A damaged row there must not keep
// this outcome from being recorded, and the undo's business key still tells of it.
func (t *turn) tellOriginal(ctx context.Context, c *intent.Change) error {
	if !c.ConcernsOriginal(t.in.State) {
		return nil
	}
	original, err := t.k.Ledger.Intent(ctx, c.Intent.Compensates)
	switch {
	case errors.Is(err, ledger.ErrNotFound):
	case err != nil:
		return err
	case original.Unreadable == nil:
		c.TellOriginal(original)
	}
	return nil
}

// passingDenial turns the denial of a new intent into a refusal, if its cause may pass.
func passingDenial(in *intent.Intent) error {
	if in.State != intent.Denied || (in.Reasons[0].Code != authority.Frozen && in.Reasons[0].Code != intent.PolicyError) {
		return nil
	}
	return refusal.New(refusal.Unavailable, in.Reasons[0].Code, "%s", in.Reasons[0].Message)
}
