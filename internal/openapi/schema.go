package openapi

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/yamltext"
)

const (
	// maxSchemas is how many schemas one action describes. Those nearest its top come first.
	maxSchemas = 2000
	// maxNesting keeps the YAML shallow: what lies deeper goes under $defs.
	maxNesting = 6
)

var (
	limits = strings.Fields(`minimum maximum exclusiveMinimum exclusiveMaximum multipleOf
		minLength maxLength minItems maxItems minProperties maxProperties minContains maxContains`)
	oneSchema    = strings.Fields("items additionalProperties unevaluatedProperties unevaluatedItems not if then else contains propertyNames")
	schemaLists  = strings.Fields("allOf anyOf oneOf prefixItems")
	namedSchemas = strings.Fields("patternProperties dependentSchemas")
	// remarks limit no value, or are applied where they are read.
	remarks = strings.Fields(`title description example examples xml externalDocs discriminator nullable readOnly writeOnly deprecated
		$id $schema $anchor $comment $defs definitions contentMediaType contentEncoding collectionFormat`)
	jsonTypes = strings.Fields("string number integer boolean object array null")
)

// translator turns the schemas of one request into JSON Schema 2020-12.
type translator struct {
	*Document
	notes *notes
	room  int
	// defined names each schema that has a place under $defs, and waiting lists those not yet written there.
	defined map[uintptr]string
	names   namer
	waiting []object
}

// anything also takes any field when it is one branch of several, which {} would not.
func anything() object { return object{"additionalProperties": true} }

// definitions translates the schemas that others refer to, and those that these refer to.
func (t *translator) definitions() (object, error) {
	definitions := object{}
	for i := 0; i < len(t.waiting); i++ {
		source := t.waiting[i]
		schema, err := t.whole(source)
		if err != nil {
			return nil, err
		}
		definitions[t.defined[addressOf(source)]] = schema
	}
	return definitions, nil
}

// whole translates a schema in place, even if it is a reference.
func (t *translator) whole(value any) (object, error) {
	flat, err := t.flatten(value)
	if err != nil {
		return nil, err
	}
	return t.translate(flat, 0)
}

// inner translates a schema within another. One with parts of its own may recur, so it is written once, under $defs.
func (t *translator) inner(value any, depth int) (any, error) {
	if truth, ok := value.(bool); ok {
		return truth, nil
	}
	flat, err := t.flatten(value)
	if err != nil {
		return nil, err
	}
	source := asObject(value)
	simple := !has(flat, "properties") && !has(flat, oneSchema...) && !has(flat, schemaLists...) && !has(flat, namedSchemas...)
	if t.room <= 0 || simple || !has(source, "$ref", "allOf") && depth < maxNesting {
		return t.translate(flat, depth+1)
	}
	reference := object{"$ref": "#/$defs/" + t.define(source)}
	if nullable(source) {
		reference = object{"anyOf": []any{reference, object{"type": "null"}}}
	}
	describe(reference, source["description"])
	t.room--
	return reference, nil
}

func (t *translator) define(source object) string {
	name := "part"
	// A reference is often wrapped, only to describe it or to allow null.
	if parts := asList(source["allOf"]); len(parts) == 1 && onlyRemarksBeside(source, "allOf") {
		source = asObject(parts[0])
	}
	if reference := asText(source["$ref"]); reference != "" && onlyRemarksBeside(source, "$ref") {
		target, _ := t.lookUp(reference) // flatten has found it
		source = asObject(target)
		name = cmp.Or(identifier(path.Base(reference)), name)
	}
	if t.defined[addressOf(source)] == "" {
		t.defined[addressOf(source)] = t.names.take(name)
		t.waiting = append(t.waiting, source)
	}
	return t.defined[addressOf(source)]
}

func onlyRemarksBeside(schema object, keyword string) bool {
	return !slices.ContainsFunc(keys(schema), func(other string) bool { return other != keyword && !isRemark(other) })
}

func isRemark(keyword string) bool {
	return slices.Contains(remarks, keyword) || strings.HasPrefix(keyword, "x-")
}

func nullable(schema object) bool { return schema["nullable"] == true || schema["x-nullable"] == true }

func describe(schema object, description any) {
	if text := prose(description); text != "" {
		schema["description"] = text
	}
}

func (t *translator) translate(flat object, depth int) (object, error) {
	if t.room <= 0 {
		t.notes.add("Its schemas have more than %d parts, and those past that take any value.", maxSchemas)
		return anything(), nil
	}
	t.room--
	flat = modernise(flat)
	schema := object{}
	for _, keyword := range keys(flat) {
		if isRemark(keyword) || keyword == "properties" || keyword == "required" {
			continue
		}
		value, err := t.keyword(keyword, flat[keyword], depth)
		if err != nil {
			return nil, err
		}
		if value != nil {
			schema[keyword] = value
		}
	}
	describe(schema, flat["description"])
	moveEnumToItems(schema)
	if err := t.addFields(schema, flat, depth); err != nil {
		return nil, err
	}
	if nullable(flat) {
		allowNull(schema)
	}
	return schema, nil
}

