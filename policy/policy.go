package policy

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/internal/suggest"
)

// global is the package whose deny and approvals apply to every action.
const global = "remit"

// The rules that Remit reads.
const (
	ruleAllow     = "allow"
	ruleDeny      = "deny"
	ruleApprovals = "approvals"
)

// Policy is one package, together with package remit.
type Policy struct {
	query *query
	// rules names each element of the query's result.
	rules []ruleName
}

type ruleName struct{ pkg, name string }

// Result is what a policy's rules came to, as decoded JSON.
type Result struct {
	Allow           bool
	Deny, Approvals []any
}

// Policy prepares the package with the given name. Actions that name the same package share it.
func (p *Program) Policy(name string) (*Policy, error) {
	if policy := p.policies[name]; policy != nil {
		return policy, nil
	}
	if _, ok := p.packages[name]; !ok {
		return nil, fmt.Errorf("no .rego file has the package %q%s", name, suggest.Hint(name, slices.Sorted(maps.Keys(p.packages))))
	}
	wanted := []ruleName{{name, ruleAllow}, {name, ruleDeny}, {name, ruleApprovals}}
	if name != global {
		wanted = append(wanted, ruleName{global, ruleDeny}, ruleName{global, ruleApprovals})
	}
	policy, err := p.policyOf(name, wanted)
	p.policies[name] = policy
	return policy, err
}

func (p *Program) policyOf(name string, wanted []ruleName) (*Policy, error) {
	policy := &Policy{}
	var terms []*ast.Term
	for _, rule := range wanted {
		if rules := p.rules(rule); len(rules) > 0 {
			terms = append(terms, valuesOf(rules, len(terms)))
			policy.rules = append(policy.rules, rule)
		}
	}
	var err error
	policy.query, err = p.prepare(ast.ArrayTerm(terms...))
	if err != nil {
		return nil, fmt.Errorf("package %s: %s", name, problemsOf("", err)[0].Message)
	}
	return policy, nil
}

// valuesOf is an array of the rules' value, or of none, so that an undefined rule leaves the others defined.
func valuesOf(rules []*ast.Rule, number int) *ast.Term {
	ref := ast.NewTerm(rules[0].Module.Package.Path.Append(ast.StringTerm(nameOf(rules[0]))))
	// A set is never undefined, and a comprehension costs as much as a rule.
	if head := rules[0].Head; head.RuleKind() == ast.MultiValue && len(head.Ref()) == 1 {
		return ast.ArrayTerm(ref)
	}
	value := ast.VarTerm(fmt.Sprint("value", number))
	return ast.ArrayComprehensionTerm(value, ast.NewBody(ast.Equality.Expr(value, ref)))
}

func (p *Program) rules(rule ruleName) []*ast.Rule {
	return slices.DeleteFunc(slices.Clone(p.packages[rule.pkg]), func(r *ast.Rule) bool { return nameOf(r) != rule.name })
}

func nameOf(rule *ast.Rule) string { return rule.Head.Ref()[0].String() }

// Eval evaluates all of the policy's rules at once. With an error, the result allows nothing.
func (p *Policy) Eval(ctx context.Context, input Input) (Result, error) {
	values, err := p.query.eval(ctx, input)
	if err != nil {
		return Result{}, err
	}
	var result Result
	for i, defined := range values.([]any) {
		for _, value := range defined.([]any) {
			if err := result.add(p.rules[i], value); err != nil {
				return Result{}, err
			}
		}
	}
	return result, nil
}

func (r *Result) add(rule ruleName, value any) error {
	if rule.name == ruleAllow {
		var ok bool
		r.Allow, ok = value.(bool)
		if !ok {
			return fmt.Errorf("%s.allow: %w", rule.pkg, ErrNotBoolean)
		}
		return nil
	}
	members, ok := value.([]any)
	switch {
	case !ok:
		return fmt.Errorf("%s.%s is not a set; write `%[2]s contains ... if ...`", rule.pkg, rule.name)
	case rule.name == ruleDeny:
		r.Deny = append(r.Deny, members...)
	default:
		r.Approvals = append(r.Approvals, members...)
	}
	return nil
}
