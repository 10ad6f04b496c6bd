package action

import (
	"regexp"
	"slices"
	"strings"
)

// Adapt changes a JSON Schema that was written for another program into one that params takes.
// It returns the keywords that it had to drop, with whatever limits they set.
func Adapt(schema map[string]any) (dropped []string) {
	for keyword, value := range schema {
		text, _ := value.(string)
		switch {
		case keyword == "$schema":
			delete(schema, keyword)
		case keyword == "pattern":
			pattern := asRE2(text)
			schema[keyword] = pattern
			if _, err := regexp.Compile(pattern); err != nil {
				delete(schema, keyword)
				dropped = append(dropped, keyword)
			}
		case !slices.Contains(keywords, keyword) && !strings.HasPrefix(keyword, "x-"), keyword == "format" && !slices.Contains(formats, text):
			delete(schema, keyword)
			dropped = append(dropped, keyword)
		}
		inner, holdsSchemas := subschemas[keyword]
		for _, child := range children(value, inner.named) {
			if child, ok := child.(map[string]any); ok && holdsSchemas {
				dropped = append(dropped, Adapt(child)...)
				// Elsewhere, an object that declares no fields takes any.
				types, _ := child["type"].([]any)
				isObject := child["type"] == "object" || slices.Contains(types, any("object"))
				if isObject && !has(child, slices.Concat(combiners, []string{"properties", "additionalProperties"})...) {
					child["additionalProperties"] = true
				}
			}
		}
	}
	slices.Sort(dropped)
	return slices.Compact(dropped)
}

// escapes finds each escape of a pattern, so that the u after an escaped backslash is not taken for one.
var escapes = regexp.MustCompile(`\\u[0-9A-Fa-f]{4}|\\.`)

// asRE2 rewrites JavaScript's \u00e9, which is the commonest thing in patterns that RE2 spells otherwise.
func asRE2(pattern string) string {
	return escapes.ReplaceAllStringFunc(pattern, func(escape string) string {
		digits, found := strings.CutPrefix(escape, `\u`)
		if !found || digits == "" {
			return escape
		}
		return `\x{` + digits + `}`
	})
}
