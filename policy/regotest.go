package policy

import (
	"context"
	"errors"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// TestResult is the outcome of one test. Err is nil if it passed or was skipped; otherwise Line is where it stopped.
type TestResult struct {
	File    string
	Line    int
	Name    string
	Err     error
	Skipped bool
	// Output holds the lines that print wrote.
	Output []string
}

// Test runs every rule whose name begins with test_, under the settings that decisions get. source
// holds the program that coverage was taken of, and its tests.
func Test(ctx context.Context, source Source, coverage *Coverage) ([]TestResult, []Problem) {
	modules, problems := source.Manifest.parse(source.Rego)
	problems = append(problems, standIns(modules, coverage.modules)...)
	if len(problems) > 0 {
		return nil, problems
	}
	tests := isolateTests(modules)
	source.Printed = &Printed{}
	program, problems := source.compile(modules)
	if len(problems) > 0 {
		return nil, problems
	}
	program.units = coverage.units
	// Scenarios do not run the lines that were worked out ahead, so those are counted here.
	program.tracers = []topdown.QueryTracer{coverage.cover}
	program.WorkAhead()

	var results []TestResult
	for _, t := range tests {
		switch {
		case t.skipped:
			results = append(results, TestResult{File: t.at.File, Line: t.at.Row, Name: t.name, Skipped: true})
		case t.cases != nil:
			results = append(results, program.runCases(ctx, t, coverage)...)
		default:
			results = append(results, program.runTest(ctx, t, ast.NewTerm(t.ref), coverage))
		}
	}
	return results, nil
}

// RulesAmongTests warns of each allow, deny and approvals in the test files. It passes over files that do not parse.
func (p *Program) RulesAmongTests(manifest Manifest, tests map[string][]byte) []Problem {
	modules, _ := manifest.parse(tests)
	warnings := standIns(modules, p.compiler.Modules)
	for i := range warnings {
		warnings[i].Warning = true
	}
	return warnings
}

// standIns finds rules that only the tests would see, and that would pass for the policy's own.
func standIns(modules, served map[string]*ast.Module) (problems []Problem) {
	packages := map[string]bool{}
	for _, module := range served {
		packages[packageName(module)] = true
	}
	for file, module := range modules {
		if served[file] != nil || !packages[packageName(module)] && packageName(module) != global {
			continue
		}
		for _, rule := range module.Rules {
			if name := nameOf(rule); name == ruleAllow || name == ruleDeny || name == ruleApprovals {
				problems = append(problems, problemAt(rule.Location, "the server does not load test files, so this %s would hold only in tests; move it to the policy", name))
			}
		}
	}
	return problems
}

// runCases runs each case of a parameterised test by itself, so that each has its own failure and output.
func (p *Program) runCases(ctx context.Context, t test, coverage *Coverage) (results []TestResult) {
	cases, err := p.valueOf(ctx, ast.NewTerm(t.cases))
	output := p.printed.Take()
	if err == nil && lengthOf(cases.Value) == 0 {
		err = errors.New("it has no cases, so it tests nothing")
	}
	if err != nil {
		return []TestResult{{File: t.at.File, Line: t.at.Row, Name: t.name, Err: err, Output: output}}
	}
	for _, oneCase := range cases.Value.(ast.Set).Slice() {
		call := ast.CallTerm(ast.NewTerm(t.ref), oneCase)
		result := p.runTest(ctx, t, call, coverage)
		result.Name += oneCase.Get(ast.InternedTerm(0)).String()
		results = append(results, result)
	}
	return results
}

func (p *Program) runTest(ctx context.Context, t test, term *ast.Term, coverage *Coverage) TestResult {
	reached := newProgress(t.at)
	p.tracers = []topdown.QueryTracer{coverage.cover, reached}
	value, err := p.valueOf(ctx, term)
	result := TestResult{File: t.at.File, Line: reached.furthest.Row, Name: t.name, Err: err, Output: p.printed.Take()}
	switch {
	case err == ErrUndefined, err == nil && value.Equal(ast.InternedTerm(false)): //nolint:errorlint // a wrapped one is the template string's
		result.Err = errors.New("this does not hold: " + reached.line())
	case err != nil:
		// A builtin's error and an undefined value in a template string have more to say.
	case value.Equal(ast.InternedTerm(true)):
		result.Line = t.at.Row
	default:
		result.Err = ErrNotBoolean
	}
	return result
}

func (p *Program) valueOf(ctx context.Context, term *ast.Term) (*ast.Term, error) {
	query, err := p.prepare(term)
	if err != nil {
		return nil, err
	}
	value, _, err := query.term(ctx, ast.ObjectTerm())
	return value, err
}

// progress traces how far into a rule's body the evaluation got, which is where a failing test failed.
type progress struct {
	rule, furthest *ast.Location
	lines          []string
}

func newProgress(rule *ast.Location) *progress {
	return &progress{rule, rule, strings.Split(string(rule.Text), "\n")}
}

func (*progress) Enabled() bool               { return true }
func (*progress) Config() topdown.TraceConfig { return topdown.TraceConfig{} }

func (p *progress) TraceEvent(event topdown.Event) {
	at := event.Location
	if event.Op == topdown.EvalOp && at != nil && at.File == p.rule.File && at.Row > p.furthest.Row && at.Row < p.rule.Row+len(p.lines) {
		p.furthest = at
	}
}

func (p *progress) line() string { return strings.TrimSpace(p.lines[p.furthest.Row-p.rule.Row]) }
