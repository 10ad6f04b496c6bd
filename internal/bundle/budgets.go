package bundle

import (
	"cmp"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/durations"
)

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

func (spec *requirementSpec) requirement() *authority.Requirement {
	if spec == nil {
		return nil
	}
	return &authority.Requirement{Group: spec.Group, Count: spec.Count}
}

func (l *loader) budget(n *node, spec budgetSpec, units map[string]bool) authority.Budget {
	budget := authority.Budget{
		Unit: spec.Unit, Limit: *cmp.Or(spec.Amount, spec.Count, new(int64)),
		Per: spec.Per, Rolling: spec.Rolling, Zone: spec.Zone, Each: spec.Each, Over: spec.Over.requirement(),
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
		l.errorf(n.at("rolling"), "it may be at most %dd", authority.MaxRolling/durations.Day)
	}
	// The graph's own reading counts: it never renews a budget whose zone it does not know.
	if (authority.Budget{Per: authority.Day, Zone: spec.Zone}).Check() != nil {
		l.errorf(n.at("zone"), "unknown zone %q; give an IANA name such as Europe/Berlin", spec.Zone)
	} else if written("zone") && (written("rolling") || spec.Per == authority.Total) {
		l.errorf(n.at("zone"), "a zone applies only to per: hour, day or month")
	}
	if written("each") {
		oneOf(l, n.at("each"), "value", spec.Each, authority.EachResource, authority.EachPrincipal)
	}
	if spec.Over != nil {
		l.requirement(n.at("over"), *spec.Over)
	}
	return budget
}

func (l *loader) requirement(n *node, spec requirementSpec) {
	if l.group(n.at("group"), spec.Group); spec.Count < 1 || spec.Count > action.MaxApprovers {
		l.errorf(n.at("count"), "it must be between 1 and %d", action.MaxApprovers)
	}
}
