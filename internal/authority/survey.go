package authority

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"
)

// GrantFilter picks grants. An empty field picks any.
type GrantFilter struct {
	Principal string
	// Action and Resource may be patterns, of which a grant must cover some part.
	Action, Resource string
	Right            Right
	// Under picks one grant and those below it, and orders them by holder.
	Under       string
	IncludeDead bool
	// Fold lists only the topmost grants, each with a few of those below it.
	Fold bool
	// Count asks for [Survey.Holders].
	Count bool
	// After is the previous page's [Survey.Next].
	After string
}

// Survey says who can do what now. It does not look at policy or at what budgets have left.
type Survey struct {
	// Grants is one page. Next is empty after the last.
	Grants []GrantStatus
	Next   string
	// Holders covers all pages.
	Holders []RightHolders
	// Incomplete says that a count, a fold or a list under one grant stopped at maxSurveyed.
	Incomplete bool
}

// RightHolders has the principals that hold one right, each in one list, by name.
type RightHolders struct {
	Right                   Right
	Able, Frozen, LockedOut []string
}

const (
	// maxFirstBelow is how many of the grants that are folded into another are still shown.
	maxFirstBelow = 5
	// maxSurveyed bounds the delegated grants that one answer holds at once, while changes of authority wait.
	maxSurveyed = 10_000
)

// surveyor answers one viewer's question at one moment.
type surveyor struct {
	*Graph
	GrantFilter
	viewer    Principal
	oversight Oversight
	targets   iter.Seq2[string, string]
	now       time.Time
}

// Survey lists at most limit of the grants that the viewer may see and the filter picks, by name.
// targets has the target of each action of the active bundle.
func (g *Graph) Survey(viewer Principal, f GrantFilter, targets iter.Seq2[string, string], limit int, now time.Time) Survey {
	v := surveyor{Graph: g, GrantFilter: f, viewer: viewer, targets: targets, now: now, oversight: g.Oversight(viewer, now)}
	candidates := g.candidates(viewer, f.Principal)
	var survey Survey
	var picked []GrantStatus
	if f.Count || f.Fold || f.Under != "" {
		picked, survey.Incomplete = v.all(candidates)
	}
	if f.Count {
		survey.Holders = countHolders(picked)
	}
	if f.Fold {
		picked = g.fold(picked)
	} else if f.Under == "" {
		picked = v.next(candidates, limit+1)
	}
	slices.SortFunc(picked, func(a, b GrantStatus) int { return cmp.Compare(f.place(a), f.place(b)) })
	picked = slices.DeleteFunc(picked, func(s GrantStatus) bool { return f.place(s) <= f.After })
	if len(picked) > limit {
		picked = picked[:limit]
		survey.Next = f.place(picked[limit-1])
	}
	survey.Grants = picked
	return survey
}

// Overview lists all the live grants that the filter picks, with their holders, as one who sees everything would find them.
func (g *Graph) Overview(f GrantFilter, targets iter.Seq2[string, string], now time.Time) []GrantStatus {
	v := surveyor{Graph: g, GrantFilter: f, targets: targets, now: now, oversight: Oversight{Inspects: Teams{"": true}}}
	return v.next(g.candidates(Principal{}, f.Principal), math.MaxInt)
}

// all picks the bundle's grants and the first maxSurveyed delegated ones.
func (v *surveyor) all(candidates []*Grant) (picked []GrantStatus, incomplete bool) {
	delegated := 0
	for _, grant := range candidates {
		counts := grant.Parent != "" && grant.Name != v.Under
		if counts && incomplete {
			continue
		}
		s, ok := v.look(v.Chain(grant))
		switch {
		case !ok:
			continue
		case counts && delegated == maxSurveyed:
			incomplete = true
			continue
		case counts:
			delegated++
		}
		picked = append(picked, s)
	}
	return picked, incomplete
}

// next picks the grants whose names follow After.
func (v *surveyor) next(candidates []*Grant, most int) (picked []GrantStatus) {
	for _, grant := range candidates {
		if len(picked) == most {
			break
		}
		if grant.Name <= v.After {
			continue
		}
		if s, ok := v.look(v.Chain(grant)); ok {
			picked = append(picked, s)
		}
	}
	return picked
}

// place orders the grants.
func (f GrantFilter) place(s GrantStatus) string {
	switch f.Under {
	case "":
		return s.Name
	case s.Name:
		return " "
	}
	return s.To + " " + s.Name
}

func (v *surveyor) look(chain []*Grant) (s GrantStatus, picked bool) {
	if v.Under != "" && !slices.ContainsFunc(chain, func(link *Grant) bool { return link.Name == v.Under }) {
		return s, false
	}
	if !v.oversight.seesChain(chain) && !v.concerns(v.viewer, chain) {
		return s, false
	}
	s = v.remainder(chain, v.now)
	rights := v.rightsAsked(&s, chain)
	asks := v.Action != "" || v.Resource != "" || v.Right != ""
	if (asks && len(rights) == 0) || (s.Dead != nil && !v.IncludeDead) {
		return s, false
	}
	s.MayRevoke = (v.oversight.Administers[v.OwnerOfChain(chain)] || v.HoldsOrDelegated(v.viewer, chain)) && every(chain, func(link *Grant) bool { return !v.revoked[link.Name] })
	if s.Dead != nil {
		return s, true
	}
	calls := sync.OnceValue(func() []Request { return v.callsOf(chain) })
	for _, id := range v.holdersOf(&s, v.oversight.seesChain(chain)) {
		s.Holders = append(s.Holders, v.holder(id, &s, rights, calls, v.now))
	}
	return s, true
}

