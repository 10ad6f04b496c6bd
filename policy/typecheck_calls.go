package policy

import (
	"cmp"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/types"

	"github.com/remit/remit/internal/suggest"
)

func (c *checker) call(expr *ast.Expr) {
	name := operator(expr)
	operands := expr.Operands()
	values := make([]typed, len(operands))
	for i, operand := range operands {
		values[i] = c.term(operand, expr.Location)
	}
	switch name {
	case "eq":
		if !c.bind(operands[0], values[1]) && !c.bind(operands[1], values[0]) {
			c.compare(values[0], values[1], false, expr.Location)
		}
		return
	case "equal", "neq":
		c.compare(values[0], values[1], false, expr.Location)
	case "lt", "lte", "gt", "gte":
		c.compare(values[0], values[1], true, expr.Location)
	case "is_number", "is_string", "is_boolean", "is_array", "is_object", "is_null":
		c.tested[values[0].path] = true
	case ast.Member.Name:
		if key, ok := operands[0].Value.(ast.String); ok {
			c.tested[string(key)] = true
		}
	case ast.ObjectGet.Name:
		if key, ok := operands[1].Value.(ast.String); ok {
			reads := len(c.reads)
			c.tested[c.field(values[0], string(key), expr.Location).path] = true
			c.reads = c.reads[:reads]
		}
	case strictTemplate:
		name = ast.InternalTemplateString.Name
	}
	if builtin := ast.BuiltinMap[name]; builtin != nil {
		c.arguments(builtin, operands, values, expr.Location)
	}
}

// compare looks for operands of different types, which Rego compares without complaint: null <= 100 holds.
func (c *checker) compare(a, b typed, ordered bool, at *ast.Location) {
	if a.path == "" {
		a, b = b, a
	}
	switch have, other := a.shape.Kinds(), b.shape.Kinds(); {
	case a.path == "" || a.shape == nil:
	case other == KindNull && !ordered:
		c.tested[a.path] = true
	case have&other == 0:
		c.errorf(at, "%s is %s, and is compared with %s", a.path, have, other)
	case ordered && other == KindNumber && have != other && !c.tested[a.path]:
		c.problems = append(c.problems, warningAt(at,
			"%s may be other than a number, and Rego orders null below every number and text above; give it one type, or test is_number first", a.path))
	}
}

func (c *checker) arguments(builtin *ast.Builtin, operands []*ast.Term, values []typed, at *ast.Location) {
	wanted := builtin.Decl.FuncArgs().Args
	for i, value := range values {
		if i >= len(wanted) {
			c.bind(operands[i], ofKind(kindOf(builtin.Decl.Result())))
		} else if want := kindOf(wanted[i]); value.path != "" && value.shape.Kinds()&want == 0 {
			c.errorf(at, "%s is %s, but %s needs %s", value.path, value.shape.Kinds(), cmp.Or(builtin.Infix, builtin.Name), want)
		}
	}
}

func kindOf(t types.Type) Kind {
	switch t := t.(type) {
	case *types.NamedType:
		return kindOf(t.Type)
	case types.Null:
		return KindNull
	case types.Boolean:
		return KindBoolean
	case types.Number:
		return KindNumber
	case types.String:
		return KindString
	case *types.Array, *types.Set:
		return KindArray
	case *types.Object:
		return KindObject
	case types.Any:
		var kind Kind
		for _, choice := range t {
			kind |= kindOf(choice)
		}
		return cmp.Or(kind, KindAny)
	}
	return KindAny
}

// data follows a reference to a rule or a data file, and returns the steps that are left.
func (c *checker) data(ref ast.Ref, at *ast.Location) (typed, ast.Ref) {
	node := c.program.compiler.RuleTree.Child(ref[0].Value)
	file := c.program.data.Value
	for i, step := range ref[1:] {
		name, ok := step.Value.(ast.String)
		fields, isObject := file.(ast.Object)
		if !ok || node == nil && !isObject {
			break
		}
		parent := node
		if node != nil {
			node = node.Child(name)
		}
		if node != nil && len(node.Values) > 0 {
			return c.alias(node.Values), ref[i+2:]
		}
		file = nil
		if isObject {
			file, _ = fields.Find(ast.Ref{step}) // nil if there is none
		}
		if file == nil && node == nil {
			c.errorf(at, "%s is neither a rule nor in a data file%s", ref[:i+2], suggest.Hint(string(name), namesUnder(parent, fields)))
			break
		}
	}
	return typed{}, nil
}

func namesUnder(node *ast.TreeNode, fields ast.Object) (names []string) {
	if fields != nil {
		fields.Foreach(func(key, _ *ast.Term) { names = append(names, string(key.Value.(ast.String))) })
	}
	if node != nil {
		for _, key := range node.Sorted {
			if name, ok := key.(ast.String); ok {
				names = append(names, string(name))
			}
		}
	}
	slices.Sort(names)
	return names
}

// alias is the value of a rule such as `params := input.params`. The rule's own faults are reported where it stands.
func (c *checker) alias(rules []*ast.Rule) typed {
	rule := rules[0]
	if len(rules) > 1 || c.inputName == "" || rule.Else != nil || len(rule.Body) > 2 || len(rule.Head.Args) > 0 ||
		rule.Head.RuleKind() != ast.SingleValue || !rule.Head.Ref().IsGround() || len(c.program.compiler.Graph.Dependencies(rule)) > 0 {
		return typed{}
	}
	return c.program.newChecker(c.input, c.inputName).rule(rule)
}
