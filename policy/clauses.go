package policy

import (
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Clause is one of the things that a condition asks for.
type Clause struct {
	// Paths are what it reads of the expression's names, such as record.metadata.id or intent_id.
	Paths []string
	// Inner are the names of the fields that its functions read, of whatever value.
	Inner []string
	// Measures says that it orders two values, or calculates with a time or an amount.
	Measures bool
}

// Alternatives splits a condition at each outer or, and each of those parts at each and. A comparison of
// two lists or objects that are written out has a clause for each pair.
func (e *Expr) Alternatives() [][]Clause {
	if e.operator == "or" {
		return slices.Concat(e.operands[0].Alternatives(), e.operands[1].Alternatives())
	}
	return [][]Clause{e.clauses()}
}

func (e *Expr) clauses() (clauses []Clause) {
	for _, operand := range e.operands {
		clauses = append(clauses, operand.clauses()...)
	}
	switch {
	case e.term != nil:
		for _, terms := range pairsOf(e.term) {
			clauses = append(clauses, e.clause(terms))
		}
	case e.operator != "and":
		var whole Clause
		for _, part := range clauses {
			whole.Paths = append(whole.Paths, part.Paths...)
			whole.Inner = append(whole.Inner, part.Inner...)
			whole.Measures = whole.Measures || part.Measures
		}
		return []Clause{whole}
	}
	return clauses
}

// pairsOf gives the terms that [a, b] == [c, d] compares, pair by pair. Any other term stays whole.
func pairsOf(term *ast.Term) (pairs [][]*ast.Term) {
	if call, ok := term.Value.(ast.Call); ok && call[0].String() == ast.Equal.Name {
		left := membersOf(call[1].Value)
		right := membersOf(call[2].Value)
		for at := range min(len(left), len(right)) {
			pairs = append(pairs, []*ast.Term{left[at], right[at]})
		}
	}
	if pairs == nil {
		return [][]*ast.Term{{term}}
	}
	return pairs
}

func (e *Expr) clause(terms []*ast.Term) Clause {
	var c Clause
	program := e.query.program
	for _, term := range terms {
		ast.WalkTerms(term, func(term *ast.Term) bool {
			if call, ok := term.Value.(ast.Call); ok {
				c.Measures = c.Measures || measures(call[0].String())
			}
			path := pathOf(term)
			if len(path) == 0 || !e.Uses(path[0]) {
				return false
			}
			c.Paths = append(c.Paths, strings.Join(path, "."))
			return true
		})
		for _, rule := range program.reachable(program.rulesIn(term)) {
			ast.WalkRefs(rule, func(ref ast.Ref) bool {
				// The compiler has renamed every argument and local variable.
				if variable, _ := ref[0].Value.(ast.Var); variable.IsGenerated() {
					c.Inner = append(c.Inner, textsOf(ref[1:])...)
				}
				return false
			})
		}
	}
	return c
}

func measures(builtin string) bool {
	order, compares := relations[builtin]
	return compares && order != same && order != different || strings.HasPrefix(builtin, "time.") || strings.HasPrefix(builtin, "money.")
}

// pathOf reads a.b.c, and object.get(a, ["b", "c"], ...), as a variable and the names of fields.
func pathOf(term *ast.Term) []string {
	switch value := term.Value.(type) {
	case ast.Var:
		return []string{string(value)}
	case ast.Ref:
		if start := pathOf(value[0]); start != nil && value.IsGround() {
			return append(start, textsOf(value[1:])...)
		}
	case ast.Call:
		if value[0].String() != ast.ObjectGet.Name || !ast.IsConstant(value[2].Value) {
			return nil
		}
		if start := pathOf(value[1]); start != nil {
			return append(start, textsOf(slices.Concat(membersOf(value[2].Value), value[2:3]))...)
		}
	}
	return nil
}

func textsOf(terms []*ast.Term) (texts []string) {
	for _, term := range terms {
		if text, isText := term.Value.(ast.String); isText {
			texts = append(texts, string(text))
		}
	}
	return texts
}
