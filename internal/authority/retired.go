package authority

import (
	"maps"
	"slices"
)

// maxRetired bounds the ids that are remembered. The oldest are forgotten first.
const maxRetired = 1000

// Retired is an id that a new bundle dropped, as when a rename is rolled back. It gives no authority.
// But intents are stored under it, so a repeated idempotency key of its heir must still find them.
type Retired struct {
	ID string `json:"id"`
	// Heir is another name that the same principal had.
	Heir string `json:"heir"`
}

// KeyHolders lists every root under which a principal's idempotency keys may have made intents.
func (g *Graph) KeyHolders(name string) []string {
	var holders []string
	for _, id := range g.IDs(name) {
		holders = append(holders, Root(id))
		holders = append(holders, g.inherited[Root(id)]...)
	}
	return union(holders, nil)
}

// RetiredUnder lists the ids that are retired once next has replaced g, oldest first.
func (g *Graph) RetiredUnder(next *Graph) []Retired {
	retired := slices.Clone(g.retired)
	for _, id := range slices.Sorted(maps.Keys(g.principals)) {
		for _, heir := range next.heirsOf(g.principals[id]) {
			for _, held := range g.KeyHolders(id) {
				if held != heir && !next.knows(held) && !slices.Contains(g.inherited[heir], held) {
					retired = append(retired, Retired{ID: held, Heir: heir})
				}
			}
		}
	}
	retired = slices.DeleteFunc(retired, func(r Retired) bool { return next.knows(r.ID) })
	return retired[max(0, len(retired)-maxRetired):]
}

// heirsOf lists who, under this graph, signs in with the credentials that p had under an earlier one.
func (g *Graph) heirsOf(p Principal) []string {
	if g.knows(p.ID) {
		return []string{g.Canonical(p.ID)}
	}
	var heirs []string
	for _, alias := range p.Aliases {
		if heir := g.Canonical(alias); Root(heir) == heir && g.mayExist(heir) {
			heirs = append(heirs, heir)
		}
	}
	return union(heirs, nil)
}

// knows reports whether the bundle has a principal or an alias that is spelt exactly so.
func (g *Graph) knows(name string) bool {
	_, declared := g.principals[name]
	_, aliased := g.aliases[name]
	return declared || aliased
}

func (g *Graph) retire(retired []Retired) {
	g.retired = retired
	g.inherited = map[string][]string{}
	for _, r := range retired {
		g.inherited[r.Heir] = append(g.inherited[r.Heir], r.ID)
	}
}
