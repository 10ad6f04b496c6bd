package authority

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// liveChains lists p's live chains whose every link has the right.
func (g *Graph) liveChains(p Principal, right Right, now time.Time) [][]*Grant {
	var chains [][]*Grant
	for _, grant := range g.grantsHeldBy(p) {
		chain := g.Chain(grant)
		if slices.Contains(chainRights(chain), right) && g.whyDead(chain, now) == nil {
			chains = append(chains, chain)
		}
	}
	return chains
}

// chainRights lists the rights that every link of the chain has.
func chainRights(chain []*Grant) []Right {
	return slices.DeleteFunc(slices.Clone(chain[0].Rights), func(r Right) bool {
		return !every(chain, func(link *Grant) bool { return slices.Contains(link.Rights, r) })
	})
}

func every(chain []*Grant, holds func(*Grant) bool) bool {
	return !slices.ContainsFunc(chain, func(link *Grant) bool { return !holds(link) })
}

// Administers reports whether p administers the whole installation.
func (g *Graph) Administers(p Principal, now time.Time) bool { return g.AdministersTeam(p, "", now) }

// InspectsAll reports whether p may inspect every intent that there could be.
func (g *Graph) InspectsAll(p Principal, now time.Time) bool { return g.InspectsTeam(p, "", now) }

// SeesEverything reports whether p may see the whole graph and the bundle.
func (g *Graph) SeesEverything(p Principal, now time.Time) bool {
	return g.Administers(p, now) || g.InspectsAll(p, now)
}

// RightsOver lists the rights that p has over some resource of each of the actions.
func (g *Graph) RightsOver(p Principal, actions []string, now time.Time) map[string][]Right {
	over := map[string][]Right{}
	for _, right := range Rights {
		chains := g.liveChains(p, right, now)
		for _, action := range actions {
			if slices.ContainsFunc(chains, func(chain []*Grant) bool { return chainCovers(chain, action, "") }) {
				over[action] = append(over[action], right)
			}
		}
	}
	return over
}

// MayOnSomeResource reports whether p has the right over some resource of the action. It stops at the first grant that shows so.
func (g *Graph) MayOnSomeResource(p Principal, right Right, action string, now time.Time) bool {
	found := false
	g.collect(p, func(h *holdings) []*Grant {
		grants := h.all
		if action != "" {
			grants = h.reaching(g.teams.Owner(action), func(f *filed) []*Grant { return f.all })
		}
		found = found || slices.ContainsFunc(grants, func(grant *Grant) bool {
			chain := g.Chain(grant)
			return chainCovers(chain, action, "") && slices.Contains(chainRights(chain), right) && g.whyDead(chain, now) == nil
		})
		return nil
	})
	return found
}

// ActionsSeen gives patterns that match every action whose intents p may see without being a party.
func (g *Graph) ActionsSeen(p Principal, now time.Time) []string {
	if len(g.liveChains(p, Administer, now)) > 0 {
		return append(g.ActionsOf(p, now, rightsThatSee...), BuiltInPrefix+"*")
	}
	return g.ActionsOf(p, now, rightsThatSee...)
}

// ActionsOf gives patterns that match every action over which p has one of the rights.
func (g *Graph) ActionsOf(p Principal, now time.Time, rights ...Right) []string {
	var patterns []string
	for _, right := range rights {
		for _, chain := range g.liveChains(p, right, now) {
			patterns = append(patterns, chain[0].Actions...)
		}
	}
	return union(patterns, nil)
}

// chainCovers reports whether every link covers the action and the resource. Empty stands for any.
func chainCovers(chain []*Grant, action, resource string) bool {
	return every(chain, func(link *Grant) bool {
		return (action == "" || MatchAny(link.Actions, action)) && (resource == "" || MatchAny(link.Resources, resource))
	})
}

// candidates lists the grants of one holder, or all grants if holder is empty, by name.
func (g *Graph) candidates(viewer Principal, holder string) []*Grant {
	if holder == "" {
		all := slices.AppendSeq(slices.Collect(maps.Values(g.declared.byName)), maps.Values(g.delegated.byName))
		slices.SortFunc(all, byName)
		return all
	}
	holder = g.Canonical(holder)
	if holder == viewer.ID {
		return g.grantsHeldBy(viewer)
	}
	return g.grantsHeldBy(g.principalByID(holder))
}

// members lists the bundle's principals in a group. Any other subject has none.
func (g *Graph) members(subject string) []string {
	if !strings.HasPrefix(subject, GroupPrefix) {
		return nil
	}
	var members []string
	for id, p := range g.principals {
		if p.is(subject) {
			members = append(members, id)
		}
	}
	slices.Sort(members)
	return members
}

// HoldsOrDelegated reports whether p holds or made a delegated link of the chain.
func (g *Graph) HoldsOrDelegated(p Principal, chain []*Grant) bool {
	return slices.ContainsFunc(chain, func(link *Grant) bool {
		return link.By != nil && (g.Canonical(link.To) == p.ID || g.isParty(p, Lineage(link.By.ID)))
	})
}

func (g *Graph) concerns(p Principal, chain []*Grant) bool {
	return p.is(chain[0].To) || g.HoldsOrDelegated(p, chain)
}

// HasAdministrator reports whether some principal that can sign in administers the whole installation.
func (g *Graph) HasAdministrator(now time.Time) bool {
	for _, grant := range g.declared.byName {
		if !slices.Contains(grant.Rights, Administer) || !grant.reaches("") || g.whyDead([]*Grant{grant}, now) != nil {
			continue
		}
		if _, declared := g.principals[grant.To]; declared || len(g.issuers) > 0 || len(g.members(grant.To)) > 0 {
			return true
		}
	}
	return false
}

// WithBundle is the graph as it would be under another bundle. It shares the rest with g.
func (g *Graph) WithBundle(d Declared) *Graph {
	next := *g
	next.declare(d)
	return &next
}
