package authority

import (
	"slices"
	"time"
)

// BudgetedGrants lists, by name, the grants whose budgets bind the named grant, or with no name any live
// grant that the viewer may see. It is nil if there is none that the viewer may see.
func (g *Graph) BudgetedGrants(viewer Principal, name string, now time.Time) []*Grant {
	var tops []*Grant
	if name == "" {
		tops = g.candidates(viewer, "")
	} else if grant := g.Grant(name); grant != nil {
		tops = append(tops, grant)
	}
	var grants []*Grant
	oversees := g.SeesEverything(viewer, now)
	for _, grant := range tops {
		if chain := g.Chain(grant); (oversees || g.concerns(viewer, chain)) && (name != "" || g.whyDead(chain, now) == nil) {
			grants = append(grants, chain...)
		}
	}
	slices.SortFunc(grants, byName)
	return slices.Compact(grants)
}
