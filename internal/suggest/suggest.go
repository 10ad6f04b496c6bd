// Package suggest finds the name that someone probably meant to type.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxWord keeps the quadratic comparison cheap. No name is longer.
const maxWord = 128

// Closest returns the known name nearest to word, or "" if none is near.
func Closest(word string, known []string) string {
	if len(word) > maxWord {
		return ""
	}
	best := ""
	bestDistance := max(2, len(word)/3) + 1
	for _, name := range known {
		distance := levenshtein.ComputeDistance(strings.ToLower(word), strings.ToLower(name))
		if distance < len(name) && (distance < bestDistance || distance == bestDistance && name < best) {
			best = name
			bestDistance = distance
		}
	}
	return best
}

// Hint ends an error about an unknown word: the nearest name, else a short list of the choices, else nothing.
func Hint(word string, known []string) string {
	if name := Closest(word, known); name != "" {
		return fmt.Sprintf("; did you mean %q?", name)
	}
	if len(known) == 0 || len(known) > 24 {
		return ""
	}
	return "; the choices are " + strings.Join(known, ", ")
}
