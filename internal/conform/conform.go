// Package conform checks a value against a JSON Schema of draft 2020-12, with bounded work and memory.
//
// The jsonschema library compiles the schema, and checks each keyword that looks at one value: type,
// pattern, minimum and so on. Its way of applying subschemas cannot be used on an agent's params. It
// checks a value again for every branch that leads there, so two recursive branches double the work at
// each level; and it keeps an error for every failure.
//
// So this package applies the subschemas. It remembers what each reference made of each part of the
// value, which makes the work at most the size of the schema times that of the value. It keeps only the
// one fault that it will report. And it counts all that it does on an [effort.Meter].
//
// $dynamicRef, and the keywords of earlier drafts, are not applied: the caller must refuse such schemas.
package conform

import (
	"context"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remit/remit/internal/effort"
)

// Fault is one way in which a value does not fit.
type Fault struct {
	// Path leads from the whole value to the part that does not fit.
	Path []string
	Kind jsonschema.ErrorKind
}

// Schema is a prepared schema. It is safe for concurrent use.
type Schema struct {
	root  *jsonschema.Schema
	parts map[*jsonschema.Schema]*part
	queue effort.Queue
}

// part is what is prepared of one subschema.
type part struct {
	// assertions is the subschema with only the keywords that the library checks.
	assertions *jsonschema.Schema
	// patterns is the size of its regular expressions together.
	patterns effort.Pattern
	steps    int64
}

// Prepare makes a compiled schema ready. It fails if the schema's own patterns are too large.
func Prepare(root *jsonschema.Schema) (*Schema, error) {
	s := &Schema{root: root}
	err := s.queue.Run(context.Background(), func(meter *effort.Meter) error {
		s.parts = map[*jsonschema.Schema]*part{}
		s.prepare(meter, root)
		return nil
	})
	return s, err
}

func (s *Schema) prepare(meter *effort.Meter, schema *jsonschema.Schema) {
	if schema == nil || s.parts[schema] != nil {
		return
	}
	p := &part{assertions: assertionsOf(schema), steps: 2 + int64(len(schema.Required)+len(schema.DependentRequired))/16}
	if schema.Enum != nil {
		p.steps += int64(len(schema.Enum.Values)) / 16
	}
	patterns := slices.Collect(maps.Keys(schema.PatternProperties))
	if schema.Pattern != nil {
		patterns = append(patterns, schema.Pattern)
	}
	for _, pattern := range patterns {
		p.patterns.Instructions += meter.Pattern(pattern.String()).Instructions
	}
	s.parts[schema] = p

	additional, _ := schema.AdditionalProperties.(*jsonschema.Schema)
	for _, inner := range slices.Concat(
		[]*jsonschema.Schema{
			schema.Ref, schema.Not, schema.If, schema.Then, schema.Else, schema.PropertyNames, additional,
			schema.UnevaluatedProperties, schema.Items2020, schema.Contains, schema.UnevaluatedItems,
		},
		schema.AllOf, schema.AnyOf, schema.OneOf, schema.PrefixItems,
		slices.Collect(maps.Values(schema.Properties)),
		slices.Collect(maps.Values(schema.PatternProperties)),
		slices.Collect(maps.Values(schema.DependentSchemas)),
	) {
		s.prepare(meter, inner)
	}
}

func assertionsOf(s *jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{
		DraftVersion: s.DraftVersion, Location: s.Location,
		Bool: s.Bool, Types: s.Types, Enum: s.Enum, Const: s.Const, Format: s.Format,
		MinProperties: s.MinProperties, MaxProperties: s.MaxProperties, Required: s.Required, DependentRequired: s.DependentRequired,
		MinItems: s.MinItems, MaxItems: s.MaxItems,
		MinLength: s.MinLength, MaxLength: s.MaxLength, Pattern: s.Pattern,
		Minimum: s.Minimum, Maximum: s.Maximum, ExclusiveMinimum: s.ExclusiveMinimum, ExclusiveMaximum: s.ExclusiveMaximum, MultipleOf: s.MultipleOf,
	}
}

// Check returns nil if the value fits, and else the fault that comes first in the given order. The value
// is decoded JSON in which equal numbers are spelt alike. The error is from package effort, or ctx's.
func (s *Schema) Check(ctx context.Context, value any, order func(a, b Fault) int) (first *Fault, err error) {
	err = s.queue.Run(ctx, func(meter *effort.Meter) error {
		c := &checker{parts: s.parts, meter: meter, order: order}
		c.apply(s.root, value, mode{})
		first = c.first
		return nil
	})
	if err != nil {
		return nil, err
	}
	return first, nil
}
