package policy

import (
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/internal/suggest"
)

// checker follows values from input through one compiled rule or expression.
//
// OPA's own checker takes one schema for a whole program, knows nothing of optional fields and lets
// a string be ordered against a number. A bundle has a schema for each action.
type checker struct {
	program *Program
	input   *Shape
	// inputName is how input is written in messages: "input", or "" in an expression.
	inputName string
	vars      map[ast.Var]typed

	problems []Problem
	reads    []read
	// tested holds the paths, and the bare field names, whose presence the rule asks about.
	tested map[string]bool
	// absent holds the paths that the rule requires to be missing.
	absent map[string]bool
}

// typed is a value's shape and, if it comes from input, its path there.
type typed struct {
	shape *Shape
	path  string
}

// read is a use of a field that may be missing.
type read struct {
	path    string
	at      *ast.Location
	partial bool
}

func (p *Program) newChecker(input *Shape, inputName string) *checker {
	return &checker{
		program: p, input: input, inputName: inputName,
		vars: map[ast.Var]typed{}, tested: map[string]bool{}, absent: map[string]bool{},
	}
}

// Check returns what the expression may give for such an input, and what is wrong with it.
func (e *Expr) Check(input *Shape) (kind Kind, problems []Problem) {
	kind, problems = e.checkTypes(input)
	if !slices.ContainsFunc(problems, func(problem Problem) bool { return !problem.Warning }) {
		_, warnings := e.program().newInspection().expression(e, input, "")
		problems = append(problems, warnings...)
	}
	return kind, problems
}

func (e *Expr) program() *Program {
	if e.query == nil {
		return e.operands[0].program()
	}
	return e.query.program
}

func (e *Expr) checkTypes(input *Shape) (kind Kind, problems []Problem) {
	for _, operand := range e.operands {
		kind, found := operand.checkTypes(input)
		problems = append(problems, found...)
		if kind&KindBoolean == 0 {
			problems = append(problems, problemAt(nil, "%s needs true or false, not %s", e.operator, kind))
		}
	}
	if e.query == nil {
		return KindBoolean, problems
	}
	c := e.query.program.newChecker(input, "")
	c.body(e.query.body)
	for _, read := range c.reads {
		if strings.Contains(read.path, anyElement) && !guards(c.tested, read.path) {
			c.problems = append(c.problems, warningAt(nil,
				"%s is optional, and a comprehension skips an element without it; require it, or read it with object.get and a default", read.path))
		}
	}
	return c.vars[output].shape.Kinds(), c.problems
}

// anyElement is the step from a list to its elements, in a path.
const anyElement = "[_]"

func (c *checker) errorf(at *ast.Location, format string, args ...any) {
	c.problems = append(c.problems, problemAt(at, format, args...))
}

func (c *checker) rule(rule *ast.Rule) typed {
	var value typed
	for branch := rule; branch != nil; branch = branch.Else {
		c.body(branch.Body)
		c.term(branch.Head.Key, branch.Location)
		value = c.term(branch.Head.Value, branch.Location)
	}
	return value
}

func (c *checker) body(body ast.Body) {
	for _, expr := range body {
		reads := len(c.reads)
		c.expr(expr)
		if not, ok := expr.Terms.(*ast.Not); ok && len(not.Body) == 1 {
			expr = not.Body[0]
		} else if !ok && !expr.Negated {
			continue
		}
		// Under not, a missing field makes the rule fire. Only the bare field asks about its absence.
		if _, bare := expr.Terms.(*ast.Term); bare {
			for _, read := range c.reads[reads:] {
				c.absent[read.path] = true
			}
		}
		c.reads = c.reads[:reads]
	}
}

