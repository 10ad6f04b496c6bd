package run

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/remit/remit/internal/topology"
)

// Drop is an item that a merge left out.
type Drop struct {
	// Place and Index say which input held it, and where in its list.
	Place
	Index int `json:"index"`
	// Reason is duplicate or limit.
	Reason string `json:"reason"`
}

type item struct {
	Drop
	value   any
	encoded []byte
}

// merge combines the inputs' items. It sorts them by what they hold and where they came from, never
// by when, so that every order of arrival gives the same bytes. Of duplicates, the first in order stays.
func merge(rule topology.Merge, inputs []*Message) (json.RawMessage, []Drop) {
	var items []item
	for _, m := range inputs {
		for i, value := range listIn(m.Summary, rule.Items) {
			items = append(items, item{Drop{Place: m.From, Index: i}, value, encode(value)})
		}
	}
	slices.SortFunc(items, func(a, b item) int {
		return cmp.Or(compareBy(rule.OrderBy, a.value, b.value), comparePlaces(a.Place, b.Place), a.Index-b.Index)
	})
	var kept [][]byte
	var dropped []Drop
	seen := map[string]bool{}
	for _, it := range items {
		key, keyed := identity(rule.UniqueBy, it.value)
		switch {
		case keyed && seen[key]:
			dropped = append(dropped, Drop{it.Place, it.Index, "duplicate"})
		case rule.Limit > 0 && len(kept) == rule.Limit:
			dropped = append(dropped, Drop{it.Place, it.Index, "limit"})
		default:
			kept = append(kept, it.encoded)
		}
		seen[key] = true
	}
	return slices.Concat([]byte("["), bytes.Join(kept, []byte(",")), []byte("]")), dropped
}

func listIn(summary json.RawMessage, path string) []any {
	var value any
	_ = json.Unmarshal(summary, &value) // it passed its schema
	if path == "" {
		return []any{value}
	}
	list, _ := field(value, path).([]any)
	return list
}

func field(value any, path string) any {
	for _, step := range topology.Path(path) {
		object, _ := value.(map[string]any)
		value = object[step]
	}
	return value
}

// identity is what makes two items the same. Items that have none of the fields are all different.
func identity(fields []string, value any) (key string, keyed bool) {
	var parts []any
	for _, path := range fields {
		part := field(value, path)
		parts = append(parts, part)
		keyed = keyed || part != nil
	}
	return string(encode(parts)), keyed
}

// compareBy puts an item that lacks a field after those that have it, in either direction.
func compareBy(fields []string, a, b any) int {
	for _, path := range fields {
		x := field(a, path)
		y := field(b, path)
		order := compareValues(x, y)
		if x != nil && y != nil && strings.HasPrefix(path, "-") {
			order = -order
		}
		if order != 0 {
			return order
		}
	}
	return 0
}

func compareValues(a, b any) int {
	if order := rank(a) - rank(b); order != 0 {
		return order
	}
	switch a := a.(type) {
	case float64:
		return cmp.Compare(a, b.(float64))
	case string:
		return cmp.Compare(a, b.(string))
	default:
		return bytes.Compare(encode(a), encode(b))
	}
}

func rank(value any) int {
	switch value.(type) {
	case float64:
		return 0
	case string:
		return 1
	case nil:
		return 3
	default:
		return 2
	}
}

func encode(value any) []byte {
	encoded, _ := json.Marshal(value) // it came from JSON
	return encoded
}
