package intent_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var rewrite = flag.Bool("rewrite", false, "replace the output in testdata with what the core does now")

// table is the state table of docs/recovery.md, written apart from the core's.
var table = map[string]string{
	"":                  "APPROVED AWAITING_APPROVAL DENIED DUPLICATE",
	"AWAITING_APPROVAL": "APPROVED CANCELLED DENIED EXPIRED REJECTED",
	"APPROVED":          "AWAITING_APPROVAL CANCELLED DENIED DUPLICATE EXECUTING EXPIRED",
	"EXECUTING":         "FAILED PROCESSING SUCCEEDED UNKNOWN",
	"PROCESSING":        "ESCALATED FAILED SUCCEEDED",
	"UNKNOWN":           "ESCALATED EXECUTING FAILED PROCESSING SUCCEEDED",
	"ESCALATED":         "FAILED SUCCEEDED",
}

// In a transcript, a line that begins with ">" is a command (see script.do), the indented lines
// are its output, and the rest is comment.
func TestTranscripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil {
		t.Fatal(err)
	}
	s := &script{edges: map[string][]string{}}
	for _, path := range paths {
		want, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		got := s.play(string(want))
		if s.broken != nil {
			t.Errorf("%s: %v", path, s.broken)
			s.broken = nil
		}
		if *rewrite {
			if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
				t.Fatal(err)
			}
		} else if got != string(want) {
			t.Errorf("%s:%s\nrun with -rewrite and read the diff", path, firstDifference(got, string(want)))
		}
	}
	walked := map[string]string{}
	for from, to := range s.edges {
		walked[from] = strings.Join(slices.Compact(slices.Sorted(slices.Values(to))), " ")
	}
	if !maps.Equal(walked, table) {
		t.Errorf("the transcripts must walk every edge of the state table and no other:\n got %q\nwant %q", walked, table)
	}
}

func (s *script) play(transcript string) string {
	var out strings.Builder
	for line := range strings.Lines(transcript) {
		if strings.HasPrefix(line, " ") {
			continue
		}
		out.WriteString(line)
		if command, ok := strings.CutPrefix(line, ">"); ok {
			for _, result := range s.do(strings.Fields(command)) {
				out.WriteString("    " + result + "\n")
			}
		}
	}
	return out.String()
}

func firstDifference(got, want string) string {
	g, w := strings.Split(got+"\n(end)", "\n"), strings.Split(want+"\n(end)", "\n")
	i := 0
	for g[i] == w[i] {
		i++
	}
	return fmt.Sprintf("%d:\n got %s\nwant %s", i+1, g[i], w[i])
}
