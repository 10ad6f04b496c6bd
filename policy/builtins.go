package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/remit/remit/internal/suggest"
)

// allowed names the builtins that Rego may call.
var allowed = slices.Sorted(maps.Keys(costs))

var capabilities = sync.OnceValue(func() *ast.Capabilities {
	c := ast.CapabilitiesForThisVersion()
	c.Builtins = slices.DeleteFunc(c.Builtins, func(b *ast.Builtin) bool { return !slices.Contains(allowed, b.Name) })
	c.AllowNet = []string{}
	return c
})

func explainFunction(name string) string {
	switch {
	case name == "time.now_ns":
		return "time.now_ns is not available, because a decision must replay; use time.parse_rfc3339_ns(input.now)"
	case oldCosts[name] != nil:
		return name + " exists only in Rego's old syntax (v0); " + `replace it, or put {"rego_version": 0} in a .manifest at the top of the bundle`
	case ast.BuiltinMap[name] != nil:
		return name + " is not among the builtins that Remit allows"
	}
	return "undefined function " + name + suggest.Hint(name, allowed)
}

// strictTemplate stands in for OPA's own, which prints an undefined value as "<undefined>".
// Compiled calls are pointed at this name, so that OPA's own stays as it is for any other user.
const strictTemplate = "remit_template_string"

var ownBuiltins = map[string]*topdown.Builtin{
	strictTemplate: strictTemplateBuiltin,
	keepForNow:     keeper(keepForNow, comprehensionPile),
	keepForGood:    keeper(keepForGood, lastingPile),
}

var strictTemplateBuiltin = &topdown.Builtin{
	Decl: &ast.Builtin{Name: strictTemplate, Decl: ast.InternalTemplateString.Decl},
	Func: func(call topdown.BuiltinContext, operands []*ast.Term, iter func(*ast.Term) error) error {
		// The compiler turns each {part} into the set of its values.
		if parts, ok := operands[0].Value.(*ast.Array); ok && parts.Until(isEmptySet) {
			return topdown.Halt{Err: fmt.Errorf("%w inside a template string%s", ErrUndefined, where(call.Location))}
		}
		return topdown.GetBuiltin(ast.InternalTemplateString.Name)(call, operands, iter)
	},
}

// ErrUndefined says that an expression read something that is not there.
var ErrUndefined = errors.New("a value is undefined")

func isEmptySet(term *ast.Term) bool {
	set, ok := term.Value.(ast.Set)
	return ok && set.Len() == 0
}

func where(at *ast.Location) string {
	if at == nil || at.File == "" {
		return ""
	}
	return fmt.Sprintf(" at %s:%d", at.File, at.Row)
}

func useStrictTemplates(compiled any) {
	ast.WalkExprs(compiled, func(expr *ast.Expr) bool {
		if operator(expr) == ast.InternalTemplateString.Name {
			expr.Terms = append([]*ast.Term{ast.RefTerm(ast.VarTerm(strictTemplate))}, expr.Operands()...)
		}
		return false
	})
}

// operator is the name of the function that expr calls, or "".
func operator(expr *ast.Expr) string {
	if !expr.IsCall() {
		return ""
	}
	return expr.Operator().String()
}
