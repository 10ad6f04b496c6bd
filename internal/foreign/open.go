package foreign

import (
	"slices"
	"strings"
)

var (
	// combiners are the keywords through which other schemas may declare a value's fields.
	combiners = strings.Fields("$ref allOf anyOf oneOf then else dependentSchemas")
	// inside are the keywords whose schemas describe all of a field or an item. Remit closes those, and the top.
	inside = strings.Fields("properties patternProperties additionalProperties unevaluatedProperties items prefixItems unevaluatedItems")
)

// leaveOpen writes additionalProperties: true where Remit would close an object that is to stay open.
func (a *adapter) leaveOpen() {
	if !a.Lenient {
		// Only an object that declares no fields takes any.
		for _, n := range a.nodes[1:] {
			if n.saysObject() && !has(n.schema, combiners...) && !has(n.schema, "properties", "additionalProperties") {
				n.schema["additionalProperties"] = true
			}
		}
		return
	}
	wholes := []*node{a.nodes[0]}
	for _, n := range a.nodes {
		for _, keyword := range inside {
			wholes = append(wholes, n.parts[keyword]...)
		}
	}
	known := map[*node]bool{}
	for _, n := range wholes {
		wouldClose := n.saysObject() || has(n.schema, combiners...) || has(n.schema, "properties", "patternProperties")
		if wouldClose && !n.settlesFields(known) {
			n.schema["additionalProperties"] = true
		}
	}
}

func (n *node) saysObject() bool { return slices.Contains(typesOf(n.schema["type"]), any("object")) }

// settlesFields reports that closing would change nothing: the schema takes no object, or has a rule for every field.
func (n *node) settlesFields(known map[*node]bool) bool {
	if settles, ok := known[n]; ok {
		return settles
	}
	settles := has(n.schema, "additionalProperties", "unevaluatedProperties")
	if has(n.schema, "type") && !n.saysObject() {
		// Remit would still hold required against properties.
		settles = settles || !has(n.schema, "required")
	}
	for _, keyword := range []string{"$ref", "anyOf", "oneOf", "allOf"} {
		branches, _ := n.schema[keyword].([]any)
		parts := n.parts[keyword]
		unsettled := slices.ContainsFunc(parts, func(part *node) bool { return !part.settlesFields(known) })
		settles = settles || len(parts) > 0 && len(parts) >= len(branches) && !unsettled
	}
	known[n] = settles
	return settles
}
