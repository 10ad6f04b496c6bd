package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/scenario"
	"github.com/remit/remit/policy"
)

// suite is the tests of one part of a bundle.
type suite struct {
	focus *bundle.Bundle
	// prefix leads from the folder that was named to the part's own.
	prefix   string
	coverage *policy.Coverage
}

// suitesOf gives a team's tests, or else the root's and then each team's.
func suitesOf(b *bundle.Bundle, team string) []suite {
	suites := []suite{{focus: b, coverage: b.Cover()}}
	if team != "" {
		return suites
	}
	for _, name := range b.TeamNames() {
		if focus := b.Focus(name); focus != nil {
			suites = append(suites, suite{focus: focus, prefix: bundle.Folder(name), coverage: focus.Cover()})
		}
	}
	return suites
}

func (s suite) run(ctx context.Context) ([]policy.TestResult, error) {
	results, regoErr := s.focus.TestRego(ctx, s.coverage)
	scenarios, err := s.focus.Scenarios()
	if err := errors.Join(s.locate(regoErr), s.locate(err)); err != nil {
		return nil, err
	}
	results = append(results, scenario.RunAll(ctx, s.focus, scenarios)...)
	for i := range results {
		results[i].File = s.prefix + results[i].File
	}
	return results, nil
}

func (s suite) locate(err error) error {
	problems, ok := errors.AsType[bundle.Problems](err)
	if !ok {
		return err
	}
	problems = slices.Clone(problems)
	for i := range problems {
		problems[i].File = s.prefix + problems[i].File
	}
	return problems
}

func (s suite) covered() []policy.FileCoverage {
	files := s.coverage.Files()
	for i := range files {
		files[i].File = s.prefix + files[i].File
	}
	return files
}
