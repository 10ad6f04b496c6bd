package bundle

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/remit/remit/internal/identity"
)

// maxRequired bounds the values that one issuer requires, over all claims.
const maxRequired = 1000

// requirements reads an issuer's require, which may be nil. A mapping within it is a path of claims.
func (l *loader) requirements(top *node) identity.Requirements {
	if top == nil || top.unread {
		return nil
	}
	required := identity.Requirements{}
	count := 0
	top.walk(func(n *node) {
		switch {
		case n.unread:
		case n.kind != yaml.ScalarNode && n.parent.kind == yaml.SequenceNode:
			l.errorf(n, "expected a single value; a list gives the values of which a token must have one")
		case n.kind != yaml.ScalarNode && len(n.children) == 0:
			l.errorf(n, emptyList)
		case n.kind == yaml.ScalarNode:
			key := n
			if n.parent.kind == yaml.SequenceNode {
				key = n.parent
			}
			claim := strings.TrimPrefix(key.path(), top.path()+".")
			isFirst := n == key || n == key.children[0]
			if isFirst && required[claim] != nil {
				l.errorf(key, "the claim %s is required twice; give its values in one list", claim)
			}
			required[claim] = append(required[claim], l.requiredValue(n))
			count++
		}
	})
	if count > maxRequired {
		l.errorf(top, "it has %d values and the limit is %d", count, maxRequired)
	}
	return required
}

// requiredValue spells a value as a token would: True is true, and 1_000 is 1000.
func (l *loader) requiredValue(n *node) string {
	switch {
	case n.null() || n.text == "":
		l.errorf(n, "it has no value; give the one that the claim must have, or remove the key")
	case n.plain() && strings.Contains(n.text, ","):
		l.errorf(n, "write several values as [a, b], and put one that has a comma in quotes")
	case strings.Contains(n.text, "*"):
		l.warnf(n, "values are compared exactly, so * matches only itself; list each value")
	}
	if value, err := plainValue(n.text); n.plain() && err == nil {
		return fmt.Sprint(value)
	}
	return n.text
}
