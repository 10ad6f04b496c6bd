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
	data     *ast.Term
	packages map[string][]*ast.Rule
	exprs    map[string]*Expr
	policies map[string]*Policy
	// reads is what any of the rules can read of an input.
	reads *selection
	units money.Units
	team  string
	// ahead is nil until WorkAhead is called.
	ahead *ahead
	// tracers is empty, and printed nil, but in tests.
	tracers []topdown.QueryTracer
	printed *Printed
}

// Source is what a program is made of.
type Source struct {
	// Rego is by file name.
	Rego map[string][]byte
	// Data is decoded JSON, which Rego sees as data.NAME.
	Data     map[string]any
	Manifest Manifest
	// Team, if set, is whose work its evaluations are. Under load, all of a team's take one turn.
	Team string
	// Printed receives what print writes. If it is nil, as it must be in a server, calls of print are left out.
	Printed *Printed
}

// Compile compiles Rego in the present syntax over data. The program is nil if there are problems.
func Compile(rego map[string][]byte, data map[string]any) (*Program, []Problem) {
	return Source{Rego: rego, Data: data}.Compile()
}

// Compile returns a program, or nil if there are problems.
func (s Source) Compile() (*Program, []Problem) {
	modules, problems := s.Manifest.parse(s.Rego)
	if len(problems) > 0 {
		return nil, problems
	}
	return s.compile(modules)
}

func (s Source) compile(modules map[string]*ast.Module) (*Program, []Problem) {
	compiler := ast.NewCompiler().WithCapabilities(capabilitiesFor(modules)).WithEnablePrintStatements(s.Printed != nil).SetErrorLimit(0)
	if compiler.Compile(modules); compiler.Failed() {
		return nil, problemsOf("", compiler.Errors)
	}
	program := &Program{
		compiler: compiler,
		store:    inmem.NewWithOpts(inmem.OptReturnASTValuesOnRead(true)),
		printed:  s.Printed,
		team:     s.Team,
		packages: map[string][]*ast.Rule{},
		exprs:    map[string]*Expr{},
		policies: map[string]*Policy{},
		reads:    &selection{},
	}
	if err := program.open(s.Data); err != nil {
		return nil, []Problem{{File: "data", Message: err.Error()}}
	}
	if conflicts := program.dataConflicts(); len(conflicts) > 0 {
		return nil, conflicts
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

func (p *Program) open(data map[string]any) error {
	root, err := dataConverter{}.convert(data)
	if err != nil {
		return err
	}
	p.data = ast.NewTerm(root)
	if err := storage.WriteOne(context.Background(), p.store, storage.AddOp, storage.RootPath, root); err != nil {
		return err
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
