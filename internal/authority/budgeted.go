package authority

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// BudgetView is a grant whose budgets a viewer may see, wholly or in part.
type BudgetView struct {
	Grant *Grant
	whole bool
	// through are the viewer's chains that judge or inspect some of what the grant allows.
	through [][]*Grant
}

// Shows reports whether the viewer may see what one budget counts for one subject. Someone who oversees
// a part of a grant learns nothing of other resources and units.
func (v BudgetView) Shows(b Budget, subject string) bool {
	if b.Each != EachResource {
		subject = ""
	}
	return v.whole || slices.ContainsFunc(v.through, func(chain []*Grant) bool {
		return chainCovers(chain, "", subject) && every(chain, func(link *Grant) bool { return b.Unit == "" || link.coversUnit(b.Unit) })
	})
}

// BudgetedGrants lists, by name, the grants whose budgets bind the named grant, or with no name any live
// grant. A viewer sees those that bind its own grants, and those under which it may approve, resolve or inspect.
func (g *Graph) BudgetedGrants(viewer Principal, name string, now time.Time) []BudgetView {
	var tops []*Grant
	if name == "" {
		tops = g.candidates(viewer, "")
	} else if grant := g.Grant(name); grant != nil {
		tops = append(tops, grant)
	}
	oversight := g.Oversight(viewer, now)
	judging := slices.Concat(g.liveChains(viewer, Approve, now), g.liveChains(viewer, Resolve, now), g.liveChains(viewer, Inspect, now))
	views := map[string]BudgetView{}
	for _, grant := range tops {
		chain := g.Chain(grant)
		if name == "" && g.whyDead(chain, now) != nil {
			continue
		}
		whole := oversight.seesChain(chain) || g.concerns(viewer, chain)
		if !whole && chainsOver(chain, judging) == nil {
			continue
		}
		for i, link := range chain {
			if _, seen := views[link.Name]; whole {
				views[link.Name] = BudgetView{Grant: link, whole: true}
			} else if !seen {
				views[link.Name] = BudgetView{Grant: link, through: chainsOver(chain[i:], judging)}
			}
		}
	}
	return slices.SortedFunc(maps.Values(views), func(a, b BudgetView) int { return byName(a.Grant, b.Grant) })
}

// chainsOver picks the judging chains that cover some of what the spending chain could be charged for.
func chainsOver(spending []*Grant, judging [][]*Grant) (over [][]*Grant) {
	if !slices.ContainsFunc(chainRights(spending), func(r Right) bool { return r == Propose || r == Execute || r == Compensate }) {
		return nil
	}
	for _, chain := range judging {
		if every(chain, func(judge *Grant) bool { return every(spending, judge.overlaps) }) {
			over = append(over, chain)
		}
	}
	return over
}

func (grant *Grant) overlaps(other *Grant) bool {
	anyPurpose := len(grant.Purposes) == 0 || len(other.Purposes) == 0
	return anyOverlap(grant.Actions, other.Actions) && anyOverlap(grant.Resources, other.Resources) &&
		(anyPurpose || anyOverlap(grant.Purposes, other.Purposes))
}

func anyOverlap(these, those []string) bool {
	return slices.ContainsFunc(these, func(a string) bool {
		return slices.ContainsFunc(those, func(b string) bool { return overlap(a, b) })
	})
}

// overlap reports whether some text matches both patterns. If both have a *, it can take in whatever
// lies between the other's ends, so only the ends have to agree.
func overlap(a, b string) bool {
	headA, _, wildA := strings.Cut(a, "*")
	headB, _, wildB := strings.Cut(b, "*")
	if !wildA || !wildB {
		return Match(a, b) || Match(b, a)
	}
	tailA := a[strings.LastIndex(a, "*")+1:]
	tailB := b[strings.LastIndex(b, "*")+1:]
	return (strings.HasPrefix(headA, headB) || strings.HasPrefix(headB, headA)) && (strings.HasSuffix(tailA, tailB) || strings.HasSuffix(tailB, tailA))
}
