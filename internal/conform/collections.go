package conform

import (
	"crypto/sha256"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
)

// inside applies a schema to a field or an item.
func (c *checker) inside(step string, schema *jsonschema.Schema, value any, quiet bool) bool {
	clear(c.referredHere)
	c.path = append(c.path, step)
	fits := c.apply(schema, value, mode{quiet: quiet}).fits
	c.path = c.path[:len(c.path)-1]
	return fits
}

func (a *application) requireInside(step string, schema *jsonschema.Schema, value any) {
	if !a.settled() && !a.inside(step, schema, value, a.mode.quiet) {
		a.fits = false
	}
}

// namesOf gives an object's names in order, so that the steps counted are the same every time.
func (a *application) namesOf(object map[string]any) []string {
	a.meter.Step(int64(len(object)))
	names := slices.AppendSeq(make([]string, 0, len(object)), maps.Keys(object))
	slices.Sort(names)
	return names
}

func (a *application) fields(object map[string]any) {
	s := a.schema
	if s.Properties == nil && s.PatternProperties == nil && s.AdditionalProperties == nil && s.PropertyNames == nil && s.DependentSchemas == nil {
		return
	}
	var undeclared []string
	for _, name := range a.namesOf(object) {
		if a.settled() {
			return
		}
		declared := a.declaring(s, name)
		for _, schema := range declared {
			a.requireInside(name, schema, object[name])
		}
		if len(declared) == 0 {
			switch additional := s.AdditionalProperties.(type) {
			case *jsonschema.Schema:
				a.requireInside(name, additional, object[name])
			case bool:
				if !additional {
					undeclared = append(undeclared, name)
				}
			}
		}
		if s.PropertyNames != nil && !a.inside(name, s.PropertyNames, name, true) {
			a.fail(&kind.PropertyNames{Property: name})
		}
		a.requireAll(s.DependentSchemas[name])
	}
	if undeclared != nil {
		a.fail(&kind.AdditionalProperties{Properties: undeclared})
	}
}

// declaring lists the subschemas that a schema has for a field, by its name or by a pattern.
func (c *checker) declaring(s *jsonschema.Schema, name string) (schemas []*jsonschema.Schema) {
	if len(s.PatternProperties) > 0 && c.meter.Step(int64(len(s.PatternProperties))+c.parts[s].patterns.Steps(len(name))) {
		for pattern, schema := range s.PatternProperties {
			if pattern.MatchString(name) {
				schemas = append(schemas, schema)
			}
		}
		slices.SortFunc(schemas, byLocation)
	}
	if schema := s.Properties[name]; schema != nil {
		schemas = append(schemas, schema)
	}
	return schemas
}

func byLocation(a, b *jsonschema.Schema) int { return strings.Compare(a.Location, b.Location) }

func (a *application) unevaluatedFields(object map[string]any) {
	if a.schema.UnevaluatedProperties == nil || a.settled() {
		return
	}
	for _, name := range a.namesOf(object) {
		a.meter.Step(int64(len(a.evaluated)) / 8)
		evaluated := slices.ContainsFunc(a.evaluated, func(s *jsonschema.Schema) bool {
			return s.AdditionalProperties != nil || s != a.schema && s.UnevaluatedProperties != nil || len(a.declaring(s, name)) > 0
		})
		if !evaluated {
			a.requireInside(name, a.schema.UnevaluatedProperties, object[name])
		}
	}
}

func (a *application) items(array []any) {
	s := a.schema
	if s.UniqueItems && !a.settled() {
		a.unique(array)
	}
	for i, item := range array {
		schema := s.Items2020
		if i < len(s.PrefixItems) {
			schema = s.PrefixItems[i]
		}
		if schema == nil || a.settled() {
			break
		}
		a.requireInside(strconv.Itoa(i), schema, item)
	}
	if s.Contains != nil && !a.settled() {
		a.contains(array)
	}
}

// unique compares hashes of the items' JSON, which has sorted keys. The library compares items two by
// two wherever its own weaker hash collides.
func (a *application) unique(array []any) {
	seen := map[[sha256.Size]byte]int{}
	held := 64 * int64(len(array))
	defer a.meter.Release(held)
	a.meter.Hold(held)
	for i, item := range array {
		encoded, _ := json.Marshal(item) // it is decoded JSON
		if !a.meter.Step(2 + int64(len(encoded))/16) {
			return
		}
		sum := sha256.Sum256(encoded)
		if earlier, repeated := seen[sum]; repeated {
			a.fail(&kind.UniqueItems{Duplicates: [2]int{earlier, i}})
			return
		}
		seen[sum] = i
	}
}

func (a *application) contains(array []any) {
	s := a.schema
	var matched []int
	for i, item := range array {
		if a.inside(strconv.Itoa(i), s.Contains, item, true) {
			matched = append(matched, i)
		}
	}
	switch {
	case s.MinContains == nil && len(matched) == 0:
		a.lacks(array, matched, &kind.Contains{})
	case s.MinContains != nil && len(matched) < *s.MinContains:
		a.lacks(array, matched, &kind.MinContains{Got: matched, Want: *s.MinContains})
	}
	if s.MaxContains != nil && len(matched) > *s.MaxContains {
		a.fail(&kind.MaxContains{Got: matched, Want: *s.MaxContains})
	}
}

// lacks fails an array with too few items that fit contains. If others do not fit, it says why not.
func (a *application) lacks(array []any, matched []int, why jsonschema.ErrorKind) {
	if a.mode.quiet || len(matched) == len(array) {
		a.fail(why)
		return
	}
	for i, item := range array {
		a.requireInside(strconv.Itoa(i), a.schema.Contains, item)
	}
}

func (a *application) unevaluatedItems(array []any) {
	if a.schema.UnevaluatedItems == nil {
		return
	}
	for i, item := range array {
		if a.settled() || !a.meter.Step(1+int64(len(a.evaluated))/8) {
			return
		}
		step := strconv.Itoa(i)
		evaluated := slices.ContainsFunc(a.evaluated, func(s *jsonschema.Schema) bool {
			return s.Items2020 != nil || s != a.schema && s.UnevaluatedItems != nil || i < len(s.PrefixItems) ||
				s.Contains != nil && a.inside(step, s.Contains, item, true)
		})
		if !evaluated {
			a.requireInside(step, a.schema.UnevaluatedItems, item)
		}
	}
}
