// Package foreign turns a JSON Schema that was written for another program into one that an action's params take.
//
// It never fails. Whatever cannot be carried over is loosened, and a note says where. The work has three steps:
//
//  1. Each subschema is rewritten in the keywords of draft 2020-12, those nearest the top first. Whatever a
//     reference names is written once under $defs.
//  2. Looser parts do not always make a looser whole: under not, if or oneOf they can refuse more. So each such
//     keyword with a loosened part is loosened in turn.
//  3. Remit closes an object that does not say otherwise, so the objects that are to stay open are made to say so.
//
// A keyword that is no longer enforced stays for agents to read, with x- before its name.
package foreign

import (
	"cmp"
	"slices"
)

type object = map[string]any

// Options choose between a schema that takes all that the other program might, and a strict one.
type Options struct {
	// Lenient takes every value that the other program is likely to take, and not only those that its schema
	// describes. Objects stay open, formats are not enforced, and a field with a default may be left out.
	Lenient bool
	// Room is about how many bytes the result may have. What lies past it takes any value.
	Room int
}

// Note says that a keyword is enforced less than it was written.
type Note struct {
	// Path is the dotted way from the top of the result to the schema that had the keyword.
	Path    string
	Keyword string
	// What says what became of it, and why.
	What string
}

func (n Note) String() string { return join(n.Path, n.Keyword) + " " + n.What }

// Adapt gives the schema of an object. It takes decoded JSON whose numbers are json.Number, and leaves that unchanged.
func Adapt(schema any, options Options) (map[string]any, []Note) {
	a := &adapter{Options: options, document: newDocument(schema), defined: map[string]*node{}, definitions: object{}}
	root := a.enqueue(a.document.top(), "", 0)
	// Translating one node adds its parts to the list.
	for i := 0; i < len(a.nodes); i++ {
		a.translate(a.nodes[i])
	}
	a.cutCycles()
	a.loosenTests()
	if len(a.definitions) > 0 {
		root.schema["$defs"] = a.definitions
	}
	root.schema["type"] = "object"
	// The result is in that draft, and MCP asks that a tool's schema keep saying so.
	if root.source.dialect == draft2020 {
		root.schema["$schema"] = "https://json-schema.org/draft/2020-12/schema"
	}
	a.leaveOpen()
	slices.SortFunc(a.notes, func(x, y Note) int { return cmp.Compare(x.String(), y.String()) })
	return root.schema, slices.Compact(a.notes)
}

// adapter is the work on one schema. Its Room shrinks as the result grows.
type adapter struct {
	Options
	document *document
	// nodes begins with the top.
	nodes []*node
	// defined holds the nodes under $defs, by the pointer to what they were made from.
	defined     map[string]*node
	definitions object
	notes       []Note
}

// node is one subschema of the result.
type node struct {
	source location
	schema object
	path   string
	depth  int
	// name is its name under $defs, if it is there.
	name string
	// parts holds the nodes under each keyword, and users the nodes that have this one as a part.
	parts map[string][]*node
	users []*node
	// loose says that some reader of the source may judge a value otherwise than the result does.
	loose bool
	// dropped marks the keywords that are not enforced.
	dropped map[string]bool
}

func (a *adapter) enqueue(source location, path string, depth int) *node {
	n := &node{source: source, schema: object{}, path: path, depth: depth, parts: map[string][]*node{}, dropped: map[string]bool{}}
	a.nodes = append(a.nodes, n)
	return n
}

func (n *node) link(keyword string, part *node) {
	n.parts[keyword] = append(n.parts[keyword], part)
	part.users = append(part.users, n)
}

func (a *adapter) note(n *node, keyword, what string) {
	n.loose = true
	a.notes = append(a.notes, Note{Path: n.path, Keyword: keyword, What: what})
}

// drop stops enforcing a keyword. Its value, if one is given, stays as a hint.
func (a *adapter) drop(n *node, keyword string, value any, why string) {
	delete(n.schema, keyword)
	delete(n.parts, keyword)
	n.dropped[keyword] = true
	a.note(n, keyword, "is not enforced, because "+why)
	a.hint(n, keyword, value)
}

func join(path, step string) string {
	if path == "" || step == "" {
		return path + step
	}
	return path + "." + step
}

func has(schema object, keywords ...string) bool {
	return slices.ContainsFunc(keywords, func(keyword string) bool {
		_, ok := schema[keyword]
		return ok
	})
}
