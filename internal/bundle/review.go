package bundle

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/policy"
)

// reviewer looks for what loads, but cannot do what its author meant. It only warns, because a stored
// bundle must load under every later release.
type reviewer struct {
	*loader
	grants []*reviewed
	// covering holds the grants by the actions that they cover.
	covering map[string][]*reviewed
	// members holds the principals behind each subject of a grant.
	members map[string][]string
	// open says that an issuer may sign in people whom the bundle does not list.
	open bool
}

type reviewed struct {
	authority.Grant
	node    *node
	actions []string
}

func (l *loader) review(declared map[string][]*node) {
	r := &reviewer{loader: l, covering: map[string][]*reviewed{}, members: map[string][]string{}, open: l.groupsAreOpen()}
	for _, id := range slices.Sorted(maps.Keys(l.bundle.Principals)) {
		r.members[id] = []string{id}
		for _, group := range l.bundle.Principals[id].Groups {
			r.members[authority.GroupPrefix+group] = append(r.members[authority.GroupPrefix+group], id)
		}
	}
	r.index(declared["grants"])
	for _, grant := range r.grants {
		if !slices.ContainsFunc(grant.Actions, l.mayMatchTeams) {
			r.resources(grant)
		}
	}
	// An expression that did not compile may be what reads a rule.
	if !l.failed["actions"] && !l.failed["notify"] && !l.incomplete {
		l.addRego(l.graphs.program.Unread(r.uses()))
	}
	if l.failed["principals"] || l.failed["grants"] {
		// Who holds what is not known yet.
		return
	}
	r.budgets()
	r.approvals()
	if l.inTeam() {
		r.reviewGuardrails(l.rootProgram)
	}
}

func (r *reviewer) index(declarations []*node) {
	nodes := map[string]*node{}
	actions := slices.Sorted(maps.Keys(r.bundle.Actions))
	for _, n := range slices.Backward(declarations) {
		nodes[n.name] = n
	}
	for _, grant := range r.rootGrants {
		// A team is not warned of what it cannot change.
		nodes[grant.Name] = &node{unread: true}
	}
	for _, grant := range slices.Concat(r.rootGrants, r.bundle.Grants) {
		g := &reviewed{Grant: grant, node: nodes[grant.Name]}
		for _, name := range actions {
			if authority.MatchAny(grant.Actions, name) {
				g.actions, r.covering[name] = append(g.actions, name), append(r.covering[name], g)
			}
		}
		r.grants = append(r.grants, g)
	}
}

// resources warns of a pattern that no intent of the grant's actions can match.
func (r *reviewer) resources(g *reviewed) {
	for i, pattern := range g.Resources {
		if len(g.actions) > 0 && !slices.ContainsFunc(g.actions, func(name string) bool {
			return overlapAny([]string{pattern}, r.bundle.Actions[name].ResourcePatterns())
		}) {
			r.warnf(g.node.at("resources."+strconv.Itoa(i)), "%q matches no resource of the grant's actions; those of %s look like %q",
				pattern, g.actions[0], strings.Join(r.bundle.Actions[g.actions[0]].ResourcePatterns(), ", "))
		}
	}
}

// overlap reports whether some text matches both patterns.
func overlap(a, b string) bool {
	headA, _, wildA := strings.Cut(a, "*")
	headB, _, wildB := strings.Cut(b, "*")
	if !wildA || !wildB {
		return authority.Match(a, b) || authority.Match(b, a)
	}
	// Between the two ends there is room for the middle parts of both.
	tailA := a[strings.LastIndex(a, "*")+1:]
	tailB := b[strings.LastIndex(b, "*")+1:]
	return (strings.HasPrefix(headA, headB) || strings.HasPrefix(headB, headA)) && (strings.HasSuffix(tailA, tailB) || strings.HasSuffix(tailB, tailA))
}

func overlapAny(as, bs []string) bool {
	return slices.ContainsFunc(as, func(a string) bool {
		return slices.ContainsFunc(bs, func(b string) bool { return overlap(a, b) })
	})
}

func (r *reviewer) uses() (uses []policy.Use) {
	for _, name := range slices.Sorted(maps.Keys(r.bundle.Actions)) {
		uses = append(uses, r.bundle.Actions[name].Use())
	}
	return uses
}

