package policy

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
)

func TestOnlyListedBuiltinsCompile(t *testing.T) {
	t.Parallel()
	for _, name := range allowed {
		if builtin := ast.BuiltinMap[name]; builtin == nil || builtin.Nondeterministic || builtin.IsDeprecated() {
			t.Errorf("%s is listed, but is unknown, not deterministic or deprecated", name)
		}
	}
	program, _ := Compile(nil, nil)
	refused := 0
	for name, builtin := range ast.BuiltinMap {
		if slices.Contains(allowed, name) {
			continue
		}
		refused++
		call := name + "(" + strings.TrimSuffix(strings.Repeat("input.x,", builtin.Decl.Arity()), ",") + ")"
		if _, problems := Compile(map[string][]byte{"p.rego": []byte("package p\nallow if " + call)}, nil); len(problems) == 0 {
			t.Errorf("a policy may call %s", name)
		}
		if _, err := program.Expr(call, nil); err == nil {
			t.Errorf("an expression may call %s", name)
		}
	}
	if refused == 0 {
		t.Error("every builtin is listed")
	}
}

func TestAnExpressionCannotUseWith(t *testing.T) {
	t.Parallel()
	program, _ := Compile(nil, nil)
	for _, source := range []string{`lower("x") with lower as "y"`, `[y | y := lower("x") with lower as "y"]`} {
		if _, err := program.Expr(source, nil); !errors.Is(err, errStatement) {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func TestUndefinedInATemplateStringIsAnErrorEverywhere(t *testing.T) {
	t.Parallel()
	program, problems := Compile(map[string][]byte{"lib.rego": []byte(`package lib
missing if false
head(x) := $"{x.b}"
otherwise(x) := 1 if false
else := $"{x.b}"
each(x) if every n in [1] { $"{x.b}" != $"{n}" }
negated(x) if not $"{x.b}" == "blocked"
rule(_) := $"{missing}"
nested(x) := $"{upper($"{x.b}")}"
`)}, nil)
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	for _, source := range []string{
		`$"{x.b}"`, `[$"{x.b}" | true]`, `{"k": [$"a{x.b}"]}`, "$`{x.b}`",
		"data.lib.head(x)", "data.lib.otherwise(x)", "data.lib.each(x)", "data.lib.negated(x)", "data.lib.nested(x)", "data.lib.rule(x)",
	} {
		expr, err := program.Expr(source, []string{"x"})
		if err != nil {
			t.Fatal(source, err)
		}
		if value, err := expr.Eval(t.Context(), none.With("x", map[string]any{})); !errors.Is(err, ErrUndefined) {
			t.Errorf("%s gave %v, %v", source, value, err)
		}
		literal := none.With("x", map[string]any{"b": "<undefined>"})
		if _, err := expr.Eval(t.Context(), literal); err != nil && source != "data.lib.rule(x)" {
			t.Errorf("%s refused a user's text: %v", source, err)
		}
	}
}

func TestAnUnknownNameIsRefusedWhereverItStands(t *testing.T) {
	t.Parallel()
	program, _ := Compile(nil, nil)
	for _, source := range []string{"parms", "parms.a", "[parms.a]", `{"a": parms}`, "params.a == parms.a", `$"{parms.a}"`, `$"{parms}"`, "not parms.a"} {
		if _, err := program.Expr(source, []string{"params"}); err == nil || !strings.Contains(err.Error(), `did you mean "params"?`) {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

var none *Scope

func TestWithReplacesAName(t *testing.T) {
	t.Parallel()
	first := none.With("a", "old").With("b", "kept")
	for scope, want := range map[*Scope]string{first.With("a", "new"): "new", first: "old"} {
		input := scope.input().fields
		if got, _ := scope.At("a"); got != want || input["a"] != want || input["b"] != "kept" {
			t.Errorf("want %s, got %v and %v", want, got, input)
		}
	}
}
