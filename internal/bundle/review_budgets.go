package bundle

import (
	"slices"
	"strconv"

	"github.com/remit/remit/internal/authority"
)

// maxPairs bounds the comparing of each budget with every other grant of its holders.
const maxPairs = 2_000_000

// spending are the rights whose use is charged.
var spending = []authority.Right{authority.Propose, authority.Execute}

func (g *reviewed) spends() []authority.Right {
	return slices.DeleteFunc(slices.Clone(spending), func(right authority.Right) bool { return !slices.Contains(g.Rights, right) })
}

// budgets warns of those that limit nothing. Of several grants, the first that has room pays, so a
// holder of a looser one is never stopped by the tighter.
func (r *reviewer) budgets() {
	held := map[string][]*reviewed{}
	for _, g := range r.grants {
		if len(g.spends()) == 0 {
			if len(g.Budgets) > 0 {
				r.warnf(g.node.at("budgets"), "only propose and execute are charged, so these limit nothing; put them on a grant with one of those rights")
			}
			continue
		}
		for _, id := range r.spenders(g) {
			held[id] = append(held[id], g)
		}
	}
	pairs := 0
	for _, g := range r.grants {
		for i, budget := range g.Budgets {
			for _, id := range r.spenders(g) {
				pairs += len(held[id])
				if pairs > maxPairs {
					return
				}
				if other := r.wayAround(g, budget, held[id]); other != nil {
					r.warnf(g.node.at("budgets."+strconv.Itoa(i)), "%s also holds the grant %s, which covers some of the same intents with no limit as tight, "+
						"so this budget does not stop them; narrow that grant, or move the budget to it", id, other.Name)
					break
				}
			}
		}
	}
}

// spenders lists a grant's holders. A group with no listed member stands for those that an issuer signs in.
func (r *reviewer) spenders(g *reviewed) []string {
	if members := r.members[g.To]; len(members) > 0 {
		return members
	}
	return []string{g.To}
}

// wayAround returns a grant that escapes the budget, if there is one for each right that g charges.
func (r *reviewer) wayAround(g *reviewed, budget authority.Budget, held []*reviewed) (found *reviewed) {
	for _, right := range g.spends() {
		i := slices.IndexFunc(held, func(other *reviewed) bool {
			return other != g && slices.Contains(other.Rights, right) && other.escapes(budget) && r.share(g, other, budget)
		})
		if i < 0 {
			return nil
		}
		found = held[i]
	}
	return found
}

// escapes reports whether the grant covers what the budget counts, with no limit on it or a higher one for the same window.
func (g *reviewed) escapes(budget authority.Budget) bool {
	if budget.Unit != "" {
		_, capped := g.MaxAmount[budget.Unit]
		inUnit := slices.ContainsFunc(g.Budgets, func(b authority.Budget) bool { return b.Unit == budget.Unit })
		inOthers := slices.ContainsFunc(g.Budgets, func(b authority.Budget) bool { return b.Unit != "" })
		if len(g.MaxAmount) > 0 && !capped || inOthers && !inUnit {
			return false
		}
	}
	return !slices.ContainsFunc(g.Budgets, func(b authority.Budget) bool {
		return b.Unit == budget.Unit && (b.Key() != budget.Key() || b.Limit <= budget.Limit)
	})
}

// share reports whether both grants cover an intent that the budget counts.
func (r *reviewer) share(a, b *reviewed, budget authority.Budget) bool {
	return overlapAny(a.Resources, b.Resources) &&
		(len(a.Purposes) == 0 || len(b.Purposes) == 0 || overlapAny(a.Purposes, b.Purposes)) &&
		slices.ContainsFunc(a.actions, func(name string) bool { return r.charges(budget, name) && authority.MatchAny(b.Actions, name) })
}

func (r *reviewer) charges(budget authority.Budget, name string) bool {
	a := r.bundle.Actions[name]
	return budget.Unit == "" || a.DerivesUnit || a.Unit == budget.Unit
}
