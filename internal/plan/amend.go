package plan

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/receipts"
)

// amend repeats a change of authority in both worlds. Each keeps its own bundle throughout.
func (r *Replay) amend(receipt receipts.Receipt) (err error) {
	u := authority.Update{Freezes: r.worlds[0].graph.Freezes()}
	switch receipt.Outcome {
	case "grant_delegated":
		u.Delegated = make([]authority.Grant, 1)
		err = json.Unmarshal(receipt.Terms, &u.Delegated[0])
		u.Delegated[0].FillVouchedUntil(receipt.Time)
	case "grant_revoked":
		u.Revoked = []string{receipt.Subject}
	case "token_revoked":
		u.Tokens = []authority.Token{{ID: receipt.Subject, Revoked: true}}
	case "frozen", "thawed":
		order := authority.FreezeOrder{By: receipt.Actor, At: receipt.Time}
		err = json.Unmarshal(receipt.Terms, &order.Scope)
		u.Freezes = slices.DeleteFunc(slices.Clone(u.Freezes), func(f authority.FreezeOrder) bool { return f.Scope == order.Scope })
		if receipt.Outcome == "frozen" {
			u.Freezes = append(u.Freezes, order)
		}
	}
	if err != nil {
		return err
	}
	for _, w := range r.worlds {
		w.graph.Apply(u)
	}
	return nil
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
