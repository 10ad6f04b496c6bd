package policy

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/remit/remit/internal/suggest"
)

// allowed lists the builtins whose result depends on their arguments alone. It names each one, so
// that a new release of OPA adds none.
var allowed = strings.Fields(`
	assign eq equal neq lt lte gt gte plus minus mul div rem and or
	internal.member_2 internal.member_3 internal.template_string internal.print internal.test_case print trace
	abs ceil floor round numbers.range numbers.range_step bits.and bits.or bits.xor bits.negate bits.rsh
	count max min product sort sum intersection union
	array.concat array.flatten array.reverse array.slice
	object.filter object.get object.keys object.remove object.subset object.union object.union_n
	json.filter json.is_valid json.marshal json.marshal_with_options json.patch json.pointer_escape json.remove json.unmarshal
	concat contains endswith format_int indexof indexof_n lower replace split sprintf startswith substring upper
	strings.any_prefix_match strings.any_suffix_match strings.count strings.replace_n strings.reverse strings.split_n
	trim trim_left trim_prefix trim_right trim_space trim_suffix
	regex.find_all_string_submatch_n regex.find_n regex.is_valid regex.match regex.replace regex.split regex.template_match
	glob.match glob.quote_meta
	is_array is_boolean is_null is_number is_object is_set is_string to_number type_name
	base64.decode base64.encode base64.is_valid base64url.decode base64url.encode base64url.encode_no_pad hex.decode hex.encode
	urlquery.decode urlquery.decode_object urlquery.encode urlquery.encode_object uri.is_valid uri.parse uuid.parse
	time.add_date time.clock time.date time.diff time.format time.parse_duration_ns time.parse_ns time.parse_rfc3339_ns time.weekday
	crypto.md5 crypto.sha1 crypto.sha256
	net.cidr_contains net.cidr_contains_matches net.cidr_intersects net.cidr_is_valid
	semver.compare semver.is_valid units.parse units.parse_bytes graph.reachable walk
	rego.metadata.chain rego.metadata.rule`)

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
	case ast.BuiltinMap[name] != nil:
		return name + " is not among the builtins that Remit allows"
	}
	return "undefined function " + name + suggest.Hint(name, allowed)
}

// strictTemplate stands in for OPA's own, which prints an undefined value as "<undefined>".
// OPA lets no builtin be overridden, so compiled calls are pointed at this name instead.
const strictTemplate = "remit_template_string"

var ownBuiltins = map[string]*topdown.Builtin{strictTemplate: {
	Decl: &ast.Builtin{Name: strictTemplate, Decl: ast.InternalTemplateString.Decl},
	Func: func(call topdown.BuiltinContext, operands []*ast.Term, iter func(*ast.Term) error) error {
		// The compiler turns each {part} into the set of its values.
		if parts, ok := operands[0].Value.(*ast.Array); ok && parts.Until(isEmptySet) {
			return topdown.Halt{Err: fmt.Errorf("%w inside a template string%s", ErrUndefined, where(call.Location))}
		}
		return topdown.GetBuiltin(ast.InternalTemplateString.Name)(call, operands, iter)
	},
}}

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
