// Package toolform puts actions into the form that models' APIs take as tools: a plain name, and a simple schema.
package toolform

import (
	"crypto/sha256"
	"fmt"
	"regexp"
)

// The strictest clients take only such names.
const maxName = 64

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// Claims counts, for each name, the tools of one list that could have it.
type Claims map[string]int

// Add claims the names that an action could have.
func (c Claims) Add(action string) {
	c[plainName(action)]++
	c[markedName(action)]++
}

// Name is that of an action's tool, once all the list's actions have been added. Of two actions with
// one plain name neither keeps it, so that a stale list cannot call the wrong one.
func (c Claims) Name(action string) string {
	name := plainName(action)
	if c[name] > 1 || len(name) > maxName {
		return markedName(action)
	}
	return name
}

func plainName(name string) string { return notInName.ReplaceAllString(name, "_") }

func markedName(name string) string {
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%.*s_%x", maxName-9, plainName(name), sum[:4])
}
