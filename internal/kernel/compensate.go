package kernel

import (
	"cmp"
	"context"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
)

// Compensate proposes the action that undoes a succeeded intent. Of p it uses only the idempotency
// key, purpose and note, and each may be empty.
func (k *Kernel) Compensate(ctx context.Context, caller authority.Actor, id string, p Proposal) (intent.Intent, error) {
	who, err := k.Authority.Identify(ctx, caller)
	if err != nil {
		return intent.Intent{}, err
	}
	in, err := who.Intent(ctx, id)
	if err != nil {
		return intent.Intent{}, err
	}
	if !who.May(authority.Compensate, in.Request) {
		return intent.Intent{}, who.Lacks(authority.Compensate)
	}
	p.Action, p.Params, err = k.undo(ctx, in)
	if err != nil {
		return intent.Intent{}, err
	}
	p.IdempotencyKey = cmp.Or(p.IdempotencyKey, "compensate:"+id)
	p.Purpose = cmp.Or(p.Purpose, in.Purpose)
	p.compensates = id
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
		return "", nil, refusal.New(refusal.Precondition, intent.WrongState, "the intent is %s; only one that has SUCCEEDED can be compensated", in.State)
	case t.def.Undo == "":
		return "", nil, refusal.New(refusal.Precondition, refusal.NoUndo, "action %s declared no undo when this intent was proposed", in.Action)
	}
	err = t.open()
	if err == nil {
		params, err = t.instance.UndoParams(ctx, in.Result)
	}
	if err != nil {
		return "", nil, refusal.New(refusal.Precondition, refusal.NoUndo, "the params of %s cannot be worked out: %v", t.def.Undo, err)
	}
	return t.def.Undo, params, nil
}
