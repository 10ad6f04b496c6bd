package policy

import (
	"slices"
	"strconv"

	"github.com/open-policy-agent/opa/v1/ast"
)

// inspection looks for Rego that compiles but cannot mean what its author meant. It only warns, and only
// of what is certain: where it knows nothing of a value, it says nothing. So it may learn more in any
// release, which a checker may not, since a checker's errors would keep a stored bundle from loading.
//
// It follows each compiled body once. known.go works out what each term can be, and conditions.go,
// comparisons.go, literals.go, slips.go and definitions.go draw the warnings.
type inspection struct {
	program *Program
	// inputs holds the input of each rule that a policy reaches.
	inputs map[*ast.Rule]*Shape
	// absent holds the paths that some rule requires to be missing.
	absent  map[string]bool
	actions []string

	branches map[*ast.Rule]*branch
	// values holds what rules give, by their first definition.
	values map[*ast.Rule]known
	// memberKinds holds what constant collections contain, by their id.
	memberKinds map[string]Kind
	lastID      int
}

func (p *Program) newInspection() *inspection {
	return &inspection{
		program: p, inputs: map[*ast.Rule]*Shape{}, absent: map[string]bool{},
		branches: map[*ast.Rule]*branch{}, values: map[*ast.Rule]known{}, memberKinds: map[string]Kind{},
	}
}

// branch is what is known of one definition of a rule, or of one else.
type branch struct {
	*ast.Rule
	tests    tests
	value    known
	warnings []Problem
}

// tests is what a body asks for.
type tests struct {
	// count is the number of expressions that can fail. With none, the body always holds.
	count  int
	claims []claim
}

// inspector follows one branch, or one expression.
type inspector struct {
	*inspection
	input *Shape
	// inputName is how input is written in messages: "input", or "" in an expression.
	inputName string
	// rule is nil in an expression.
	rule     *ast.Rule
	mentions map[ast.Var]int

	vars map[ast.Var]known
	// declared lists the variables in order, so that those of an inner body can be forgotten.
	declared []ast.Var
	// depth counts the bodies around the present one, and negated says that it stands under not.
	depth   int
	negated bool

	warnings []Problem
}

// rules inspects every rule of the program but its tests.
func (n *inspection) rules() (warnings []Problem) {
	for _, rules := range n.program.packages {
		for _, definitions := range byPath(slices.DeleteFunc(slices.Clone(rules), isTest)) {
			branches := n.branchesOf(definitions)
			for _, b := range branches {
				warnings = append(warnings, b.warnings...)
			}
			warnings = append(warnings, n.compareDefinitions(branches)...)
			warnings = append(warnings, checkShadowing(definitions[0])...)
		}
	}
	return warnings
}

// byPath groups the definitions of each rule of a package.
func byPath(rules []*ast.Rule) map[string][]*ast.Rule {
	groups := map[string][]*ast.Rule{}
	for _, rule := range rules {
		path := rule.Head.Ref().GroundPrefix().String()
		groups[path] = append(groups[path], rule)
	}
	return groups
}

func (n *inspection) branchesOf(definitions []*ast.Rule) (branches []*branch) {
	for _, first := range definitions {
		for rule := first; rule != nil; rule = rule.Else {
			if n.branches[rule] == nil {
				n.branches[rule] = n.follow(rule, n.inputs[first])
			}
			branches = append(branches, n.branches[rule])
		}
	}
	return branches
}

func (n *inspection) follow(rule *ast.Rule, input *Shape) *branch {
	i := &inspector{inspection: n, input: input, inputName: "input", rule: rule, mentions: map[ast.Var]int{}, vars: map[ast.Var]known{}}
	for _, part := range []any{rule.Head, rule.Body} {
		ast.WalkVars(part, func(v ast.Var) bool {
			i.mentions[v]++
			return false
		})
	}
	b := &branch{Rule: rule}
	patterns := 0
	for _, argument := range rule.Head.Args {
		// An argument that is not a new variable is a test of what the caller gave.
		if !i.isNew(argument) {
			patterns++
		}
		i.term(argument)
	}
	b.tests = i.body(rule.Body)
	b.tests.count += patterns
	b.value = i.term(rule.Head.Value)
	b.warnings = i.warnings
	return b
}

// expression inspects an expression. It also gives the comparisons that it joins with the given operator.
func (n *inspection) expression(e *Expr, input *Shape, joinedBy string) (claims []claim, warnings []Problem) {
	if e.query != nil {
		i := &inspector{inspection: n, input: input, vars: map[ast.Var]known{}}
		i.body(e.query.body)
		return i.vars[output].claims, i.warnings
	}
	for _, operand := range e.operands {
		more, found := n.expression(operand, input, e.operator)
		claims = append(claims, more...)
		warnings = append(warnings, found...)
	}
	switch e.operator {
	case joinedBy:
		return claims, warnings
	case "and":
		warnings = append(warnings, neverTogether(claims)...)
	case "or":
		warnings = append(warnings, alwaysEither(claims)...)
	}
	return nil, warnings
}

