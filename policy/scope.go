package policy

import (
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Scope names the values that an expression sees. They are decoded JSON, with numbers as json.Number,
// and nobody may change them. The nil scope is empty.
type Scope struct {
	name  string
	value any
	outer *Scope

	// Few expressions need the evaluator, so a value is converted for it only then, and only once.
	once  sync.Once
	input Input
	err   error
}

// With returns a scope in which one name is added or replaced.
func (s *Scope) With(name string, value any) *Scope {
	return &Scope{name: name, value: value, outer: s}
}

// At follows a name and then fields of objects.
func (s *Scope) At(path ...string) (value any, defined bool) {
	for s != nil && s.name != path[0] {
		s = s.outer
	}
	if s == nil {
		return nil, false
	}
	value = s.value
	for _, name := range path[1:] {
		fields, _ := value.(map[string]any)
		if value, defined = fields[name]; !defined {
			return nil, false
		}
	}
	return value, true
}

func (s *Scope) converted() (Input, error) {
	if s == nil {
		return Input{ast.ObjectTerm()}, nil
	}
	s.once.Do(func() {
		var outer Input
		if outer, s.err = s.outer.converted(); s.err != nil {
			return
		}
		fields := map[string]any{}
		outer.term.Value.(ast.Object).Foreach(func(name, value *ast.Term) { fields[string(name.Value.(ast.String))] = value.Value })
		fields[s.name] = s.value
		s.input, s.err = NewInput(fields)
	})
	return s.input, s.err
}
