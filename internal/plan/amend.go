package plan

import (
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/receipts"
)

func (r *Replay) amend(receipt receipts.Receipt) error {
	u, err := r.chain.Read(&receipt, nil)
	if err != nil {
		return err
	}
	for i := range u.Delegated {
		u.Delegated[i].FillVouchedUntil(receipt.Time)
	}
	// A restore holds every intent under either bundle, and what a bundle retires depends on the one before it.
	u.Restoring = false
	u.Activated = nil
	if r.others != nil {
		r.others.graph.Apply(u)
	}
	if r.config.Team != "" {
		u.Delegated = slices.DeleteFunc(u.Delegated, r.beyondTeam)
	}
	for _, w := range r.worlds {
		w.graph.Apply(u)
	}
	return nil
}

// beyondTeam reports whether a delegation comes from a grant that the team's worlds do not have.
func (r *Replay) beyondTeam(grant authority.Grant) bool {
	return r.worlds[0].graph.Grant(grant.Parent) == nil && r.worlds[1].graph.Grant(grant.Parent) == nil
}

// Horizon is the start of the oldest window that is open at Since, among the budgets of both bundles
// and these others. Nothing that was spent before it counts.
func (r *Replay) Horizon(delegated []authority.Budget) time.Time {
	horizon := r.config.Since
	budgets := slices.Clone(delegated)
	for _, grant := range slices.Concat(r.config.Active.Grants, r.config.Candidate.Grants) {
		budgets = append(budgets, grant.Budgets...)
	}
	for _, budget := range budgets {
		if oldest := budget.Window(r.config.Since).Oldest(); oldest.Before(horizon) {
			horizon = oldest
		}
	}
	return horizon
}
