package policy

import "github.com/open-policy-agent/opa/v1/ast"

// checkHeads finds rules that Remit would not read as their author expects.
func (p *Program) checkHeads(root string, decides bool) (problems []Problem) {
	rules := p.packages[root]
	if decides && len(rules) > 0 && len(p.rules(ruleName{root, ruleAllow})) == 0 {
		problems = append(problems, warningAt(rules[0].Module.Package.Location, "package %s has no allow rule, so it denies everything", root))
	}
	for _, rule := range rules {
		name := nameOf(rule)
		kind := p.headKind(rule)
		switch {
		case name == ruleAllow && !decides:
			problems = append(problems, warningAt(rule.Location, "allow in package remit is not read; only its deny and approvals apply to every action"))
		case name == ruleAllow && kind&KindBoolean == 0:
			problems = append(problems, problemAt(rule.Location, "allow must be true or false, not %s", kind))
		case (name == ruleDeny || name == ruleApprovals) && kind&KindArray == 0:
			problems = append(problems, problemAt(rule.Location, "%s must be a set, not %s; write `%[1]s contains ... if ...`", name, kind))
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
	warning := problemAt(at, format, args...)
	warning.Warning = true
	return warning
}
