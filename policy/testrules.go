package policy

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

const (
	testPrefix = "test_"
	skipPrefix = "todo_test_"
)

// test is one rule that is a test, renamed so that it stands alone.
type test struct {
	name    string
	at      *ast.Location
	skipped bool
	ref     ast.Ref
	// cases is set for test_x[name]. It is a rule that lists the cases, and ref is then a function of one of them.
	cases ast.Ref
}

// isolateTests renames each test. Two of one name would be one rule, which passes if either does.
func isolateTests(modules map[string]*ast.Module) (tests []test) {
	for _, file := range slices.Sorted(maps.Keys(modules)) {
		module := modules[file]
		for _, rule := range module.Rules {
			name, skipped, isTest := testName(rule)
			if !isTest {
				continue
			}
			t := test{name: packageName(module) + "." + name.String(), at: rule.Location, skipped: skipped}
			if !skipped {
				t.isolate(rule, rule.Head.Ref()[len(name):], fmt.Sprintf("test__%d", len(tests)))
			}
			tests = append(tests, t)
		}
	}
	return tests
}

// testName is the fixed part of a rule's name. As in OPA, any step of it may mark the rule as a test.
func testName(rule *ast.Rule) (name ast.Ref, skipped, isTest bool) {
	name = rule.Head.Ref().StringPrefix()
	for _, step := range append(stepsOf(name), nameOf(rule)) {
		skipped = skipped || strings.HasPrefix(step, skipPrefix)
		isTest = isTest || strings.HasPrefix(step, testPrefix)
	}
	return name, skipped, (isTest || skipped) && len(rule.Head.Args) == 0
}

// isolate takes the terms in the rule's head that name a case, if it has any.
func (t *test) isolate(rule *ast.Rule, label []*ast.Term, unique string) {
	module := rule.Module
	t.ref = module.Package.Path.Append(ast.StringTerm(unique))
	if rule.Head.RuleKind() == ast.MultiValue {
		label = append(slices.Clip(label), rule.Head.Key)
		rule.Head.Value = ast.BooleanTerm(true).SetLocation(rule.Location)
	}
	for branch := rule; branch != nil; branch = branch.Else {
		branch.Head.Name = ast.Var(unique)
		branch.Head.Key = nil
		branch.Head.SetRef(ast.Ref{ast.VarTerm(unique).SetLocation(branch.Location)})
	}
	if len(label) > 0 {
		t.cases = module.Package.Path.Append(ast.StringTerm(unique + "_cases"))
		module.Rules = append(module.Rules, splitCases(rule, label, ast.Var(unique+"_cases")))
	}
}

// splitCases makes a test a function of one case, and returns a rule that lists the cases. Evaluated
// whole, the test would give only the cases that pass.
//
// A case is [label, row]. The row tells apart two cases that were given the same label.
func splitCases(rule *ast.Rule, label []*ast.Term, name ast.Var) *ast.Rule {
	at := rule.Location
	length := choosingLength(rule, label)
	var choosing ast.Body
	var row []*ast.Term
	for _, expr := range rule.Body[:length] {
		if !onlyDeclares(expr) {
			choosing.Append(expr.Copy())
			row = append(row, iterated(expr)...)
		}
	}
	if len(choosing) == 0 {
		choosing.Append(ast.NewExpr(ast.BooleanTerm(true)).SetLocation(at))
	}
	oneCase := ast.ArrayTerm(ast.ArrayTerm(label...), ast.ArrayTerm(row...)).SetLocation(at)

	wanted := ast.VarTerm("__remit_case__").SetLocation(at)
	rule.Head.Args = ast.Args{wanted}
	isWanted := ast.Equal.Expr(wanted.Copy(), oneCase.Copy()).SetLocation(at)
	rule.Body = ast.NewBody(slices.Insert(rule.Body, length, isWanted)...)

	head := ast.NewHead(name, oneCase.Copy())
	head.Location = at
	return &ast.Rule{Head: head, Body: choosing, Location: at, Module: rule.Module}
}

// choosingLength is how many expressions of the body it takes to give each variable in the label a value.
// The rest of the body is what a case must pass.
func choosingLength(rule *ast.Rule, label []*ast.Term) (length int) {
	unbound := variablesOf(ast.ArrayTerm(label...))
	for _, other := range rule.Module.Rules {
		delete(unbound, ast.Var(nameOf(other)))
	}
	for _, imported := range rule.Module.Imports {
		delete(unbound, imported.Name())
	}
	for i, expr := range rule.Body {
		mentioned := variablesOf(expr)
		if !onlyDeclares(expr) && len(unbound.Intersect(mentioned)) > 0 {
			unbound = unbound.Diff(mentioned)
			length = i + 1
		}
	}
	return length
}

// variablesOf leaves out the names of functions, input and data.
func variablesOf(node ast.Node) ast.VarSet {
	variables := ast.NewVarSet()
	ast.WalkVars(node, func(v ast.Var) bool {
		variables.Add(v)
		return false
	})
	ast.WalkTerms(node, func(term *ast.Term) bool {
		if call, isCall := term.Value.(ast.Call); isCall {
			variables = variables.Diff(call[0].Vars())
		}
		return false
	})
	return variables.Diff(ast.ReservedVars)
}

// onlyDeclares recognises `some x`.
func onlyDeclares(expr *ast.Expr) bool { return expr.IsSome() && membership(expr) == nil }

// membership is the call in `some x in xs`, or nil.
func membership(expr *ast.Expr) ast.Call {
	some, isSome := expr.Terms.(*ast.SomeDecl)
	if !isSome {
		return nil
	}
	call, _ := some.Symbols[0].Value.(ast.Call)
	return call
}

// iterated lists the named variables that `some x in xs` or `x := xs[_]` gives values to.
func iterated(expr *ast.Expr) (terms []*ast.Term) {
	var targets []*ast.Term
	if call := membership(expr); call != nil {
		targets = call[1 : len(call)-1]
	} else if expr.IsAssignment() {
		targets = expr.Operands()[:1]
	}
	for _, variable := range ast.ArrayTerm(targets...).Vars().Sorted() {
		if !variable.IsWildcard() {
			terms = append(terms, ast.NewTerm(variable))
		}
	}
	return terms
}
