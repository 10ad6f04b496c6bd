package plan

import (
	"context"
	"time"

	"github.com/remit/remit/internal/authority"
)

// Open says what the candidate would do to open intents now, given the latest decision of each. They
// keep their pinned calls, and meet what has really been spent under Budgets.
func (r *Replay) Open(ctx context.Context, records []Record, now time.Time, usage authority.Usage) (found Findings, err error) {
	err = r.stream(ctx, records, func(ctx context.Context, d *decision) error {
		if authority.BuiltIn(d.Intent.Action) || !r.Concerns(d.Intent) {
			return nil
		}
		return r.read(ctx, d, now, true)
	}, func(d *decision) error {
		if d.Intent != nil {
			r.noteNarrowed(d.Intent)
		}
		if d.gap != "" {
			found.count(d.gap)
		}
		if !d.judged {
			return nil
		}
		in := d.Intent
		q := authority.Question{
			Request: in.Request, Proposer: in.Proposer, Executor: in.Executor, Approvers: in.Approvers(), Parties: in.Parties, ChargedGrants: in.ChargedGrants, Usage: usage,
		}
		var fates [2]fate
		for i, w := range r.worlds {
			fates[i] = w.judge(d.readings[i], q, in.ProposedAt, now, false, false)
		}
		if differs, ok := difference(in, fates); ok {
			differs.Open = true
			found.Differences = append(found.Differences, differs)
		}
		return nil
	})
	r.markUnknownGroups(found.Differences)
	return found, err
}

// Budgets names each budget of both worlds once, with its present window.
func (r *Replay) Budgets(now time.Time) (windows []authority.Charge) {
	named := map[authority.Meter]bool{}
	for _, w := range r.worlds {
		for _, grant := range w.graph.LiveGrants(now) {
			for _, budget := range grant.Budgets {
				if meter := (authority.Meter{Grant: grant.Name, Budget: budget.Key()}); !named[meter] {
					named[meter] = true
					windows = append(windows, authority.Charge{Meter: meter, Window: budget.Window(now)})
				}
			}
		}
	}
	return windows
}
