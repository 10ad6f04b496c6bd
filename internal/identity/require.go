package identity

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Requirements give, for each claim or path of claims, the values of which a token must have one.
//
// Values are compared exactly, as text. Providers disagree on whether a number or a flag goes in
// quotes, so 65 matches "65" and true matches "true".
type Requirements map[string][]string

// String is the same for requirements that are written in another order.
func (r Requirements) String() string {
	sorted := map[string][]string{}
	for claim, values := range r {
		sorted[claim] = slices.Compact(slices.Sorted(slices.Values(values)))
	}
	return fmt.Sprintf("%q", sorted)
}

// check does not say which values would do, since anyone may have a token of a public provider.
func (r Requirements) check(all claims) error {
	for _, claim := range slices.Sorted(maps.Keys(r)) {
		value := all.find(claim)
		if value == nil {
			return fmt.Errorf("requires the claim %s, which it lacks", claim)
		}
		if !slices.ContainsFunc(texts(value), func(text string) bool { return slices.Contains(r[claim], text) }) {
			return fmt.Errorf("requires another value of the claim %s than %.200s", claim, value)
		}
	}
	return nil
}

// hasOneOf reports whether any of the claims is required.
func (r Requirements) hasOneOf(claims ...string) bool {
	return slices.ContainsFunc(claims, func(claim string) bool { return len(r[claim]) > 0 })
}

// texts spells out a claim's value, or each item of its list. Nulls, objects and inner lists have no text.
func texts(value json.RawMessage) []string {
	var items []json.RawMessage
	if json.Unmarshal(value, &items) != nil {
		items = []json.RawMessage{value}
	}
	var all []string
	for _, item := range items {
		var text string
		switch {
		case len(item) == 0, item[0] == 'n', item[0] == '{', item[0] == '[':
		case json.Unmarshal(item, &text) == nil:
			all = append(all, text)
		default:
			// A number keeps its digits, however many it has.
			all = append(all, string(item))
		}
	}
	return all
}
