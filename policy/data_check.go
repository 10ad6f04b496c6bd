package policy

import (
	"regexp"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// CheckData warns where a rule orders values from a table in data, of which one should be a number and is not.
// Rego puts all text above all numbers, so no amount is ever over a limit that a spreadsheet saved as "500".
func (p *Program) CheckData() (warnings []Problem) {
	for _, module := range p.compiler.Modules {
		ast.WalkRules(module, func(rule *ast.Rule) bool {
			warnings = append(warnings, p.checkOrdering(rule.Body)...)
			return false
		})
	}
	return warnings
}

func (p *Program) checkOrdering(body ast.Body) (warnings []Problem) {
	paths := dataVariables{}
	ast.WalkExprs(body, func(expr *ast.Expr) bool {
		if expr.IsEquality() {
			paths.bind(expr.Operand(0), expr.Operand(1))
			paths.bind(expr.Operand(1), expr.Operand(0))
		}
		if !slices.Contains([]string{"lt", "lte", "gt", "gte"}, operator(expr)) {
			return false
		}
		for _, operand := range expr.Operands()[:2] {
			if path, value := p.misfit(paths.of(operand)); value != nil {
				warnings = append(warnings, warningAt(expr.Location,
					"%s is %.40s, not a number, so this comparison comes out the same for every number; write it in plain digits, or read it with to_number", path, value))
			}
		}
		return false
	})
	return warnings
}

// dataVariables holds the path under data that each variable of a rule stands for.
type dataVariables map[ast.Var]ast.Ref

func (d dataVariables) bind(variable, value *ast.Term) {
	if name, isVar := variable.Value.(ast.Var); isVar && d[name] == nil {
		d[name] = d.of(value)
	}
}

func (d dataVariables) of(term *ast.Term) ast.Ref {
	switch v := term.Value.(type) {
	case ast.Var:
		return d[v]
	case ast.Ref:
		if v.HasPrefix(ast.DefaultRootRef) {
			return v
		}
		if start := d.of(v[0]); start != nil {
			return start.Concat(v[1:])
		}
	}
	return nil
}

// numberAsText leaves out what is rightly ordered as text, such as 2030-01-31, 09:00 and 0900.
var numberAsText = regexp.MustCompile(`^\s*[-+]?\p{Sc}?\s*(0|[1-9]\d*)([,.' ]\d+)*\s*$`)

// misfit finds, among the values that a path can lead to, text that is written like a number, or else
// anything that stands among numbers and is not one.
func (p *Program) misfit(path ast.Ref) (at ast.Ref, value *ast.Term) {
	// A path with no variable has one value, which comparisons.go judges.
	if path == nil || path.IsGround() {
		return nil, nil
	}
	meantAsNumbers := false
	eachAt(p.data, path[:1:1], path[1:], func(foundAt ast.Ref, found *ast.Term) {
		_, isNumber := found.Value.(ast.Number)
		text, _ := found.Value.(ast.String)
		meantAsNumbers = meantAsNumbers || isNumber || numberAsText.MatchString(string(text))
		if !isNumber && value == nil {
			at = foundAt.Copy()
			value = found
		}
	})
	if !meantAsNumbers {
		return nil, nil
	}
	return at, value
}

// eachAt visits what lies some steps below a value. A step that is a variable may be any.
func eachAt(value *ast.Term, at, steps ast.Ref, visit func(ast.Ref, *ast.Term)) {
	if value == nil {
		return
	}
	if len(steps) == 0 {
		visit(at, value)
		return
	}
	descend := func(key, part *ast.Term) { eachAt(part, append(at, key), steps[1:], visit) }
	if steps[0].IsGround() {
		descend(steps[0], value.Get(steps[0]))
		return
	}
	switch v := value.Value.(type) {
	case ast.Object:
		v.Foreach(descend)
	case *ast.Array:
		for i := range v.Len() {
			descend(ast.InternedTerm(i), v.Elem(i))
		}
	}
}
