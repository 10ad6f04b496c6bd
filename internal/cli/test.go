package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/policy"
)

type testReport struct {
	Passed  int          `json:"passed"`
	Failed  int          `json:"failed"`
	Skipped int          `json:"skipped"`
	Tests   []testResult `json:"tests"`
	// Coverage is a percentage of lines.
	Coverage float64               `json:"coverage"`
	Files    []policy.FileCoverage `json:"files"`
}

type testResult struct {
	Name    string `json:"name"`
	File    string `json:"file"`
	Line    int    `json:"line"`
	Failure string `json:"failure,omitempty"`
	Skipped bool   `json:"skipped,omitempty"`
	// Output is what print wrote.
	Output []string `json:"output,omitempty"`
}

func testCommand() *cobra.Command {
	var verbose bool
	var least uint
	var forOPA string
	var folder folderFlags
	cmd := local(&cobra.Command{
		Use:   "test DIR",
		Short: "Run a bundle's Rego tests and scenarios, with no server",
		Long: `Test runs each test_ rule under the server's own settings, and each scenario in tests/ through grants,
policy, approvals and budgets together. It calls no target. It exits with 1 if a test fails, and with 2
if the bundle or its tests cannot be read, or there is no test.`,
		Example: "  remit test ./bundle\n  remit test ./bundle --min-coverage 100\n  remit test . --team billing",
		Args:    cobra.ExactArgs(1),
	}, func(ctx context.Context, out *printer, args []string) error {
		b, err := folder.load(args[0])
		if err != nil {
			return err
		}
		r, err := runTests(ctx, suitesOf(b, folder.team))
		if err == nil && forOPA != "" {
			err = writeForOPA(b, forOPA)
		}
		if err != nil {
			return err
		}
		if out.show(r, func() { out.testReport(args[0], r, verbose) }); r.Failed > 0 {
			return exit{code: exitError}
		}
		if r.Coverage < float64(least) {
			return fmt.Errorf("the tests cover %.1f%% of the Rego, and --min-coverage asks for %d%%", r.Coverage, least)
		}
		return nil
	})
	cmd.Flags().BoolVarP(&verbose, "verbose", "v", false, "list the tests that pass too, with what they print")
	cmd.Flags().UintVar(&least, "min-coverage", 0, "fail if less than this `percentage` of the Rego's lines is covered")
	cmd.Flags().StringVar(&forOPA, "for-opa", "", "also write the Rego and its data into this new `folder`, for stock opa test --bundle")
	return folder.addTo(cmd)
}

func runTests(ctx context.Context, suites []suite) (r testReport, err error) {
	var results []policy.TestResult
	var problems []error
	for _, s := range suites {
		some, err := s.run(ctx)
		results = append(results, some...)
		problems = append(problems, err)
	}
	if err := errors.Join(problems...); err != nil {
		return r, usagef("the tests have problems:\n%w", err)
	}
	if !slices.ContainsFunc(results, func(result policy.TestResult) bool { return !result.Skipped }) {
		return r, usagef("the bundle has no tests; write test_ rules in a *_test.rego file, or scenarios in tests/*.yaml")
	}
	for _, result := range results {
		shown := testResult{Name: result.Name, File: result.File, Line: result.Line, Skipped: result.Skipped, Output: result.Output}
		switch {
		case result.Skipped:
			r.Skipped++
		case result.Err != nil:
			r.Failed++
			shown.Failure = result.Err.Error()
		default:
			r.Passed++
		}
		r.Tests = append(r.Tests, shown)
	}
	r.Files = suites[0].covered()
	for _, s := range suites[1:] {
		r.Files = append(r.Files, s.covered()...)
	}
	r.Coverage = percentCovered(r.Files...)
	return r, ctx.Err()
}

// percentCovered rounds down to a tenth, so that 100 means every line.
func percentCovered(files ...policy.FileCoverage) float64 {
	var lines, missed int
	for _, file := range files {
		lines += file.Lines
		missed += len(file.Missed)
	}
	lines = cmp.Or(lines, 1)
	return float64(1000*(lines-missed)/lines) / 10
}

func writeForOPA(b *bundle.Bundle, dir string) error {
	files, err := b.ForOPA()
	if err == nil {
		_, err = writeNew(dir, files)
	}
	return err
}

func (p *printer) testReport(dir string, r testReport, verbose bool) {
	for _, test := range r.Tests {
		at := place(dir, test.File, test.Line)
		switch {
		case test.Failure != "":
			p.linef("%s: FAIL: %s", at, test.Name)
			p.testOutput(test.Output)
			p.write("  " + plainLines(test.Failure) + "\n\n")
		case test.Skipped:
			p.linef("%s: SKIPPED: %s", at, test.Name)
		case verbose:
			p.linef("%s: ok: %s", at, test.Name)
			p.testOutput(test.Output)
		}
	}
	if r.Skipped > 0 {
		p.linef("")
	}
	rows := [][]string{{"FILE", "COVERED", "MISSED LINES"}}
	for _, file := range r.Files {
		var missed []string
		for _, line := range file.Missed {
			missed = append(missed, strconv.Itoa(line))
		}
		rows = append(rows, []string{file.File, fmt.Sprintf("%.1f%%", percentCovered(file)), commas(missed)})
	}
	p.table(rows)
	p.linef("")
	skipped := ""
	if r.Skipped > 0 {
		skipped = fmt.Sprintf(", %d skipped", r.Skipped)
	}
	p.linef("%d passed, %d failed%s. They cover %.1f%% of the Rego.", r.Passed, r.Failed, skipped, r.Coverage)
}

func (p *printer) testOutput(lines []string) {
	for _, line := range lines {
		p.write("  print: " + plainLines(line) + "\n")
	}
}
