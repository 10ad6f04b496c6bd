package openapi

import (
	"errors"
	"maps"
	"reflect"
	"slices"
)

// flattened is the result of flatten. It keeps its source alive, so that no other schema gets that address.
type flattened struct {
	source object
	schema object
	err    error
}

func addressOf(schema object) uintptr { return reflect.ValueOf(schema).Pointer() }

// flatten merges a schema with what its $ref and allOf name. Only then can one tell its type, or that a field
// which one part requires is read-only in another. The result shares the document's values: do not change it.
func (d *Document) flatten(value any) (object, error) {
	source := asObject(value)
	if asText(source["$ref"]) == "" && source["allOf"] == nil {
		return source, nil
	}
	result := d.flats[addressOf(source)]
	if result == nil {
		result = &flattened{source: source, err: errors.New("a schema is defined as itself")}
		d.flats[addressOf(source)] = result
		result.schema, result.err = d.mergeParts(source)
	}
	return result.schema, result.err
}

func (d *Document) mergeParts(source object) (object, error) {
	merged := maps.Clone(source)
	delete(merged, "$ref")
	delete(merged, "allOf")
	parts := slices.Clone(asList(source["allOf"]))
	if reference := asText(source["$ref"]); reference != "" {
		target, err := d.lookUp(reference)
		if err != nil {
			return nil, err
		}
		parts = append(parts, target)
	}
	extends := len(parts) > 1 || has(source, "properties")
	for _, part := range parts {
		flat, err := d.flatten(part)
		if err != nil {
			return nil, err
		}
		for _, keyword := range keys(flat) {
			// A parent that lists its children would send each child back to itself.
			listsChildren := has(flat, "discriminator") && (keyword == "oneOf" || keyword == "anyOf")
			if !extends || !listsChildren {
				mergeKeyword(merged, keyword, flat[keyword])
			}
		}
	}
	return merged, nil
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
