package foreign

import (
	"maps"
	"slices"
	"strings"
)

// dialect is a draft of JSON Schema. Later ones are greater.
type dialect int

const (
	draft4 dialect = iota
	draft6
	draft7
	draft2019
	draft2020
	// unstated is read as 2020-12, which is MCP's default, together with the older spellings.
	unstated
)

func dialectOf(address string) dialect {
	for d, mark := range []string{"draft-04", "draft-06", "draft-07", "2019-09", "2020-12"} {
		if strings.Contains(address, mark) {
			return dialect(d)
		}
	}
	return unstated
}

// since gives the first dialect that has a keyword, unless all have it.
var since = map[string]dialect{
	"const": draft6, "contains": draft6, "propertyNames": draft6,
	"if": draft7, "then": draft7, "else": draft7,
	"dependentRequired": draft2019, "dependentSchemas": draft2019, "minContains": draft2019, "maxContains": draft2019,
	"unevaluatedProperties": draft2019, "unevaluatedItems": draft2019,
	"prefixItems": draft2020,
}

// modernise gives the keywords of a node's source as 2020-12 spells them, without those that its dialect ignores.
func (a *adapter) modernise(n *node, source object) map[string]location {
	written := n.source.dialect
	keywords := map[string]location{}
	for keyword, value := range source {
		switch {
		case since[keyword] > written:
			a.drop(n, keyword, nil, "the schema's draft does not have it")
		case written <= draft7 && has(source, "$ref") && keyword != "$ref" && isLimit(keyword):
			if keyword != "type" || n.path != "" {
				a.drop(n, keyword, nil, "the schema's draft ignores what stands beside $ref")
			}
		case value != nil || keyword == "const" || keyword == "default":
			keywords[keyword] = n.source.child(keyword, value)
		}
	}
	moderniseBound(keywords, "minimum", "exclusiveMinimum")
	moderniseBound(keywords, "maximum", "exclusiveMaximum")
	moderniseTuple(n, keywords)
	a.moderniseDependencies(n, keywords)
	return keywords
}

// moderniseBound reads draft 4's exclusiveMinimum: true.
func moderniseBound(keywords map[string]location, inclusive, exclusive string) {
	isExclusive, isBoolean := keywords[exclusive].value.(bool)
	if !isBoolean {
		return
	}
	delete(keywords, exclusive)
	if isExclusive {
		rename(keywords, inclusive, exclusive)
	}
}

func moderniseTuple(n *node, keywords map[string]location) {
	_, isTuple := keywords["items"].value.([]any)
	if isTuple {
		rename(keywords, "items", "prefixItems")
		rename(keywords, "additionalItems", "items")
		n.loose = n.loose || n.source.dialect >= draft2020
	}
	delete(keywords, "additionalItems")
}

func (a *adapter) moderniseDependencies(n *node, keywords map[string]location) {
	dependencies, written := keywords["dependencies"]
	if !written {
		return
	}
	delete(keywords, "dependencies")
	byName, wellFormed := dependencies.value.(object)
	replaced := keywords["dependentRequired"].value != nil || keywords["dependentSchemas"].value != nil
	if !wellFormed || replaced || n.source.dialect == draft2019 || n.source.dialect == draft2020 {
		a.drop(n, "dependencies", dependencies.value, "the schema's draft does not have it")
		return
	}
	n.loose = n.loose || n.source.dialect == unstated
	for name, value := range byName {
		keyword := "dependentSchemas"
		if _, isList := value.([]any); isList {
			keyword = "dependentRequired"
		}
		if keywords[keyword].value == nil {
			half := dependencies
			half.value = object{}
			keywords[keyword] = half
		}
		keywords[keyword].value.(object)[name] = value
	}
}

func rename[T any](keywords map[string]T, from, to string) {
	value, written := keywords[from]
	if written {
		keywords[to] = value
		delete(keywords, from)
	}
}

// allowNull reads OpenAPI's nullable, once the rest of a node has been translated.
func (a *adapter) allowNull(n *node) {
	n.loose = true
	if !has(n.schema, "const", "$ref", "allOf", "anyOf", "oneOf", "not", "if") {
		if types := typesOf(n.schema["type"]); types != nil && !slices.Contains(types, any("null")) {
			n.schema["type"] = append(types, "null")
		}
		if choices, _ := n.schema["enum"].([]any); choices != nil && !slices.Contains(choices, nil) {
			n.schema["enum"] = append(choices, nil)
		}
		return
	}
	// Any of those could refuse null, so the limits move into a branch of their own.
	limits := a.enqueue(location{}, n.path, n.depth+1)
	limits.loose = true
	for keyword := range maps.Clone(n.schema) {
		if isLimit(keyword) {
			limits.schema[keyword] = n.schema[keyword]
			delete(n.schema, keyword)
		}
	}
	for keyword, parts := range n.parts {
		for _, part := range parts {
			limits.link(keyword, part)
		}
	}
	clear(n.parts)
	n.link("anyOf", limits)
	n.schema["anyOf"] = []any{limits.schema, object{"type": "null"}}
}
