package bundle

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// node is a YAML value with its aliases and merges resolved, and its scalars still as they were typed.
type node struct {
	kind yaml.Kind
	// text and style are a scalar's.
	text  string
	style yaml.Style
	// children are a list's items or a mapping's values, each named by its index or key.
	children []*node
	name     string
	parent   *node

	file string
	line int
	// unread marks a value that has been reported as unreadable. It was decoded as if left out.
	unread bool
	// anchored marks a value that an alias may repeat.
	anchored bool
}

func (n *node) plain() bool { return n.kind == yaml.ScalarNode && n.style == 0 }

func (n *node) tagged() bool { return n.style&yaml.TaggedStyle != 0 }

func (n *node) null() bool {
	return n.plain() && (n.text == "" || n.text == "~" || strings.EqualFold(n.text, "null"))
}

func (n *node) child(name string) *node {
	for _, child := range n.children {
		if child.name == name {
			return child
		}
	}
	return nil
}

// at is the node at a dotted path, or the nearest above it that was written.
func (n *node) at(path string) *node {
	for name := range strings.SplitSeq(path, ".") {
		child := n.child(name)
		if child == nil || n.unread {
			break
		}
		n = child
	}
	return n
}

func (n *node) path() string {
	if n.parent == nil {
		return ""
	}
	return strings.TrimPrefix(n.parent.path()+"."+n.name, ".")
}

func (n *node) problem(format string, args ...any) Problem {
	return Problem{n.file, n.line, strings.TrimPrefix(n.path()+": ", ": ") + fmt.Sprintf(format, args...)}
}

func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, child := range n.children {
		child.walk(visit)
	}
}
