package policy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// TestResult is the outcome of one test_ rule. Err is nil if it passed.
type TestResult struct {
	File string
	Line int
	Name string
	Err  error
}

// Test runs every rule whose name begins with test_, under the settings that decisions get.
func Test(ctx context.Context, sources map[string][]byte, data map[string]any) ([]TestResult, []Problem) {
	modules, problems := parse(sources, data)
	if len(problems) > 0 {
		return nil, problems
	}
	var results []TestResult
	var refs []ast.Ref
	for _, file := range slices.Sorted(maps.Keys(modules)) {
		for _, rule := range modules[file].Rules {
			if name := nameOf(rule); strings.HasPrefix(name, "test_") && len(rule.Head.Args) == 0 {
				// Two tests of one name would be one rule, which passes if either does.
				unique := fmt.Sprintf("%s__%d", name, len(results))
				rename(rule, unique)
				refs = append(refs, modules[file].Package.Path.Append(ast.StringTerm(unique)))
				results = append(results, TestResult{File: file, Line: rule.Location.Row, Name: packageName(modules[file]) + "." + name})
			}
		}
	}
	program, problems := compile(modules, data)
	if len(problems) > 0 {
		return nil, problems
	}
	for i, ref := range refs {
		results[i].Err = program.runTest(ctx, ref)
	}
	return results, nil
}

func rename(rule *ast.Rule, name string) {
	for ; rule != nil; rule = rule.Else {
		rule.Head.Name = ast.Var(name)
		rule.Head.SetRef(append(ast.Ref{ast.VarTerm(name)}, rule.Head.Ref()[1:]...))
	}
}

func (p *Program) runTest(ctx context.Context, ref ast.Ref) error {
	query, err := p.prepare(ast.NewTerm(ref))
	if err != nil {
		return err
	}
	passed, err := (&Expr{query: query}).Bool(ctx, Value{})
	if errors.Is(err, ErrUndefined) || err == nil && !passed {
		return errors.New("the test does not hold")
	}
	return err
}
