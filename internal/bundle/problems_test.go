package bundle_test

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/internal/bundle"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

// TestProblems runs the transcripts in testdata. Each paragraph edits the example (see example; \n is
// a line end), and is followed by all that loading it then reports.
func TestProblems(t *testing.T) {
	t.Parallel()
	for _, file := range must(filepath.Glob("testdata/*.txt")) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			t.Parallel()
			want := string(must(os.ReadFile(file)))
			var paragraphs []string
			for paragraph := range strings.SplitSeq(strings.TrimSpace(want), "\n\n") {
				paragraphs = append(paragraphs, transcribe(t, paragraph))
			}
			got := strings.Join(paragraphs, "\n\n") + "\n"
			if *update {
				if err := os.WriteFile(file, []byte(got), 0o600); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("run with -update if this is meant:\n%s", diff)
			}
		})
	}
}

func transcribe(t *testing.T, paragraph string) string {
	var lines, edits []string
	for line := range strings.SplitSeq(paragraph, "\n") {
		if !strings.HasPrefix(line, "\t") {
			lines = append(lines, line)
		}
		if !strings.HasPrefix(line, "\t") && !strings.HasPrefix(line, "#") {
			edits = append(edits, strings.NewReplacer(`\n`, "\n", `\t`, "\t", `\xe9`, "\xe9").Replace(line))
		}
	}
	b, err := bundle.Check(example(t, edits...))
	found, refused := errors.AsType[*bundle.Refusal](err)
	if !refused {
		found = &bundle.Refusal{Warnings: b.Warnings}
	}
	for _, problem := range found.Errors {
		lines = append(lines, "\terror "+problem.String())
	}
	for _, problem := range found.Warnings {
		lines = append(lines, "\twarning "+problem.String())
	}
	if !refused && len(found.Warnings) == 0 {
		lines = append(lines, "\tok")
	}
	return strings.Join(lines, "\n")
}
