package kernel

import (
	"context"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

// checkPrerequisites checks those that the active bundle declares, and gives what policy sees of them. If one
// does not hold, it says why in the decision and returns false.
func (t *turn) checkPrerequisites(ctx context.Context, d *intent.Decision, instance *action.Instance) (met map[string]receipts.Prerequisite, hold bool, err error) {
	required, err := instance.Requires(ctx)
	if err != nil {
		d.Unfinished = new(intent.Because(intent.PolicyError, "the action's prerequisites could not be evaluated, so an operator must mend them: %v", err))
		return nil, false, nil
	}
	if required != nil {
		met = map[string]receipts.Prerequisite{}
	}
	for _, r := range required {
		if promise, stands := t.in.Promise(r.Key, d.Turn); stands {
			met[r.Name] = promise
			continue
		}
		p, err := t.k.Undos.Prerequisite(ctx, t.active.Bundle, r, &d.Relies)
		if err != nil {
			return nil, false, err
		}
		if why := p.Unmet(); why != nil {
			d.Denied = append(d.Denied, *why)
		} else {
			met[r.Name] = p.Met()
		}
	}
	return met, len(met) == len(required), nil
}
