package batchfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// node is the part of a JSON Schema that says what type a value has. The server checks all the rest.
type node struct {
	Type        json.RawMessage   `json:"type"`
	Enum        []json.RawMessage `json:"enum"`
	Const       json.RawMessage   `json:"const"`
	Properties  map[string]*node  `json:"properties"`
	Additional  *node             `json:"additionalProperties"`
	Patterns    map[string]*node  `json:"patternProperties"`
	Required    []string          `json:"required"`
	Ref         string            `json:"$ref"`
	Defs        map[string]*node  `json:"$defs"`
	Definitions map[string]*node  `json:"definitions"`
	AllOf       []*node           `json:"allOf"`
	AnyOf       []*node           `json:"anyOf"`
	OneOf       []*node           `json:"oneOf"`
	Then        *node             `json:"then"`
	Else        *node             `json:"else"`

	// forbidden marks the schema false, which nothing fits.
	forbidden bool
}

// UnmarshalJSON also takes the schemas true and false.
func (n *node) UnmarshalJSON(text []byte) error {
	if !bytes.HasPrefix(text, []byte("{")) {
		n.forbidden = string(text) == "false"
		return nil
	}
	type keywords node // without this method
	return json.Unmarshal(text, (*keywords)(n))
}

// schema is all that may describe one value: a node, what it refers to, and its branches.
type schema struct {
	root  *node
	nodes []*node
}

func parseSchema(text json.RawMessage) (schema, error) {
	root := &node{}
	err := json.Unmarshal(text, root)
	s := schema{root: root}
	s.add(root)
	return s, err
}

func (s *schema) add(n *node) {
	if n == nil || slices.Contains(s.nodes, n) { // a schema may refer to itself
		return
	}
	s.nodes = append(s.nodes, n)
	for _, branch := range slices.Concat(n.AllOf, n.AnyOf, n.OneOf, []*node{n.Then, n.Else, s.resolve(n.Ref)}) {
		s.add(branch)
	}
}

func (s schema) resolve(ref string) *node {
	if ref == "#" {
		return s.root
	}
	if name, ok := strings.CutPrefix(ref, "#/$defs/"); ok {
		return s.root.Defs[name]
	}
	return s.root.Definitions[strings.TrimPrefix(ref, "#/definitions/")]
}

// names lists the properties that it declares.
func (s schema) names() []string {
	var names []string
	for _, n := range s.nodes {
		names = slices.AppendSeq(names, maps.Keys(n.Properties))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// required leaves out what only a branch requires.
func (s schema) required() []string {
	if len(s.nodes) == 0 {
		return nil
	}
	return s.nodes[0].Required
}

// open reports whether it says that there may be properties which it does not name.
func (s schema) open() bool {
	return slices.ContainsFunc(s.nodes, func(n *node) bool { return n.Patterns != nil || n.Additional != nil && !n.Additional.forbidden })
}

func (s schema) property(name string) schema {
	inner := schema{root: s.root}
	for _, n := range s.nodes {
		inner.add(n.Properties[name])
	}
	return inner
}

// param is where a column's values go, and what they may be.
type param struct {
	// path is nil for a column that is not sent.
	path     []string
	kinds    kinds
	required bool
}

// find looks for the param that a header names, such as Cents or address.city. Its path is nil if there is none.
func (s schema) find(header string) (param, error) {
	name, err := s.match(header)
	if err != nil {
		return param{}, err
	}
	if name != "" {
		return param{path: []string{name}, kinds: s.property(name).kinds(), required: slices.Contains(s.required(), name)}, nil
	}
	first, rest, nested := strings.Cut(header, ".")
	name, err = s.match(first)
	if err != nil || !nested || name == "" {
		return param{}, err
	}
	inner, err := s.property(name).find(rest)
	if inner.path != nil {
		inner.path = slices.Insert(inner.path, 0, name)
		inner.required = inner.required && slices.Contains(s.required(), name)
	}
	return inner, err
}

// match ignores case, unless only case tells two properties apart.
func (s schema) match(header string) (string, error) {
	alike := slices.DeleteFunc(s.names(), func(name string) bool { return !strings.EqualFold(name, header) })
	switch {
	case slices.Contains(alike, header):
		return header, nil
	case len(alike) > 1:
		return "", fmt.Errorf("%q could be %s; write it as the action does", header, strings.Join(alike, " or "))
	case len(alike) == 1:
		return alike[0], nil
	}
	return "", nil
}

// undeclared is a param that an open schema does not name.
func (s schema) undeclared(name string) param {
	inner := schema{root: s.root}
	for _, n := range s.nodes {
		if n.Patterns != nil {
			return param{path: []string{name}, kinds: everyKind}
		}
		inner.add(n.Additional)
	}
	return param{path: []string{name}, kinds: inner.kinds()}
}

// kinds gives every type that some node allows, and all types if none says.
func (s schema) kinds() kinds {
	var allowed kinds
	for _, n := range s.nodes {
		allowed |= n.kinds()
	}
	if allowed == 0 {
		return everyKind
	}
	return allowed
}

func (n *node) kinds() kinds {
	var allowed kinds
	for name, kind := range kindsByName {
		if bytes.Contains(n.Type, []byte(`"`+name+`"`)) { // it is one name, or a list of them
			allowed |= kind
		}
	}
	if allowed != 0 {
		return allowed
	}
	for _, value := range n.Enum {
		allowed |= kindOf(value)
	}
	return allowed | kindOf(n.Const)
}
