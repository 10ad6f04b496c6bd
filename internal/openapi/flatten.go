package openapi

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// maxAncestors bounds the schemas that are merged into one, each counted as often as it is named.
const maxAncestors = 1000

var errTooManyAncestors = fmt.Errorf("a schema is merged from more than %d others", maxAncestors)

// flattened is the result of flatten. It keeps its source alive, so that no other schema gets that address.
type flattened struct {
	source    object
	schema    object
	ancestors int
	err       error
}

func addressOf(schema object) uintptr { return reflect.ValueOf(schema).Pointer() }

// flatten merges a schema with what its $ref and allOf name. Only then can one tell its type, or that a field
// which one part requires is read-only in another. The result shares the document's values: do not change it.
func (d *Document) flatten(value any) (object, error) {
	result := d.flattenAt(asObject(value), 0)
	return result.schema, result.err
}

func (d *Document) flattenAt(source object, depth int) *flattened {
	if asText(source["$ref"]) == "" && source["allOf"] == nil {
		return &flattened{schema: source}
	}
	if depth > maxAncestors {
		return &flattened{err: errTooManyAncestors}
	}
	result := d.flats[addressOf(source)]
	if result == nil {
		// Whoever comes back here before the merge has ended finds this error.
		result = &flattened{source: source, err: errors.New("a schema is defined as itself")}
		d.flats[addressOf(source)] = result
		result.err = d.mergeParts(result, depth)
	}
	return result
}

func (d *Document) mergeParts(result *flattened, depth int) error {
	merged := maps.Clone(result.source)
	delete(merged, "$ref")
	delete(merged, "allOf")
	parts := slices.Clone(asList(result.source["allOf"]))
	if reference := asText(result.source["$ref"]); reference != "" {
		target, err := d.lookUp(reference)
		if err != nil {
			return err
		}
		parts = append(parts, target)
	}
	extends := len(parts) > 1 || has(merged, "properties")
	for _, value := range parts {
		part := d.flattenAt(asObject(value), depth+1)
		if part.err != nil {
			return part.err
		}
		result.ancestors += 1 + part.ancestors
		if result.ancestors > maxAncestors {
			return errTooManyAncestors
		}
		for _, keyword := range keys(part.schema) {
			// A parent that lists its children would send each child back to itself.
			listsChildren := has(part.schema, "discriminator") && (keyword == "oneOf" || keyword == "anyOf")
			if !extends || !listsChildren {
				mergeKeyword(merged, keyword, part.schema[keyword])
			}
		}
	}
	result.schema = merged
	return nil
}

func mergeKeyword(into object, keyword string, value any) {
	present, clash := into[keyword]
	switch {
	case !clash:
		into[keyword] = value
	case keyword == "required":
		into[keyword] = listOf(slices.Compact(slices.Sorted(slices.Values(append(asTexts(present), asTexts(value)...)))))
	case keyword == "properties":
		properties := object{}
		maps.Copy(properties, asObject(present))
		for name, property := range asObject(value) {
			if other := properties[name]; other != nil && addressOf(asObject(other)) != addressOf(asObject(property)) {
				property = object{"allOf": []any{other, property}}
			}
			properties[name] = property
		}
		into[keyword] = properties
	case keyword == "items":
		into[keyword] = object{"allOf": []any{present, value}}
	case keyword == "allOf":
		into[keyword] = append(slices.Clip(asList(present)), asList(value)...)
	case slices.Contains(limits, keyword) || slices.Contains([]string{"pattern", "enum", "oneOf", "anyOf", "not"}, keyword):
		// Both must hold.
		into["allOf"] = append(slices.Clip(asList(into["allOf"])), object{keyword: value})
	}
}

// typeOf gives a flat schema's one type besides null, or "" if it has several or none.
func typeOf(schema object) string {
	types := slices.DeleteFunc(asTexts(schema["type"]), func(name string) bool { return name == "null" })
	switch {
	case len(types) == 1:
		return types[0]
	case has(schema, "type"):
		return asText(schema["type"])
	case has(schema, "properties"):
		return "object"
	case has(schema, "items"):
		return "array"
	}
	return ""
}
