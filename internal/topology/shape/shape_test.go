package shape

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func TestVectors(t *testing.T) {
	data, err := os.ReadFile("testdata/vectors.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var want struct {
			Name, Model string
			Profile     Inputs
			Ranking     [][]any
			Warnings    []string
		}
		if err := json.Unmarshal(line, &want); err != nil {
			t.Fatal(err)
		}
		t.Run(want.Name, func(t *testing.T) {
			profile := map[string]Profile{"shapes": {Shapes: want.Profile}, "layers": {Layers: want.Profile}}[want.Model]
			selection, err := Select(profile)
			if err != nil {
				t.Fatal(err)
			}
			result := map[string]*Result{"shapes": selection.Shapes, "layers": selection.Layers}[want.Model]
			var ranking [][]any
			for _, r := range result.Ranking {
				ranking = append(ranking, []any{r.Topology, float64(r.Score)})
			}
			var warnings []string
			for _, w := range result.Warnings {
				warnings = append(warnings, w.Code)
			}
			if diff := cmp.Diff(want.Ranking, ranking) + cmp.Diff(want.Warnings, warnings, cmpopts.EquateEmpty()); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestReasonsAndCautionsAreTheTermsThatCounted(t *testing.T) {
	in := Inputs{}
	for _, name := range shapes.inputs() {
		in[name] = 0
	}
	in["fixed_sequence"], in["path_uncertainty"] = 2, 1
	selection, err := Select(Profile{Shapes: in})
	if err != nil {
		t.Fatal(err)
	}
	want := Rank{
		Topology: "chain", Score: 6,
		Reasons:  []string{"fixed_sequence is 2 (+8)", "parallel_branches is 0 (+1)"},
		Cautions: []string{"path_uncertainty is 1 (-3)"},
		BreaksOn: "feedback; an early error", Rival: "one agent with functions",
	}
	if diff := cmp.Diff(want, selection.Shapes.Ranking[0]); diff != "" {
		t.Error(diff)
	}
}

func TestBadProfiles(t *testing.T) {
	for want, profile := range map[string]Profile{
		"the profile is empty":                      {},
		"missing allocation_uncertainty, capabilit": {Layers: Inputs{"contestability": 1}},
		"complexity is 3; rate it from 0 to 2":      {Shapes: Inputs{"complexity": 3}},
		`no input is called "complexity"`:           {Layers: Inputs{"complexity": 1}},
	} {
		if _, err := Select(profile); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
