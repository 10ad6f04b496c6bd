// Package policy compiles, checks and evaluates a bundle's Rego: its policies and the expressions
// in its actions. It is the only importer of OPA.
//
// Every evaluation fails closed. Only listed builtins exist, a builtin's error ends the evaluation,
// and so does an undefined value in a template string.
//
// Every evaluation is bounded, in steps and in bytes, by package effort. Nothing here reads a clock, so
// load can delay an evaluation and cannot change its result. costs.go says what each builtin can take,
// and evaluation.go counts what comprehensions and rules keep.
package policy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/remit/remit/internal/money"
)

// Problem is something wrong with a file of Rego.
type Problem struct {
	File    string
	Line    int
	Message string
	// Warning marks a problem that does not stop the program from being used.
	Warning bool
}

// Program is compiled Rego with its data. Prepare expressions and policies from one goroutine;
// what they return may then be evaluated from many.
type Program struct {
	compiler *ast.Compiler
	store    storage.Store
	// txn stays open for the program's life: the store is never written.
	txn      storage.Transaction
	data     map[string]any
	packages map[string][]*ast.Rule
	exprs    map[string]*Expr
	policies map[string]*Policy
	// reads is what any of the rules can read of an input.
	reads *selection
	units money.Units
	// tracers is empty but in tests.
	tracers []topdown.QueryTracer
}

// Compile compiles modules, given by file name, over data, which Rego sees as data.NAME.
// The program is nil if there are problems.
func Compile(sources map[string][]byte, data map[string]any) (*Program, []Problem) {
	modules, problems := parse(sources, data)
	if len(problems) > 0 {
		return nil, problems
	}
	return compile(modules, data)
}

func parse(sources map[string][]byte, data map[string]any) (map[string]*ast.Module, []Problem) {
	var problems []Problem
	modules := map[string]*ast.Module{}
	for _, file := range slices.Sorted(maps.Keys(sources)) {
		module, err := ast.ParseModuleWithOpts(file, string(sources[file]), ast.ParserOptions{Capabilities: capabilities()})
		if err != nil {
			problems = append(problems, problemsOf(file, err)...)
			continue
		}
		// Data under a package's name would pass for its rules.
		root, _, _ := strings.Cut(packageName(module), ".")
		if _, taken := data[root]; taken {
			problems = append(problems, problemAt(module.Package.Location, "data.%s is both a package and a data file; rename one", root))
		}
		modules[file] = module
	}
	return modules, problems
}

func compile(modules map[string]*ast.Module, data map[string]any) (*Program, []Problem) {
	compiler := ast.NewCompiler().WithCapabilities(capabilities()).SetErrorLimit(0)
	if compiler.Compile(modules); compiler.Failed() {
		return nil, problemsOf("", compiler.Errors)
	}
	program := &Program{
		compiler: compiler,
		store:    inmem.NewWithOpts(inmem.OptReturnASTValuesOnRead(true)),
		data:     data,
		packages: map[string][]*ast.Rule{},
		exprs:    map[string]*Expr{},
		policies: map[string]*Policy{},
		reads:    &selection{},
	}
	if err := program.open(data); err != nil {
		return nil, []Problem{{File: "data", Message: err.Error()}}
	}
	for _, file := range slices.Sorted(maps.Keys(compiler.Modules)) {
		module := compiler.Modules[file]
		useStrictTemplates(module)
		meterCollections(module)
		for _, rule := range module.Rules {
			program.reads.includeReads(rule, nil)
		}
		name := packageName(module)
		program.packages[name] = append(program.packages[name], module.Rules...)
	}
	return program, nil
}

func (p *Program) open(data map[string]any) (err error) {
	if len(data) > 0 {
		if err := storage.WriteOne(context.Background(), p.store, storage.AddOp, storage.RootPath, data); err != nil {
			return err
		}
	}
	p.txn, err = p.store.NewTransaction(context.Background())
	return err
}

func packageName(module *ast.Module) string {
	return strings.TrimPrefix(module.Package.Path.String(), "data.")
}

func problemAt(at *ast.Location, format string, args ...any) Problem {
	problem := Problem{Message: fmt.Sprintf(format, args...)}
	if at != nil {
		problem.File = at.File
		problem.Line = at.Row
	}
	return problem
}

func problemsOf(file string, err error) []Problem {
	var list ast.Errors
	if one, ok := errors.AsType[*ast.Error](err); ok {
		list = ast.Errors{one}
	} else if !errors.As(err, &list) {
		return []Problem{{File: file, Message: err.Error()}}
	}
	problems := make([]Problem, len(list))
	for i, e := range list {
		problems[i] = problemAt(e.Location, "%s", explain(e))
		if problems[i].File == "" {
			problems[i].File = file
		}
	}
	return problems
}

func explain(e *ast.Error) string {
	if name, ok := strings.CutPrefix(e.Message, "undefined function "); ok {
		return explainFunction(name)
	}
	if detail, ok := e.Details.(*ast.ParserErrorDetail); ok && e.Message == "illegal token" {
		if i := strings.IndexFunc(detail.Line, func(r rune) bool { return r < ' ' && r != '\t' || r > '~' }); i >= 0 {
			return fmt.Sprintf(`the line holds %#U, which Rego takes only inside straight quotes ("")`, []rune(detail.Line[i:])[0])
		}
	}
	if e.Code == ast.TypeErr && e.Details != nil {
		return e.Message + " (" + strings.Join(strings.Fields(strings.Join(e.Details.Lines(), "; ")), " ") + ")"
	}
	return e.Message
}
