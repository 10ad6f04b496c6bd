package policy

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/internal/suggest"
)

// ErrNotBoolean says that a condition gave something other than true or false.
var ErrNotBoolean = errors.New("it is neither true nor false")

// Expr is a compiled expression. It sees the values of a scope by their bare names.
//
// Rego's own not, and and or treat undefined as false. Here they are evaluated in Go, over operands
// that must each be true or false, so that a missing field is never taken for an answer.
type Expr struct {
	// A leaf has a term, its query and perhaps a shorter way; any other has an operator and operands.
	term  *ast.Term
	query *query
	plain plain

	operator string
	operands []*Expr

	uses []string
}

// Expr compiles an expression that may read the given names.
func (p *Program) Expr(source string, names []string) (*Expr, error) {
	key := strings.Join(names, " ") + "\n" + source
	if expr := p.exprs[key]; expr != nil {
		return expr, nil
	}
	body, err := ast.ParseBodyWithOpts(source, ast.ParserOptions{
		Capabilities: capabilities(), FutureKeywords: []string{"and", "or"}, SkipRules: true,
	})
	if err != nil {
		return nil, fmt.Errorf("this is not a Rego expression: %s%s", problemsOf("", err)[0].Message, quotingHint)
	}
	ast.WalkWiths(body, func(*ast.With) bool {
		err = errStatement
		return true
	})
	if err != nil {
		return nil, err
	}
	expr, err := p.conjunction(body, names)
	if err != nil {
		return nil, err
	}
	p.exprs[key] = expr
	return expr, nil
}

const quotingHint = ` (fixed text needs quotes of its own, as in '"text"' or $"text {params.x}")`

func (p *Program) conjunction(body ast.Body, names []string) (*Expr, error) {
	if len(body) == 0 {
		return nil, errors.New("the expression is empty")
	}
	if len(body) > 1 {
		return p.combine("and", names, body[:1], body[1:])
	}
	expr := body[0]
	if expr.Negated {
		return p.combine("not", names, ast.Body{expr.Complement()})
	}
	switch terms := expr.Terms.(type) {
	case *ast.Not:
		return p.combine("not", names, terms.Body)
	case *ast.LogicalAnd:
		return p.combine("and", names, terms.Lhs, terms.Rhs)
	case *ast.LogicalOr:
		return p.combine("or", names, terms.Lhs, terms.Rhs)
	case *ast.Term:
		return p.leaf(terms, names)
	case []*ast.Term:
		if expr.IsEquality() || expr.IsAssignment() {
			return nil, errors.New("an expression cannot assign; to compare, write ==")
		}
		return p.leaf(ast.CallTerm(terms...).SetLocation(expr.Location), names)
	}
	return nil, errStatement
}

var errStatement = errors.New("some, every and with need a function in a .rego file; call it here as data.PACKAGE.NAME(...)")

func (p *Program) combine(operator string, names []string, bodies ...ast.Body) (*Expr, error) {
	expr := &Expr{operator: operator}
	for _, body := range bodies {
		operand, err := p.conjunction(body, names)
		if err != nil {
			return nil, err
		}
		expr.operands = append(expr.operands, operand)
		expr.uses = append(expr.uses, operand.uses...)
	}
	return expr, nil
}

func (p *Program) leaf(term *ast.Term, names []string) (*Expr, error) {
	expr := &Expr{term: term, plain: plainOf(term, names)}
	ast.WalkVars(term, func(v ast.Var) bool {
		if name := string(v); slices.Contains(names, name) && !expr.Uses(name) {
			expr.uses = append(expr.uses, name)
		}
		return false
	})
	reads := p.readsOf(term, expr.uses)
	var prelude []*ast.Expr
	for _, name := range expr.uses {
		prelude = append(prelude, ast.Equality.Expr(ast.VarTerm(name), ast.RefTerm(ast.InputRootDocument, ast.StringTerm(name))))
	}
	for i, ref := range comprehended(term, expr.uses) {
		prelude = append(prelude, ast.Equality.Expr(ast.VarTerm(fmt.Sprint("__defined", i)), ast.NewTerm(ref)))
	}
	var err error
	expr.query, err = p.prepare(term, prelude...)
	if err != nil {
		return nil, explainExpr(err, names)
	}
	meterCollections(expr.query.body)
	expr.query.reads = reads
	return expr, nil
}

