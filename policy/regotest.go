package policy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// TestResult is the outcome of one test. Err is nil if it passed; otherwise Line is where it stopped.
type TestResult struct {
	File string
	Line int
	Name string
	Err  error
}

// test is one test_ rule, renamed so that it stands alone.
type test struct {
	name string
	ref  ast.Ref
	at   *ast.Location
	// cases is set for test_x[name], of which Rego keeps only the cases that pass.
	cases bool
}

// Test runs every rule whose name begins with test_, under the settings that decisions get. sources
// holds the program that coverage was taken of, and its tests.
func Test(ctx context.Context, sources map[string][]byte, data map[string]any, coverage *Coverage) ([]TestResult, []Problem) {
	modules, problems := parse(sources, data)
	problems = append(problems, standIns(modules, coverage.modules)...)
	if len(problems) > 0 {
		return nil, problems
	}
	tests := isolateTests(modules)
	program, problems := compile(modules, data)
	if len(problems) > 0 {
		return nil, problems
	}
	program.units = coverage.units
	results := make([]TestResult, len(tests))
	for i, t := range tests {
		reached := newProgress(t.at)
		program.tracers = []topdown.QueryTracer{coverage.cover, reached}
		results[i] = TestResult{File: t.at.File, Line: t.at.Row, Name: t.name, Err: program.runTest(ctx, t, reached)}
		if results[i].Err != nil {
			results[i].Line = reached.furthest.Row
		}
	}
	return results, nil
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

// isolateTests renames each test. Two of one name would be one rule, which passes if either does.
func isolateTests(modules map[string]*ast.Module) (tests []test) {
	for _, file := range slices.Sorted(maps.Keys(modules)) {
		module := modules[file]
		for _, rule := range module.Rules {
			if name := nameOf(rule); strings.HasPrefix(name, "test_") && len(rule.Head.Args) == 0 {
				unique := fmt.Sprintf("%s__%d", name, len(tests))
				rename(rule, unique)
				tests = append(tests, test{
					name: packageName(module) + "." + name, ref: module.Package.Path.Append(ast.StringTerm(unique)),
					at: rule.Location, cases: len(rule.Head.Ref()) > 1 || rule.Head.Key != nil,
				})
			}
		}
	}
	return tests
}

func rename(rule *ast.Rule, name string) {
	for ; rule != nil; rule = rule.Else {
		rule.Head.Name = ast.Var(name)
		rule.Head.SetRef(append(ast.Ref{ast.VarTerm(name)}, rule.Head.Ref()[1:]...))
	}
}

func (p *Program) runTest(ctx context.Context, t test, reached *progress) error {
	if t.cases {
		return errors.New("a test is true or false; for a table of cases, write `every case in cases { ... }`")
	}
	query, err := p.prepare(ast.NewTerm(t.ref))
	if err != nil {
		return err
	}
	passed, err := (&Expr{query: query}).Bool(ctx, nil)
	// A builtin's error and an undefined value in a template string have more to say.
	if err == ErrUndefined || err == nil && !passed { //nolint:errorlint // a wrapped one is the template string's
		return errors.New("this does not hold: " + reached.line())
	}
	return err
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
