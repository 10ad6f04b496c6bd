package authority

import (
	"math"
	"slices"
	"time"
)

// A Sight is a chain that lets a principal see intents, in a form that a query can be made from. It
// shows an intent if each of its links covers it.
type Sight []Cover

// Cover is what one link covers.
type Cover struct {
	// These are patterns. No purposes means any.
	Actions, Resources, Purposes []string
	// MaxAmount is nil if any amount is covered. Otherwise it has each unit that is.
	MaxAmount map[string]int64
}

// maxSights bounds the size of a query.
const maxSights = 200

// Sights says which intents p may see without being a party. If that takes too many sights, it gives
// one that shows more than p may see.
func (g *Graph) Sights(p Principal, now time.Time) []Sight {
	var sights []Sight
	for _, grant := range g.grantsHeldBy(p) {
		chain := g.Chain(grant)
		sees := slices.ContainsFunc(chainRights(chain), func(r Right) bool { return slices.Contains(rightsThatSee, r) })
		if !sees || g.whyDead(chain, now) != nil {
			continue
		}
		if len(sights) == maxSights {
			return []Sight{AllOf(g.ActionsSeen(p, now))}
		}
		var sight Sight
		for _, link := range chain {
			sight = append(sight, link.cover())
		}
		sights = append(sights, sight)
	}
	return append(sights, g.sightsOfChanges(p, now)...)
}

// sightsOfChanges shows an administrator the built-in actions that it may execute.
func (g *Graph) sightsOfChanges(p Principal, now time.Time) []Sight {
	builtIn := []string{BuiltInPrefix + "*"}
	var teams []string
	for _, chain := range g.liveChains(p, Administer, now) {
		if top(chain).reaches("") {
			return []Sight{AllOf(builtIn)}
		}
		teams = union(teams, top(chain).Teams)
	}
	if teams == nil {
		return nil
	}
	return []Sight{{{Actions: builtIn, Resources: changesOf(teams)}}}
}

// AllOf is the sight of every intent of some actions.
func AllOf(actions []string) Sight { return Sight{{Actions: actions, Resources: []string{"*"}}} }

func (grant *Grant) cover() Cover {
	c := Cover{Actions: grant.Actions, Resources: grant.Resources, Purposes: grant.Purposes}
	var named []string
	for unit := range grant.MaxAmount {
		named = append(named, unit)
	}
	for _, b := range grant.Budgets {
		if b.Unit != "" {
			named = append(named, b.Unit)
		}
	}
	if named == nil {
		return c
	}
	c.MaxAmount = map[string]int64{}
	for _, unit := range named {
		most, capped := grant.MaxAmount[unit]
		if !capped {
			most = math.MaxInt64
		}
		if grant.coversUnit(unit) {
			c.MaxAmount[unit] = most
		}
	}
	return c
}