func (i *inspector) warnf(at *ast.Location, format string, args ...any) {
	i.warnings = append(i.warnings, warningAt(at, format, args...))
}

func (i *inspector) body(body ast.Body) tests {
	var t tests
	for _, expr := range body {
		claims, canFail := i.expr(expr)
		if canFail || expr.Negated {
			t.count++
		}
		if !expr.Negated {
			t.claims = append(t.claims, claims...)
		}
	}
	i.warnings = append(i.warnings, neverTogether(t.claims)...)
	return t
}

// inner follows a body that has variables of its own, with the terms that it declares or gives.
func (i *inspector) inner(body ast.Body, negated bool, declares ...*ast.Term) tests {
	outer := len(i.declared)
	wasNegated := i.negated
	i.negated = negated
	i.depth++
	for _, term := range declares {
		i.term(term)
	}
	t := i.body(body)
	for _, name := range i.declared[outer:] {
		delete(i.vars, name)
	}
	i.declared = i.declared[:outer]
	i.depth--
	i.negated = wasNegated
	return t
}

func (i *inspector) expr(expr *ast.Expr) (claims []claim, canFail bool) {
	if len(expr.With) > 0 {
		// Nothing is known of the input or the data that it sees.
		for name := range expr.Vars(ast.VarVisitorParams{SkipClosures: true}) {
			i.term(ast.NewTerm(name))
		}
		return nil, true
	}
	switch terms := expr.Terms.(type) {
	case *ast.Term:
		if terms.Equal(ast.BooleanTerm(true)) {
			return nil, false
		}
		i.bareTerm(expr, terms)
	case []*ast.Term:
		return i.call(expr)
	case *ast.Every:
		i.checkCollection(i.term(terms.Domain), expr.Location)
		i.inner(terms.Body, false, terms.Key, terms.Value)
	case *ast.Not:
		i.inner(terms.Body, true)
	case *ast.LogicalAnd:
		return slices.Concat(i.inner(terms.Lhs, false).claims, i.inner(terms.Rhs, false).claims), true
	case *ast.LogicalOr:
		either := slices.Concat(i.inner(terms.Lhs, false).only(), i.inner(terms.Rhs, false).only())
		i.warnings = append(i.warnings, alwaysEither(either)...)
	}
	return nil, true
}

// only gives the body's comparison, if that is all that it asks for.
func (t tests) only() []claim {
	if t.count != 1 {
		return nil
	}
	return t.claims
}

func (i *inspector) call(expr *ast.Expr) (claims []claim, canFail bool) {
	name := operator(expr)
	operands := expr.Operands()
	if name == keepForNow || name == keepForGood {
		return nil, false
	}
	if name == ast.Equality.Name && !expr.Negated {
		for side, operand := range operands {
			if i.isNew(operand) {
				value := i.term(operands[1-side])
				i.bind(operand, value)
				i.checkAssignment(expr, operand, value)
				return nil, !value.defined
			}
		}
	}
	arity := i.program.compiler.GetArity(expr.Operator())
	if name == strictTemplate {
		arity = 1
	}
	if arity < 0 || arity > len(operands) {
		arity = len(operands)
	}
	arguments := make([]known, arity)
	for at := range arguments {
		arguments[at] = i.term(operands[at])
	}
	i.checkLiterals(name, arguments, expr.Location)
	i.checkOrder(name, arguments, expr.Location)
	result := i.result(expr.Operator(), arguments)
	result.madeBy = name
	result.claims = i.comparison(expr, arguments)
	switch {
	case arity == len(operands):
		i.checkCondition(result, expr.Location)
		return result.claims, true
	case i.isNew(operands[arity]):
		i.bind(operands[arity], result)
		return nil, !result.defined
	}
	i.term(operands[arity])
	return nil, true
}

// isNew reports whether a term is a variable that has no value yet.
func (i *inspector) isNew(term *ast.Term) bool {
	name, isVariable := term.Value.(ast.Var)
	_, declared := i.vars[name]
	return isVariable && !declared && !ast.RootDocumentNames.Contains(term)
}

func (i *inspector) bind(variable *ast.Term, value known) {
	name := variable.Value.(ast.Var)
	if value.id == "" {
		i.lastID++
		value.id = "#" + strconv.Itoa(i.lastID)
	}
	if value.name == "" {
		value.name = i.program.writtenName(name)
	}
	// Whatever follows runs only once the variable has a value.
	value.mayBeMissing = !value.defined
	value.defined = true
	i.vars[name] = value
	i.declared = append(i.declared, name)
}

// writtenName is a variable as its author wrote it, or "" if it is _ or the compiler's own.
func (p *Program) writtenName(variable ast.Var) string {
	if written, renamed := p.compiler.RewrittenVars[variable]; renamed {
		variable = written
	}
	if variable.IsGenerated() || variable.IsWildcard() {
		return ""
	}
	return string(variable)
}
