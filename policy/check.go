package policy

import (
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/internal/suggest"
)

// Use says that a package decides an action, whose input has the given shape.
type Use struct {
	Action, Package string
	Input           *Shape
}

// Check holds every rule against the actions that can reach it. A field that none of them declares
// is an error. One that may be missing where it would silence deny or approvals is a warning.
func (p *Program) Check(uses []Use) []Problem {
	byPackage := map[string][]*Shape{}
	byAction := map[string]Use{}
	for _, use := range uses {
		byAction[use.Action] = use
		if !use.unseen() {
			byPackage[use.Package] = append(byPackage[use.Package], use.Input)
		}
		if use.Package != global {
			byPackage[global] = append(byPackage[global], use.Input)
		}
	}
	roots := slices.Sorted(maps.Keys(byPackage))
	users := map[*ast.Rule][]string{}
	for _, root := range roots {
		for _, rule := range p.reachable(p.packages[root]) {
			users[rule] = append(users[rule], root)
		}
	}

	var problems []Problem
	checked := map[*ast.Rule]*checker{}
	unions := map[string]*Shape{}
	for rule, packages := range users {
		key := strings.Join(packages, " ")
		if _, ok := unions[key]; !ok {
			var shapes []*Shape
			for _, name := range packages {
				shapes = append(shapes, byPackage[name]...)
			}
			unions[key] = Union(shapes...)
		}
		input := unions[key]
		name := onlyAction(rule)
		if use, found := useOf(uses, name); found {
			input = use.Input
		} else if name != "" {
			problems = append(problems, warningAt(rule.Location, "no action is named %q%s", name, suggest.Hint(name, slices.Sorted(maps.Keys(byAction)))))
			input = nil
		}
		checked[rule] = p.newChecker(input, "input")
		checked[rule].rule(rule)
		problems = append(problems, checked[rule].problems...)
	}
	for _, root := range roots {
		problems = append(problems, p.checkHeads(root, slices.ContainsFunc(uses, func(u Use) bool { return u.Package == root }))...)
		problems = append(problems, p.checkGuards(root, checked)...)
		for _, rule := range p.rules(ruleName{root, ruleApprovals}) {
			problems = append(problems, checkRequirement(rule)...)
		}
	}
	inspection := p.newInspection()
	if !slices.ContainsFunc(uses, Use.unseen) {
		inspection.actions = slices.Sorted(maps.Keys(byAction))
	}
	for rule, c := range checked {
		inspection.inputs[rule] = c.input
		maps.Copy(inspection.absent, c.absent)
	}
	return withWarnings(problems, inspection.rules())
}

// withWarnings adds an inspection's warnings, but not on a line that has an error: they would mostly repeat it.
func withWarnings(problems, warnings []Problem) []Problem {
	taken := map[Problem]bool{}
	for _, problem := range problems {
		if !problem.Warning {
			taken[Problem{File: problem.File, Line: problem.Line}] = true
		}
	}
	return append(problems, slices.DeleteFunc(warnings, func(w Problem) bool { return taken[Problem{File: w.File, Line: w.Line}] })...)
}

// narrowing returns a package's deny and approvals: the rules whose silence lets an intent through.
func (p *Program) narrowing(pkg string) []*ast.Rule {
	return slices.Concat(p.rules(ruleName{pkg, ruleDeny}), p.rules(ruleName{pkg, ruleApprovals}))
}

// reachable returns the given rules and all that they depend on.
func (p *Program) reachable(rules []*ast.Rule) []*ast.Rule {
	var found []*ast.Rule
	seen := map[*ast.Rule]bool{}
	var visit func(*ast.Rule)
	visit = func(rule *ast.Rule) {
		if rule == nil || seen[rule] {
			return
		}
		seen[rule] = true
		found = append(found, rule)
		for branch := rule; branch != nil; branch = branch.Else {
			seen[branch] = true
			for dependency := range p.compiler.Graph.Dependencies(branch) {
				visit(dependency.(*ast.Rule))
			}
		}
	}
	for _, rule := range rules {
		visit(rule)
	}
	return found
}

var actionRef = ast.MustParseTerm("input.action")

// onlyAction is NAME if the rule holds `input.action == "NAME"`.
func onlyAction(rule *ast.Rule) string {
	for _, expr := range rule.Body {
		if rule.Else != nil || !expr.IsEquality() || expr.Negated {
			continue
		}
		for i, operand := range expr.Operands() {
			if name, ok := expr.Operand(1 - i).Value.(ast.String); ok && operand.Equal(actionRef) {
				return string(name)
			}
		}
	}
	return ""
}

func mentionsAction(rule *ast.Rule) (found bool) {
	ast.WalkRefs(rule, func(ref ast.Ref) bool {
		found = found || ref.Equal(actionRef.Value)
		return found
	})
	return found
}

// checkGuards warns where a missing field would keep deny or approvals from firing, and nothing says that this is meant.
func (p *Program) checkGuards(root string, checked map[*ast.Rule]*checker) (warnings []Problem) {
	rules := p.reachable(p.narrowing(root))
	rules = slices.DeleteFunc(rules, func(rule *ast.Rule) bool { return checked[rule] == nil })
	handled := map[string]bool{}
	for _, rule := range rules {
		maps.Copy(handled, checked[rule].absent)
	}
	for _, rule := range rules {
		c := checked[rule]
		for _, read := range c.reads {
			if handled[read.path] || guards(c.tested, read.path) || read.partial && mentionsAction(rule) {
				continue
			}
			why := "is optional"
			if read.partial {
				why = "is not declared by every action under this policy"
			}
			warnings = append(warnings, warningAt(read.at,
				"%s %s, and without it this rule does not fire; read it with object.get and a default, or put %[1]s on a line of its own if that is meant",
				read.path, why))
		}
	}
	return warnings
}

// guards reports whether the presence of a path is among what has been asked about.
func guards(asked map[string]bool, path string) bool {
	for tested := range asked {
		if tested == path || strings.HasPrefix(tested, path+".") || strings.HasSuffix(path, "."+tested) {
			return true
		}
	}
	return false
}
