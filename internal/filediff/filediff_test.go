package filediff

import (
	"slices"
	"strings"
	"testing"
)

func TestEveryFileIsNamedWhateverTheLimits(t *testing.T) {
	base := map[string][]byte{"a": []byte("one\ntwo\n"), "same": []byte("x"), "gone": nil}
	next := map[string][]byte{
		"a": []byte("one\n2\n"), "same": []byte("x"), "huge": []byte(strings.Repeat("x\n", 100)), "long": []byte(strings.Repeat("y\n", 30)), "z": []byte("z\n"),
	}
	want := []Change{
		{Path: "a", Kind: "changed", Hunks: "@@ -1,2 +1,2 @@\n one\n-two\n+2\n"},
		{Path: "gone", Kind: "removed"},
		{Path: "huge", Kind: "added", Omitted: true},
		{Path: "long", Kind: "added", Omitted: true},
		{Path: "z", Kind: "added", Hunks: "@@ -0,0 +1,1 @@\n+z\n"},
	}
	if got := Compare(base, next, Limits{FileBytes: 100, DiffBytes: 80}); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
	if slices.ContainsFunc(Compare(base, next, Limits{}), func(c Change) bool { return c.Omitted }) {
		t.Error("a diff is left out with no limit")
	}
}
