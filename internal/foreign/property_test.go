package foreign_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remit/remit/internal/foreign"
)

var seeds = flag.Uint64("seeds", 1000, "how many schemas to make up")

type object = map[string]any

var dialects = []string{
	"http://json-schema.org/draft-04/schema#", "http://json-schema.org/draft-06/schema#", "http://json-schema.org/draft-07/schema#",
	"https://json-schema.org/draft/2019-09/schema", "https://json-schema.org/draft/2020-12/schema",
}

// maker makes up schemas and values over a few names, so that they often meet.
type maker struct {
	*rand.Rand
	dialect int
}

func pick[T any](m *maker, choices ...T) T { return choices[m.IntN(len(choices))] }

func (m *maker) name() string { return pick(m, "a", "b", "c") }

func (m *maker) value(depth int) any {
	switch kind := m.IntN(4); {
	case depth == 0 || kind < 2:
		return pick[any](m, nil, true, 0, 1, 2, 2.5, "", "a", "b", "ab", "a@example.com")
	case kind == 2:
		return []any{m.value(depth - 1), m.value(depth - 1), m.value(0)}[:m.IntN(4)]
	}
	return m.fields(depth)
}

func (m *maker) fields(depth int) object {
	fields := object{}
	for range m.IntN(4) {
		fields[m.name()] = m.value(depth - 1)
	}
	return fields
}

// schema uses the keywords of every draft in each. It refers only from inside a field or an item, unless it may.
func (m *maker) schema(depth int, mayRefer bool) any {
	if m.dialect > 0 && m.IntN(12) == 0 {
		return m.IntN(2) == 0
	}
	schema := object{}
	for range 1 + m.IntN(3) {
		if depth > 0 && m.IntN(3) > 0 {
			m.addSubschemas(schema, depth-1, mayRefer)
		} else {
			m.addLimit(schema, mayRefer)
		}
	}
	return schema
}

func (m *maker) addLimit(schema object, mayRefer bool) {
	switch m.IntN(10) {
	case 0, 1:
		schema["type"] = pick[any](m, "object", "object", "array", "string", "integer", []any{"object", "null"})
	case 2:
		schema["required"] = []any{m.name()}
	case 3:
		schema[pick(m, "minLength", "maxLength", "minItems", "maxItems", "minContains", "maxContains", "maxProperties", "maximum")] = m.IntN(3)
	case 4:
		schema["pattern"] = pick(m, "^a", "b$", lookahead)
	case 5:
		schema["const"] = m.value(1)
	case 6:
		schema["format"] = "email"
	case 7:
		schema["minimum"] = 1
		schema["exclusiveMinimum"] = 1
		if m.dialect == 0 {
			schema["exclusiveMinimum"] = m.IntN(2) == 0
		}
	default:
		if mayRefer {
			schema["$ref"] = pick(m, "#", "#/definitions/x", "#/definitions/y", "#/properties/a")
		}
	}
}

func (m *maker) addSubschemas(schema object, depth int, mayRefer bool) {
	same := func() any { return m.schema(depth, mayRefer) }
	inner := func() any { return m.schema(depth, true) }
	switch m.IntN(12) {
	case 0, 1:
		schema["properties"] = object{m.name(): inner(), m.name(): inner()}
	case 2:
		schema["patternProperties"] = object{pick(m, "^a", lookahead): inner()}
	case 3:
		schema[pick(m, "additionalProperties", "unevaluatedProperties", "unevaluatedItems")] = pick(m, false, inner())
	case 4:
		schema[pick(m, "items", "contains", "propertyNames")] = inner()
	case 5:
		schema["prefixItems"] = []any{inner()}
		if m.dialect < 4 && m.IntN(4) > 0 {
			delete(schema, "prefixItems")
			schema["items"] = []any{inner(), inner()}
			schema["additionalItems"] = pick(m, false, inner())
		}
	case 6, 7, 8:
		schema[pick(m, "allOf", "anyOf", "oneOf")] = []any{same(), same()}
	case 9:
		schema["not"] = same()
	case 10:
		schema["if"] = same()
		schema[pick(m, "then", "else")] = same()
	default:
		schema[pick(m, "dependencies", "dependentSchemas")] = object{m.name(): same()}
		schema[pick(m, "dependencies", "dependentRequired")] = object{m.name(): []any{m.name()}}
	}
}

func (m *maker) document() string {
	top := object{"$schema": dialects[m.dialect], "type": "object", "definitions": object{"x": m.schema(2, false), "y": m.schema(1, false)}}
	m.addSubschemas(top, 2, false)
	top["properties"] = object{"a": m.schema(2, false), "b": m.schema(2, true)}
	encoded, _ := json.Marshal(top)
	return string(encoded)
}

// lookahead is a pattern that the server's engine has, and RE2 lacks.
const lookahead = "^(?!a)"

func serversEngine(pattern string) (jsonschema.Regexp, error) {
	if pattern == lookahead {
		pattern = "^([^a]|$)"
	}
	return regexp.Compile(pattern)
}

// The server here is a validator that reads the source under its own draft, and shares no code with Adapt.
func TestAnAdaptedSchemaTakesAllThatItsSourceDoesAndSaysIfItTakesMore(t *testing.T) {
	var taken, refusedAlike int
	for seed := range *seeds {
		m := &maker{Rand: rand.New(rand.NewPCG(seed, 0)), dialect: int(seed % 5)}
		source := m.document()
		compiler := jsonschema.NewCompiler()
		compiler.UseRegexpEngine(serversEngine)
		if err := compiler.AddResource("urn:server", decode(t, source)); err != nil {
			t.Fatal(err)
		}
		server, err := compiler.Compile("urn:server")
		if err != nil {
			t.Fatalf("seed %d: %v: %s", seed, err, source)
		}
		options := lenient
		if seed%7 == 0 {
			options = foreign.Options{Lenient: true, Room: m.IntN(600)}
		}
		a := adapt(t, source, options)
		for range 30 {
			call, _ := json.Marshal(m.fields(3))
			want := server.Validate(decode(t, string(call)))
			got := a.check(string(call))
			switch {
			case want == nil && got == nil:
				taken++
			case want != nil && got != nil:
				refusedAlike++
			case want == nil || len(a.notes) == 0:
				t.Fatalf("seed %d: of %s the server says %v, and Remit %v\n%s\n%s\n%s", seed, call, want, got, source, a.text, strings.Trim(fmt.Sprint(a.notes), "[]"))
			}
		}
	}
	t.Logf("%d calls were taken, and %d refused by both", taken, refusedAlike)
	if min(taken, refusedAlike) < int(*seeds) {
		t.Error("those are too few to show anything")
	}
}
