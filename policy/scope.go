package policy

// Scope names the values that an expression sees. They are decoded JSON, with numbers as json.Number,
// and nobody may change them. The nil scope is empty.
type Scope struct {
	name  string
	value any
	outer *Scope

	arithmetic Arithmetic
}

// With returns a scope in which one name is added or replaced.
func (s *Scope) With(name string, value any) *Scope {
	return &Scope{name: name, value: value, outer: s, arithmetic: s.Arithmetic()}
}

// Under returns the scope, which must not be empty, for expressions under another arithmetic.
func (s *Scope) Under(arithmetic Arithmetic) *Scope {
	changed := *s
	changed.arithmetic = arithmetic
	return &changed
}

// Arithmetic is what expressions in this scope calculate with.
func (s *Scope) Arithmetic() Arithmetic {
	if s == nil {
		return Decimal
	}
	return s.arithmetic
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
		value, defined = fields[name]
		if !defined {
			return nil, false
		}
	}
	return value, true
}

func (s *Scope) input() Input {
	fields := map[string]any{}
	input := Input{fields: fields, arithmetic: s.Arithmetic()}
	for ; s != nil; s = s.outer {
		if _, replaced := fields[s.name]; !replaced {
			fields[s.name] = s.value
		}
	}
	return input
}

// WithText returns a scope in which every string and key has been changed.
func (s *Scope) WithText(change func(string) string) *Scope {
	if s == nil {
		return nil
	}
	return s.outer.WithText(change).With(s.name, withText(s.value, change)).Under(s.arithmetic)
}

func withText(value any, change func(string) string) any {
	switch v := value.(type) {
	case string:
		return change(v)
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = withText(item, change)
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(v))
		for name, field := range v {
			fields[change(name)] = withText(field, change)
		}
		return fields
	}
	return value
}