// keyword translates one keyword's value, or gives nil to drop it. foreign.Adapt later drops what Remit cannot enforce.
func (t *translator) keyword(keyword string, value any, depth int) (_ any, err error) {
	switch {
	case slices.Contains(oneSchema, keyword):
		return t.inner(value, depth)
	case slices.Contains(schemaLists, keyword) && len(asList(value)) > 0:
		list := slices.Clone(asList(value))
		for i := 0; i < len(list) && err == nil; i++ {
			list[i], err = t.inner(list[i], depth)
		}
		return list, err
	case slices.Contains(namedSchemas, keyword):
		named := object{}
		for _, name := range keys(asObject(value)) {
			named[name], err = t.inner(asObject(value)[name], depth)
			if err != nil {
				return nil, err
			}
		}
		return named, nil
	case !harmless(value):
		t.notes.dropped(keyword)
		return nil, nil
	}
	t.room -= len(asList(value)) / 10 // a long enum weighs as much as many schemas
	return value, nil
}

// harmless reports that a value holds nothing that a bundle would take for a secret.
func harmless(value any) bool {
	text := yamltext.Flow(value)
	return !strings.Contains(text, "${") && bundle.WithoutCredentials(text) == text
}

// addFields adds properties and required, without the fields that only the API sets.
func (t *translator) addFields(schema, flat object, depth int) error {
	required := map[string]any{}
	for _, name := range asTexts(flat["required"]) {
		required[name] = true
	}
	properties := object{}
	for _, name := range keys(asObject(flat["properties"])) {
		source := asObject(flat["properties"])[name]
		property, err := t.flatten(source)
		switch {
		case err != nil && required[name] == nil:
			t.notes.add("Left out the optional field %q: %v.", prose(name), err)
			continue
		case property["readOnly"] == true:
			delete(required, name)
			continue
		case property["required"] == true: // as JSON Schema once had it
			required[name] = true
		}
		properties[name], err = t.inner(source, depth)
		if err != nil {
			return err
		}
	}
	if len(required) > 0 {
		schema["required"] = listOf(keys(required))
	}
	// Remit refuses a field that is not declared, so one that is only required must be declared too.
	for name := range required {
		if properties[name] == nil && typeOf(flat) == "object" {
			properties[name] = object{}
		}
	}
	if len(properties) > 0 || len(asObject(flat["properties"])) > 0 {
		schema["properties"] = properties
	}
	return nil
}

// modernise gives a copy that says in today's keywords what older drafts, and common slips, say in others.
func modernise(flat object) object {
	schema := maps.Clone(flat)
	if asList(schema["items"]) != nil {
		rename(schema, "items", "prefixItems")
	}
	// Branches often overlap, and are told apart by a discriminator or by a limit that was dropped.
	if has(schema, "oneOf") && !has(schema, "anyOf") {
		rename(schema, "oneOf", "anyOf")
	}
	if value, isConstant := schema["const"]; isConstant && value == nil {
		schema["enum"] = []any{nil}
	}
	// YAML reads 1 and true as they stand, even among strings.
	if choices := slices.Clone(asList(schema["enum"])); choices != nil && schema["type"] == "string" {
		for i, choice := range choices {
			if choice != nil {
				choices[i] = fmt.Sprint(choice)
			}
		}
		schema["enum"] = choices
	}
	if schema["format"] == "byte" {
		delete(schema, "format")
		schema["description"] = asText(schema["description"]) + " (base64)"
	}
	return schema
}

// moveEnumToItems mends a list whose enum was meant for its items, and which no list could match.
func moveEnumToItems(schema object) {
	choices := asList(schema["enum"])
	if schema["type"] != "array" || len(choices) == 0 || asList(choices[0]) != nil {
		return
	}
	items := object{"enum": choices}
	maps.Copy(items, asObject(schema["items"]))
	schema["items"] = items
	delete(schema, "enum")
}

func rename(schema object, from, to string) {
	schema[to] = schema[from]
	delete(schema, from)
}

func allowNull(schema object) {
	if name := asText(schema["type"]); name != "" && name != "null" {
		schema["type"] = []any{name, "null"}
	}
	if choices := asList(schema["enum"]); choices != nil && !slices.Contains(choices, nil) {
		schema["enum"] = append(slices.Clip(choices), nil)
	}
	if branches := asList(schema["anyOf"]); branches != nil {
		schema["anyOf"] = append(branches, object{"type": "null"})
	}
}
