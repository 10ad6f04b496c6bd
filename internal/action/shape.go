package action

import (
	"cmp"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/policy"
)

// maxShapes bounds the unfolding of a schema's references. Past it nothing is known, and nothing checked.
const maxShapes = 10_000

var kindsByType = map[string]policy.Kind{
	"null": policy.KindNull, "boolean": policy.KindBoolean, "integer": policy.KindNumber, "number": policy.KindNumber,
	"string": policy.KindString, "array": policy.KindArray, "object": policy.KindObject,
}

func shapeOf(schema *jsonschema.Schema) *policy.Shape {
	return (&unfolder{room: maxShapes}).shape(schema)
}

type unfolder struct {
	room int
	// path holds the schemas being unfolded, to stop at a recursive one.
	path []*jsonschema.Schema
}

func (u *unfolder) shape(schema *jsonschema.Schema) *policy.Shape {
	if u.room--; schema == nil || u.room < 0 || slices.Contains(u.path, schema) {
		return nil
	}
	u.path = append(u.path, schema)
	defer func() { u.path = u.path[:len(u.path)-1] }()

	shape := &policy.Shape{Fields: map[string]policy.Field{}, Open: isOpen(schema)}
	if schema.Types != nil {
		for _, name := range schema.Types.ToStrings() {
			shape.Kind |= kindsByType[name]
		}
	}
	shape.Kind = cmp.Or(shape.Kind, policy.KindAny)
	shape.Choices = choicesOf(schema)
	if len(schema.PrefixItems) == 0 {
		shape.Items = u.shape(schema.Items2020)
	}
	for name, property := range schema.Properties {
		shape.Fields[name] = policy.Field{Shape: u.shape(property), Optional: true}
	}
	if referred := u.include(shape, schema.Ref, true); referred != nil && !referred.Open && !admitsMore(schema) {
		shape.Open = false
	}
	for _, other := range schema.AllOf {
		u.include(shape, other, true)
	}
	for _, other := range append(slices.Collect(maps.Values(schema.DependentSchemas)), schema.If) {
		u.include(shape, other, false)
	}
	for _, branches := range [][]*jsonschema.Schema{schema.AnyOf, schema.OneOf, {schema.Then, schema.Else}} {
		u.includeOneOf(shape, branches)
	}
	for _, name := range schema.Required {
		shape.Fields[name] = policy.Field{Shape: shape.Fields[name].Shape}
	}
	return shape
}

// choicesOf lists the texts of an enum or a const, if it allows nothing else.
func choicesOf(schema *jsonschema.Schema) (texts []string) {
	var values []any
	if schema.Const != nil {
		values = []any{*schema.Const}
	} else if schema.Enum != nil {
		values = schema.Enum.Values
	}
	for _, value := range values {
		text, isText := value.(string)
		if !isText {
			return nil
		}
		texts = append(texts, text)
	}
	return texts
}

// includeOneOf adds the fields of branches, of which the value fits at least one. What all require is required.
func (u *unfolder) includeOneOf(shape *policy.Shape, branches []*jsonschema.Schema) {
	requiring := map[string]int{}
	for _, branch := range branches {
		other := u.include(shape, branch, false)
		if other == nil {
			continue
		}
		for name, field := range other.Fields {
			if !field.Optional {
				requiring[name]++
			}
			if requiring[name] == len(branches) {
				shape.Fields[name] = policy.Field{Shape: shape.Fields[name].Shape}
			}
		}
	}
}

// include adds the fields that another schema declares for the same value: always, or only in some cases.
// It returns that schema's own shape.
func (u *unfolder) include(shape *policy.Shape, schema *jsonschema.Schema, always bool) *policy.Shape {
	if schema == nil {
		return nil
	}
	other := u.shape(schema)
	if other == nil {
		shape.Open = true
		return nil
	}
	shape.Open = shape.Open || admitsMore(schema)
	if always {
		shape.Kind &= other.Kind
		shape.Items = cmp.Or(shape.Items, other.Items)
		if shape.Choices == nil {
			shape.Choices = other.Choices
		}
	}
	for name, field := range other.Fields {
		known, ok := shape.Fields[name]
		if !ok {
			known.Optional = true
		}
		if always {
			known = policy.Field{Shape: cmp.Or(known.Shape, field.Shape), Optional: known.Optional && field.Optional}
		}
		shape.Fields[name] = known
	}
	return other
}

func isOpen(schema *jsonschema.Schema) bool {
	return admitsMore(schema) || schema.AdditionalProperties == nil && schema.UnevaluatedProperties == nil
}

// admitsMore reports whether a schema says that fields other than its properties are welcome.
func admitsMore(schema *jsonschema.Schema) bool {
	rest := schema.UnevaluatedProperties
	return len(schema.PatternProperties) > 0 ||
		schema.AdditionalProperties != nil && schema.AdditionalProperties != false ||
		rest != nil && (rest.Bool == nil || *rest.Bool)
}

// The shapes of what Remit itself supplies.
var (
	textShape   = &policy.Shape{Kind: policy.KindString}
	numberShape = &policy.Shape{Kind: policy.KindNumber}
	textsShape  = &policy.Shape{Kind: policy.KindArray, Items: textShape}
	kindShape   = &policy.Shape{Kind: policy.KindString, Choices: []string{string(authority.Agent), string(authority.Human), string(authority.Service)}}
	openShape   = &policy.Shape{Kind: policy.KindObject, Open: true}

	responseShape = objectShape(map[string]*policy.Shape{"status": numberShape, "headers": openShape, "links": openShape, "body": nil})
	proposerShape = objectShape(map[string]*policy.Shape{"id": textShape, "kind": kindShape, "groups": textsShape, "root": textShape})
)

func objectShape(fields map[string]*policy.Shape) *policy.Shape {
	shape := &policy.Shape{Kind: policy.KindObject, Fields: map[string]policy.Field{}}
	for name, field := range fields {
		shape.Fields[name] = policy.Field{Shape: field}
	}
	return shape
}
