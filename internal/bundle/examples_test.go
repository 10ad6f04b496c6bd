package bundle_test

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
)

func TestTheOperatorOfEveryExampleSeesWhatHappens(t *testing.T) {
	t.Parallel()
	oversees := func(g authority.Grant) bool {
		return g.To == "operator" && slices.Contains(g.Rights, authority.Inspect) && slices.Contains(g.Actions, "*") && slices.Contains(g.Resources, "*")
	}
	for _, path := range append(must(filepath.Glob("../../examples/*/remit.yaml")), "../demo/bundle/remit.yaml") {
		if b := must(bundle.Load(must(bundle.Read(filepath.Dir(path))))); !slices.ContainsFunc(b.Grants, oversees) {
			t.Errorf("the operator of %s may not inspect everything", path)
		}
	}
}
