package policy

import (
	"errors"
	"strconv"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/topdown/cache"
	"github.com/open-policy-agent/opa/v1/types"

	"github.com/remit/remit/internal/effort"
	"github.com/remit/remit/internal/money"
)

// evaluation tells a meter what one run of OPA does. OPA has no limits of its own, but it asks before
// each expression whether it is cancelled, which counts the steps.
//
// Memory is held in two ways. A builtin's result is held while the rest of its rule is evaluated, and is
// then garbage (see metered.go). Comprehensions, rules and OPA's cache keep values for longer, each in a
// pile. What a pile keeps may be shared with the input or with other piles, and OPA does not say. So
// there are two upper bounds, and the lower one counts: the size of all that was kept, and the size of
// all that was made.
type evaluation struct {
	meter *effort.Meter
	topdown.VirtualCache
	// Builtins find these here, since OPA hands them nothing else of ours.
	arithmetic Arithmetic
	units      money.Units
	// ahead may be nil.
	ahead *ahead

	// made is the bytes of every new value so far, piled the sum of the piles, and kept the lesser of the two.
	made  int64
	piled int64
	kept  int64
	// lasting is kept to the end: the values of rules and of calls.
	lasting pile
	// comprehensions holds the latest run of each, by the first operand of its call of keep.
	comprehensions map[*ast.Term]*pile
	smallCalls     int

	patterns map[string]effort.Pattern
	// compiled holds the patterns that are too large for OPA's own cache, which outlives the evaluation.
	compiled cache.InterQueryValueCache
}

type pile struct {
	bytes int64
	// madeBefore is what the evaluation had made before the pile was begun, and madeAtLast when it last grew.
	madeBefore int64
	madeAtLast int64
	// run is OPA's number for the query that fills it.
	run uint64
}

// errStopped ends an evaluation whose meter has stopped. The meter's own error takes its place.
var errStopped = errors.New("the evaluation was stopped")

func newEvaluation(meter *effort.Meter, arithmetic Arithmetic, units money.Units) *evaluation {
	return &evaluation{meter: meter, VirtualCache: topdown.NewVirtualCache(), arithmetic: arithmetic, units: units}
}

// Cancel is part of topdown.Cancel. Only the meter ends an evaluation.
func (*evaluation) Cancel() {}

// Cancelled counts a step.
func (e *evaluation) Cancelled() bool { return !e.meter.Step(1) }

// weigh gives what a pile would grow by if it kept some values, and counts the new bytes around them.
func (e *evaluation) weigh(p *pile, around int64, values ...*ast.Term) int64 {
	e.made += around
	unclaimed := min(e.made-p.madeBefore-p.bytes, effort.MaxBytes+1)
	s := sizeOf(unclaimed-around, values...)
	e.meter.Step(s.nodes / nodesPerStep)
	return min(around+s.bytes, unclaimed)
}

// grow changes a pile's size, and reports whether the evaluation may go on.
func (e *evaluation) grow(p *pile, bytes int64) bool {
	p.bytes += bytes
	p.madeAtLast = e.made
	e.piled += bytes
	e.meter.Release(e.kept)
	e.kept = min(e.piled, e.made)
	return e.meter.Hold(e.kept)
}

// OPA remembers every call of a function. Past these limits, calls are worked out again instead.
const (
	bytesPerCacheKey = 192
	smallCallBytes   = 4 << 10
	maxSmallCalls    = 2048
	maxCachedBytes   = effort.MaxBytes / 2
)

// Get is how OPA looks for the value of a rule, or of a call, before it works that out.
func (e *evaluation) Get(key ast.Ref) (value *ast.Term, undefined bool) {
	// What was worked out ahead was worked out in decimal.
	if e.ahead != nil && e.arithmetic == Decimal {
		value = e.ahead.get(key)
	}
	if value != nil {
		return value, false
	}
	return e.VirtualCache.Get(key)
}

