package plan

import (
	"context"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

// prerequisites says how those of one bundle's action stood at a time. They go by what really happened,
// even if that bundle would have denied them.
func (r *Replay) prerequisites(ctx context.Context, d *decision, b *binding, at time.Time) (met action.Met, unmet []authority.Reason, err error) {
	if b.refused != nil {
		return nil, nil, nil
	}
	var said intent.Decision
	met, _, err = b.instance.CheckPrerequisites(ctx, &said, d.Intent, func(wanted action.Required, p *intent.Prerequisite) error {
		if seen := d.receipt.Prerequisites[wanted.Name]; seen.Key == wanted.Key && at.Equal(d.receipt.Time) {
			p.Holder = &intent.Intent{ID: seen.Intent, State: intent.Succeeded, Request: authority.Request{Amount: seen.Amount, Unit: seen.Unit}}
			return nil
		}
		holders, err := r.config.Holders(ctx, wanted.Key)
		p.Holder = holderAt(at, holders, d.Intent)
		return err
	})
	if said.Unfinished != nil {
		return nil, []authority.Reason{*said.Unfinished}, err
	}
	return met, said.Denied, err
}

// holderAt finds the holder that had taken effect by a time, or that came before the intent in its sequence.
func holderAt(at time.Time, holders []intent.Intent, in *intent.Intent) (found *intent.Intent) {
	for _, h := range holders {
		earlier := in.Batch != nil && in.Batch.Sequence && h.Batch != nil && h.Batch.ID == in.Batch.ID && h.Batch.Index < in.Batch.Index
		if !earlier && (h.State != intent.Succeeded || h.EffectAt.After(at)) {
			continue
		}
		h.State = intent.Succeeded
		if h.Undo != nil && h.Undo.BegunAt.After(at) {
			h.Undo = nil
		}
		if found == nil || found.Undo != nil {
			found = &h
		}
	}
	return found
}
