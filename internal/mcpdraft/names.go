package mcpdraft

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
)

const maxActionName = 128

var (
	notInActionName = regexp.MustCompile(`[^A-Za-z0-9_.-]`)
	notInShownName  = regexp.MustCompile(`[^A-Za-z0-9_-]`)
)

// nearestName is a tool's own name, as far as an action's name allows.
func nearestName(tool string) string {
	name := strings.TrimLeft(notInActionName.ReplaceAllString(bundle.WithoutCredentials(tool), "_"), "_.-")
	if authority.BuiltIn(name) {
		name = strings.Replace(name, ".", "_", 1)
	}
	return cmp.Or(name[:min(len(name), maxActionName)], "tool")
}

// shownName is what agents see of an action's name. Two actions that share one both lose it.
func shownName(action string) string { return notInShownName.ReplaceAllString(action, "_") }

// nameActions gives each tool a name that clashes with no other, and with none of the existing ones.
func nameActions(tools []*tool, existing []string) map[string]string {
	taken := map[string]bool{}
	for _, name := range existing {
		taken[shownName(name)] = true
	}
	// The tools that agents can see under the server's own name choose first.
	var first, later []string
	for _, t := range tools {
		if shownName(nearestName(t.name)) == t.name {
			first = append(first, t.name)
		} else {
			later = append(later, t.name)
		}
	}
	slices.Sort(later)
	names := map[string]string{}
	clashes := map[string]int{}
	for _, tool := range slices.Concat(first, later) {
		name := nearestName(tool)
		stem := name[:min(len(name), maxActionName-len("_10000"))]
		for taken[shownName(name)] {
			clashes[shownName(stem)]++
			name = fmt.Sprintf("%s_%d", stem, clashes[shownName(stem)]+1)
		}
		taken[shownName(name)] = true
		names[tool] = name
	}
	return names
}