// readsOf is what an expression can read of its scope, itself or through the program's rules.
func (p *Program) readsOf(term *ast.Term, names []string) *selection {
	reads := &selection{}
	if callsRules(term) {
		reads = p.reads.clone()
	}
	variables := map[ast.Var]bool{}
	for _, name := range names {
		variables[ast.Var(name)] = true
	}
	reads.includeReads(term, variables)
	return reads
}

func callsRules(term *ast.Term) (calls bool) {
	ast.WalkVars(term, func(v ast.Var) bool {
		calls = calls || v.Equal(ast.DefaultRootDocument.Value)
		return calls
	})
	return calls
}

// comprehended lists the fixed paths that comprehensions read. They are read outside too, because
// a comprehension over something undefined is merely empty: no records, or a sum of zero.
func comprehended(term *ast.Term, names []string) (refs []ast.Ref) {
	ast.WalkTerms(term, func(inner *ast.Term) bool {
		if !ast.IsComprehension(inner.Value) {
			return false
		}
		ast.WalkRefs(inner, func(ref ast.Ref) bool {
			if slices.Contains(names, ref[0].String()) {
				refs = append(refs, ref.GroundPrefix())
			}
			return false
		})
		return true
	})
	return refs
}

var unbound = regexp.MustCompile(`^var (\w+) is (?:unsafe|undeclared)`)

func explainExpr(err error, names []string) error {
	problems := problemsOf("", err)
	slices.SortFunc(problems, func(a, b Problem) int { return strings.Compare(a.Message, b.Message) })
	for _, problem := range problems {
		if found := unbound.FindStringSubmatch(problem.Message); found != nil && !strings.HasPrefix(found[1], "__") {
			if suggest.Closest(found[1], names) != "" {
				return fmt.Errorf("unknown name %q%s", found[1], suggest.Hint(found[1], names))
			}
			return fmt.Errorf("unknown name %q; this expression sees %s%s", found[1], strings.Join(names, ", "), quotingHint)
		}
	}
	return errors.New(problems[0].Message)
}

// Uses reports whether the expression mentions name.
func (e *Expr) Uses(name string) bool { return slices.Contains(e.uses, name) }

// Keys gives the keys of the object that the expression makes, and reports whether they are all written out.
func (e *Expr) Keys() (keys []string, fixed bool) {
	if e.term == nil {
		return nil, false
	}
	object, ok := e.term.Value.(ast.Object)
	if !ok {
		return nil, false
	}
	return texts(object.Keys())
}

// SameThrough reports whether the expression is sure to give what other does, if the variable name holds
// the object that via makes. It goes by their text, so false proves nothing.
func (e *Expr) SameThrough(name string, via, other *Expr) bool {
	if e.term == nil || via.term == nil || other.term == nil {
		return false
	}
	object, written := via.term.Value.(ast.Object)
	if !written {
		return false
	}
	whole := true
	replaced := e.term.Copy()
	ast.WalkTerms(replaced, func(term *ast.Term) bool {
		ref, isRef := term.Value.(ast.Ref)
		switch {
		case isRef && len(ref) == 2 && ref[0].Equal(ast.VarTerm(name)) && object.Get(ref[1]) != nil:
			term.Value = object.Get(ref[1]).Value
			return true
		case term.Equal(ast.VarTerm(name)):
			whole = false
		}
		return false
	})
	return whole && replaced.String() == other.term.String()
}

// Eval returns the expression's one value as decoded JSON, which may share parts with the scope.
// Undefined is ErrUndefined.
func (e *Expr) Eval(ctx context.Context, scope *Scope) (_ any, err error) {
	defer survive(&err)
	if e.plain != nil {
		if value, sure := e.plain(scope); sure {
			return value, nil
		}
	}
	if e.query != nil {
		return e.query.eval(ctx, scope.input())
	}
	first, err := e.operands[0].Bool(ctx, scope)
	switch {
	case err != nil:
		return nil, err
	case e.operator == "not":
		return !first, nil
	case first == (e.operator == "or"):
		return first, nil
	}
	return e.operands[1].Bool(ctx, scope)
}

// Bool evaluates a condition.
func (e *Expr) Bool(ctx context.Context, scope *Scope) (bool, error) {
	value, err := e.Eval(ctx, scope)
	if err != nil {
		return false, err
	}
	truth, ok := value.(bool)
	if !ok {
		return false, ErrNotBoolean
	}
	return truth, nil
}
