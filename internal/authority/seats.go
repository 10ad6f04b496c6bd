package authority

import (
	"maps"
	"slices"
)

// Quorum is how many approvals each group must give.
type Quorum map[string]int

// NewQuorum merges requirements. Two on one group give the larger count.
func NewQuorum(lists ...[]Requirement) Quorum {
	var q Quorum
	for _, r := range slices.Concat(lists...) {
		if q == nil {
			q = Quorum{}
		}
		q[r.Group] = max(q[r.Group], r.Count)
	}
	return q
}

// Requirements lists the quorum by group.
func (q Quorum) Requirements() []Requirement {
	var list []Requirement
	for _, group := range slices.Sorted(maps.Keys(q)) {
		list = append(list, Requirement{Group: group, Count: q[group]})
	}
	return list
}

// Admits reports whether p belongs to one of the quorum's groups.
func (q Quorum) Admits(p Principal) bool {
	return slices.ContainsFunc(p.Groups, func(group string) bool { return q[group] > 0 })
}

// Seat gives each approver at most one seat, and fills as many as can be filled. It returns who sits
// for each group, and what is still missing.
func (q Quorum) Seat(approvers []Principal) (seats map[string][]string, missing []Requirement) {
	if len(q) == 0 {
		return nil, nil
	}
	seated := map[string][]Principal{}
	for _, p := range approvers {
		q.place(p, seated, map[string]bool{})
	}
	seats = map[string][]string{}
	for _, r := range q.Requirements() {
		for _, p := range seated[r.Group] {
			seats[r.Group] = append(seats[r.Group], p.ID)
		}
		if short := r.Count - len(seated[r.Group]); short > 0 {
			missing = append(missing, Requirement{Group: r.Group, Count: short})
		}
	}
	return seats, missing
}

// place seats p, moving others to another of their groups if that makes room. Without the moves, the
// order in which people approved could decide whether a quorum is met.
func (q Quorum) place(p Principal, seated map[string][]Principal, tried map[string]bool) bool {
	for _, group := range p.Groups {
		if q[group] == 0 || tried[group] {
			continue
		}
		tried[group] = true
		if len(seated[group]) < q[group] {
			seated[group] = append(seated[group], p)
			return true
		}
		for i, other := range seated[group] {
			if q.place(other, seated, tried) {
				seated[group][i] = p
				return true
			}
		}
	}
	return false
}
