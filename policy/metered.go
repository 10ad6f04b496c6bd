package policy

import (
	"errors"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/topdown/cache"

	"github.com/remit/remit/internal/effort"
)

// OPA has one table of builtins for the whole process. Each allowed one is replaced there by one that
// first asks the evaluation's meter, and that is unchanged for any other user of OPA.
func init() {
	registerMoney()
	registerXML()
	for name, correct := range corrections {
		topdown.RegisterBuiltinFunc(name, corrected(topdown.GetBuiltin(name), ast.BuiltinMap[name].Decl.Arity(), correct))
	}
	topdown.RegisterBuiltinFunc(ast.GlobMatch.Name, withoutBacktracking(topdown.GetBuiltin(ast.GlobMatch.Name)))
	for name, estimate := range costs {
		// The compiler turns a few builtins into something else, so they have no function.
		if builtin := topdown.GetBuiltin(name); builtin != nil {
			ast.BuiltinMap[name].CanSkipBctx = false
			topdown.RegisterBuiltinFunc(name, metered(builtin, ast.BuiltinMap[name].Decl.Arity(), estimate))
		}
	}
}

// cost is the most that one call of a builtin can take.
type cost struct {
	bytes int64
	// steps is the work besides that of filling those bytes.
	steps int64
	// finish copies a result that points into an operand, and would keep all of that alive.
	finish func(*ast.Term) *ast.Term
	// compiles says that the call compiles a pattern that is too large for OPA's cache.
	compiles bool
	// refusal is why the call may not be made at all.
	refusal error
}

// How much simple work makes one step.
const (
	bytesPerStep = 1024
	nodesPerStep = 16
)

func metered(builtin topdown.BuiltinFunc, arity int, estimate estimator) topdown.BuiltinFunc {
	return func(context topdown.BuiltinContext, operands []*ast.Term, iter func(*ast.Term) error) error {
		e, ours := context.Cancel.(*evaluation)
		if !ours {
			return builtin(context, operands, iter)
		}
		c := estimate(call{e, operands[:arity]})
		if !e.meter.Hold(c.bytes) || !e.meter.Step(c.steps+c.bytes/bytesPerStep) {
			return topdown.Halt{Err: errStopped}
		}
		if c.refusal != nil {
			return halting(&topdown.Error{Code: topdown.BuiltinErr, Message: c.refusal.Error(), Location: context.Location})
		}
		if c.compiles {
			context.InterQueryBuiltinValueCache = e.compiledPatterns(context)
		}
		if c.bytes == 0 {
			return halting(builtin(context, operands, iter))
		}
		held := c.bytes
		err := builtin(context, operands, func(result *ast.Term) error {
			if c.finish != nil {
				result = c.finish(result)
			}
			if ast.IsScalar(result.Value) {
				actual := min(held, bytesPerScalar+textOf(result.Value))
				e.meter.Release(held - actual)
				held = actual
			}
			e.made += held
			return iter(result)
		})
		e.meter.Release(held)
		return halting(err)
	}
}

const maxErrorBytes = 1024

// halting ends the evaluation at a builtin's error. OPA would go on, and collect them all. An error may
// quote an operand, so it is cut short.
func halting(err error) error {
	if _, halts := err.(topdown.Halt); halts || err == nil { //nolint:errorlint // OPA looks no deeper
		return err
	}
	if failure, ok := errors.AsType[*topdown.Error](err); ok && len(failure.Message) > maxErrorBytes {
		message := strings.ToValidUTF8(failure.Message[:maxErrorBytes], "") + "…"
		err = &topdown.Error{Code: failure.Code, Message: message, Location: failure.Location}
	}
	return topdown.Halt{Err: err}
}

func ownItems(term *ast.Term) *ast.Term {
	array := term.Value.(*ast.Array)
	items := make([]*ast.Term, array.Len())
	for i := range items {
		items[i] = array.Elem(i)
	}
	return ast.ArrayTerm(items...)
}

func ownStrings(term *ast.Term) *ast.Term {
	switch v := term.Value.(type) {
	case ast.String:
		return ast.StringTerm(strings.Clone(string(v)))
	case *ast.Array:
		items := make([]*ast.Term, v.Len())
		for i := range items {
			items[i] = ownStrings(v.Elem(i))
		}
		return ast.ArrayTerm(items...)
	case ast.Object:
		fields := ast.NewObjectWithCapacity(v.Len())
		v.Foreach(func(key, field *ast.Term) { fields.Insert(ownStrings(key), ownStrings(field)) })
		return ast.NewTerm(fields)
	}
	return term
}

// largePattern is the most bytes that a pattern in OPA's cache, which holds a hundred, may take.
const largePattern = 64 << 10

// pattern measures a pattern once in an evaluation, and from then on holds the memory of a large one.
func (e *evaluation) pattern(text string, measure func(string) effort.Pattern) effort.Pattern {
	p, known := e.patterns[text]
	if known {
		return p
	}
	p = measure(text)
	held := bytesPerTable + int64(len(text))
	if p.Bytes > largePattern {
		held += p.Bytes
	} else if len(e.patterns) >= maxSmallPatterns {
		return p
	}
	if e.patterns == nil {
		e.patterns = map[string]effort.Pattern{}
	}
	e.patterns[text] = p
	e.meter.Hold(held)
	e.meter.Step(held / bytesPerStep)
	return p
}

const maxSmallPatterns = 1024

func (e *evaluation) compiledPatterns(call topdown.BuiltinContext) cache.InterQueryValueCache {
	if e.compiled == nil {
		e.compiled = cache.NewInterQueryValueCache(call.Context, nil)
	}
	return e.compiled
}
