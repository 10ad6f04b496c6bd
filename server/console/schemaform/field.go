// Package schemaform turns a JSON Schema into a form, and what was typed in that form into JSON.
//
// [Parse] makes a tree of fields. [Field.Show] and [Field.Read] lay typed values over that tree and give
// a tree of controls for a template to draw. Read also gives the JSON, or puts a problem on each control
// that is wrong. The package does no input or output, and makes no markup.
//
// A control is named by its path: result.payee, result.address.city, result.lines.0.cents.
//
// Nothing is guessed. No answer is chosen in advance, an empty field is left out, and a number is taken
// only if it has one reading and loses no digit. What has no control of its own gets a box for JSON.
package schemaform

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remit/remit/internal/conform"
)

// Kind says what control a field gets.
type Kind string

// The kinds.
const (
	Line     Kind = "line"
	LongText Kind = "text"
	Date     Kind = "date"
	Integer  Kind = "integer"
	Decimal  Kind = "decimal"
	Choice   Kind = "choice"
	Object   Kind = "object"
	List     Kind = "list"
	JSON     Kind = "json"
)

const (
	// What lies deeper than maxDepth, or past maxFields, gets a box for JSON.
	maxDepth  = 6
	maxFields = 200
	// maxRows is the most rows of one list.
	maxRows = 100
	// maxLine is the largest maxLength that still gets a single line.
	maxLine = 200
	// maxHops bounds a chain of references.
	maxHops = 16
)

// Field is one place for a value.
type Field struct {
	Kind Kind
	// Title and Description are the schema's own words. Hint says what the field takes.
	Title, Description, Hint string
	// Keyboard is the inputmode that suits it, if one does.
	Keyboard string
	Options  []Option
	// Optional says that it may stay empty.
	Optional bool

	key string
	// nullIfEmpty is for a member that must be there, and may be null.
	nullIfEmpty bool
	members     []*Field
	item        *Field
	most        int
	// schema is nil in a field that no schema describes.
	schema *jsonschema.Schema
}

// Parse makes the field for a schema of an object.
func Parse(schema []byte) (*Field, error) {
	const address = "urn:remit:form"
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
	if err != nil {
		return nil, fmt.Errorf("reading the schema: %w", err)
	}
	compiler := conform.NewCompiler()
	if err := compiler.AddResource(address, document); err != nil {
		return nil, fmt.Errorf("reading the schema: %w", err)
	}
	compiled, err := compiler.Compile(address)
	if err != nil {
		return nil, fmt.Errorf("compiling the schema: %w", err)
	}
	root := (&parser{room: maxFields}).field(compiled)
	if root.Kind != Object {
		return root.AsJSON(), nil
	}
	return root, nil
}

// AsJSON is the same field as one box for JSON.
func (f *Field) AsJSON() *Field {
	return &Field{Kind: JSON, Title: f.Title, Description: f.Description, Hint: jsonHint(f.schema), schema: f.schema}
}

// As is the same field as a member of an object.
func (f *Field) As(key, title string, optional bool) *Field {
	member := *f
	member.key = key
	member.Title = title
	member.Optional = optional
	return &member
}

// ObjectOf groups fields that have been named with [Field.As].
func ObjectOf(members ...*Field) *Field { return &Field{Kind: Object, members: members} }

// ListOf repeats a field, at most so often.
func ListOf(item *Field, most int) *Field {
	most = min(most, maxRows)
	return &Field{Kind: List, item: item, most: most, Hint: fmt.Sprintf("Up to %d. An empty one is left out.", most)}
}

type parser struct {
	room int
	// path holds the schemas that are being unfolded, to stop at one that holds itself.
	path []*jsonschema.Schema
}

func (p *parser) field(schema *jsonschema.Schema) *Field {
	p.room--
	s := resolve(schema)
	f := &Field{Kind: JSON, Title: s.title, Description: s.description, nullIfEmpty: s.nullable, schema: schema}
	f.Options = optionsOf(s)
	switch {
	case len(f.Options) > 0:
		f.Kind = Choice
	case s.mixed:
	case s.typeName == "string":
		describeText(f, s.Schema)
	case s.typeName == "integer" || s.typeName == "number":
		describeNumber(f, s)
	case len(p.path) >= maxDepth || p.room <= len(s.Properties) || slices.Contains(p.path, s.Schema):
	case s.typeName == "object" && len(s.Properties) > 0:
		f.Kind = Object
		f.members = p.members(s.Schema)
	case s.typeName == "array" && s.Items2020 != nil && len(s.PrefixItems) == 0:
		p.list(f, s.Schema)
	}
	if f.Kind == JSON {
		f.Hint = jsonHint(schema)
	}
	return f
}

func (p *parser) inner(outer, schema *jsonschema.Schema) *Field {
	p.path = append(p.path, outer)
	f := p.field(schema)
	p.path = p.path[:len(p.path)-1]
	return f
}

// members puts the required ones first, as the schema lists them. That is the only order that JSON keeps.
func (p *parser) members(s *jsonschema.Schema) []*Field {
	var members []*Field
	seen := map[string]bool{}
	for _, key := range slices.Concat(s.Required, slices.Sorted(maps.Keys(s.Properties))) {
		if seen[key] {
			continue
		}
		seen[key] = true
		member := p.inner(s, cmp.Or(s.Properties[key], &jsonschema.Schema{}))
		required := slices.Contains(s.Required, key)
		member.key = key
		member.Title = cmp.Or(member.Title, titleOf(key))
		member.nullIfEmpty = member.nullIfEmpty && required
		member.Optional = member.nullIfEmpty || !required
		members = append(members, member)
	}
	return members
}

func (p *parser) list(f *Field, s *jsonschema.Schema) {
	f.Kind = List
	f.item = p.inner(s, s.Items2020)
	f.most = maxRows
	if s.MaxItems != nil {
		f.most = min(*s.MaxItems, maxRows)
	}
	f.Hint = fmt.Sprintf("Up to %d. An empty one is left out.", f.most)
	if s.MinItems != nil && *s.MinItems > 0 {
		f.Hint = fmt.Sprintf("From %d to %d. An empty one is left out.", *s.MinItems, f.most)
	}
}
