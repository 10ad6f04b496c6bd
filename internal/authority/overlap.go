package authority

import (
	"slices"
	"strings"
)

// maxOverlapSteps bounds the work on the patterns of one grant. Only patterns that overlap in part cost any.
const maxOverlapSteps = 5000

// overlapper works out what two sets of patterns both match.
type overlapper struct{ steps int }

// gaveUp reports whether some answer was too wide, because the work ran over its bound.
func (o *overlapper) gaveUp() bool { return o.steps > maxOverlapSteps }

// within gives patterns that match just what one of own and one of bounds both match.
func (o *overlapper) within(own, bounds []string) []string {
	var left []string
	for _, pattern := range own {
		for _, part := range o.partsOf(pattern, bounds) {
			if !slices.Contains(left, part) {
				left = append(left, part)
			}
		}
	}
	return left
}

func (o *overlapper) partsOf(pattern string, bounds []string) []string {
	if MatchAny(bounds, pattern) {
		return []string{pattern}
	}
	var parts []string
	for _, bound := range bounds {
		switch {
		case Match(pattern, bound):
			parts = append(parts, bound)
		case strings.Contains(pattern, "*") && strings.Contains(bound, "*"):
			o.walk("", pattern, bound, &parts)
		}
	}
	if o.gaveUp() && strings.Contains(pattern, "*") {
		return []string{pattern}
	}
	parts = union(parts, nil)
	return slices.DeleteFunc(slices.Clone(parts), func(part string) bool {
		return slices.ContainsFunc(parts, func(wider string) bool { return Match(wider, part) && !Match(part, wider) })
	})
}

// walk reads two patterns side by side, and adds to found each way in which both can go on from done.
func (o *overlapper) walk(done, a, b string, found *[]string) {
	o.steps++
	restOfA, aIsWild := strings.CutPrefix(a, "*")
	restOfB, bIsWild := strings.CutPrefix(b, "*")
	switch {
	case o.gaveUp():
	case a == "" && b == "":
		*found = append(*found, done)
	case aIsWild && bIsWild:
		done = strings.TrimSuffix(done, "*") + "*"
		o.walk(done, restOfA, b, found)
		o.walk(done, a, restOfB, found)
	case aIsWild:
		o.walk(done, restOfA, b, found)
		if b != "" {
			o.walk(done+b[:1], a, b[1:], found)
		}
	case bIsWild:
		o.walk(done, b, a, found)
	case a != "" && b != "" && a[0] == b[0]:
		o.walk(done+a[:1], a[1:], b[1:], found)
	}
}

// touches reports whether the patterns match any of what asked does. Empty asks nothing.
func touches(patterns []string, asked string) bool {
	return asked == "" || len(new(overlapper).partsOf(asked, patterns)) > 0
}
