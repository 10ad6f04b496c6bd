package authority

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Dealings gives the teams that p has to do with: its own, and those that its live grants reach. One of the
// root's principals has the root too, unless the root gives it grants and limits them all to teams. Of the rest, p is told nothing.
func (g *Graph) Dealings(p Principal, now time.Time) Teams {
	return g.dealings(p, func(chain []*Grant) bool { return g.whyDead(chain, now) == nil })
}

// Knows reports whether p may be told that an action exists. A dead grant will do, so that its holder is
// denied with the reason, and leaves a receipt.
func (g *Graph) Knows(p Principal, action string, now time.Time) bool {
	team := g.teams.Owner(action)
	if len(g.teams) == 0 || BuiltIn(action) || team != "" && team == g.teams.Owner(p.ID) {
		return true
	}
	return g.MayOnSomeResource(p, Propose, action, now) || g.dealings(p, func([]*Grant) bool { return true })[team]
}

func (g *Graph) dealings(p Principal, counts func(chain []*Grant) bool) Teams {
	if len(g.teams) == 0 {
		return Teams{"": true}
	}
	own := g.teams.Owner(p.ID)
	found := Teams{}
	// What a team grants only adds, so that no team can take the root out of someone's sight.
	placedByRoot := false
	for _, grant := range g.grantsHeldBy(p) {
		if chain := g.Chain(grant); counts(chain) {
			g.addReached(found, chain)
			placedByRoot = placedByRoot || chain[0].By == nil && g.OwnerOfChain(chain) == ""
		}
	}
	if own != "" || !placedByRoot {
		found[own] = true
	}
	return found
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
	return slices.ContainsFunc(grant.Actions, func(pattern string) bool { return mayMatchTeam(pattern, team) })
}

// mayMatchTeam reports whether a pattern could match one of a team's names.
func mayMatchTeam(pattern, team string) bool {
	head, _, wild := strings.Cut(pattern, "*")
	return strings.HasPrefix(head, team+".") || wild && strings.HasPrefix(team+".", head)
}

// Patterns gives the patterns of all the names of these teams, in order.
func (t Teams) Patterns() []string {
	var patterns []string
	for _, team := range slices.Sorted(maps.Keys(t)) {
		patterns = append(patterns, AllOfTeam(team))
	}
	return patterns
}
