package policy

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// plain gives the value of a term that only picks fields and puts them together, as most expressions in
// an action do. Starting the evaluator would cost many times as much. It is not sure wherever there is
// doubt, so every error is the evaluator's.
type plain func(*Scope) (value any, sure bool)

// plainOf returns nil for a term that needs the evaluator.
func plainOf(term *ast.Term, names []string) plain {
	switch v := term.Value.(type) {
	case ast.String, ast.Number, ast.Boolean, ast.Null:
		value, err := decoded(term)
		return func(*Scope) (any, bool) { return value, err == nil }
	case ast.Var:
		return plainPath(ast.Ref{term}, names)
	case ast.Ref:
		return plainPath(v, names)
	case *ast.Array:
		var items []*ast.Term
		v.Foreach(func(item *ast.Term) { items = append(items, item) })
		return joining(items, names, func(values []any) (any, bool) { return values, true })
	case ast.Object:
		return plainObject(v, names)
	case *ast.TemplateString:
		return plainTemplate(v, names)
	case ast.Call:
		if operator := v[0].String(); len(v) == 3 && (operator == ast.Equal.Name || operator == ast.NotEqual.Name) {
			return joining(v[1:], names, func(sides []any) (any, bool) {
				same, sure := equal(sides[0], sides[1])
				return same == (operator == ast.Equal.Name), sure
			})
		}
	}
	return nil
}

// equal leaves objects and arrays to the evaluator, which counts its work, and numbers that are spelt differently.
func equal(a, b any) (same, sure bool) {
	switch a.(type) {
	case nil, bool, string:
		return a == b, true
	case json.Number:
		return true, a == b
	}
	return false, false
}

// texts gives the terms as strings, if each is one.
func texts(terms []*ast.Term) (list []string, ok bool) {
	for _, term := range terms {
		text, ok := term.Value.(ast.String)
		if !ok {
			return nil, false
		}
		list = append(list, string(text))
	}
	return list, true
}

func plainPath(ref ast.Ref, names []string) plain {
	name, isVar := ref[0].Value.(ast.Var)
	fields, ok := texts(ref[1:])
	if !isVar || !ok || !slices.Contains(names, string(name)) {
		return nil
	}
	path := append([]string{string(name)}, fields...)
	return func(s *Scope) (any, bool) { return s.At(path...) }
}

// joining makes one value of those of some terms, if each of them is plain.
func joining(terms []*ast.Term, names []string, join func(values []any) (any, bool)) plain {
	parts := make([]plain, len(terms))
	for i, term := range terms {
		parts[i] = plainOf(term, names)
		if parts[i] == nil {
			return nil
		}
	}
	return func(s *Scope) (_ any, sure bool) {
		values := make([]any, len(parts))
		for i, part := range parts {
			values[i], sure = part(s)
			if !sure {
				return nil, false
			}
		}
		return join(values)
	}
}

func plainObject(object ast.Object, names []string) plain {
	var keyTerms, fields []*ast.Term
	object.Foreach(func(key, field *ast.Term) {
		keyTerms = append(keyTerms, key)
		fields = append(fields, field)
	})
	keys, ok := texts(keyTerms)
	if !ok {
		return nil
	}
	return joining(fields, names, func(values []any) (any, bool) {
		object := make(map[string]any, len(keys))
		for i, key := range keys {
			object[key] = values[i]
		}
		return object, true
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
	return joining(terms, names, func(values []any) (any, bool) {
		var text strings.Builder
		for _, value := range values {
			switch v := value.(type) {
			case string:
				text.WriteString(v)
			case json.Number:
				if hasExponent(string(v)) {
					return nil, false
				}
				text.WriteString(v.String())
			default:
				return nil, false
			}
		}
		return text.String(), true
	})
}
