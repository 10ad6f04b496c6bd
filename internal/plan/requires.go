package plan

import (
	"context"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

// prerequisites says how those of one bundle's action stood at a time. They go by what really happened,
// even if that bundle would have denied them.
func (r *Replay) prerequisites(ctx context.Context, d *decision, b *binding, at time.Time) (met map[string]receipts.Prerequisite, unmet []authority.Reason, err error) {
	if b.refused != nil {
		return nil, nil, nil
	}
	required, err := b.instance.Requires(ctx)
	if err != nil {
		return nil, because(intent.PolicyError, "the action's prerequisites could not be evaluated: %v", err), nil
	}
	met = map[string]receipts.Prerequisite{}
	for _, wanted := range required {
		if seen := d.receipt.Prerequisites[wanted.Name]; seen.Key == wanted.Key && at.Equal(d.receipt.Time) {
			met[wanted.Name] = seen
			continue
		}
		holders, err := r.config.Holders(ctx, wanted.Key)
		if err != nil {
			return nil, nil, err
		}
		p := asItStood(wanted, holders, d.Intent, at)
		if why := p.Unmet(); why != nil {
			unmet = append(unmet, *why)
		} else {
			met[wanted.Name] = p.Met()
		}
	}
	return met, unmet, nil
}

// asItStood finds the holder that had taken effect by a time, or that came before the intent in its sequence.
func asItStood(wanted action.Required, holders []intent.Intent, in *intent.Intent, at time.Time) intent.Prerequisite {
	p := intent.Prerequisite{Name: wanted.Name, Action: wanted.Action, Key: wanted.Key}
	for _, h := range holders {
		earlier := in.Batch != nil && in.Batch.Sequence && h.Batch != nil && h.Batch.ID == in.Batch.ID && h.Batch.Index < in.Batch.Index
		if !earlier && (h.State != intent.Succeeded || h.EffectAt.After(at)) {
			continue
		}
		h.State = intent.Succeeded
		if h.Undo != nil && h.Undo.BegunAt.After(at) {
			h.Undo = nil
		}
		if p.Holder == nil || p.Holder.Undo != nil {
			p.Holder = &h
		}
	}
	return p
}
