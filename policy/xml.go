package policy

import (
	"encoding/xml"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/topdown/builtins"
	"github.com/open-policy-agent/opa/v1/types"
)

// registerXML adds xml.escape, which makes text safe between tags and within an attribute's quotes.
func registerXML() {
	const name = "xml.escape"
	ast.RegisterBuiltin(&ast.Builtin{Name: name, Decl: types.NewFunction(types.Args(types.S), types.S)})
	topdown.RegisterBuiltinFunc(name, func(_ topdown.BuiltinContext, operands []*ast.Term, iter func(*ast.Term) error) error {
		text, err := builtins.StringOperand(operands[0].Value, 1)
		if err != nil {
			return err
		}
		var escaped strings.Builder
		_ = xml.EscapeText(&escaped, []byte(text)) // a Builder takes everything
		// EscapeText puts this in place of what XML cannot hold, such as a NUL.
		const replacement = "\uFFFD"
		if strings.Count(escaped.String(), replacement) != strings.Count(string(text), replacement) {
			return builtins.NewOperandErr(1, "holds a character that XML cannot")
		}
		return iter(ast.StringTerm(escaped.String()))
	})
}
