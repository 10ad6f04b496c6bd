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
}

type budgetSpec struct {
	Unit    string           `yaml:"unit"`
	Amount  *int64           `yaml:"amount"`
	Count   *int64           `yaml:"count"`
	Per     authority.Period `yaml:"per"`
	Rolling time.Duration    `yaml:"rolling"`
	Zone    string           `yaml:"zone"`
	Each    authority.Each   `yaml:"each"`
	Over    *requirementSpec `yaml:"over"`
}

type requirementSpec struct {
	Group string `yaml:"group,required"`
	Count int    `yaml:"count,required"`
}

func (l *loader) grants(declarations []*node) {
	for _, n := range declarations {
		spec := decode[grantSpec](l, n)
		grant := authority.Grant{
			Name: n.name, To: spec.To, Rights: spec.Rights, Actions: spec.Actions, Resources: spec.Resources, Purposes: spec.Purposes,
			MaxAmount: spec.MaxAmount, Expires: spec.Expires, Depth: *cmp.Or(spec.Depth, new(authority.MaxDepth)),
		}
		if group, ok := strings.CutPrefix(spec.To, authority.GroupPrefix); ok {
			l.group(n.at("to"), group)
		} else if _, declared := l.bundle.Principals[spec.To]; !declared && slices.Contains(l.groups, spec.To) {
			l.errorf(n.at("to"), "%s is a group; write %q", spec.To, authority.GroupPrefix+spec.To)
		} else {
			refer(l, n.at("to"), "principal", spec.To, l.bundle.Principals)
		}
		l.reach(n, grant)
		units := l.coveredUnits(n, spec.Actions)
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
	if l.groupsAreOpen() {
		if err := identity.CheckGroup(group); err != nil {
			l.errorf(at, "%v", err)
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
var unscoped = []authority.Right{authority.Administer, authority.Freeze, authority.Delegate}

// reach checks that a grant says what it covers, where silence would mean nothing or everything.
func (l *loader) reach(n *node, grant authority.Grant) {
	scoped := false
	for i, right := range grant.Rights {
		oneOf(l, n.at("rights."+strconv.Itoa(i)), "right", right, authority.Rights...)
		scoped = scoped || !slices.Contains(unscoped, right)
	}
	for key, length := range map[string]int{
		"rights": len(grant.Rights), "actions": len(grant.Actions), "resources": len(grant.Resources),
		"purposes": len(grant.Purposes), "max_amount": len(grant.MaxAmount),
	} {
		switch written := n.child(key) != nil; {
		case written && length == 0:
			l.errorf(n.at(key), "it is empty, which could mean none or any; fill it in, or remove it")
		case !written && scoped && (key == "actions" || key == "resources"):
			l.errorf(n, `these rights need %s; write ["*"] for all`, key)
		}
	}
	if grant.Depth > authority.MaxDepth {
		l.errorf(n.at("depth"), "it may be at most %d", authority.MaxDepth)
	}
}

// coveredUnits checks a grant's action patterns, and returns the units of the actions that they
// cover. It is nil if they cannot all be known.
func (l *loader) coveredUnits(n *node, patterns []string) map[string]bool {
	units, known := map[string]bool{}, len(patterns) > 0
	for i, pattern := range patterns {
		if namesBuiltIn(pattern) {
			continue
		}
		at, matched := n.at("actions."+strconv.Itoa(i)), false
		for name, a := range l.bundle.Actions {
			if authority.Match(pattern, name) {
				matched, units[a.Unit], known = true, true, known && !a.DerivesUnit
			}
		}
		if !strings.Contains(pattern, "*") {
			refer(l, at, "action", pattern, l.bundle.Actions)
		} else if !matched && pattern != "*" {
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
	known, report := slices.Sorted(maps.Keys(covered)), l.warnf
	if strings.EqualFold(unit, suggest.Closest(unit, known)) {
		report = l.errorf
	} else if l.failed["actions"] {
		return // the unit at fault may be the action's
	}
	report(at, "no action under this grant is in %q%s", unit, suggest.Hint(unit, known))
}

func (l *loader) budget(n *node, spec budgetSpec, units map[string]bool) authority.Budget {
	budget := authority.Budget{
		Unit: spec.Unit, Limit: *cmp.Or(spec.Amount, spec.Count, new(int64)),
		Per: spec.Per, Rolling: spec.Rolling, Zone: spec.Zone, Each: spec.Each, Over: (*authority.Requirement)(spec.Over),
	}
	written := func(key string) bool { return n.child(key) != nil }
	if written("amount") == written("count") || written("amount") != written("unit") {
		l.errorf(n, "a budget has amount with unit, or count")
	} else if spec.Unit != "" {
		l.unit(n.at("unit"), spec.Unit, units)
	}
	if written("per") == written("rolling") {
		l.errorf(n, "a budget has one of per and rolling")
	} else if written("per") {
		oneOf(l, n.at("per"), "period", spec.Per, authority.Hour, authority.Day, authority.Month, authority.Total)
	}
	if spec.Rolling > authority.MaxRolling {
		l.errorf(n.at("rolling"), "it may be at most %dd", authority.MaxRolling/day)
	}
	if _, err := time.LoadLocation(spec.Zone); err != nil || spec.Zone == "Local" {
		l.errorf(n.at("zone"), "unknown zone %q; give an IANA name such as Europe/Berlin", spec.Zone)
	} else if written("zone") && (written("rolling") || spec.Per == authority.Total) {
		l.errorf(n.at("zone"), "a zone applies only to per: hour, day or month")
	}
	if written("each") {
		oneOf(l, n.at("each"), "value", spec.Each, authority.EachResource, authority.EachPrincipal)
	}
	if over := spec.Over; over != nil {
		if l.group(n.at("over.group"), over.Group); over.Count < 1 || over.Count > action.MaxApprovers {
			l.errorf(n.at("over.count"), "it must be between 1 and %d", action.MaxApprovers)
		}
	}
	return budget
}
