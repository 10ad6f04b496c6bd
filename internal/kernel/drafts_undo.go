package kernel

import (
	"context"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/refusal"
)

// CheckUndos refuses the drafts unless the proposer could have every one but the last undone.
func (d *Drafts) CheckUndos(ctx context.Context) error {
	who, err := d.k.Authority.Caller(d.caller)
	if err != nil {
		return err
	}
	return d.each(ctx, func(ctx context.Context, i int) error {
		if i == len(d.drafts)-1 {
			return nil
		}
		t := d.derived[i] // a copy, so that its parsed params are not kept
		return t.checkUndo(ctx, who)
	})
}

func (t *turn) checkUndo(ctx context.Context, who access.Caller) error {
	undo := t.active.Bundle.Action(t.def.Undo)
	switch {
	case undo == nil:
		return refusal.New(refusal.Precondition, refusal.NoUndo, "%s declares no undo, and only the last member may lack one", t.def.Name)
	case undo.UnfitAsUndo() != "":
		return refusal.New(refusal.Precondition, refusal.NoUndo, "%s is undone by %s, and %s", t.def.Name, undo.Name, undo.UnfitAsUndo())
	case !who.May(authority.Compensate, t.in.Request):
		return refusal.New(refusal.Forbidden, authority.NoGrant, "no live grant gives %s the right to compensate this %s, so it could not be undone", who.ID, t.def.Name)
	}
	request, known := t.undoRequest(ctx, undo)
	for _, right := range []authority.Right{authority.Propose, authority.Execute} {
		if !who.MayOnSomeResource(right, undo.Name) || (known && !who.May(right, request)) {
			return refusal.New(refusal.Forbidden, authority.NoGrant, "no live grant gives %s the right to %s the %s that would undo this", who.ID, right, undo.Name)
		}
	}
	return nil
}

// undoRequest is what a draft's undo would ask for. That is not known yet if it depends on the result or on facts.
func (t *turn) undoRequest(ctx context.Context, undo *action.Action) (request authority.Request, known bool) {
	if t.bindDraft() != nil {
		return request, false
	}
	derived, err := t.instance.DeriveUndo(ctx, undo)
	return authority.Request{
		Action: undo.Name, Target: undo.Target, Purpose: t.in.Purpose, Resources: derived.Resources, Amount: derived.Amount, Unit: derived.Unit,
	}, err == nil
}
