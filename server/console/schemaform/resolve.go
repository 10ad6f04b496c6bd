package schemaform

import (
	"cmp"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// resolved is the schema that gives a value its shape, with what was gathered on the way to it.
type resolved struct {
	*jsonschema.Schema
	title, description string
	// typeName is empty unless there is exactly one type other than null.
	typeName string
	nullable bool
	// mixed says that other schemas add to its shape, so that controls made from it alone could mislead.
	mixed bool
}

// resolve looks through references, and through the wrappers that generators put around them.
func resolve(s *jsonschema.Schema) resolved {
	var r resolved
	for range maxHops {
		r.Schema = s
		r.title = cmp.Or(r.title, s.Title)
		r.description = cmp.Or(r.description, s.Description)
		inner, nullable := unwrap(s)
		if inner == nil {
			break
		}
		r.nullable = r.nullable || nullable
		s = inner
	}
	types := typesOf(r.Schema)
	r.nullable = r.nullable || slices.Contains(types, "null")
	types = slices.DeleteFunc(types, func(name string) bool { return name == "null" })
	if len(types) == 1 {
		r.typeName = types[0]
	}
	if r.typeName == "object" || r.typeName == "array" {
		r.mixed = r.Ref != nil || slices.ContainsFunc(branchesOf(r.Schema), func(b *jsonschema.Schema) bool { return r.addsTo(b) })
	}
	return r
}

// addsTo reports whether a branch may bring members that the schema itself does not declare.
func (r resolved) addsTo(branch *jsonschema.Schema) bool {
	for key := range branch.Properties {
		if r.Properties[key] == nil {
			return true
		}
	}
	return branch.Ref != nil || len(branchesOf(branch)) > 0
}

func branchesOf(s *jsonschema.Schema) []*jsonschema.Schema {
	branches := slices.Concat(s.AllOf, s.AnyOf, s.OneOf, []*jsonschema.Schema{s.Then, s.Else})
	for _, dependent := range s.DependentSchemas {
		branches = append(branches, dependent)
	}
	return slices.DeleteFunc(branches, func(b *jsonschema.Schema) bool { return b == nil })
}

// unwrap gives the one schema that s stands for, or nil if s has a shape of its own.
func unwrap(s *jsonschema.Schema) (inner *jsonschema.Schema, nullable bool) {
	if len(s.Properties) > 0 || s.Items2020 != nil || s.Enum != nil || s.Const != nil {
		return nil, false
	}
	branches := branchesOf(s)
	either := slices.Concat(s.AnyOf, s.OneOf)
	switch {
	case s.Ref != nil && len(branches) == 0:
		return s.Ref, false
	case s.Ref != nil:
		return nil, false
	case len(branches) == 1 && len(s.AllOf)+len(either) == 1:
		return branches[0], false
	case len(branches) == 2 && len(either) == 2 && isNull(either[0]):
		return either[1], true
	case len(branches) == 2 && len(either) == 2 && isNull(either[1]):
		return either[0], true
	}
	return nil, false
}

func isNull(s *jsonschema.Schema) bool { return slices.Equal(typesOf(s), []string{"null"}) }

// typesOf takes a schema that has properties and no type for that of an object, as bundles often write it.
func typesOf(s *jsonschema.Schema) []string {
	switch {
	case s.Types != nil:
		return s.Types.ToStrings()
	case len(s.Properties) > 0:
		return []string{"object"}
	}
	return nil
}
