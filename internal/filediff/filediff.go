// Package filediff compares two sets of files, such as two bundles. It is pure.
package filediff

import (
	"bytes"
	"maps"
	"slices"

	"github.com/rogpeppe/go-internal/diff"
)

// Change is one file that differs.
type Change struct {
	Path string
	// Kind is added, removed or changed.
	Kind string
	// Hunks are those of a unified diff. There are none for an empty file that comes or goes.
	Hunks string
	// Omitted says that the hunks are left out, because of a limit.
	Omitted bool
}

// Limits bound the work and the answer. Zero means no limit.
type Limits struct {
	// FileBytes is the largest file that is compared line by line. DiffBytes is for all hunks together.
	FileBytes, DiffBytes int
}

// Compare lists every file that differs, by path. A diff is whole or is left out, so that none can pass for more than it is.
func Compare(base, next map[string][]byte, limits Limits) []Change {
	paths := slices.AppendSeq(slices.Collect(maps.Keys(base)), maps.Keys(next))
	slices.Sort(paths)
	var changes []Change
	total := 0
	for _, path := range slices.Compact(paths) {
		before, was := base[path]
		after, is := next[path]
		change := Change{Path: path, Kind: "changed", Omitted: true}
		switch {
		case !was:
			change.Kind = "added"
		case !is:
			change.Kind = "removed"
		case bytes.Equal(before, after):
			continue
		}
		if fits(max(len(before), len(after)), limits.FileBytes) {
			if text := hunks(before, after); fits(total+len(text), limits.DiffBytes) {
				change.Hunks = string(text)
				change.Omitted = false
				total += len(text)
			}
		}
		changes = append(changes, change)
	}
	return changes
}

func fits(size, limit int) bool { return limit == 0 || size <= limit }

// hunks is a diff without the three lines that name its files.
func hunks(before, after []byte) []byte {
	parts := bytes.SplitN(diff.Diff("a", before, "b", after), []byte("\n"), 4)
	return parts[len(parts)-1]
}
