package authority

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Terms are what is said of a group's seats besides their number.
type Terms struct {
	// Reason tells approvers why they are asked. It can quote params.
	Reason string
	// Fallback is zero if only the group's own members will do.
	Fallback Fallback
	// Signed says that only an approval which a passkey has signed fills a seat.
	Signed bool
}

// Fallback lets the members of another group fill a group's seats, once an intent has waited so long.
type Fallback struct {
	Group string        `json:"group"`
	After time.Duration `json:"after"`
}

// maxReasons bounds the reasons that are kept for one group.
const maxReasons = 8

// Needs is all the approvals that one intent must have.
type Needs struct {
	Quorum Quorum
	// Terms has an entry for each group of the quorum that has any.
	Terms map[string]Terms
}

// NewNeeds merges the requirements on each group to the strictest: the larger count, signed if any says
// so, and a fallback only if all name the same group, after the longest wait.
func NewNeeds(lists ...[]Requirement) Needs {
	needs := Needs{Quorum: NewQuorum(lists...)}
	if needs.Quorum == nil {
		return needs
	}
	byGroup := map[string][]Requirement{}
	for _, r := range slices.Concat(lists...) {
		byGroup[r.Group] = append(byGroup[r.Group], r)
	}
	for group, asked := range byGroup {
		terms := mergeTerms(asked)
		if terms == (Terms{}) {
			continue
		}
		if needs.Terms == nil {
			needs.Terms = map[string]Terms{}
		}
		needs.Terms[group] = terms
	}
	return needs
}

func mergeTerms(asked []Requirement) Terms {
	fallback := asked[0].Fallback
	var reasons []string
	for _, r := range asked {
		if r.Reason != "" {
			reasons = append(reasons, r.Reason)
		}
		if r.Fallback.Group == fallback.Group {
			fallback.After = max(fallback.After, r.Fallback.After)
		} else {
			fallback = Fallback{}
		}
	}
	reasons = union(reasons, nil)
	if len(reasons) > maxReasons {
		reasons = append(reasons[:maxReasons], "and more")
	}
	signed := slices.ContainsFunc(asked, func(r Requirement) bool { return r.Signed })
	return Terms{Reason: strings.Join(reasons, "; "), Fallback: fallback, Signed: signed}
}

// Requirements lists the needs by group.
func (n Needs) Requirements() []Requirement {
	list := n.Quorum.Requirements()
	for i := range list {
		list[i].Terms = n.Terms[list[i].Group]
	}
	return list
}

// Fallbacks gives the fallback of each group that has one.
func (n Needs) Fallbacks() map[string]Fallback {
	var fallbacks map[string]Fallback
	for group, terms := range n.Terms {
		if terms.Fallback.Group == "" {
			continue
		}
		if fallbacks == nil {
			fallbacks = map[string]Fallback{}
		}
		fallbacks[group] = terms.Fallback
	}
	return fallbacks
}

// SignedGroups lists the groups whose seats only a signed approval fills.
func (n Needs) SignedGroups() (groups []string) {
	for group, terms := range n.Terms {
		if terms.Signed {
			groups = append(groups, group)
		}
	}
	slices.Sort(groups)
	return groups
}

// WantsSignature reports whether p could fill a seat that only a signed approval fills.
func (n Needs) WantsSignature(p Principal, waited time.Duration) bool {
	return slices.ContainsFunc(n.standingIn(p, waited).Groups, func(group string) bool { return n.Terms[group].Signed })
}

// LacksSignature reports whether p's approval is not signed, and would have to be for every seat that p could fill.
func (n Needs) LacksSignature(p Principal, waited time.Duration) bool {
	return n.Admits(p, waited) && !n.Quorum.Admits(n.asSeated(p, waited))
}

// asSeated gives p just the groups for which its approval can fill a seat.
func (n Needs) asSeated(p Principal, waited time.Duration) Principal {
	p = n.standingIn(p, waited)
	if !p.Signed && n.Terms != nil {
		p.Groups = slices.DeleteFunc(slices.Clone(p.Groups), func(group string) bool { return n.Terms[group].Signed })
	}
	return p
}

// Admits reports whether p could fill one of the seats of an intent that has waited so long, signing if need be.
func (n Needs) Admits(p Principal, waited time.Duration) bool {
	return n.Quorum.Admits(n.standingIn(p, waited))
}

// Seat is [Quorum.Seat] for an intent that has waited so long.
func (n Needs) Seat(approvers []Principal, waited time.Duration) (seats map[string][]string, missing []Requirement) {
	widened := make([]Principal, len(approvers))
	for i, p := range approvers {
		widened[i] = n.asSeated(p, waited)
	}
	return n.Quorum.Seat(widened)
}

// standingIn adds to p's groups those that it may stand in for. Standing in for a group does not pass on
// what that group may stand in for.
func (n Needs) standingIn(p Principal, waited time.Duration) Principal {
	own := p.Groups
	for _, group := range slices.Sorted(maps.Keys(n.Terms)) {
		if fallback := n.Terms[group].Fallback; fallback.Group != "" && waited >= fallback.After && slices.Contains(own, fallback.Group) {
			p.Groups = append(slices.Clip(p.Groups), group)
		}
	}
	return p
}
