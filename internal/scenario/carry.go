package scenario

import (
	"context"
	"errors"

	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/intent"
)

// carryAll takes every batch as far as it can go, as a server would between two steps.
func (w *world) carryAll(ctx context.Context) error {
	for _, j := range w.jobs {
		var refused *batch.UndoRefusal
		for more := !j.State.Final(); more; {
			c := batch.Begin(j.Batch, w.now)
			view := w.view(ctx, j)
			view.UndoRefused = refused
			work := c.Advance(view)
			j.Batch = c.Batch
			var err error
			more, err = w.work(ctx, j, work)
			if why, is := errors.AsType[*intent.Refusal](err); is {
				refused = &batch.UndoRefusal{Code: string(why.Code), ForGood: true}
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *world) view(ctx context.Context, j *job) batch.View {
	census := &batch.Census{}
	members := make([]intent.Intent, len(j.members))
	for i, m := range j.members {
		w.tick(m)
		members[i] = m.Intent
		census.Add(&j.Batch, &m.Intent)
	}
	view := batch.NewView(&j.Batch, members)
	view.Census = census
	if j.State != batch.Undoing {
		return view
	}
	view.Current = new(w.marked(ctx, j.members[j.Current()]))
	if undo := j.undos[j.Current()]; undo != nil {
		w.tick(undo)
		view.OwnUndo = &undo.Intent
	}
	return view
}

func (w *world) tick(h *held) {
	c := intent.Begin(h.Intent, h.action.Rules, w.now)
	c.Tick()
	h.Intent = c.Intent
}

// work reports whether the batch should look again.
func (w *world) work(ctx context.Context, j *job, work batch.Work) (more bool, err error) {
	if work == batch.RunUndo {
		index := j.Current()
		written := j.written[index]
		j.undos[index], err = w.compensate(ctx, j.members[index], bundle.Step{Execute: "undo", As: j.Proposer.ID, Name: written.UndoName, Reply: written.UndoReply})
		return true, err
	}
	more = work == batch.LookAgain
	for _, m := range j.members {
		c := intent.Begin(m.Intent, m.action.Rules, w.now)
		switch {
		case work == batch.CancelMembers:
			c.Withdraw()
			m.Intent = c.Intent
			more = true
		case work == batch.StartMembers && j.WouldStart(&m.Intent):
			c.OfferTurn(j.Executor)
			if err := w.decide(ctx, m, c); err != nil {
				return false, err
			}
			more = true
		}
	}
	return more, nil
}
