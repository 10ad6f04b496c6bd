package bundle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a budget's zone must load on a machine with no zone files

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/identity"
	"github.com/remit/remit/internal/suggest"
)

type grantSpec struct {
	To        string            `yaml:"to,required"`
	Rights    []authority.Right `yaml:"rights,required"`
	Actions   []string          `yaml:"actions"`
	Resources []string          `yaml:"resources"`
	Purposes  []string          `yaml:"purposes"`
	MaxAmount map[string]int64  `yaml:"max_amount"`
	Budgets   []budgetSpec      `yaml:"budgets"`
	Expires   time.Time         `yaml:"expires"`
	Depth     *int              `yaml:"depth"`
	Teams     []string          `yaml:"teams"`
}

func (l *loader) grants(declarations []*node) {
	for _, n := range declarations {
		spec := decode[grantSpec](l, n)
		grant := authority.Grant{
			Name: n.name, To: spec.To, Rights: spec.Rights, Actions: spec.Actions, Resources: spec.Resources, Purposes: spec.Purposes,
			MaxAmount: spec.MaxAmount, Expires: spec.Expires, Depth: *cmp.Or(spec.Depth, new(authority.MaxDepth)), Teams: spec.Teams,
		}
		if group, ok := strings.CutPrefix(spec.To, authority.GroupPrefix); ok {
			l.group(n.at("to"), group)
		} else if _, declared := l.bundle.Principals[spec.To]; !declared && slices.Contains(l.groups, spec.To) {
			l.errorf(n.at("to"), "%s is a group; write %q", spec.To, authority.GroupPrefix+spec.To)
		} else if !l.refuseTeamsName(n.at("to"), spec.To) {
			refer(l, n.at("to"), "principal", spec.To, l.bundle.Principals)
		}
		l.reach(n, grant)
		l.limitToTeams(n, &grant)
		units := l.coveredUnits(n, grant.Actions)
		for unit := range spec.MaxAmount {
			l.unit(n.at("max_amount."+unit), unit, units)
		}
		for i, budget := range spec.Budgets {
			grant.Budgets = append(grant.Budgets, l.budget(n.at("budgets."+strconv.Itoa(i)), budget, units))
		}
		l.bundle.Grants = append(l.bundle.Grants, grant)
	}
}

func (l *loader) group(at *node, group string) {
	if l.refuseTeamsName(at, group) {
		return
	}
	if l.groupsAreOpen() {
		if err := identity.CheckGroup(group); err != nil {
			l.errorf(at, "%v", err)
		} else if strings.HasPrefix(group, authority.GroupPrefix) {
			l.warnf(at, "%q is taken as a part of the group's name", authority.GroupPrefix)
		}
	} else if !validName.MatchString(group) {
		l.errorf(at, nameRule)
	} else if !slices.Contains(l.groups, group) {
		l.warnf(at, "%s", noMembers(group, l.groups))
	}
}

func noMembers(group string, groups []string) string {
	return fmt.Sprintf("no principal is in the group %q%s", group, suggest.Hint(group, groups))
}

// unscoped are the rights that mean something with no actions or resources.
var unscoped = []authority.Right{authority.Administer, authority.Freeze, authority.Delegate, authority.Plan}

// reach checks that a grant says what it covers, where silence would mean nothing or everything.
func (l *loader) reach(n *node, grant authority.Grant) {
	scoped := false
	for i, right := range grant.Rights {
		oneOf(l, n.at("rights."+strconv.Itoa(i)), "right", right, authority.Rights...)
		scoped = scoped || concernsIntents(right)
		if right == authority.Administer && l.inTeam() {
			l.errorf(n.at("rights."+strconv.Itoa(i)), "only the root says who administers a team; ask for a grant there, with teams: [%s]", l.team.Team)
		}
	}
	for key, length := range map[string]int{
		"rights": len(grant.Rights), "actions": len(grant.Actions), "resources": len(grant.Resources),
		"purposes": len(grant.Purposes), "max_amount": len(grant.MaxAmount),
	} {
		if l.notEmpty(n, key, length); n.child(key) == nil && scoped && n.child("teams") == nil && (key == "actions" || key == "resources") {
			l.errorf(n, `these rights need %s; write ["*"] for all`, key)
		}
	}
	if grant.Depth > authority.MaxDepth {
		l.errorf(n.at("depth"), "it may be at most %d", authority.MaxDepth)
	}
	if !scoped {
		l.idleBounds(n, grant)
	}
}

// idleBounds reports keys that seem to narrow the right to administer or to freeze, and do not.
func (l *loader) idleBounds(n *node, grant authority.Grant) {
	narrows := func(patterns []string) bool { return len(patterns) > 0 && !slices.Contains(patterns, "*") }
	freezes := slices.Contains(grant.Rights, authority.Freeze)
	for key, idle := range map[string]bool{
		"actions": narrows(grant.Actions) && !freezes, "resources": narrows(grant.Resources),
		"purposes": narrows(grant.Purposes), "max_amount": len(grant.MaxAmount) > 0,
	} {
		switch {
		case idle && slices.Contains(grant.Rights, authority.Administer):
			l.objectf(n.at(key), "this narrows nothing, because administer reaches the whole bundle; remove it")
		case idle && slices.Contains(grant.Rights, authority.Plan):
			l.errorf(n.at(key), "this narrows nothing, because plan reaches the whole bundle or a whole team; remove it, or use teams")
		case idle && freezes:
			l.warnf(n.at(key), "this narrows nothing, because freeze reaches every intent of the grant's actions; remove it")
		}
	}
}

// coveredUnits checks a grant's action patterns, and returns the units of the actions that they
// cover. It is nil if they cannot all be known.
func (l *loader) coveredUnits(n *node, patterns []string) map[string]bool {
	units := map[string]bool{}
	known := len(patterns) > 0
	for i, pattern := range patterns {
		if namesBuiltIn(pattern) {
			continue
		}
		// The root must load whatever the teams declare.
		if l.mayMatchTeams(pattern) {
			known = false
			continue
		}
		at := n.at("actions." + strconv.Itoa(i))
		matched := false
		for name, a := range l.bundle.Actions {
			if authority.Match(pattern, name) {
				matched = true
				units[a.Unit] = true
				known = known && !a.DerivesUnit
			}
		}
		if !strings.Contains(pattern, "*") {
			refer(l, at, "action", pattern, l.bundle.Actions)
		} else if !matched && pattern != authority.AllOfTeam(l.team.Team) {
			l.warnf(at, "%q matches no action%s", pattern, suggest.Hint(pattern, slices.Sorted(maps.Keys(l.bundle.Actions))))
		}
		known = known && matched
	}
	if delete(units, ""); !known {
		return nil
	}
	return units
}

// unit checks the unit of a limit. A misspelt one would limit nothing.
func (l *loader) unit(at *node, unit string, covered map[string]bool) {
	if err := action.CheckUnit(unit); err != nil {
		l.errorf(at, "%v", err)
	}
	if covered == nil || covered[unit] {
		return
	}
	known := slices.Sorted(maps.Keys(covered))
	report := l.warnf
	if strings.EqualFold(unit, suggest.Closest(unit, known)) {
		report = l.errorf
	} else if l.failed["actions"] {
		return // the unit at fault may be the action's
	}
	report(at, "no action under this grant is in %q%s", unit, suggest.Hint(unit, known))
}
