package policy

import (
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// plain gives the value of a term that only picks fields and puts them together, as most expressions in
// an action do. Starting the evaluator would cost many times as much. It gives nil wherever there is
// doubt, so every error is the evaluator's.
type plain func(input *ast.Term) *ast.Term

// plainOf returns nil for a term that needs the evaluator.
func plainOf(term *ast.Term, names []string) plain {
	switch v := term.Value.(type) {
	case ast.String, ast.Number, ast.Boolean, ast.Null:
		return func(*ast.Term) *ast.Term { return term }
	case ast.Var:
		return plainPath(ast.Ref{term}, names)
	case ast.Ref:
		return plainPath(v, names)
	case *ast.Array:
		var items []*ast.Term
		v.Foreach(func(item *ast.Term) { items = append(items, item) })
		return joining(items, names, func(values []*ast.Term) *ast.Term { return ast.ArrayTerm(values...) })
	case ast.Object:
		return plainObject(v, names)
	case *ast.TemplateString:
		return plainTemplate(v, names)
	case ast.Call:
		if operator := v[0].String(); len(v) == 3 && (operator == ast.Equal.Name || operator == ast.NotEqual.Name) {
			return joining(v[1:], names, func(sides []*ast.Term) *ast.Term {
				return ast.InternedTerm(sides[0].Equal(sides[1]) == (operator == ast.Equal.Name))
			})
		}
	}
	return nil
}

func isNotString(term *ast.Term) bool {
	_, ok := term.Value.(ast.String)
	return !ok
}

func plainPath(ref ast.Ref, names []string) plain {
	name, ok := ref[0].Value.(ast.Var)
	if !ok || !slices.Contains(names, string(name)) || slices.ContainsFunc(ref[1:], isNotString) {
		return nil
	}
	path := append([]*ast.Term{ast.StringTerm(string(name))}, ref[1:]...)
	return func(at *ast.Term) *ast.Term {
		for _, key := range path {
			object, ok := at.Value.(ast.Object)
			if !ok {
				return nil
			}
			if at = object.Get(key); at == nil {
				return nil
			}
		}
		return at
	}
}

// joining makes one value of those of some terms, if each of them is plain.
func joining(terms []*ast.Term, names []string, join func(values []*ast.Term) *ast.Term) plain {
	parts := make([]plain, len(terms))
	for i, term := range terms {
		if parts[i] = plainOf(term, names); parts[i] == nil {
			return nil
		}
	}
	return func(input *ast.Term) *ast.Term {
		values := make([]*ast.Term, len(parts))
		for i, part := range parts {
			if values[i] = part(input); values[i] == nil {
				return nil
			}
		}
		return join(values)
	}
}

func plainObject(object ast.Object, names []string) plain {
	var keys, fields []*ast.Term
	object.Foreach(func(key, field *ast.Term) { keys, fields = append(keys, key), append(fields, field) })
	if slices.ContainsFunc(keys, isNotString) {
		return nil
	}
	return joining(fields, names, func(values []*ast.Term) *ast.Term {
		items := make([][2]*ast.Term, len(keys))
		for i, key := range keys {
			items[i] = ast.Item(key, values[i])
		}
		return ast.ObjectTerm(items...)
	})
}

func plainTemplate(template *ast.TemplateString, names []string) plain {
	terms := make([]*ast.Term, len(template.Parts))
	for i, part := range template.Parts {
		if expr, ok := part.(*ast.Expr); ok && !expr.Negated {
			terms[i], _ = expr.Terms.(*ast.Term)
		} else {
			terms[i], _ = part.(*ast.Term)
		}
		if terms[i] == nil {
			return nil
		}
	}
	return joining(terms, names, func(values []*ast.Term) *ast.Term {
		var text strings.Builder
		for _, value := range values {
			switch v := value.Value.(type) {
			case ast.String:
				text.WriteString(string(v))
			case ast.Number:
				text.WriteString(v.String())
			default:
				return nil
			}
		}
		return ast.StringTerm(text.String())
	})
}
