package bundle

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/topology"
	"github.com/remit/remit/policy"
)

// sectionSpecs gives the struct that each section's declarations are decoded into.
var sectionSpecs = map[string]reflect.Type{
	teamsKey:     reflect.TypeFor[teamSpec](),
	"issuers":    reflect.TypeFor[issuerSpec](),
	"principals": reflect.TypeFor[principalSpec](),
	"units":      reflect.TypeFor[unitSpec](),
	"targets":    reflect.TypeFor[targetSpec](),
	"artefacts":  reflect.TypeFor[artefactSpec](),
	"topologies": reflect.TypeFor[topology.Topology](),
	"actions":    reflect.TypeFor[action.Spec](),
	"grants":     reflect.TypeFor[grantSpec](),
	"witnesses":  reflect.TypeFor[Witness](),
	"notify":     reflect.TypeFor[action.HookSpec](),
}

// schema is a JSON Schema.
type schema map[string]any

// Schemas gives the JSON Schemas for editors by name: bundle, scenarios and input. They are made from the
// structs that the loader fills, so a new key needs no further work.
func Schemas() map[string][]byte {
	properties := schema{}
	for _, section := range sections {
		properties[section.key] = schema{}
		if spec := sectionSpecs[section.key]; spec != nil {
			properties[section.key] = schema{"type": []string{"object", "null"}, "additionalProperties": schemaOf(spec)}
		}
	}
	properties["changes"] = schemaOf(reflect.TypeFor[changesSpec]())
	return map[string][]byte{
		"bundle":    publish("A YAML file of a Remit bundle", schema{"type": "object", "properties": properties, "additionalProperties": false}),
		"scenarios": publish("Scenarios for remit test", schemaOf(reflect.TypeFor[scenarioFile]())),
		"input":     publish("The input of a Remit policy", shapeSchema(anyInput())),
	}
}

// InputSchema is the input schema with the params and facts of this bundle's actions.
func (b *Bundle) InputSchema() []byte {
	var shapes []*policy.Shape
	for _, a := range b.Actions {
		shapes = append(shapes, a.Use().Input)
	}
	if len(shapes) == 0 {
		shapes = append(shapes, anyInput())
	}
	return publish("The input of this bundle's policies", shapeSchema(policy.Union(shapes...)))
}

// anyInput is the input of an action that has every field, and about whose params nothing is known.
func anyInput() *policy.Shape {
	program, _ := policy.Compile(nil, nil)
	spec := action.Spec{Params: map[string]any{"additionalProperties": true}, Resource: "params.any", Amount: "1"}
	a, _ := action.Compile("", spec, nil, program) // only its input's shape is of use
	a.SetTeam("")
	input := a.Use().Input
	input.Fields["facts"] = policy.Field{Shape: &policy.Shape{Kind: policy.KindObject, Open: true}}
	return input
}

func publish(title string, s schema) []byte {
	s["$schema"] = "http://json-schema.org/draft-07/schema#"
	s["title"] = title
	text, _ := json.MarshalIndent(s, "", "  ") // it holds only strings, booleans, lists and maps
	return append(text, '\n')
}

var (
	durationSchema = schema{"type": "string", "description": "A duration, such as 500ms, 30s, 1h30m or 7d"}
	// specialSchemas are for the types that the decoder does not read by their kind.
	specialSchemas = map[reflect.Type]schema{
		reflect.TypeFor[action.Source]():       {"description": "A Rego expression, or a list or mapping of them"},
		reflect.TypeFor[action.Bytes]():        {"type": "string", "description": "A size, such as 512KiB or 1MiB"},
		reflect.TypeFor[action.ResultForm]():   {"enum": []action.ResultForm{action.ResultPassthrough, action.ResultReport}},
		reflect.TypeFor[time.Duration]():       durationSchema,
		reflect.TypeFor[topology.Duration]():   durationSchema,
		reflect.TypeFor[time.Time]():           {"type": "string", "description": "A date such as 2030-01-31, or a time with its zone"},
		reflect.TypeFor[action.WhenRequired](): {"enum": []action.WhenRequired{action.Always, action.IfWoken}},
		reflect.TypeFor[action.IfIncomplete](): {"enum": []action.IfIncomplete{action.DenyIncomplete, action.AllowIncomplete}},
		reflect.TypeFor[authority.Right]():     {"enum": authority.Rights},
		reflect.TypeFor[authority.Kind]():      {"enum": []authority.Kind{authority.Agent, authority.Human, authority.Service}},
		reflect.TypeFor[authority.Period]():    {"enum": []authority.Period{authority.Hour, authority.Day, authority.Month, authority.Total}},
		reflect.TypeFor[authority.Each]():      {"enum": []authority.Each{authority.EachResource, authority.EachPrincipal}},
		reflect.TypeFor[intent.State]():        {"type": "string", "examples": scenarioStates},
		reflect.TypeFor[intent.Outcome]():      {"enum": scenarioReplies},
	}
)

// schemaOf follows decode, case by case.
func schemaOf(t reflect.Type) schema {
	if special := specialSchemas[t]; special != nil {
		return special
	}
	switch t.Kind() {
	case reflect.Interface:
		return schema{}
	case reflect.Pointer:
		if t == reflect.TypeFor[*action.FenceSpec]() {
			return either(schemaOf(t.Elem()), schema{"type": "boolean"})
		}
		return schemaOf(t.Elem())
	case reflect.Slice:
		return either(schema{"type": "array", "items": schemaOf(t.Elem())}, schemaOf(t.Elem()))
	case reflect.Map:
		return schema{"type": "object", "additionalProperties": schemaOf(t.Elem())}
	case reflect.Struct:
		if reflect.PointerTo(t).Implements(reflect.TypeFor[shorthand]()) {
			return either(structSchema(t), schema{"type": "string"})
		}
		return structSchema(t)
	case reflect.Bool:
		return schema{"type": "boolean"}
	case reflect.Int, reflect.Int64:
		// YAML 1.2 reads 1_000 as text.
		return schema{"type": []string{"integer", "string"}, "minimum": 0, "pattern": wholeNumber.String()}
	}
	return schema{"type": []string{"string", "number", "boolean"}}
}

func either(choices ...schema) schema { return schema{"anyOf": choices} }

func structSchema(t reflect.Type) schema {
	properties := schema{}
	required := []string{}
	for _, f := range fieldsOf(t) {
		properties[f.key] = schemaOf(f.valueType)
		if f.required {
			required = append(required, f.key)
		}
	}
	s := schema{"type": "object", "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		s["required"] = required
	}
	return s
}

// shapeSchema says which fields there can be, and not which there must: a test gives only those that it needs.
func shapeSchema(shape *policy.Shape) schema {
	s := schema{}
	if shape.Kinds() == policy.KindAny {
		return s
	}
	var types []string
	for i, name := range []string{"null", "boolean", "number", "string", "array", "object"} {
		if shape.Kind&(1<<i) != 0 {
			types = append(types, name)
		}
	}
	s["type"] = types
	if len(types) == 1 {
		s["type"] = types[0]
	}
	if shape.Kind&policy.KindArray != 0 {
		s["items"] = shapeSchema(shape.Items)
	}
	if shape.Kind&policy.KindObject != 0 {
		properties := schema{}
		for _, name := range slices.Sorted(maps.Keys(shape.Fields)) {
			properties[name] = shapeSchema(shape.Fields[name].Shape)
		}
		s["properties"] = properties
		s["additionalProperties"] = shape.Open
	}
	return s
}
