package authority

import (
	"slices"
	"strings"
)

// Match reports whether text matches pattern, in which * stands for any run of characters.
//
// Given a pattern as its text, it reports whether the first pattern covers all that the second does:
// a * in the text can only be absorbed by a * in the pattern.
func Match(pattern, text string) bool {
	head, rest, wild := strings.Cut(pattern, "*")
	if !wild {
		return pattern == text
	}
	text, ok := strings.CutPrefix(text, head)
	for ok {
		var part string
		part, rest, wild = strings.Cut(rest, "*")
		if !wild {
			return strings.HasSuffix(text, part)
		}
		_, text, ok = strings.Cut(text, part)
	}
	return false
}

// MatchAny reports whether text matches one of the patterns.
func MatchAny(patterns []string, text string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Match(pattern, text) })
}
