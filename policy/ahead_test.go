package policy

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
)

// listProgram has the library, and data in which each list has so many exact entries and one with a *.
func listProgram(t testing.TB, entries int, rules string) *Program {
	t.Helper()
	library, err := os.ReadFile("../rego/lib/lists.rego")
	if err != nil {
		t.Fatal(err)
	}
	names := []any{"*@bad.example"}
	var rows []any
	for i := range entries {
		names = append(names, fmt.Sprintf(" Payee-%d", i))
		rows = append(rows, map[string]any{"name": names[i+1]})
	}
	program, problems := Compile(
		map[string][]byte{"lists.rego": library, "p.rego": []byte("package p\nimport data.lib.lists\n" + rules)},
		map[string]any{"names": names, "rows": rows, "by": map[string]any{"eu": names}, "broken": append([]any{nil}, names...)})
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	program.WorkAhead()
	return program
}

// hitOf evaluates data.p.hit.
func hitOf(t testing.TB, program *Program, to string) (hit bool, steps int64) {
	t.Helper()
	query, err := program.prepare(ast.MustParseTerm("[1 | data.p.hit]"))
	if err != nil {
		t.Fatal(err)
	}
	value, e, err := query.term(t.Context(), ast.MustParseTerm(fmt.Sprintf(`{"to": %q, "region": "eu"}`, to)))
	if err != nil {
		t.Fatal(err)
	}
	return lengthOf(value.Value) > 0, e.meter.Steps()
}

func TestALookupTakesTheSameStepsInAListOfAnyLength(t *testing.T) {
	t.Parallel()
	for _, rules := range []string{
		`hit if lists.blocks(data.names, input.to)`,
		`hit if lists.allows(data.names, input.to)`,
		`hit if lists.blocks(data.by[input.region], input.to)`,
		`hit if lists.blocks(object.get(data.by, input.region, []), input.to)`,
		`hit if { some list in data.by; lists.blocks(list, input.to) }`,
		`hit if { every list in data.by { lists.blocks(list, input.to) } }`,
		"hit if on(data.by, input.to)\non(table, to) if lists.blocks(table.eu, to)",
		"hit if lists.blocks(mine, input.to)\nmine := data.by[input.region]",
		"hit if lists.blocks(mine, input.to)\nmine := [row.name | some row in data.rows]",
		"hit if lists.blocks(mine, input.to)\nmine contains row.name if some row in data.rows",
		"hit if lists.blocks(column(data.rows), input.to)\ncolumn(rows) := {row.name | some row in rows}",
		"hit if by_name[lower(input.to)]\nby_name[lower(trim_space(row.name))] := row if some row in data.rows",
	} {
		short := listProgram(t, 100, rules)
		long := listProgram(t, 1000, rules)
		for to, want := range map[string]bool{"PAYEE-77": true, "payee-x": false} {
			_, few := hitOf(t, short, to)
			hit, steps := hitOf(t, long, to)
			_, again := hitOf(t, long, to)
			if hit != want || steps != few || again != steps {
				t.Errorf("%s\n%s: %v in %d steps, then in %d; a short list takes %d", rules, to, hit, steps, again, few)
			}
		}
	}
}

func TestWorkingAheadChangesNoResult(t *testing.T) {
	t.Parallel()
	for rules, want := range map[string]bool{
		`hit if lists.blocks(data.names, "X@bad.example")`:                                   true,
		`hit if lists.blocks(data.broken, "other")`:                                          true,
		`hit if lists.allows(data.broken, input.to)`:                                         false,
		"hit if has(data.names)\nhas(list) if concat(\"\", [\" \", input.to]) in list":       true,
		"hit if size == 1 with data.names as [1]\nsize := count(data.names)":                 true,
		"hit if size == 7 with count as 7\nsize := count(data.names)":                        true,
		"hit if size == 7 with f as 7\nsize := f(data.names)\nf(list) := count(list)":        true,
		"hit if size == 7\nsize := count(data.names) if not input.to\nelse := 7":             true,
		"hit if size == 7\nsize := 7 if input.to\nelse := count(data.names)":                 true,
		"hit if size == 7\ndefault size := 0\nsize := 7 if { data.names; input.to }":         true,
		"hit if all.b\nall[k] := count(data.names) if some k in [\"a\"]\nall.b := input.to":  true,
		"hit if { input.absent; bad }\nbad := [to_number(name) | some name in data.names]":   false,
		"hit if size == 7\nsize := 7 if { data.names; object.get(input, \"to\", 0) != 0 }\n": true,
	} {
		if hit, _ := hitOf(t, listProgram(t, 100, rules), "Payee-77"); hit != want {
			t.Errorf("%s\ngave %v", rules, hit)
		}
	}
}

func TestWhatWasWorkedOutAheadKeepsErrorsAndTheOldArithmetic(t *testing.T) {
	t.Parallel()
	program := listProgram(t, 100, "allow if cents == 499\ncents := 4.99 * count(data.rows)")
	policy, _ := program.Policy("p")
	for arithmetic, want := range map[Arithmetic]bool{Decimal: true, Binary: false} {
		if result, err := policy.Eval(t.Context(), Input{}.Under(arithmetic)); err != nil || result.Allow != want {
			t.Errorf("arithmetic %q: %v, %v", arithmetic.Name(), result, err)
		}
	}
	policy, _ = listProgram(t, 100, "deny contains 1 if bad\nbad := [to_number(name) | some name in data.names]").Policy("p")
	if _, err := policy.Eval(t.Context(), Input{}); err == nil || !strings.Contains(err.Error(), "to_number") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkListLookup(b *testing.B) {
	for _, entries := range []int{5, 500, 50_000} {
		policy, _ := listProgram(b, entries, `deny contains "blocked" if lists.blocks(data.names, input.to)`).Policy("p")
		input := Input{fields: map[string]any{"to": "acme"}}
		b.Run(fmt.Sprint(entries), func(b *testing.B) {
			for b.Loop() {
				if result, err := policy.Eval(b.Context(), input); err != nil || len(result.Deny) > 0 {
					b.Fatal(result, err)
				}
			}
		})
	}
}
