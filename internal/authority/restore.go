package authority

import (
	"maps"
	"slices"
	"time"
)

// Restoring reports whether the ledger has been restored and an operator has yet to finish with it.
func (g *Graph) Restoring() bool { return g.restoring }

// Presume prices an effect whose payers are not known, since the ledger forgot them. It charges every
// budget that could have paid, without limit: too much is safe, and too little is not.
func (g *Graph) Presume(req Request, now time.Time) []Charge {
	var total bill
	for _, grant := range g.candidates(Principal{}, "") {
		if !slices.Contains(grant.Rights, Propose) && !slices.Contains(grant.Rights, Execute) {
			continue
		}
		if chain := g.Chain(grant); couldPay(chain, req) {
			for _, link := range chain {
				for _, budget := range link.Budgets {
					for _, spender := range g.spenders(link) {
						total.merge(bill{charges: budget.charges(link.Name, spender, req, now)})
					}
				}
			}
		}
	}
	return total.charges
}

// couldPay leaves out the purpose, which a record does not show, and whether the chain is still live.
func couldPay(chain []*Grant, req Request) bool {
	return reaches(chain, req.Action, "") && !slices.ContainsFunc(req.Resources, func(r string) bool { return !reaches(chain, "", r) })
}

// spenders lists the known holders of a grant, and always at least one.
func (g *Graph) spenders(grant *Grant) []Principal {
	holders := slices.DeleteFunc(slices.Collect(maps.Values(g.principals)), func(p Principal) bool { return !p.is(grant.To) })
	if len(holders) == 0 {
		return []Principal{{ID: grant.To}}
	}
	return holders
}
