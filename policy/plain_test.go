package policy

import (
	"encoding/json"
	"flag"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestAPlainExpressionGivesWhatTheEvaluatorGives(t *testing.T) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	keys := []string{"x", "y"}
	var value func(depth int) *rapid.Generator[any]
	value = func(depth int) *rapid.Generator[any] {
		scalar := rapid.SampledFrom([]any{nil, true, "", "1", "é\"{", json.Number("1"), json.Number("1.0"), json.Number("1e2"), json.Number("-0.5")})
		if depth == 0 {
			return scalar
		}
		return rapid.OneOf(scalar, rapid.SliceOfN(scalar, 0, 2).AsAny(), rapid.MapOfN(rapid.SampledFrom(keys), value(depth-1), 2, 2).AsAny())
	}
	paths := rapid.SampledFrom([]string{"a", "b", "a.x", "a.y", `a["x"]`, "b.x", "a.x.y", "a.z", "b[0]"})
	var source func(t *rapid.T, depth int) string
	source = func(t *rapid.T, depth int) string {
		if depth == 0 {
			return rapid.OneOf(paths, rapid.SampledFrom([]string{`"1"`, "1", "100", "null", "true"})).Draw(t, "leaf")
		}
		form := rapid.SampledFrom([]string{"L", "[L, R]", `{"x": L, "y": R}`, `$"a\{ {P}/{P}"`, "$`{P}\n`", "(L) == (R)", "(L) != (R)"}).Draw(t, "form")
		return strings.NewReplacer("L", source(t, depth-1), "R", source(t, depth-1), "P", paths.Draw(t, "path")).Replace(form)
	}
	program, _ := Compile(nil, nil)
	answered := 0
	rapid.Check(t, func(t *rapid.T) {
		expr, err := program.Expr(source(t, rapid.IntRange(1, 2).Draw(t, "depth")), []string{"a", "b"})
		if err != nil || expr.plain == nil {
			return
		}
		for range 20 {
			scope := none.With("a", rapid.MapOfN(rapid.SampledFrom(keys), value(1), 1, 2).Draw(t, "a")).With("b", value(2).Draw(t, "b"))
			input := scope.input()
			if _, sure := expr.plain(scope); sure {
				answered++
			}
			got, gotErr := expr.Eval(t.Context(), scope)
			want, wantErr := expr.query.eval(t.Context(), input)
			if !reflect.DeepEqual(got, want) || (gotErr == nil) != (wantErr == nil) {
				t.Fatalf("%s over %s gave %v, %v; the evaluator gives %v, %v", expr.term, input.fields, got, gotErr, want, wantErr)
			}
		}
	})
	if answered < 100 {
		t.Errorf("only %d cases were answered without the evaluator", answered)
	}
}
