package policy

import (
	"fmt"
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
	byPackage, byAction := map[string][]*Shape{}, map[string]Use{}
	for _, use := range uses {
		byAction[use.Action] = use
		byPackage[use.Package] = append(byPackage[use.Package], use.Input)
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
	checked, unions := map[*ast.Rule]*checker{}, map[string]*Shape{}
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
		if use, ok := byAction[onlyAction(rule)]; ok {
			input = use.Input
		}
		checked[rule] = p.newChecker(input, "input")
		checked[rule].rule(rule)
		problems = append(problems, checked[rule].problems...)
	}
	for _, root := range roots {
		problems = append(problems, p.checkHeads(root, slices.ContainsFunc(uses, func(u Use) bool { return u.Package == root }))...)
		problems = append(problems, p.checkGuards(root, checked)...)
	}
	return problems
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
	rules := p.reachable(slices.Concat(p.rules(ruleName{root, ruleDeny}), p.rules(ruleName{root, ruleApprovals})))
	rules = slices.DeleteFunc(rules, func(rule *ast.Rule) bool { return checked[rule] == nil })
	handled := map[string]bool{}
	for _, rule := range rules {
		maps.Copy(handled, checked[rule].absent)
	}
	for _, rule := range rules {
		c := checked[rule]
		for _, read := range c.reads {
			if handled[read.path] || c.guards(read.path) || read.partial && mentionsAction(rule) {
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

func (c *checker) guards(path string) bool {
	for tested := range c.tested {
		if tested == path || strings.HasPrefix(tested, path+".") || strings.HasSuffix(path, "."+tested) {
			return true
		}
	}
	return false
}

// checkHeads finds rules that Remit would not read as their author expects.
func (p *Program) checkHeads(root string, decides bool) (problems []Problem) {
	rules := p.packages[root]
	if decides && len(rules) > 0 && len(p.rules(ruleName{root, ruleAllow})) == 0 {
		problems = append(problems, warningAt(rules[0].Module.Package.Location, "package %s has no allow rule, so it denies everything", root))
	}
	for _, rule := range rules {
		name, kind := nameOf(rule), p.headKind(rule)
		switch meant := suggest.Closest(name, []string{ruleDeny, ruleApprovals}); {
		case name == ruleAllow && !decides:
			problems = append(problems, warningAt(rule.Location, "allow in package remit is not read; only its deny and approvals apply to every action"))
		case name == ruleAllow && kind&KindBoolean == 0:
			problems = append(problems, problemAt(rule.Location, "allow must be true or false, not %s", kind))
		case name == meant && kind&KindArray == 0:
			problems = append(problems, problemAt(rule.Location, "%s must be a set, not %s; write `%[1]s contains ... if ...`", name, kind))
		case name != meant && meant != "" && len(p.compiler.Graph.Dependents(rule)) == 0:
			problems = append(problems, warningAt(rule.Location, "nothing reads %s; did you mean %q?", name, meant))
		}
	}
	return problems
}

func (p *Program) headKind(rule *ast.Rule) Kind {
	switch {
	case len(rule.Head.Ref()) > 1:
		return KindObject
	case rule.Head.RuleKind() == ast.MultiValue:
		return KindArray
	}
	return p.newChecker(nil, "").term(rule.Head.Value, nil).shape.Kinds()
}

func warningAt(at *ast.Location, format string, args ...any) Problem {
	warning := problemAt(at, "%s", fmt.Sprintf(format, args...))
	warning.Warning = true
	return warning
}
