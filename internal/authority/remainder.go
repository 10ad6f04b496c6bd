package authority

import (
	"maps"
	"slices"
	"time"
)

// GrantStatus is a grant as it stands in the graph.
type GrantStatus struct {
	// Grant has only what every grant above it gives too. Its budgets are its own.
	Grant
	// Given is the grant as it was made, if a grant above it has since become narrower.
	Given *Grant
	// Units are the only ones that it covers, if a cap or a budget in its chain names any. With NoAmounts, it covers none.
	Units     []string
	NoAmounts bool
	// Inexact says that its patterns may match more than it covers.
	Inexact bool
	// Dead says why the grant gives nothing, or is nil.
	Dead *Reason
	// Members are the bundle's principals in the group, if the grant is to a group.
	Members []string
	// Through lists those who delegated it and the grants above it, from the top.
	Through []string

	// The rest depends on who asks, and about what.
	Holders   []Holder
	MayRevoke bool
	// Below counts the grants that were folded into this one, and FirstBelow has some of them.
	Below      int
	FirstBelow []GrantStatus
}

// rightsOverIntents are those that need an action, a resource and a purpose to be of any use.
var rightsOverIntents = []Right{Propose, Approve, Execute, Inspect, Resolve, Compensate}

// remainder works out what is left of a chain's first grant. It must agree with gaps, which decides.
func (g *Graph) remainder(chain []*Grant, now time.Time) GrantStatus {
	s := GrantStatus{Grant: *chain[0], Dead: g.whyDead(chain, now), Members: g.members(chain[0].To)}
	s.Rights = chainRights(chain)
	for below, link := range slices.Backward(chain) {
		s.Expires = earlier(s.Expires, link.Expires)
		s.Depth = max(0, min(s.Depth, link.Depth-below))
		if link.By != nil {
			s.Through = append(s.Through, g.Canonical(link.By.ID))
		}
	}
	s.narrowPatterns(chain)
	s.narrowAmounts(chain)
	if s.differsFrom(chain[0]) && len(chain) > 1 {
		s.Given = chain[0]
	}
	if s.Depth == 0 || slices.Equal(s.Rights, []Right{Delegate}) {
		s.drop(Delegate)
	}
	if s.Dead == nil && len(s.Rights) == 0 {
		s.Dead = reason(NothingLeft, "grant %q covers nothing that the grants above it still cover", s.Name)
	}
	return s
}

func (s *GrantStatus) drop(rights ...Right) {
	s.Rights = slices.DeleteFunc(s.Rights, func(r Right) bool { return slices.Contains(rights, r) })
}

func (s *GrantStatus) narrowPatterns(chain []*Grant) {
	var o overlapper
	// common passes over the links that name none, and says how many did name some.
	common := func(patternsOf func(*Grant) []string) (left []string, naming int) {
		for _, link := range chain {
			switch patterns := patternsOf(link); {
			case len(patterns) == 0:
				continue
			case naming == 0:
				left = patterns
			default:
				left = o.within(left, patterns)
			}
			naming++
		}
		return left, naming
	}
	actions, namingActions := common(func(link *Grant) []string { return link.Actions })
	resources, namingResources := common(func(link *Grant) []string { return link.Resources })
	purposes, namingPurposes := common(func(link *Grant) []string { return link.Purposes })
	s.Actions = actions
	s.Resources = resources
	s.Purposes = purposes
	s.Inexact = o.gaveUp()

	noAction := namingActions > 0 && actions == nil
	noPurpose := namingPurposes > 0 && purposes == nil
	if noAction || noPurpose || resources == nil || min(namingActions, namingResources) < len(chain) {
		s.drop(rightsOverIntents...)
	}
	if noAction {
		s.drop(Freeze)
	}
}

func (s *GrantStatus) narrowAmounts(chain []*Grant) {
	var named []string
	for _, link := range chain {
		named = slices.AppendSeq(named, maps.Keys(link.MaxAmount))
		for _, budget := range link.Budgets {
			if budget.Unit != "" {
				named = append(named, budget.Unit)
			}
		}
	}
	s.MaxAmount = map[string]int64{}
	for _, unit := range union(named, nil) {
		if !every(chain, func(link *Grant) bool { return link.coversUnit(unit) }) {
			continue
		}
		s.Units = append(s.Units, unit)
		for _, link := range chain {
			most, capped := link.MaxAmount[unit]
			if least, known := s.MaxAmount[unit]; capped && (!known || most < least) {
				s.MaxAmount[unit] = most
			}
		}
	}
	s.NoAmounts = named != nil && s.Units == nil
}

func (s *GrantStatus) differsFrom(given *Grant) bool {
	return !slices.Equal(s.Rights, given.Rights) || !slices.Equal(s.Actions, given.Actions) || !slices.Equal(s.Resources, given.Resources) ||
		!slices.Equal(s.Purposes, given.Purposes) || !maps.Equal(s.MaxAmount, given.MaxAmount) || !s.Expires.Equal(given.Expires)
}
