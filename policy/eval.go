package policy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// TimeLimit bounds one evaluation, apart from its longest step.
const TimeLimit = time.Second

var (
	// ErrTooSlow says that an evaluation was stopped at TimeLimit.
	ErrTooSlow = fmt.Errorf("the evaluation ran past its limit of %s", TimeLimit)
	errSeveral = errors.New("it has more than one value")
)

// Input is an object in the form that the evaluator reads. It never changes, so it can be shared.
type Input struct{ term *ast.Term }

// NewInput converts what encoding/json decodes, with numbers as json.Number.
func NewInput(fields map[string]any) (Input, error) {
	value, err := ast.InterfaceToValue(fields)
	return Input{ast.NewTerm(value)}, err
}

// output is the variable to which a query binds its result.
const output = ast.Var("__remit_output__")

// query is a compiled body that binds output.
type query struct {
	program  *Program
	compiler ast.QueryCompiler
	body     ast.Body
}

// prepare compiles a query for the value of term, after the expressions of prelude.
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
	return &query{p, compiler, body}, nil
}

// eval returns the query's one value as decoded JSON, with sets as sorted arrays.
func (q *query) eval(ctx context.Context, input Input) (_ any, err error) {
	defer survive(&err)
	var result *ast.Term
	limit := &limit{ctx: ctx, start: time.Now()}
	evaluation := topdown.NewQuery(q.body)
	for _, tracer := range q.program.tracers {
		evaluation = evaluation.WithQueryTracer(tracer)
	}
	err = evaluation.
		WithCompiler(q.program.compiler).WithQueryCompiler(q.compiler).
		WithStore(q.program.store).WithTransaction(q.program.txn).
		WithBuiltins(ownBuiltins).WithStrictBuiltinErrors(true).
		WithCancel(limit).WithTime(limit.start).WithMetrics(metrics.NoOp()).
		WithInput(input.term).
		Iter(ctx, func(bindings topdown.QueryResult) error {
			if result != nil && !result.Equal(bindings[output]) {
				return errSeveral
			}
			result = bindings[output]
			return nil
		})
	switch {
	case limit.err != nil:
		return nil, limit.err
	case err != nil:
		return nil, err
	case result == nil:
		return nil, ErrUndefined
	}
	return decoded(result)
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

// limit ends an evaluation. The evaluator polls it, so it needs no timer and no goroutine.
type limit struct {
	ctx   context.Context
	start time.Time
	// polled is the time from start to the latest poll. The longest gap between two does not count: the
	// process may have been paused, and a denial for that would be final.
	polled, longestGap time.Duration
	err                error
}

func (l *limit) Cancel() { l.err = context.Canceled }

func (l *limit) Cancelled() bool {
	if l.err == nil {
		l.err = l.ctx.Err()
	}
	now := time.Since(l.start)
	l.longestGap = max(l.longestGap, now-l.polled)
	l.polled = now
	if l.err == nil && now-l.longestGap > TimeLimit {
		l.err = ErrTooSlow
	}
	return l.err != nil
}
