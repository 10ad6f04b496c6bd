package policy

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/types"

	"github.com/remit/remit/internal/effort"
)

func repeated(term *ast.Term, n int) *ast.Term {
	items := make([]*ast.Term, n)
	for i := range items {
		items[i] = term
	}
	return ast.ArrayTerm(items...)
}

// awkwardOperands are small, and make one builtin or another give far more than it was given.
func awkwardOperands() []*ast.Term {
	var operands []*ast.Term
	for _, unit := range []string{"a", "\x00", "\xff", "a,", "a=b&", "1.", "$0", "()", "%9999[1]d", "%[1]x", "%[1]*[1]d", "/a", "9"} {
		operands = append(operands, ast.StringTerm(strings.Repeat(unit, 1000)))
	}
	text := operands[0]
	for _, short := range []string{"", "a", ",", ".*", "<", ">", "%v", "1e9999", "[" + strings.Repeat("{},", 2000) + "1]"} {
		operands = append(operands, ast.StringTerm(short))
	}
	for _, literal := range []string{"-1", "0", "2", "9000", "1e300", "null", `{"pretty": true}`} {
		operands = append(operands, ast.MustParseTerm(literal))
	}
	deep := ast.ArrayTerm()
	fields := ast.NewObject()
	members := ast.NewSet()
	var copies []*ast.Term
	for i := range 300 {
		deep = ast.ArrayTerm(deep)
		fields.Insert(ast.StringTerm(fmt.Sprint(i)), ast.ArrayTerm(ast.StringTerm(fmt.Sprint(i+1))))
		members.Add(ast.StringTerm(fmt.Sprint(i)))
		copies = append(copies, ast.MustParseTerm(fmt.Sprintf(`{"op": "copy", "from": "", "path": "/%d"}`, i)))
	}
	letters := repeated(ast.StringTerm("a"), 300)
	return append(operands, deep, ast.NewTerm(fields), ast.NewTerm(members), ast.SetTerm(ast.NewTerm(members)), ast.ArrayTerm(copies[:6]...),
		letters, repeated(letters, 100), repeated(text, 300), repeated(ast.NumberTerm("9000"), 300), repeated(ast.NewTerm(fields), 10),
		repeated(ast.StringTerm("10.0.0.0/8"), 100), ast.ArrayTerm(operands[11]),
		ast.ObjectTerm(ast.Item(ast.StringTerm("a"), text)), ast.ObjectTerm(ast.Item(text, letters)), ast.ObjectTerm(ast.Item(ast.StringTerm("indent"), text)))
}

// takes looks no deeper than the outermost kind of a type.
func takes(declared types.Type, operand *ast.Term) bool {
	if choices, ok := declared.(types.Any); ok {
		for _, choice := range choices {
			if takes(choice, operand) {
				return true
			}
		}
		return len(choices) == 0
	}
	return strings.HasPrefix(types.Sprint(declared), ast.ValueName(operand.Value))
}

// A builtin is allowed by giving it an estimate. This holds each estimate against what the builtin
// really keeps, and so fails for one that multiplies its input and was taken for harmless.
func TestNoBuiltinKeepsMoreThanItsEstimate(t *testing.T) {
	if testing.Short() {
		t.Skip("it measures one goroutine's memory, which takes minutes under the race detector")
	}
	const triesEach = 150
	pool := awkwardOperands()
	for _, name := range allowed {
		builtin := topdown.GetBuiltin(name)
		declared := ast.BuiltinMap[name].Decl
		if builtin == nil || declared.Result() == nil {
			continue
		}
		random := rand.New(rand.NewPCG(1, 2))
		tried := map[string]bool{}
		for range triesEach {
			var operands []*ast.Term
			var picks []int
			for _, parameter := range declared.FuncArgs().Args {
				pick := random.IntN(len(pool))
				for !takes(parameter, pool[pick]) {
					pick = random.IntN(len(pool))
				}
				operands = append(operands, pool[pick])
				picks = append(picks, pick)
			}
			if tried[fmt.Sprint(picks)] {
				continue
			}
			tried[fmt.Sprint(picks)] = true
			estimate, err := estimateOf(t.Context(), name, operands)
			if err != nil || estimate.bytes > 4<<20 || estimate.steps > 100_000 {
				continue
			}
			if made := newBytes(builtin, operands); made > estimate.bytes+1024 {
				t.Errorf("%s made %d bytes, and its estimate is %d, for operands %v of the pool", name, made, estimate.bytes, picks)
				break
			}
		}
	}
}

func estimateOf(ctx context.Context, name string, operands []*ast.Term) (estimate cost, err error) {
	err = new(effort.Queue).Run(ctx, func(meter *effort.Meter) error {
		estimate = costs[name](call{newEvaluation(meter, Decimal, nil), operands})
		return nil
	})
	return estimate, err
}

// newBytes is the size of the parts of a builtin's first result that are not parts of its operands.
func newBytes(builtin topdown.BuiltinFunc, operands []*ast.Term) (bytes int64) {
	// OPA panics on some of these operands; an evaluation survives that too.
	defer func() { _ = recover() }()
	seen := map[*ast.Term]bool{}
	var visit func(*ast.Term) int64
	visit = func(term *ast.Term) int64 {
		if seen[term] {
			return 0
		}
		seen[term] = true
		total := shell(term.Value)
		switch v := term.Value.(type) {
		case ast.String:
			total += int64(len(v))
		case ast.Number:
			total += int64(len(v))
		case *ast.Array:
			v.Foreach(func(item *ast.Term) { total += visit(item) })
		case ast.Set:
			v.Foreach(func(member *ast.Term) { total += visit(member) })
		case ast.Object:
			v.Foreach(func(key, field *ast.Term) { total += visit(key) + visit(field) })
		}
		return total
	}
	_ = builtin(topdown.BuiltinContext{}, operands, func(result *ast.Term) error {
		if ast.IsScalar(result.Value) && textOf(result.Value) == 0 {
			return errStopped
		}
		for _, operand := range operands {
			visit(operand)
		}
		bytes = visit(result)
		return errStopped
	})
	return bytes
}
