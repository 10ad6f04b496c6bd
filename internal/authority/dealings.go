package authority

import (
	"maps"
	"slices"
	"time"
)

// Dealings gives the teams that p has to do with: its own, and those that its live grants reach, which may
// include the root. Of the rest, p is told nothing.
func (g *Graph) Dealings(p Principal, now time.Time) Teams {
	if len(g.teams) == 0 {
		return Teams{"": true}
	}
	found := Teams{}
	if own := g.teams.Owner(p.ID); own != "" {
		found[own] = true
	}
	for _, grant := range g.grantsHeldBy(p) {
		if chain := g.Chain(grant); g.whyDead(chain, now) == nil {
			g.addReached(found, chain)
		}
	}
	return found
}

// Knows reports whether p may be told that an action exists. A dead grant will do, so that its holder is
// denied with the reason, and leaves a receipt. The root's principals know the root's actions, unless the
// root gives them grants and limits them all to teams.
func (g *Graph) Knows(p Principal, action string, now time.Time) bool {
	team := g.teams.Owner(action)
	own := g.teams.Owner(p.ID)
	if len(g.teams) == 0 || BuiltIn(action) || team != "" && team == own || g.MayOnSomeResource(p, Propose, action, now) {
		return true
	}
	reached := Teams{}
	// What a team grants only adds, so that no team can take the root out of someone's sight.
	placedByRoot := false
	for _, grant := range g.grantsHeldBy(p) {
		chain := g.Chain(grant)
		g.addReached(reached, chain)
		placedByRoot = placedByRoot || grant.By == nil && g.OwnerOfChain(chain) == ""
	}
	return reached[team] || team == own && !placedByRoot
}

func (g *Graph) addReached(found Teams, chain []*Grant) {
	for _, team := range top(chain).Teams {
		found[team] = true
	}
	if len(top(chain).Teams) > 0 {
		return
	}
	found[""] = true
	rights := chainRights(chain)
	overAll := slices.Contains(rights, Administer) || slices.Contains(rights, Plan)
	for team := range g.teams {
		if overAll || every(chain, func(link *Grant) bool { return link.mayCoverTeam(team) }) {
			found[team] = true
		}
	}
}

func (grant *Grant) mayCoverTeam(team string) bool {
	if len(grant.Actions) == 0 {
		return slices.Contains(grant.Rights, Freeze)
	}
	return slices.ContainsFunc(grant.Actions, func(pattern string) bool { return overlap(pattern, AllOfTeam(team)) })
}

// Patterns gives the patterns of all the names of these teams, in order.
func (t Teams) Patterns() []string {
	var patterns []string
	for _, team := range slices.Sorted(maps.Keys(t)) {
		patterns = append(patterns, AllOfTeam(team))
	}
	return patterns
}
