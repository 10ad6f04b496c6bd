package policy

import "github.com/open-policy-agent/opa/v1/ast"

// SoughtIn lists each fixed text for which the expression asks `TEXT in path`.
func (e *Expr) SoughtIn(path string) (sought []string) {
	for _, operand := range e.operands {
		sought = append(sought, operand.SoughtIn(path)...)
	}
	if e.term == nil {
		return sought
	}
	ast.WalkTerms(e.term, func(term *ast.Term) bool {
		call, ok := term.Value.(ast.Call)
		if !ok || len(call) != 3 || call[0].String() != ast.Member.Name || call[2].String() != path {
			return false
		}
		if text, ok := call[1].Value.(ast.String); ok {
			sought = append(sought, string(text))
		}
		return false
	})
	return sought
}
