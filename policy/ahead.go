package policy

import (
	"context"
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/remit/remit/internal/effort"
)

const (
	// longList is the length from which a collection is worth working on ahead.
	longList = 32
	// No more work is begun once it has taken this many steps, or its results this many bytes.
	maxStepsAhead = 4 * effort.MaxSteps
	maxBytesAhead = effort.MaxBytes
)

// ahead holds values that depend on large data alone: those of rules, and of functions of one long list,
// such as the index that lib.lists makes. OPA finds them as if the evaluation had worked them out itself.
//
// It is filled once, before any evaluation, so the steps that one takes never depend on what ran before.
// A value that is missing here is worked out when it is needed, with the same result.
type ahead struct {
	rules topdown.VirtualCache
	// calls is by the argument's address, since comparing long lists would take as long as searching them.
	calls map[ast.Value][]callAhead
}

type callAhead struct {
	function ast.Ref
	// value is nil if the call is undefined, or fails.
	value *ast.Term
}

// get takes a key of OPA's cache, which is a rule's path or a function followed by its arguments.
func (a *ahead) get(key ast.Ref) *ast.Term {
	function, isCall := key[0].Value.(ast.Ref)
	if !isCall {
		value, _ := a.rules.Get(key)
		return value
	}
	if len(key) != 2 {
		return nil
	}
	call, _ := a.call(function, key[1])
	return call.value
}

func (a *ahead) call(function ast.Ref, list *ast.Term) (call callAhead, tried bool) {
	if !isLongList(list) {
		return callAhead{}, false
	}
	for _, call := range a.calls[list.Value] {
		if call.function.Equal(function) {
			return call, true
		}
	}
	return callAhead{}, false
}

func isLongList(term *ast.Term) bool {
	switch term.Value.(type) {
	case *ast.Array, ast.Set:
		return lengthOf(term.Value) >= longList
	}
	return false
}

// WorkAhead works out what depends on large data alone, so that no decision has to. Call it after
// SetUnits, and before the program is shared.
func (p *Program) WorkAhead() {
	w := &aheadWorker{program: p, tried: map[string]*ast.Term{}, fixed: map[string]bool{}, choices: map[*ast.Rule][]*ast.Term{}}
	// A with can put something else in the place of data or of a function. A print must run to be seen.
	w.varying = []ast.Ref{ast.InputRootRef, ast.InternalPrint.Ref()}
	var rules []*ast.Rule
	for _, file := range slices.Sorted(maps.Keys(p.compiler.Modules)) {
		module := p.compiler.Modules[file]
		rules = append(rules, module.Rules...)
		ast.WalkWiths(module, func(with *ast.With) bool {
			target, isRef := with.Target.Value.(ast.Ref)
			if !isRef {
				target = ast.Ref{with.Target}
			}
			w.varying = append(w.varying, target)
			return false
		})
	}
	p.ahead = &ahead{rules: topdown.NewVirtualCache(), calls: map[ast.Value][]callAhead{}}
	w.choicesOf(rules)
}

// aheadWorker evaluates what following the rules finds (see ahead_flow.go).
type aheadWorker struct {
	program *Program
	// varying lists what may differ from one evaluation to the next.
	varying []ast.Ref
	// tried holds the values of rules, or nil, and fixed the answers of isFixed. Both are by path.
	tried map[string]*ast.Term
	fixed map[string]bool
	// choices holds what each of the other rules may give.
	choices map[*ast.Rule][]*ast.Term

	steps int64
	bytes int64
}

func (w *aheadWorker) exhausted() bool { return w.steps > maxStepsAhead || w.bytes > maxBytesAhead }

// ruleValue is the value of the rules at path, if it is worked out ahead.
func (w *aheadWorker) ruleValue(path ast.Ref) *ast.Term {
	value, tried := w.tried[path.String()]
	if tried {
		return value
	}
	if w.isFixed(path) && w.readsLargeData(path) {
		value = w.evaluate(ast.NewTerm(path.Copy()), nil)
	}
	w.tried[path.String()] = value
	if value != nil {
		w.program.ahead.rules.Put(path, value)
	}
	return value
}

// callValue is the value of a function of one argument, if it is worked out ahead.
func (w *aheadWorker) callValue(function ast.Ref, list *ast.Term) *ast.Term {
	known := w.program.ahead
	call, tried := known.call(function, list)
	if tried || !isLongList(list) || !w.isFixed(function) {
		return call.value
	}
	// The function does not read input, so input can carry the list past the compiler, which would copy it.
	value := w.evaluate(ast.CallTerm(ast.NewTerm(function.Copy()), ast.NewTerm(ast.InputRootRef.Copy())), list)
	known.calls[list.Value] = append(known.calls[list.Value], callAhead{function, value})
	return value
}

// evaluate gives nil for an error, which the evaluation that needs the value will meet and report.
func (w *aheadWorker) evaluate(term, input *ast.Term) *ast.Term {
	if w.exhausted() {
		return nil
	}
	q, err := w.program.prepare(term)
	if err != nil {
		return nil
	}
	value, e, err := q.term(context.Background(), input)
	w.steps += e.meter.Steps()
	if err != nil {
		return nil
	}
	w.bytes += e.kept
	return value
}

// isFixed reports whether the rules at path give the same in every evaluation.
func (w *aheadWorker) isFixed(path ast.Ref) bool {
	fixed, known := w.fixed[path.String()]
	if !known {
		fixed = !w.varies(path) && !w.mentions(path, w.varies)
		w.fixed[path.String()] = fixed
	}
	return fixed
}

func (w *aheadWorker) varies(ref ast.Ref) bool {
	ref = ref.StringPrefix()
	return slices.ContainsFunc(w.varying, func(other ast.Ref) bool { return ref.HasPrefix(other) || other.HasPrefix(ref) })
}

func (w *aheadWorker) readsLargeData(path ast.Ref) bool {
	const large = longList * bytesPerScalar
	return w.mentions(path, func(ref ast.Ref) bool {
		data := w.program.dataAt(ref)
		return data != nil && sizeOf(large, ast.NewTerm(data)).bytes > large
	})
}

// mentions reports whether the rules at path, or any that they depend on, hold such a reference.
func (w *aheadWorker) mentions(path ast.Ref, wanted func(ast.Ref) bool) (found bool) {
	rules := w.program.compiler.GetRulesDynamicWithOpts(path, ast.RulesOptions{IncludeHiddenModules: true})
	for _, rule := range w.program.reachable(rules) {
		ast.NewGenericVisitor(func(node any) bool {
			switch v := node.(type) {
			case ast.Ref:
				found = found || wanted(v)
			case ast.Var:
				found = found || v.Equal(ast.InputRootDocument.Value) && wanted(ast.InputRootRef)
			}
			return found
		}).Walk(rule)
	}
	return found
}
