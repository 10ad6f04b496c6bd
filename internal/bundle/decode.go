package bundle

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/suggest"
)

// decode reads a node into a struct whose fields are tagged `yaml:"key"`, so a new key is a new field.
// The Go type decides how a scalar is read; YAML's own guess never does.
func decode[T any](l *loader, n *node) T {
	var value T
	l.decode(n, reflect.ValueOf(&value).Elem())
	return value
}

// shorthand is a struct that may also be written as a single value.
type shorthand interface{ Shorthand(text string) error }

func (l *loader) decode(n *node, into reflect.Value) {
	switch {
	case n.unread:
	case into.Kind() == reflect.Interface:
		if value := l.anyValue(n); value != nil {
			into.Set(reflect.ValueOf(value))
		}
	case n.null():
		l.unreadable(n, "it has no value; give one, or remove the key")
	case into.Type() == reflect.TypeFor[action.Source]():
		into.SetString(l.source(n))
	case into.Type() == reflect.TypeFor[*action.FenceSpec]() && n.kind == yaml.ScalarNode:
		if decode[bool](l, n) {
			into.Set(reflect.ValueOf(&action.FenceSpec{}))
		}
	case n.kind == yaml.ScalarNode && into.Addr().Type().Implements(reflect.TypeFor[shorthand]()):
		if err := into.Addr().Interface().(shorthand).Shorthand(n.text); err != nil {
			l.unreadable(n, "%v", err)
		}
	case into.Kind() == reflect.Pointer:
		value := reflect.New(into.Type().Elem())
		if l.decode(n, value.Elem()); !n.unread {
			into.Set(value)
		}
	case into.Kind() == reflect.Slice:
		l.decodeList(n, into)
	case into.Kind() == reflect.Map:
		l.decodeMap(n, into)
	case into.Kind() == reflect.Struct && into.Type() != reflect.TypeFor[time.Time]():
		l.decodeStruct(n, into)
	case n.kind != yaml.ScalarNode:
		l.unreadable(n, "expected a single value; if it begins with [ or {, put it in quotes")
	default:
		if err := setScalar(into, n.text); err != nil {
			l.unreadable(n, "%v", err)
		}
	}
}

func (l *loader) isMapping(n *node) bool {
	if n.kind != yaml.MappingNode {
		l.unreadable(n, "expected keys and values, with a space after each colon")
	}
	return n.kind == yaml.MappingNode
}

// decodeList takes a lone value for a list of one.
func (l *loader) decodeList(n *node, into reflect.Value) {
	items := n.children
	if n.kind != yaml.SequenceNode {
		if n.plain() && strings.ContainsAny(n.text, ", ") {
			l.unreadable(n, "expected a list; write it as [a, b]")
			return
		}
		items = []*node{n}
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		l.decode(item, into.Index(i))
	}
}

func (l *loader) decodeMap(n *node, into reflect.Value) {
	if !l.isMapping(n) {
		return
	}
	into.Set(reflect.MakeMap(into.Type()))
	for _, child := range n.children {
		value := reflect.New(into.Type().Elem()).Elem()
		l.decode(child, value)
		into.SetMapIndex(reflect.ValueOf(child.name), value)
	}
}

func (l *loader) decodeStruct(n *node, into reflect.Value) {
	if !l.isMapping(n) {
		return
	}
	fields := map[string]field{}
	missing := map[string]bool{}
	for _, f := range fieldsOf(into.Type()) {
		fields[f.key] = f
		missing[f.key] = f.required
	}
	for _, child := range n.children {
		key := child.name
		if _, ok := fields[key]; !ok {
			known := slices.Sorted(maps.Keys(fields))
			l.unreadable(child, "unknown key%s", suggest.Hint(key, known))
			// Take the suggestion, so that one slip is not also reported as a missing key.
			key = suggest.Closest(key, known)
			if key == "" || n.child(key) != nil {
				continue
			}
			child.name = key
			child.unread = false
		}
		value := reflect.New(fields[key].valueType).Elem()
		l.decode(child, value)
		fields[key].set(into, value)
		if fields[key].nonzero && value.IsZero() {
			l.objectf(child, "0 could mean none or no limit; give a number from 1 up, or remove the key")
		}
		delete(missing, key)
	}
	for key, required := range missing {
		if required {
			l.errorf(n, "%s is required", key)
			n.children = append(n.children, &node{name: key, parent: n, file: n.file, line: n.line, unread: true})
		}
	}
}

// source is the Rego that a node stands for. In a list or a mapping, each value is an expression.
func (l *loader) source(n *node) string {
	if n.kind == yaml.ScalarNode {
		if strings.TrimSpace(n.text) == "" {
			l.unreadable(n, "the expression is empty")
		}
		return n.text
	}
	parts := make([]string, len(n.children))
	for i, child := range n.children {
		// Read as Rego, {"n": "5"} holds a string; read as YAML, the expression 5.
		if child.style == yaml.DoubleQuotedStyle {
			l.errorf(child, `%q could be text or an expression; write '%[1]q' for text, and single quotes or none for an expression`, child.text)
		}
		parts[i] = "(" + l.source(child) + "\n)"
		n.unread = n.unread || child.unread || child.style == yaml.DoubleQuotedStyle
		if n.kind == yaml.MappingNode {
			parts[i] = quote(child.name) + ": " + parts[i]
		}
	}
	if n.kind == yaml.MappingNode {
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

// anyValue reads a schema or a data file as decoded JSON.
func (l *loader) anyValue(n *node) any {
	switch {
	case n.kind == yaml.MappingNode:
		fields := map[string]any{}
		for _, child := range n.children {
			fields[child.name] = l.anyValue(child)
		}
		return fields
	case n.kind == yaml.SequenceNode:
		items := make([]any, len(n.children))
		for i, child := range n.children {
			items[i] = l.anyValue(child)
		}
		return items
	case n.null():
		return nil
	case !n.plain():
		return n.text
	}
	value, err := plainValue(n.text)
	if err != nil {
		l.unreadable(n, "%v", err)
	}
	return value
}
