package policy

import (
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Guardrails prepares package remit alone, for actions whose own policy is in another program. It is nil
// if the package has no deny and no approvals. Its result never allows.
func (p *Program) Guardrails() (*Policy, error) {
	if len(p.narrowing(global)) == 0 {
		return nil, nil
	}
	return p.policyOf(global, []ruleName{{global, ruleDeny}, {global, ruleApprovals}})
}

// GuardrailFiles lists the files of package remit, and all those that they need in order to compile.
func (p *Program) GuardrailFiles() []string {
	files := map[string]bool{}
	for rules := p.packages[global]; len(rules) > 0; {
		var more []*ast.Rule
		for _, rule := range p.reachable(rules) {
			if file := rule.Location.File; !files[file] {
				files[file] = true
				more = append(more, p.compiler.Modules[file].Rules...)
			}
		}
		rules = more
	}
	return slices.Sorted(maps.Keys(files))
}

// Unseen stands for the actions of another program, whose names begin with a prefix. Only package remit
// applies to them here.
func Unseen(prefix string, input *Shape) Use { return Use{Action: prefix, Input: input} }

func (u Use) unseen() bool { return u.Package == "" }

// useOf finds the use of an action.
func useOf(uses []Use, action string) (Use, bool) {
	if action == "" {
		return Use{}, false
	}
	i := slices.IndexFunc(uses, func(u Use) bool {
		return u.Action == action || u.unseen() && strings.HasPrefix(action, u.Action)
	})
	if i < 0 {
		return Use{}, false
	}
	return uses[i], true
}

// Pick gives the parts of data that the paths could lead to.
func (d DataPaths) Pick(data map[string]any) map[string]any {
	if slices.ContainsFunc(d, func(path []string) bool { return len(path) == 0 }) {
		return data
	}
	below := map[string]DataPaths{}
	for _, path := range d {
		below[path[0]] = append(below[path[0]], path[1:])
	}
	picked := map[string]any{}
	for name, paths := range below {
		value, found := data[name]
		if fields, isObject := value.(map[string]any); isObject {
			value = paths.Pick(fields)
		}
		if found {
			picked[name] = value
		}
	}
	return picked
}
