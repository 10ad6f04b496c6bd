package policy

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// Kind is a set of JSON types. A Rego set counts as an array.
type Kind uint8

// The kinds.
const (
	KindNull Kind = 1 << iota
	KindBoolean
	KindNumber
	KindString
	KindArray
	KindObject
	KindAny = KindObject<<1 - 1
)

func (k Kind) String() string {
	var names []string
	for i, name := range []string{"null", "a boolean", "a number", "a string", "a list", "an object"} {
		if k&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}

// Shape is what is known of a value before any is seen. Nil knows nothing.
type Shape struct {
	Kind Kind
	// Fields are an object's declared fields. Unless Open is set it has no others.
	Fields map[string]Field
	Open   bool
	// Items is the shape of an array's elements.
	Items *Shape
	// Choices, if there are any, are the only texts that the value can be.
	Choices []string
}

// Field is a declared field of an object.
type Field struct {
	Shape    *Shape
	Optional bool
	// Caution, if set, is a warning for any rule that reads the field.
	Caution string
	// partial marks a field that only some of the actions behind a policy have.
	partial bool
}

// Kinds is what the value may be.
func (s *Shape) Kinds() Kind {
	if s == nil {
		return KindAny
	}
	return s.Kind
}

// Union is the shape of a value that has one of the given shapes.
func Union(shapes ...*Shape) *Shape {
	if len(shapes) == 1 {
		return shapes[0]
	}
	union := &Shape{Fields: map[string]Field{}}
	var items []*Shape
	fields := map[string][]*Shape{}
	objects := 0
	for _, shape := range shapes {
		if shape == nil {
			return nil
		}
		union.Kind |= shape.Kind
		if shape.Kind&KindArray != 0 {
			items = append(items, shape.Items)
		}
		if shape.Kind&KindObject != 0 {
			objects++
			union.Open = union.Open || shape.Open
		}
		for name, field := range shape.Fields {
			fields[name] = append(fields[name], field.Shape)
			union.Fields[name] = Field{Optional: field.Optional || union.Fields[name].Optional, Caution: cmp.Or(union.Fields[name].Caution, field.Caution)}
		}
	}
	for name, field := range maps.All(union.Fields) {
		field.Shape = Union(fields[name]...)
		field.partial = len(fields[name]) < objects
		union.Fields[name] = field
	}
	if !slices.ContainsFunc(shapes, func(shape *Shape) bool { return shape.Choices == nil }) {
		for _, shape := range shapes {
			union.Choices = append(union.Choices, shape.Choices...)
		}
		slices.Sort(union.Choices)
		union.Choices = slices.Compact(union.Choices)
	}
	if len(items) > 0 {
		union.Items = Union(items...)
	}
	return union
}