// Put is how OPA caches the value of a rule, or of a call.
func (e *evaluation) Put(key ast.Ref, value *ast.Term) {
	around := bytesPerCacheKey * int64(len(key))
	var bytes int64
	if value != nil {
		// A literal in the rule's head has just been built.
		e.made += min(shell(value.Value), smallCallBytes)
		bytes = e.weigh(&e.lasting, 0, value)
	}
	bytes = min(bytes+e.weigh(&e.lasting, around, key[1:]...), e.made-e.lasting.bytes)
	if _, isCall := key[0].Value.(ast.Ref); isCall {
		if bytes < smallCallBytes {
			e.smallCalls++
		}
		if bytes < smallCallBytes && e.smallCalls > maxSmallCalls || e.lasting.bytes+bytes > maxCachedBytes {
			return
		}
	}
	if e.grow(&e.lasting, bytes) {
		e.VirtualCache.Put(key, value)
	}
}

// A call of one of these ends each body that collects values. Its operands are the bytes that the body
// builds around each value, and then the variables of its head.
const (
	keepForNow  = "remit_keep_for_now"
	keepForGood = "remit_keep_for_good"
)

func keeper(name string, pileOf func(*evaluation, *ast.Term, uint64) *pile) *topdown.Builtin {
	return &topdown.Builtin{
		Decl: &ast.Builtin{Name: name, Decl: types.NewVariadicFunction(nil, types.A, nil)},
		Func: func(call topdown.BuiltinContext, operands []*ast.Term, iter func(*ast.Term) error) error {
			e := call.Cancel.(*evaluation)
			p := pileOf(e, operands[0], call.QueryID)
			around, _ := operands[0].Value.(ast.Number).Int64()
			if !e.grow(p, e.weigh(p, around, operands[1:]...)) {
				return topdown.Halt{Err: errStopped}
			}
			return iter(nil)
		},
	}
}

func lastingPile(e *evaluation, _ *ast.Term, _ uint64) *pile { return &e.lasting }

// comprehensionPile lets go of a comprehension's last result when it runs again. By then that result is
// garbage, or another pile has it.
func comprehensionPile(e *evaluation, which *ast.Term, run uint64) *pile {
	p := e.comprehensions[which]
	if p == nil {
		if e.comprehensions == nil {
			e.comprehensions = map[*ast.Term]*pile{}
		}
		p = &pile{run: run}
		e.comprehensions[which] = p
	}
	if p.run != run {
		e.piled -= p.bytes
		*p = pile{run: run, madeBefore: p.madeAtLast}
	}
	return p
}

// meterCollections adds the calls of keep to compiled Rego.
func meterCollections(compiled any) {
	ast.NewGenericVisitor(func(node any) bool {
		switch v := node.(type) {
		case *ast.ArrayComprehension:
			v.Body = keeping(keepForNow, v.Body, v.Term)
		case *ast.SetComprehension:
			v.Body = keeping(keepForNow, v.Body, v.Term)
		case *ast.ObjectComprehension:
			v.Body = keeping(keepForNow, v.Body, v.Key, v.Value)
		case *ast.Rule:
			if head := v.Head; head.Key != nil || !head.Ref().IsGround() {
				v.Body = keeping(keepForGood, v.Body, append([]*ast.Term{head.Key, head.Value}, head.Ref()[1:]...)...)
			}
		}
		return false
	}).Walk(compiled)
}

func keeping(keep string, body ast.Body, head ...*ast.Term) ast.Body {
	around := bytesPerEntry + literalBytes(body)
	variables := ast.NewVarSet()
	for _, term := range head {
		if term != nil {
			around += literalBytes(term)
			variables.Update(term.Vars())
		}
	}
	// This term also names the pile, so it must not be one of OPA's shared numbers.
	first := &ast.Term{Value: ast.Number(strconv.FormatInt(around, 10))}
	terms := []*ast.Term{ast.RefTerm(ast.VarTerm(keep)), first}
	for _, variable := range variables.Sorted() {
		terms = append(terms, ast.NewTerm(variable))
	}
	call := ast.NewExpr(terms)
	call.Generated = true
	call.Location = body[len(body)-1].Location
	body.Append(call)
	return body
}

// literalBytes is the memory of the arrays, sets and objects that some Rego builds each time it is evaluated.
func literalBytes(rego any) (bytes int64) {
	ast.WalkTerms(rego, func(term *ast.Term) bool {
		if lengthOf(term.Value) > 0 && !term.IsGround() {
			bytes += shell(term.Value)
		}
		return false
	})
	return bytes
}