func (r *reviewer) approvals() {
	for _, asked := range r.graphs.program.Requirements(r.uses()) {
		if asked.Actions == nil && len(r.bundle.Teams) > 0 && !r.inTeam() {
			continue // it is a guardrail for the teams, whose folders are held to it
		}
		if why := r.unmet(authority.Requirement{Group: asked.Group, Count: asked.Count}, asked.Actions, asked.Some); why != "" {
			r.warnings = append(r.warnings, Problem{asked.File, asked.Line, why})
		}
		expiresFirst := func(name string) bool { return r.bundle.Actions[name].Rules.ApproveWithin <= asked.After }
		if i := slices.IndexFunc(asked.Actions, expiresFirst); i >= 0 && !asked.Some {
			why := fmt.Sprintf("an intent of %s expires before the group %s may stand in; shorten fallback.after, or lengthen deadlines.approve", asked.Actions[i], asked.Group)
			r.warnings = append(r.warnings, Problem{asked.File, asked.Line, why})
		}
	}
	for _, g := range r.grants {
		for i, budget := range g.Budgets {
			// A group with no member has been reported where it is named.
			if budget.Over == nil || !slices.Contains(r.groups, budget.Over.Group) {
				continue
			}
			charged := slices.DeleteFunc(slices.Clone(g.actions), func(name string) bool { return !r.charges(budget, name) })
			if why := r.unmet(*budget.Over, charged, false); why != "" {
				r.warnf(g.node.at(fmt.Sprintf("budgets.%d.over", i)), "%s", why)
			}
		}
	}
}

// unmet says why a requirement cannot be met for one of the actions or, with some, for any of them.
func (r *reviewer) unmet(need authority.Requirement, actions []string, some bool) (why string) {
	switch {
	case need.Count < 1 || need.Count > action.MaxApprovers:
		return fmt.Sprintf("a count of %d approvals fails the evaluation; it must be between 1 and %d", need.Count, action.MaxApprovers)
	case !slices.Contains(r.groups, need.Group) && !r.open:
		return noMembers(need.Group, r.groups)
	}
	for _, name := range actions {
		why = r.shortfall(need, name)
		if (why == "") == some {
			break
		}
	}
	return why
}

func (r *reviewer) shortfall(need authority.Requirement, name string) string {
	approvers, toGroup := r.holders(authority.Approve, name)
	if r.open && toGroup {
		return ""
	}
	members := r.members[authority.GroupPrefix+need.Group]
	able := slices.DeleteFunc(slices.Clone(members), func(id string) bool { return !approvers[id] })
	if r.open {
		// An issuer may put any of them in the group.
		able = slices.Collect(maps.Keys(approvers))
	}
	proposers, _ := r.holders(authority.Propose, name)
	start := fmt.Sprintf("%s can need %d of the group %s to approve, but ", name, need.Count, need.Group)
	switch {
	case len(members) < need.Count && !r.open:
		return start + fmt.Sprintf("it has only %d; add members, or ask for fewer", len(members))
	case len(able) < need.Count:
		return start + fmt.Sprintf("%d of them may; give %q a grant with the right to approve that action and its resources", len(able), authority.GroupPrefix+need.Group)
	case len(able) == need.Count && len(proposers) > 0 && !r.open &&
		!slices.ContainsFunc(slices.Collect(maps.Keys(proposers)), func(id string) bool { return !slices.Contains(able, id) }):
		return start + "whoever proposes it is one of them, and nobody approves their own intent; add a member, or ask for fewer"
	}
	return ""
}

// holders are the listed principals with a right over some intent of the action. toGroup says that a group has it.
func (r *reviewer) holders(right authority.Right, name string) (ids map[string]bool, toGroup bool) {
	ids = map[string]bool{}
	for _, g := range r.covering[name] {
		if slices.Contains(g.Rights, right) && overlapAny(g.Resources, r.bundle.Actions[name].ResourcePatterns()) {
			toGroup = toGroup || strings.HasPrefix(g.To, authority.GroupPrefix)
			for _, id := range r.members[g.To] {
				ids[id] = true
			}
		}
	}
	return ids, toGroup
}
