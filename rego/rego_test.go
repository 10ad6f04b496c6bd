package rego_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/scenario"
	"github.com/remit/remit/rego"
)

func TestStartersLoadCleanlyAndPassTheirTests(t *testing.T) {
	for _, name := range rego.Starters() {
		t.Run(name, func(t *testing.T) {
			files, err := rego.Starter(name)
			if err != nil {
				t.Fatal(err)
			}
			b, err := bundle.Load(files)
			if err != nil {
				t.Fatal(err)
			}
			if len(b.Warnings) > 0 {
				t.Errorf("warnings:\n%v", b.Warnings)
			}
			if !slices.ContainsFunc(b.Grants, func(g authority.Grant) bool { return slices.Contains(g.Rights, authority.Administer) }) {
				t.Error("nobody may administer")
			}
			coverage := b.Cover()
			results, err := b.TestRego(t.Context(), coverage)
			if err != nil || len(results) == 0 {
				t.Fatalf("%d tests, %v", len(results), err)
			}
			scenarios, err := b.Scenarios()
			if err != nil || len(scenarios) == 0 {
				t.Fatalf("%d scenarios, %v", len(scenarios), err)
			}
			for _, s := range scenarios {
				results = append(results, scenario.Run(t.Context(), b, s))
			}
			for _, file := range coverage.Files() {
				if len(file.Missed) > 0 {
					t.Errorf("%s: no test covers lines %v", file.File, file.Missed)
				}
			}
			for _, result := range results {
				if result.Err != nil {
					t.Errorf("%s:%d: %s: %v", result.File, result.Line, result.Name, result.Err)
				}
			}
		})
	}
}

func TestAnUnknownStarterIsNamed(t *testing.T) {
	for _, name := range []string{"payment", "..", ""} {
		if _, err := rego.Starter(name); err == nil || !strings.Contains(err.Error(), "payments") {
			t.Errorf("Starter(%q): %v", name, err)
		}
	}
}
