package policy

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// flow says which collections each variable of a rule may hold, as far as that is known without an input.
// A wrong guess costs some work at load, and a missed one some work in each decision. Neither changes a result.
type flow map[ast.Var][]*ast.Term

// follow traces data through a compiled rule, whose arguments may hold these values, and into the
// functions that it calls. Rego has no recursion, so this ends.
func (w *aheadWorker) follow(rule *ast.Rule, arguments [][]*ast.Term) (results []*ast.Term) {
	for ; rule != nil && !w.exhausted(); rule = rule.Else {
		held := flow{}
		for i, values := range arguments {
			held.bind(rule.Head.Args[i], values)
		}
		ast.WalkExprs(rule.Body, func(expr *ast.Expr) bool {
			w.followExpr(expr, held)
			return false
		})
		if rule.Head.Value != nil {
			results = append(results, w.valuesOf(rule.Head.Value, held)...)
		}
	}
	return results
}

func (f flow) bind(term *ast.Term, values []*ast.Term) {
	if name, isVar := term.Value.(ast.Var); isVar && len(f[name]) == 0 {
		f[name] = values
	}
}

func (w *aheadWorker) followExpr(expr *ast.Expr, held flow) {
	w.steps++
	switch terms := expr.Terms.(type) {
	case *ast.Term:
		w.valuesOf(terms, held)
	case *ast.Every:
		held.bind(terms.Value, w.partsOf(w.valuesOf(terms.Domain, held), nil))
	case []*ast.Term:
		w.followCall(expr, held)
	}
}

func (w *aheadWorker) followCall(call *ast.Expr, held flow) {
	operands := call.Operands()
	values := make([][]*ast.Term, len(operands))
	for i, operand := range operands {
		values[i] = w.valuesOf(operand, held)
	}
	switch {
	case !slices.ContainsFunc(values, func(known []*ast.Term) bool { return len(known) > 0 }):
	case call.IsEquality():
		held.bind(operands[0], values[1])
		held.bind(operands[1], values[0])
	case operator(call) == ast.ObjectGet.Name && len(operands) == 4:
		held.bind(operands[3], w.gotten(values[0], operands[1]))
	default:
		rules := w.program.compiler.GetRulesExact(call.Operator())
		if len(rules) == 0 {
			return
		}
		arity := len(rules[0].Head.Args)
		results := w.followFunction(call.Operator(), rules, values[:arity])
		if len(operands) > arity {
			held.bind(operands[arity], results)
		}
	}
}

func (w *aheadWorker) followFunction(function ast.Ref, rules []*ast.Rule, arguments [][]*ast.Term) (results []*ast.Term) {
	for _, rule := range rules {
		results = append(results, w.follow(rule, arguments)...)
	}
	if len(arguments) != 1 {
		return results
	}
	for _, list := range arguments[0] {
		if value := w.callValue(function, list); value != nil {
			results = append(results, value)
		}
	}
	return results
}

// gotten follows object.get, whose key may be a path.
func (w *aheadWorker) gotten(objects []*ast.Term, key *ast.Term) []*ast.Term {
	path, isPath := key.Value.(*ast.Array)
	if !isPath {
		return w.partsOf(objects, key)
	}
	path.Foreach(func(step *ast.Term) { objects = w.partsOf(objects, step) })
	return objects
}

func (w *aheadWorker) valuesOf(term *ast.Term, held flow) []*ast.Term {
	switch v := term.Value.(type) {
	case ast.Var:
		w.steps += int64(len(held[v]))
		return held[v]
	case *ast.Array, ast.Set:
		if isLongList(term) && term.IsGround() {
			return []*ast.Term{term}
		}
	case ast.Ref:
		values, rest := w.beginningOf(v, held)
		for _, step := range rest {
			values = w.partsOf(values, step)
		}
		return values
	}
	return nil
}

// beginningOf gives what a reference starts from, which is a variable, a rule or data, and the steps that are left.
func (w *aheadWorker) beginningOf(ref ast.Ref, held flow) ([]*ast.Term, ast.Ref) {
	if !ref.HasPrefix(ast.DefaultRootRef) {
		return w.valuesOf(ref[0], held), ref[1:]
	}
	node := w.program.compiler.RuleTree
	for i, step := range ref.StringPrefix() {
		node = node.Child(step.Value)
		if node == nil {
			break
		}
		if len(node.Values) == 0 {
			continue
		}
		if value := w.ruleValue(ref[:i+1]); value != nil {
			return []*ast.Term{value}, ref[i+1:]
		}
		// A rule that reads input may still choose among lists in data.
		return w.choicesOf(node.Values), ref[i+1:]
	}
	return []*ast.Term{w.program.data}, ref[1:]
}

func (w *aheadWorker) choicesOf(rules []*ast.Rule) (values []*ast.Term) {
	for _, rule := range rules {
		choices, followed := w.choices[rule]
		if !followed {
			choices = w.follow(rule, nil)
			w.choices[rule] = choices
		}
		w.steps += int64(len(choices))
		values = append(values, choices...)
	}
	return values
}

// partsOf gives the collections under a key. A key that is nil or not yet known may be any.
func (w *aheadWorker) partsOf(collections []*ast.Term, key *ast.Term) (parts []*ast.Term) {
	var seen int64
	add := func(part *ast.Term) {
		seen++
		if part != nil && lengthOf(part.Value) > 0 {
			parts = append(parts, part)
		}
	}
	for _, collection := range collections {
		if w.steps+seen/nodesPerStep > maxStepsAhead {
			break
		}
		if key != nil && ast.IsScalar(key.Value) {
			add(collection.Get(key))
			continue
		}
		switch v := collection.Value.(type) {
		case *ast.Array:
			v.Foreach(add)
		case ast.Object:
			v.Foreach(func(_, field *ast.Term) { add(field) })
		}
	}
	w.steps += seen / nodesPerStep
	return parts
}
