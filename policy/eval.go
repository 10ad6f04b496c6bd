package policy

import (
	"context"
	"errors"
	"fmt"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/remit/remit/internal/effort"
)

var errSeveral = errors.New("it has more than one value")

// output is the variable to which a query binds its result.
const output = ast.Var("__remit_output__")

// query is a compiled body that binds output.
type query struct {
	program  *Program
	compiler ast.QueryCompiler
	body     ast.Body
	reads    *selection
	queue    effort.Queue
}

// prepare compiles a query for the value of term, after the expressions of prelude. It may read all
// that the program's rules do.
func (p *Program) prepare(term *ast.Term, prelude ...*ast.Expr) (*query, error) {
	body := ast.NewBody(append(prelude, ast.Equality.Expr(ast.NewTerm(output), term))...)
	// OPA drops an unsafe expression that has no location, instead of reporting it.
	for _, expr := range body {
		expr.Location = ast.NewLocation(nil, "", 1, 1)
	}
	compiler := p.compiler.QueryCompiler()
	body, err := compiler.Compile(body)
	if err != nil {
		return nil, err
	}
	useStrictTemplates(body)
	return &query{program: p, compiler: compiler, body: body, reads: p.reads, queue: effort.Queue{Team: p.team}}, nil
}

// eval returns the query's one value as decoded JSON, with sets as sorted arrays.
func (q *query) eval(ctx context.Context, input Input) (value any, err error) {
	selected := q.reads.of(input.fields)
	err = q.queue.Run(ctx, func(meter *effort.Meter) (err error) {
		defer survive(&err)
		value, err = q.run(ctx, newEvaluation(meter, input.arithmetic, q.program.units), selected)
		return err
	})
	if err != nil {
		return nil, err
	}
	return value, nil
}

// term returns the query's one value in OPA's form, and the evaluation that gave it. The input may be nil.
func (q *query) term(ctx context.Context, input *ast.Term) (value *ast.Term, e *evaluation, err error) {
	err = q.queue.Run(ctx, func(meter *effort.Meter) (err error) {
		defer survive(&err)
		e = newEvaluation(meter, Decimal, q.program.units)
		value, err = q.solve(ctx, e, input)
		return err
	})
	return value, e, err
}

// resultAllowance is by how much a result may be larger than its input. A result outlives its place
// in a lane, so its limit is lower than an evaluation's.
const resultAllowance = 8 << 20

func (q *query) run(ctx context.Context, e *evaluation, input any) (any, error) {
	given := converted(input)
	if !e.meter.Hold(given.bytes) || !e.meter.Step(given.nodes) {
		return nil, errStopped
	}
	value, err := ast.InterfaceToValue(input)
	if err != nil {
		return nil, err
	}
	result, err := q.solve(ctx, e, ast.NewTerm(value))
	if err != nil {
		return nil, err
	}
	most := 2*(given.bytes+given.text) + resultAllowance
	made := sizeOf(most, result)
	if made.bytes > most {
		return nil, fmt.Errorf("%w: its result alone is more than %d MiB larger than its input", effort.ErrTooManyBytes, resultAllowance>>20)
	}
	// Decoded JSON takes less than half the memory of OPA's form.
	if !e.meter.Hold(made.bytes/2) || !e.meter.Step(made.nodes/2) {
		return nil, errStopped
	}
	return decoded(result)
}

func (q *query) solve(ctx context.Context, e *evaluation, input *ast.Term) (*ast.Term, error) {
	var result *ast.Term
	e.ahead = q.program.ahead
	solver := topdown.NewQuery(q.body)
	if q.program.printed != nil {
		solver = solver.WithPrintHook(q.program.printed)
	}
	for _, tracer := range q.program.tracers {
		solver = solver.WithQueryTracer(tracer)
	}
	err := solver.
		WithCompiler(q.program.compiler).WithQueryCompiler(q.compiler).
		WithStore(q.program.store).WithTransaction(q.program.txn).
		WithBuiltins(ownBuiltins).WithStrictBuiltinErrors(true).
		WithCancel(e).WithVirtualCache(e).WithMetrics(metrics.NoOp()).
		WithInput(input).
		Iter(ctx, func(bindings topdown.QueryResult) error {
			if result != nil && !result.Equal(bindings[output]) {
				return errSeveral
			}
			result = bindings[output]
			return nil
		})
	if err == nil && result == nil {
		return nil, ErrUndefined
	}
	return result, err
}

// survive turns a panic in OPA into an error.
func survive(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the evaluator failed: %v", cause)
	}
}

func decoded(term *ast.Term) (any, error) {
	return ast.JSONWithOpt(term.Value, ast.JSONOpt{SortSets: true})
}
