package bundle_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit/remit/internal/bundle"
)

// TestEachMistakeIsWarnedOfAndNothingElse checks the bundle in testdata/warned. A line that ends with
// "# warns: TEXT" must draw a warning that holds TEXT, and any other line must draw none.
func TestEachMistakeIsWarnedOfAndNothingElse(t *testing.T) {
	t.Parallel()
	files := must(bundle.Read("testdata/warned"))
	library := must(bundle.Read("../../rego/lib"))
	for name, text := range library {
		files["lib/"+name] = text
	}
	b, err := bundle.Check(files)
	if err != nil {
		t.Fatal(err)
	}
	got := map[bundle.Problem][]string{}
	for _, warning := range b.Warnings {
		line := bundle.Problem{File: warning.File, Line: warning.Line}
		got[line] = append(got[line], warning.Message)
	}
	for name, text := range files {
		for i, line := range strings.Split(string(text), "\n") {
			_, want, marked := strings.Cut(line, "# warns: ")
			warnings := got[bundle.Problem{File: name, Line: i + 1}]
			if marked != (len(warnings) > 0) || len(warnings) > 1 || marked && !strings.Contains(warnings[0], want) {
				t.Errorf("%s:%d: %s\ngot %q", name, i+1, line, warnings)
			}
		}
	}
}

func TestTheExamplesDrawNoWarning(t *testing.T) {
	t.Parallel()
	dirs := map[string]bool{}
	for _, pattern := range []string{"../../examples/*/*.rego", "../../examples/*/bundle/*.rego", "../demo/bundle/*.rego"} {
		for _, file := range must(filepath.Glob(pattern)) {
			dirs[filepath.Dir(file)] = true
		}
	}
	if len(dirs) == 0 {
		t.Fatal("there are no examples")
	}
	for dir := range dirs {
		if b, err := bundle.Check(must(bundle.Read(dir))); err != nil {
			t.Errorf("%s: %v", dir, err)
		} else if len(b.Warnings) > 0 {
			t.Errorf("%s:\n%v", dir, b.Warnings)
		}
	}
}

func TestAStoredSchemaKeepsAVeryLongNumber(t *testing.T) {
	t.Parallel()
	files := example(t, "minimum: 1 => minimum: 1, maximum: 1"+strings.Repeat("0", 1000))
	if _, err := bundle.Check(files); err == nil || !strings.Contains(err.Error(), "cents.maximum: a number in a schema has at most 1000 digits") {
		t.Errorf("a new bundle gave %v", err)
	}
	if schema := must(bundle.Load(files)).Actions["payment.send"].Schema; len(schema) < 1000 {
		t.Errorf("a stored bundle has the schema %s", schema)
	}
}
