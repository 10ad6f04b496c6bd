package authority

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Restoring reports whether the ledger has been restored and an operator has yet to finish with it.
func (g *Graph) Restoring() bool { return g.restoring }

// PresumedCharges prices an effect for which the ledger has forgotten the grants. It charges every
// budget that could have paid, without limit: too much is safe, and too little is not. parties
// are those who are known to have had a hand in it.
func (g *Graph) PresumedCharges(req Request, parties []string, now time.Time) []Charge {
	var charges []Charge
	for _, grant := range g.candidates(Principal{}, "") {
		if !slices.Contains(grant.Rights, Propose) && !slices.Contains(grant.Rights, Execute) {
			continue
		}
		if chain := g.Chain(grant); couldPay(chain, req) {
			for i, link := range chain {
				spenders := g.spenders(chain, i, parties)
				for _, budget := range link.Budgets {
					for _, spender := range spenders {
						charges = append(charges, g.charges(budget, link.Name, spender, req, now)...)
					}
				}
			}
		}
	}
	return mergeCharges(charges)
}

// couldPay leaves out the purpose, which a record does not show, and whether the chain is still live.
func couldPay(chain []*Grant, req Request) bool {
	return chainCovers(chain, req.Action, "") && !slices.ContainsFunc(req.Resources, func(r string) bool { return !chainCovers(chain, "", r) })
}

// spenders lists who may have spent under one link of a chain, and always at least one.
func (g *Graph) spenders(chain []*Grant, i int, parties []string) []Principal {
	if i > 0 {
		return []Principal{{ID: chain[i-1].By.ID}}
	}
	to := chain[0].To
	if !strings.HasPrefix(to, GroupPrefix) {
		return []Principal{{ID: to}}
	}
	holders := slices.DeleteFunc(slices.Collect(maps.Values(g.principals)), func(p Principal) bool { return !p.is(to) })
	// An issuer may have put any of them in the group.
	for _, id := range parties {
		holders = append(holders, Principal{ID: id})
	}
	if len(holders) == 0 {
		return []Principal{{ID: to}}
	}
	return holders
}