func (c *checker) expr(expr *ast.Expr) {
	switch terms := expr.Terms.(type) {
	case *ast.Term:
		if value := c.term(terms, expr.Location); value.path != "" {
			c.tested[value.path] = true
		}
	case []*ast.Term:
		c.call(expr)
	case *ast.Every:
		c.bind(terms.Value, element(c.term(terms.Domain, expr.Location)))
		c.body(terms.Body)
	case *ast.Not:
		c.body(terms.Body)
	case *ast.LogicalAnd:
		c.body(slices.Concat(terms.Lhs, terms.Rhs))
	case *ast.LogicalOr:
		c.body(slices.Concat(terms.Lhs, terms.Rhs))
	}
}

// bind gives a variable its first value, and reports whether term was such a variable.
func (c *checker) bind(term *ast.Term, value typed) bool {
	name, ok := term.Value.(ast.Var)
	if _, bound := c.vars[name]; !ok || bound {
		return false
	}
	c.vars[name] = value
	return true
}

func (c *checker) term(term *ast.Term, at *ast.Location) typed {
	if term == nil {
		return typed{}
	}
	if term.Location != nil {
		at = term.Location
	}
	switch value := term.Value.(type) {
	case ast.Null:
		return ofKind(KindNull)
	case ast.Boolean:
		return ofKind(KindBoolean)
	case ast.Number:
		return ofKind(KindNumber)
	case ast.String:
		return ofKind(KindString)
	case ast.Var:
		return c.vars[value]
	case ast.Ref:
		return c.ref(value, at)
	case interface{ Foreach(func(*ast.Term)) }:
		value.Foreach(func(item *ast.Term) { c.term(item, at) })
		return ofKind(KindArray)
	case ast.Object:
		value.Foreach(func(_, item *ast.Term) { c.term(item, at) })
		return ofKind(KindObject)
	case *ast.ArrayComprehension:
		return c.comprehension(KindArray, value.Body, value.Term, at)
	case *ast.SetComprehension:
		return c.comprehension(KindArray, value.Body, value.Term, at)
	case *ast.ObjectComprehension:
		return c.comprehension(KindObject, value.Body, value.Value, at)
	}
	return typed{}
}

func (c *checker) comprehension(kind Kind, body ast.Body, item *ast.Term, at *ast.Location) typed {
	c.body(body)
	return typed{shape: &Shape{Kind: kind, Open: true, Items: c.term(item, at).shape}}
}

func ofKind(kind Kind) typed { return typed{shape: &Shape{Kind: kind, Open: true}} }

func (c *checker) ref(ref ast.Ref, at *ast.Location) typed {
	var value typed
	rest := ref[1:]
	switch {
	case ref[0].Equal(ast.InputRootDocument):
		value = typed{c.input, c.inputName}
	case ref[0].Equal(ast.DefaultRootDocument):
		value, rest = c.data(ref, at)
	default:
		value = c.term(ref[0], at)
	}
	for _, step := range rest {
		if name, ok := step.Value.(ast.String); ok {
			value = c.field(value, string(name), at)
		} else {
			c.bind(step, typed{})
			value = element(value)
		}
	}
	return value
}

func (c *checker) field(of typed, name string, at *ast.Location) typed {
	path := strings.TrimPrefix(of.path+"."+name, ".")
	if of.shape == nil {
		return typed{}
	}
	field, declared := of.shape.Fields[name]
	switch {
	case declared:
		if field.Caution != "" {
			c.problems = append(c.problems, warningAt(at, "%s %s", path, field.Caution))
		}
		if field.Optional || field.partial {
			c.reads = append(c.reads, read{path, at, !field.Optional})
		}
		return typed{field.Shape, path}
	case of.path == "" && of.shape != c.input:
	case of.shape.Kind&KindObject == 0:
		c.errorf(at, "%s is %s and has no field %q", of.path, of.shape.Kind, name)
	case !of.shape.Open:
		c.errorf(at, "%s is not declared%s", path, suggest.Hint(name, slices.Sorted(maps.Keys(of.shape.Fields))))
	}
	return typed{}
}

func element(of typed) typed {
	if of.path == "" || of.shape.Kinds()&^KindNull != KindArray {
		return typed{}
	}
	return typed{of.shape.Items, of.path + anyElement}
}
