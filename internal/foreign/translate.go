package foreign

import (
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/canonical"
)

const (
	// maxDepth keeps the YAML within what a bundle reads. What lies deeper goes under $defs.
	maxDepth       = 10
	bytesPerSchema = 24

	malformed = "its value is not one that JSON Schema allows"
	tooLarge  = "a bundle cannot hold all of the schema"
)

// The keywords that hold schemas.
var (
	oneSchema    = strings.Fields("items additionalProperties unevaluatedProperties unevaluatedItems not if then else contains propertyNames")
	schemaLists  = strings.Fields("allOf anyOf oneOf prefixItems")
	namedSchemas = strings.Fields("properties patternProperties dependentSchemas")
)

// unneeded are the keywords that say how to read the source, or how to reach its own server.
var unneeded = strings.Fields("$schema $id id $anchor $dynamicAnchor $recursiveAnchor $vocabulary $defs definitions nullable x-nullable x-mcp-header")

// leansOn lists the keywords that refuse more once another is gone.
var leansOn = map[string][]string{
	"additionalProperties": {"properties", "patternProperties"},
	"items":                {"prefixItems"},
	"contains":             {"minContains"},
}

// isLimit reports whether a keyword can refuse a value.
func isLimit(keyword string) bool {
	return limits[keyword] != nil || slices.Contains(oneSchema, keyword) || slices.Contains(schemaLists, keyword) ||
		slices.Contains(namedSchemas, keyword) || keyword == "$ref" || keyword == "dependencies"
}

func (a *adapter) translate(n *node) {
	source, isObject := n.source.value.(object)
	switch {
	case n.source.base == nil, n.source.value == true, isObject && len(source) == 0, n.source.value == nil && n.path == "":
	case n.source.value == false && n.path != "":
		n.schema["not"] = object{}
	case !isObject:
		a.note(n, "", "takes any value, because it is not a schema")
	case a.Room <= 0:
		a.note(n, "", "takes any value, because "+tooLarge)
	case n.depth > maxDepth:
		a.refer(n, n.source)
	default:
		a.translateKeywords(n, source)
	}
}

func (a *adapter) translateKeywords(n *node, source object) {
	keywords := a.modernise(n, source)
	var leaning []string
	for _, keyword := range slices.Sorted(maps.Keys(keywords)) {
		if leansOn[keyword] != nil {
			leaning = append(leaning, keyword)
			continue
		}
		a.keyword(n, keyword, keywords[keyword])
	}
	for _, keyword := range leaning {
		gone := slices.IndexFunc(leansOn[keyword], func(other string) bool { return n.dropped[other] })
		if gone >= 0 && keywords[keyword].value != true {
			a.drop(n, keyword, keywords[keyword].value, leansOn[keyword][gone]+" is not")
			continue
		}
		a.keyword(n, keyword, keywords[keyword])
	}
	if a.Lenient {
		a.spareDefaults(n, source)
	}
	if n.path != "" && (source["nullable"] == true || source["x-nullable"] == true) {
		a.allowNull(n)
	}
}

func (a *adapter) keyword(n *node, keyword string, at location) {
	switch {
	case slices.Contains(unneeded, keyword):
	case keyword == "$ref":
		target, found := a.document.resolve(n.source, at.value)
		if !found {
			a.drop(n, keyword, nil, "it names nothing in this schema")
			return
		}
		a.refer(n, target)
	case keyword == "$dynamicRef", keyword == "$recursiveRef":
		a.drop(n, keyword, nil, "Remit does not follow it")
	case slices.Contains(oneSchema, keyword):
		n.schema[keyword] = a.part(n, keyword, "", at)
	case slices.Contains(schemaLists, keyword):
		a.list(n, keyword, at)
	case slices.Contains(namedSchemas, keyword):
		a.named(n, keyword, at)
	case limits[keyword] != nil:
		a.limit(n, keyword, at.value)
	case remarks[keyword] != nil:
		if remarks[keyword](at.value) {
			a.set(n, keyword, at.value)
		}
	case strings.HasPrefix(keyword, "x-"):
		a.set(n, keyword, at.value)
	case a.Lenient:
		// JSON Schema ignores a keyword that it does not know, so nothing is loosened.
		a.hint(n, keyword, at.value)
	default:
		a.drop(n, keyword, nil, "Remit does not know it")
	}
}

// part gives the schema to write under a keyword, which is filled in when its turn comes.
func (a *adapter) part(n *node, keyword, name string, at location) any {
	// Some clients refuse a field whose schema is true.
	if at.value == false || at.value == true && keyword != "properties" {
		return at.value
	}
	part := a.enqueue(at, join(join(n.path, keyword), name), n.depth+1)
	n.link(keyword, part)
	a.Room -= len(name) + bytesPerSchema
	return part.schema
}

