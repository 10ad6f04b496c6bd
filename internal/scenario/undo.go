package scenario

import (
	"context"
	"fmt"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
)

// compensate proposes an intent's undo, in the order of the server's own checks. With step.Execute, it executes it too.
func (w *world) compensate(ctx context.Context, original *held, step bundle.Step) (*held, error) {
	p := w.bundle.Principals[step.As]
	undo := w.bundle.Actions[original.action.Undo]
	switch {
	case !w.graph.MaySee(p, original.Parties, original.Request, w.now):
		return nil, refuse(notFound, fmt.Sprintf("there is no intent %s that %s may see", original.ID, p.ID))
	case !w.graph.May(p, authority.Compensate, original.Request, w.now):
		return nil, refuse(authority.NoGrant, fmt.Sprintf("no live grant gives %s the right to compensate here", p.ID))
	case original.State != intent.Succeeded:
		return nil, refuse(intent.WrongState, fmt.Sprintf("the intent is %s; only one that has SUCCEEDED can be compensated", original.State))
	case undo == nil:
		return nil, refuse(action.NoUndo, fmt.Sprintf("action %s declares no undo", original.Action))
	}
	var err error
	step.Params, err = original.instance.UndoParams(ctx, original.Result)
	if err != nil && original.result == nil {
		return nil, fmt.Errorf("the params of %s cannot be worked out: %w; if they follow from the target's reply, give that as result", undo.Name, err)
	} else if err != nil {
		return nil, refuse(action.NoUndo, fmt.Sprintf("the params of %s cannot be worked out: %v", undo.Name, err))
	}
	step.Purpose = original.Purpose
	h, err := w.draft(ctx, undo, step)
	if err != nil {
		return nil, err
	}
	h.Compensates = original.ID
	h.Releases = original.action.Spec.Undo.Releases
	h.BusinessKeys = append(h.BusinessKeys, ids.UndoKey(original.ID))
	return h, w.propose(ctx, h, step.Name)
}

// findHolder fills in what there is to know of a prerequisite.
func (w *world) findHolder(ctx context.Context, p *intent.Prerequisite) {
	holder := w.byID[w.holders[p.Key]]
	if holder == nil {
		return
	}
	p.Holder = new(w.marked(ctx, holder))
	if holder.job != nil && holder.job.State == batch.Undoing {
		p.UndoingBatch = holder.job.ID
	}
	if holder.action.Releases() {
		if expected, err := holder.instance.ExpectUndo(ctx, holder.Result, w.bundle.Actions[holder.action.Undo]); err == nil {
			p.Releasing = []intent.ExpectedUndo{expected}
		}
	}
}

// marked gives an intent as a reader sees it, with an undo that is known only by its business key.
func (w *world) marked(ctx context.Context, h *held) intent.Intent {
	in := h.Intent
	if holder := w.byID[in.DuplicateOf]; holder != nil {
		if by := new(w.marked(ctx, holder)).UndoneBy(); by != "" {
			in.NoteHolderUndone(by)
		}
	}
	undo := w.bundle.Actions[h.action.Undo]
	if in.State != intent.Succeeded || undo == nil || undo.UnfitAsUndo() != "" {
		return in
	}
	expected, _ := h.instance.ExpectUndo(ctx, in.Result, undo) // nobody holds the empty key
	if holder := w.byID[w.holders[expected.Key]]; holder != nil && holder.sentAs > h.sentAs {
		later := holder.Intent
		later.EffectAt = w.now
		in.Undo = in.FindUndo([]intent.KeyHolder{{Intent: &later, SameParams: ids.Hash(string(holder.params)) == expected.Params}})
	}
	return in
}
