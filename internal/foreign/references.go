package foreign

import (
	"cmp"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// location is a value in the source, with what is needed to read it.
type location struct {
	value any
	// pointer is its JSON Pointer from the top. Only a location that is not in the source has no base.
	pointer string
	base    *url.URL
	dialect dialect
}

var (
	escapeStep   = strings.NewReplacer("~", "~0", "/", "~1")
	unescapeStep = strings.NewReplacer("~1", "/", "~0", "~")
)

// child is the location of a value inside this one.
func (l location) child(step string, value any) location {
	l.value = value
	l.pointer += "/" + escapeStep.Replace(step)
	id, err := url.Parse(l.id())
	if err != nil || id.Host+id.Path+id.Opaque == "" {
		return l
	}
	id.Fragment = ""
	l.base = l.base.ResolveReference(id)
	if address, stated := value.(object)["$schema"].(string); stated {
		l.dialect = dialectOf(address)
	}
	return l
}

// id is the address that a schema gives itself, or "".
func (l location) id() string {
	schema, _ := l.value.(object)
	keyword := "$id"
	if l.dialect == draft4 {
		keyword = "id"
	}
	if l.dialect <= draft7 && has(schema, "$ref") && l.pointer != "" {
		return ""
	}
	id, _ := schema[keyword].(string)
	return id
}

// children lists the items of a list or the values of an object, in order, with their names.
func (l location) children() (names []string, children []location) {
	switch value := l.value.(type) {
	case []any:
		for i, item := range value {
			names = append(names, strconv.Itoa(i))
			children = append(children, l.child(names[i], item))
		}
	case object:
		names = slices.Sorted(maps.Keys(value))
		for _, name := range names {
			children = append(children, l.child(name, value[name]))
		}
	}
	return names, children
}

// document is the source, with the places in it that have an address.
type document struct {
	root      location
	addressed map[string]location
}

func newDocument(schema any) *document {
	fields, _ := schema.(object)
	address, _ := fields["$schema"].(string)
	root := location{value: schema, base: &url.URL{Scheme: "remit", Path: "/params"}, dialect: dialectOf(address)}
	if id, err := url.Parse(root.id()); err == nil {
		id.Fragment = ""
		root.base = root.base.ResolveReference(id)
	}
	d := &document{root: root, addressed: map[string]location{}}
	d.index(root, 0)
	return d
}

// maxIndexed is how deep an address is looked for. A reference to one below that takes any value.
const maxIndexed = 100

func (d *document) index(l location, depth int) {
	schema, ok := l.value.(object)
	if !ok || depth > maxIndexed {
		return
	}
	_, oldAnchor, _ := strings.Cut(l.id(), "#")
	anchor, _ := schema["$anchor"].(string)
	dynamicAnchor, _ := schema["$dynamicAnchor"].(string)
	for _, name := range []string{"", oldAnchor, anchor, dynamicAnchor} {
		address := l.base.String() + "#" + name
		if _, taken := d.addressed[address]; !taken {
			d.addressed[address] = l
		}
	}
	keywords, values := l.children()
	for i, keyword := range keywords {
		_, isList := values[i].value.([]any)
		inner := values[i : i+1]
		switch {
		case slices.Contains(namedSchemas, keyword), keyword == "$defs", keyword == "definitions", keyword == "dependencies",
			isList && (slices.Contains(schemaLists, keyword) || keyword == "items"):
			_, inner = values[i].children()
		case !slices.Contains(oneSchema, keyword) && keyword != "additionalItems":
			continue
		}
		for _, child := range inner {
			d.index(child, depth+1)
		}
	}
}

// resolve finds the schema that a reference names, if that is in the document.
func (d *document) resolve(from location, reference any) (location, bool) {
	text, isText := reference.(string)
	address, fragment, _ := strings.Cut(text, "#")
	relative, err := url.Parse(address)
	if !isText || err != nil {
		return location{}, false
	}
	base := from.base
	if address != "" {
		base = base.ResolveReference(relative)
	}
	// Generators often leave a % in a name unescaped.
	if unescaped, err := url.PathUnescape(fragment); err == nil {
		fragment = unescaped
	}
	pointer, isPointer := strings.CutPrefix(fragment, "/")
	if !isPointer {
		at, found := d.addressed[base.String()+"#"+fragment]
		return at, found
	}
	at, found := d.addressed[base.String()+"#"]
	if !found {
		return at, false
	}
	for step := range strings.SplitSeq(pointer, "/") {
		step = unescapeStep.Replace(step)
		fields, _ := at.value.(object)
		items, _ := at.value.([]any)
		value := fields[step]
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(items) {
			value = items[i]
		}
		at = at.child(step, value)
	}
	_, isObject := at.value.(object)
	_, isBoolean := at.value.(bool)
	return at, isObject || isBoolean
}

// top is the schema of the whole. One that only refers to another gives way to it, so that its fields show.
func (d *document) top() location {
	schema, _ := d.root.value.(object)
	for keyword := range schema {
		if keyword != "$ref" && keyword != "type" && isLimit(keyword) {
			return d.root
		}
	}
	target, found := d.resolve(d.root, schema["$ref"])
	if !found {
		return d.root
	}
	return target
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// refer makes a node refer to the translation of a source, under $defs.
func (a *adapter) refer(n *node, source location) {
	target := a.defined[source.pointer]
	if target == nil {
		const longest = 100
		name := notInName.ReplaceAllString(unescapeStep.Replace(path.Base(cmp.Or(source.pointer, "params"))), "_")
		name = name[:min(len(name), longest)]
		for has(a.definitions, name) {
			name += "_" + strconv.Itoa(len(a.definitions))
		}
		target = a.enqueue(source, "$defs."+name, 1)
		target.name = name
		a.defined[source.pointer] = target
		a.definitions[name] = target.schema
	}
	n.schema["$ref"] = "#/$defs/" + target.name
	n.link("$ref", target)
	a.Room -= len(target.name) + bytesPerSchema
}

// inPlace are the keywords whose schemas apply to the value itself, and not to something inside it.
var inPlace = strings.Fields("$ref allOf anyOf oneOf not if then else dependentSchemas")

// cutCycles drops the references that come back to themselves with the same value, which no check could finish.
func (a *adapter) cutCycles() {
	open := map[*node]bool{}
	seen := map[*node]bool{}
	var visit func(n *node)
	visit = func(n *node) {
		seen[n] = true
		open[n] = true
		for _, keyword := range inPlace {
			for _, part := range n.parts[keyword] {
				if open[part] {
					a.drop(n, keyword, nil, "it leads back to itself")
				} else if !seen[part] {
					visit(part)
				}
			}
		}
		open[n] = false
	}
	// A node comes after the one that holds it, so a cycle is always closed by a reference.
	for _, n := range a.nodes {
		if !seen[n] {
			visit(n)
		}
	}
}