// rightsAsked lists those of a grant's rights that bear on the question.
func (v *surveyor) rightsAsked(s *GrantStatus, chain []*Grant) []Right {
	covers := func(grant *Grant) bool {
		return touches(grant.Actions, v.Action) && touches(grant.Resources, v.Resource)
	}
	covered := covers(&s.Grant) && (!s.Inexact || every(chain, covers))
	var rights []Right
	for _, right := range s.Rights {
		switch {
		case right == Administer && BuiltIn(v.Action):
			rights = append(rights, Propose, Execute)
		case (right == Administer || right == Plan) && v.asksOfWholeTeam(top(chain)):
			rights = append(rights, right)
		case covered && (Request{Action: v.Action}).rightNeeded(right) == right:
			rights = append(rights, right)
		}
	}
	return slices.DeleteFunc(rights, func(right Right) bool { return v.Right != "" && right != v.Right })
}

// asksOfWholeTeam reports whether the question is about all of one team that the grant reaches.
func (v *surveyor) asksOfWholeTeam(grant *Grant) bool {
	team := v.teams.Owner(v.Action)
	return team != "" && v.Action == AllOfTeam(team) && v.Resource == "" && grant.reaches(team)
}

func (v *surveyor) holdersOf(s *GrantStatus, oversees bool) []string {
	asked := v.Canonical(v.GrantFilter.Principal)
	switch {
	case !strings.HasPrefix(s.To, GroupPrefix):
		return []string{v.Canonical(s.To)}
	case !oversees && asked != "" && asked != v.viewer.ID:
		// Whether the others have tokens is not the viewer's business.
		return nil
	case !oversees:
		return []string{v.viewer.ID}
	case asked != "":
		return []string{asked}
	case len(v.issuers) > 0:
		return append(slices.Clip(s.Members), s.To)
	}
	return s.Members
}

// callsOf lists the actions that a chain covers and the question is about.
func (v *surveyor) callsOf(chain []*Grant) []Request {
	var calls []Request
	for action, target := range v.targets {
		if !BuiltIn(action) && (v.Action == "" || Match(v.Action, action)) && chainCovers(chain, action, "") {
			calls = append(calls, Request{Action: action, Target: target})
		}
	}
	if calls == nil {
		// The bundle declares none, and a freeze of all actions should still show.
		return []Request{{Action: cmp.Or(v.Action, "*")}}
	}
	slices.SortFunc(calls, func(a, b Request) int { return cmp.Compare(a.Action, b.Action) })
	return calls
}

// fold puts each grant into the topmost of the list that it hangs below.
func (g *Graph) fold(list []GrantStatus) []GrantStatus {
	slices.SortStableFunc(list, func(a, b GrantStatus) int {
		return cmp.Or(cmp.Compare(a.idleness(), b.idleness()), cmp.Compare(a.To, b.To))
	})
	listed := map[string]*GrantStatus{}
	for i := range list {
		listed[list[i].Name] = &list[i]
	}
	folded := map[string]bool{}
	for _, s := range list {
		var top *GrantStatus
		for _, above := range g.Chain(&s.Grant)[1:] {
			top = cmp.Or(listed[above.Name], top)
		}
		if top == nil {
			continue
		}
		folded[s.Name] = true
		top.Below++
		if top.Below <= maxFirstBelow {
			top.FirstBelow = append(top.FirstBelow, s)
		}
	}
	return slices.DeleteFunc(list, func(s GrantStatus) bool { return folded[s.Name] })
}

// idleness is least for a grant that can be used to the full, and greatest for one that nobody can use.
func (s GrantStatus) idleness() int {
	switch {
	case !slices.ContainsFunc(s.Holders, func(h Holder) bool { return h.LockedOut == nil }):
		return 2
	case !slices.ContainsFunc(s.Holders, func(h Holder) bool { return h.LockedOut == nil && h.Frozen == nil }):
		return 1
	}
	return 0
}

// countHolders counts a principal as able if any one of its grants lets it.
func countHolders(list []GrantStatus) []RightHolders {
	var counts []RightHolders
	for _, right := range Rights {
		able := map[string]bool{}
		frozen := map[string]bool{}
		lockedOut := map[string]bool{}
		for _, s := range list {
			for _, h := range s.Holders {
				switch {
				case slices.Contains(h.Rights, right):
					able[h.ID] = true
				case slices.Contains(h.Frozen, right):
					frozen[h.ID] = true
				case slices.Contains(h.Unusable, right):
					lockedOut[h.ID] = true
				}
			}
		}
		maps.DeleteFunc(frozen, func(id string, _ bool) bool { return able[id] })
		if len(able)+len(frozen)+len(lockedOut) > 0 {
			counts = append(counts, RightHolders{right, sortedKeys(able), sortedKeys(frozen), sortedKeys(lockedOut)})
		}
	}
	return counts
}

func sortedKeys(set map[string]bool) []string { return slices.Sorted(maps.Keys(set)) }
