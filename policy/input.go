package policy

import (
	"encoding/json"
	"maps"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Input is what a policy sees. It never changes, so it can be shared.
type Input struct {
	fields     map[string]any
	arithmetic Arithmetic
}

// Under returns the input for an evaluation under another arithmetic than Decimal.
func (in Input) Under(arithmetic Arithmetic) Input {
	in.arithmetic = arithmetic
	return in
}

// NewInput takes what encoding/json decodes, with numbers as json.Number. It refuses a number that is
// out of Rego's range.
func NewInput(fields map[string]any) (Input, error) {
	return Input{fields: fields}, checkNumbers(fields)
}

func checkNumbers(value any) error {
	switch v := value.(type) {
	case json.Number:
		_, err := ast.NumberChecked(string(v))
		return err
	case []any:
		for _, item := range v {
			if err := checkNumbers(item); err != nil {
				return err
			}
		}
	case map[string]any:
		for _, field := range v {
			if err := checkNumbers(field); err != nil {
				return err
			}
		}
	}
	return nil
}

// selection is the part of an input that some Rego can read. OPA's form of a value takes ten times the
// memory of its JSON, so only that part is converted, and only while it is being evaluated.
type selection struct {
	whole  bool
	fields map[string]*selection
}

// include adds all that lies under the fixed beginning of a path.
func (s *selection) include(path ast.Ref) {
	for _, step := range path {
		name, fixed := step.Value.(ast.String)
		if !fixed {
			break
		}
		if s.fields == nil {
			s.fields = map[string]*selection{}
		}
		if s.fields[string(name)] == nil {
			s.fields[string(name)] = &selection{}
		}
		s = s.fields[string(name)]
	}
	s.whole = true
}

// includeReads adds what the Rego reads of input, and of the variables that stand for its named fields.
func (s *selection) includeReads(rego any, names map[ast.Var]bool) {
	var visitor *ast.GenericVisitor
	visitor = ast.NewGenericVisitor(func(node any) bool {
		var ref ast.Ref
		switch v := node.(type) {
		case ast.Var:
			ref = ast.Ref{ast.NewTerm(v)}
		case ast.Ref:
			ref = v
		default:
			return false
		}
		root, isVar := ref[0].Value.(ast.Var)
		switch {
		case !isVar:
			return false
		case ref[0].Equal(ast.InputRootDocument):
			s.include(ref[1:])
		case names[root]:
			s.include(append(ast.Ref{ast.StringTerm(string(root))}, ref[1:]...))
		}
		for _, step := range ref[1:] {
			visitor.Walk(step)
		}
		return true
	})
	visitor.Walk(rego)
}

// of gives the selected part of a value, and shares it with the value.
func (s *selection) of(value any) any {
	fields, isObject := value.(map[string]any)
	if s.whole || !isObject {
		return value
	}
	selected := make(map[string]any, len(s.fields))
	for name, inner := range s.fields {
		if field, given := fields[name]; given {
			selected[name] = inner.of(field)
		}
	}
	return selected
}

func (s *selection) clone() *selection {
	copied := &selection{whole: s.whole, fields: maps.Clone(s.fields)}
	for name, inner := range copied.fields {
		copied.fields[name] = inner.clone()
	}
	return copied
}

// converted is the size that decoded JSON will have in OPA's form. Its text is shared, and so not in bytes.
func converted(value any) size {
	var s size
	s.addDecoded(value)
	return s
}

func (s *size) addDecoded(value any) {
	s.nodes++
	switch v := value.(type) {
	case []any:
		s.bytes += bytesPerArray + bytesPerItem*int64(len(v))
		for _, item := range v {
			s.addDecoded(item)
		}
	case map[string]any:
		s.bytes += bytesPerTable + (bytesPerEntry+bytesPerScalar)*int64(len(v))
		for name, field := range v {
			s.text += int64(len(name))
			s.addDecoded(field)
		}
	case string:
		s.bytes += bytesPerScalar
		s.text += int64(len(v))
	default:
		s.bytes += bytesPerScalar
	}
}