func (a *adapter) list(n *node, keyword string, at location) {
	items, isList := at.value.([]any)
	if isList && len(items) == 0 && keyword == "prefixItems" {
		return
	}
	if len(items) == 0 {
		a.drop(n, keyword, nil, malformed)
		return
	}
	var schemas []any
	names, children := at.children()
	for i, child := range children {
		schemas = append(schemas, a.part(n, keyword, names[i], child))
	}
	n.schema[keyword] = schemas
}

func (a *adapter) named(n *node, keyword string, at location) {
	if _, isObject := at.value.(object); !isObject {
		a.drop(n, keyword, nil, malformed)
		return
	}
	names, children := at.children()
	if slices.ContainsFunc(names, func(name string) bool { return len(name) > maxKeyBytes }) {
		a.drop(n, keyword, nil, "a name in it is too long")
		return
	}
	if keyword == "patternProperties" && !a.translateNames(names) {
		a.drop(n, keyword, at.value, "RE2 may read a pattern in it otherwise")
		return
	}
	schemas := object{}
	for i, child := range children {
		schemas[names[i]] = a.part(n, keyword, names[i], child)
	}
	n.schema[keyword] = schemas
}

// translateNames rewrites the patterns of patternProperties in place. Each both admits names and limits their
// values, so neither a wider nor a narrower one is looser.
func (a *adapter) translateNames(patterns []string) bool {
	for i, text := range patterns {
		p, ok := readPattern(text)
		if !ok || a.Lenient && p.disputed {
			return false
		}
		patterns[i] = p.text
	}
	return len(slices.Compact(slices.Sorted(slices.Values(patterns)))) == len(patterns)
}

// limit translates a keyword that looks at the value alone.
func (a *adapter) limit(n *node, keyword string, value any) {
	text, _ := value.(string)
	switch {
	case !limits[keyword](value):
		a.drop(n, keyword, value, malformed)
	case outOfReach(keyword, value):
	case keyword == "pattern":
		a.pattern(n, text)
	case keyword == "format" && slices.Contains(storageFormats, text):
		a.hint(n, keyword, value)
	case keyword == "format" && a.Lenient:
		a.drop(n, keyword, value, "servers differ on formats")
	case keyword == "format" && !action.KnowsFormat(text):
		a.drop(n, keyword, value, "Remit does not know it")
	case keyword == "multipleOf" && a.Lenient && !isCount(value):
		a.drop(n, keyword, value, "servers round fractions")
	case keyword == "type" && n.path == "":
		if !slices.Contains(typesOf(value), any("object")) {
			a.drop(n, keyword, nil, "params are always an object")
		}
	case !a.set(n, keyword, withoutRepeats(keyword, value)):
		a.drop(n, keyword, nil, tooLarge)
	}
}

func (a *adapter) pattern(n *node, text string) {
	p, ok := readPattern(text)
	if !ok {
		a.drop(n, "pattern", text, "RE2 cannot say it")
		return
	}
	if a.Lenient && p.narrow {
		p.text += "|" + unusualCharacter
		a.note(n, "pattern", `is enforced only on ASCII text, because servers differ on \w, \d, \s and \b`)
	}
	n.loose = n.loose || a.Lenient && p.disputed
	if !a.set(n, "pattern", p.text) {
		a.drop(n, "pattern", nil, tooLarge)
	}
}

// spareDefaults lets a call leave out a field that has a default. Some generators list such a field as required.
func (a *adapter) spareDefaults(n *node, source object) {
	properties, _ := source["properties"].(object)
	required, _ := n.schema["required"].([]any)
	var kept []any
	for _, name := range required {
		property, _ := properties[name.(string)].(object)
		if has(property, "default") {
			a.note(n, "required", "leaves out "+string(canonical.Encode(name))+", because that has a default")
			continue
		}
		kept = append(kept, name)
	}
	delete(n.schema, "required")
	if len(kept) > 0 {
		n.schema["required"] = kept
	}
}

// set writes a copy of a value, if a bundle could read it and there is room.
func (a *adapter) set(n *node, keyword string, value any) bool {
	copied, ok := readable(value, 0)
	size := len(keyword) + len(canonical.Encode(copied))
	if !ok || size > a.Room || len(keyword) > maxKeyBytes {
		return false
	}
	a.Room -= size
	n.schema[keyword] = copied
	return true
}

// hint keeps a keyword for agents to read. One with a reference in it is not kept, since that may now lead nowhere.
func (a *adapter) hint(n *node, keyword string, value any) {
	if a.Lenient && value != nil && !strings.Contains(string(canonical.Encode(object{keyword: value})), `"$`) {
		a.set(n, "x-"+keyword, value)
	}
}
