package authority

import (
	"cmp"
	"slices"
	"strings"
)

// index finds the grants that could cover a resource without looking at the others.
type index struct {
	byName    map[string]*Grant
	bySubject map[string]*holdings
	// delegatedBy counts the grants that each root principal and its sub-agents have delegated.
	delegatedBy map[string]int
}

// holdings are one subject's grants.
type holdings struct {
	all []*Grant
	// byTeam has those that are limited to each team, and under the empty name the others. A decision
	// therefore never looks at what another team has granted.
	byTeam map[string]*filed
}

// filed holds grants under the text before the first * of each resource pattern.
type filed struct {
	all      []*Grant
	byPrefix map[string][]*Grant
	lengths  []int
}

func newIndex() index {
	return index{byName: map[string]*Grant{}, bySubject: map[string]*holdings{}, delegatedBy: map[string]int{}}
}

func (x index) add(grant *Grant) {
	if _, known := x.byName[grant.Name]; known {
		return
	}
	x.byName[grant.Name] = grant
	if grant.By != nil {
		x.delegatedBy[Root(grant.By.ID)]++
	}
	h := x.bySubject[grant.To]
	if h == nil {
		h = &holdings{byTeam: map[string]*filed{}}
		x.bySubject[grant.To] = h
	}
	h.all = append(h.all, grant)
	teams := grant.Teams
	if teams == nil {
		teams = []string{""}
	}
	for _, team := range teams {
		if h.byTeam[team] == nil {
			h.byTeam[team] = &filed{byPrefix: map[string][]*Grant{}}
		}
		h.byTeam[team].add(grant)
	}
}

func (f *filed) add(grant *Grant) {
	f.all = append(f.all, grant)
	for _, pattern := range grant.Resources {
		prefix, _, _ := strings.Cut(pattern, "*")
		f.byPrefix[prefix] = append(f.byPrefix[prefix], grant)
		if !slices.Contains(f.lengths, len(prefix)) {
			f.lengths = append(f.lengths, len(prefix))
		}
	}
}

// reaching picks among the grants that reach a team.
func (h *holdings) reaching(team string, pick func(*filed) []*Grant) (grants []*Grant) {
	if f := h.byTeam[""]; f != nil {
		grants = pick(f)
	}
	if f := h.byTeam[team]; f != nil && team != "" {
		grants = slices.Concat(grants, pick(f))
	}
	return grants
}

// thatMayCover lists the grants that may cover the resources. It looks only at the first of them, since a
// grant must cover them all.
func (f *filed) thatMayCover(resources []string) []*Grant {
	if len(resources) == 0 {
		return f.all
	}
	var near []*Grant
	resource := resources[0]
	for _, n := range f.lengths {
		if n <= len(resource) {
			near = append(near, f.byPrefix[resource[:n]]...)
		}
	}
	return near
}

// grantsHeldBy lists all of p's grants, live or not, by name.
func (g *Graph) grantsHeldBy(p Principal) []*Grant {
	return g.collect(p, func(h *holdings) []*Grant { return h.all })
}

// grantsThatMayCover lists those of p's grants that might cover the request: the bundle's by name, then delegated ones.
func (g *Graph) grantsThatMayCover(p Principal, req Request) []*Grant {
	if BuiltIn(req.Action) {
		// A grant to administer names no resources.
		return g.grantsHeldBy(p)
	}
	team := g.TeamOf(req)
	grants := g.collect(p, func(h *holdings) []*Grant {
		return h.reaching(team, func(f *filed) []*Grant { return f.thatMayCover(req.Resources) })
	})
	// A principal can be given a delegated grant without being asked. If that grant came first, its maker
	// would become a party to what the principal could have done under a grant of its own.
	slices.SortStableFunc(grants, func(a, b *Grant) int { return cmp.Compare(min(len(a.Parent), 1), min(len(b.Parent), 1)) })
	return grants
}

func (g *Graph) collect(p Principal, pick func(*holdings) []*Grant) []*Grant {
	var grants []*Grant
	for _, subject := range p.subjects() {
		for _, x := range [...]index{g.declared, g.delegated} {
			if h := x.bySubject[subject]; h != nil {
				grants = append(grants, pick(h)...)
			}
		}
	}
	slices.SortFunc(grants, byName)
	return slices.Compact(grants)
}

func byName(a, b *Grant) int { return cmp.Compare(a.Name, b.Name) }
