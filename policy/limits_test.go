package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/effort"
)

// largeParams are within the limit of 64 KiB one field at a time.
func largeParams() map[string]any {
	var items, numbers []any
	for i := range 600 {
		items = append(items, map[string]any{"sku": fmt.Sprint("SKU-", i), "cents": json.Number(strconv.Itoa(1000 + i)), "note": "a line of an invoice"})
	}
	for i := range 10_000 {
		numbers = append(numbers, json.Number(strconv.Itoa(i+2)))
	}
	return map[string]any{
		"text": strings.Repeat("a", 60_000), "words": strings.Repeat("some Words ", 5000), "items": items, "numbers": numbers,
		"nested": strings.Repeat("[", 9000) + strings.Repeat("]", 9000), "large": json.Number("1000000000"),
		"repeats": strings.Repeat("a{1000}", 3000), "classes": strings.Repeat(`\pL`, 20_000),
	}
}

func judge(t *testing.T, rules string, data map[string]any) (Result, error) {
	t.Helper()
	program, problems := Compile(map[string][]byte{"p.rego": []byte("package p\np := input.params\n" + rules)}, data)
	if len(problems) > 0 {
		t.Fatal(rules, problems)
	}
	policy, err := program.Policy("p")
	if err != nil {
		t.Fatal(err)
	}
	return policy.Eval(t.Context(), Input{fields: map[string]any{"params": largeParams()}})
}

// peakOf is the most by which live memory grew while do ran.
func peakOf(do func()) uint64 {
	defer debug.SetGCPercent(debug.SetGCPercent(25))
	live := func() uint64 {
		samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
		metrics.Read(samples)
		return samples[0].Value.Uint64() + samples[1].Value.Uint64()
	}
	runtime.GC()
	before := live()
	peak := before
	done := make(chan struct{})
	go func() {
		defer close(done)
		do()
	}()
	for {
		select {
		case <-done:
			return max(peak, live()) - before
		case <-time.After(time.Millisecond):
			peak = max(peak, live())
		}
	}
}

func doubling(first, next string) string {
	rules := "v0 := " + first + "\n"
	for i := range 40 {
		rules += fmt.Sprintf("v%d := %s\n", i+1, strings.ReplaceAll(next, "V", fmt.Sprint("v", i)))
	}
	return rules
}

// It measures the whole process, so it does not run in parallel.
func TestRegoThatMultipliesItsInputIsStoppedWithinTheLimit(t *testing.T) {
	if testing.Short() {
		t.Skip("it measures one goroutine's memory, which takes minutes under the race detector")
	}
	const shared = "[p.text | some _ in p.numbers]"
	for _, rules := range []string{
		`allow if replace(p.text, "a", p.text) != ""`,
		`allow if replace(p.text, "", p.text) != ""`,
		`allow if strings.replace_n({"a": p.text}, p.text) != ""`,
		`allow if regex.replace(p.text, "a", p.text) != ""`,
		`allow if regex.replace(p.text, "(.*)", replace(substring(p.text, 0, 20000), "a", "$1")) != ""`,
		`allow if count(regex.find_all_string_submatch_n(replace(substring(p.text, 0, 400), "a", "()"), p.text, -1)) > 0`,
		`allow if regex.match(p.repeats, "a")`,
		`allow if regex.is_valid(p.classes)`,
		`allow if regex.template_match($"<{p.repeats}>", "a", "<", ">")`,
		`allow if concat(p.text, split(p.text, "")) != ""`,
		`allow if concat("", ` + shared + `) != ""`,
		`allow if sprintf(replace(substring(p.text, 0, 5000), "a", "%999999[1]d"), [1]) != ""`,
		`allow if sprintf(replace(substring(p.text, 0, 5000), "a", "%[1]*[1]d"), [999999]) != ""`,
		`allow if sprintf(replace(substring(p.text, 0, 9000), "a", "%[1]s"), [p.text]) != ""`,
		`allow if sprintf("%v", [` + shared + `]) != ""`,
		`allow if $"{` + shared + `}" != ""`,
		`allow if json.marshal(` + shared + `) != ""`,
		`allow if json.marshal_with_options(p.numbers, {"indent": p.text}) != ""`,
		`allow if json.marshal_with_options(json.unmarshal(p.nested), {"pretty": true}) != ""`,
		`allow if urlquery.encode_object({p.text: split(p.text, "")}) != ""`,
		`allow if count(numbers.range(1, p.large)) > 0`,
		`allow if count(numbers.range_step(p.large, 1, 2)) > 0`,
		`allow if units.parse($"1e{p.large}") > 0`,
		`allow if count(array.flatten([p.numbers | some _ in p.numbers])) > 0`,
		`allow if count(net.cidr_contains_matches(["0.0.0.0/0" | some _ in p.numbers], ["10.0.0.1" | some _ in p.numbers])) > 0`,
		`allow if json.patch({}, [{"op": "copy", "from": "", "path": $"/{n}"} | some n in p.numbers]) != {}`,
		`allow if { walk(json.unmarshal(p.nested), [path, _]); count(path) < 0 }`,
		`allow if count([[a, b] | some a in p.numbers; some b in p.numbers]) > 0`,
		`allow if count({$"{n}{p.text}" | some n in p.numbers}) > 0`,
		`allow if count({n: upper(p.text) | some n in p.numbers}) > 0`,
		`allow if count([[upper(p.text) | some _ in [1, 2]] | some _ in p.numbers]) > 0`,
		`allow if every x in [1] { count([upper(p.text) | some _ in p.numbers]) > x }`,
		"f(n) := $\"{n}{p.text}\"\nallow if count([f(n) | some n in p.numbers]) > 0",
		"f(n) := 1 if n < 0\nelse := [upper(p.text) | some _ in p.numbers]\nallow if f(1) != 1",
		"texts[n] := upper(p.text) if some n in p.numbers\nallow if count(texts) > 0",
		`deny contains $"{n}{p.text}" if some n in p.numbers`,
		`deny contains [n, p.text] if some n in p.numbers`,
		doubling("p.numbers", "array.concat(V, V)") + "allow if count(v40) > 0",
		doubling("p.text", `concat("", [V, V])`) + "allow if count(v40) > 0",
		doubling("p.text", `json.marshal(V)`) + "allow if count(v40) > 0",
		doubling("p.text", `hex.encode(V)`) + "allow if count(v40) > 0",
		doubling("p.text", "array.reverse([V, V])") + `allow if json.marshal(v40) != ""`,
		doubling("p.text", "array.reverse([V, V])") + "deny contains v40",
		doubling("p.large", "V * V") + "allow if v40 > 0",
		doubling("p.large", "product([V, V])") + "allow if v40 > 0",
	} {
		var err error
		peak := peakOf(func() { _, err = judge(t, rules, nil) })
		stopped := effort.TooLarge(err) || strings.Contains(fmt.Sprint(err), errTooManyDigits.Error())
		if !stopped || peak > effort.MaxBytes*3/2 {
			t.Errorf("%.200s\ntook %d MiB and gave %.200v", rules[max(len(rules)-200, 0):], peak>>20, err)
		}
	}
}

// Each of these makes far more than the limit, and keeps little of it.
func TestGarbageIsNeitherCountedNorKept(t *testing.T) {
	for _, rules := range []string{
		`allow if count([1 | some n in array.slice(p.numbers, 0, 1500); $"{n}{p.text}" != ""]) == 1500`,
		`allow if count([substring($"{n}{p.text}", 0, 2) | some n in array.slice(p.numbers, 0, 1500)]) == 1500`,
		`allow if count([split($"{n},{p.text}", ",")[0] | some n in array.slice(p.numbers, 0, 1500)]) == 1500`,
		`allow if count([array.slice(array.concat(p.numbers, [i]), 0, 1) | some i, _ in p.items]) == 600`,
		`allow if every n in array.slice(p.numbers, 0, 50) { count([$"{n}{p.text}" | some _ in numbers.range(1, 30)]) == 30 }`,
		"f(s) := count(s)\nallow if every n in array.slice(p.numbers, 0, 1500) { f($\"{n}{p.text}\") > 0 }",
		`allow if count([p.items | some _ in p.numbers]) == 10000`,
	} {
		var result Result
		var err error
		peak := peakOf(func() { result, err = judge(t, rules, nil) })
		if !result.Allow || peak > effort.MaxBytes {
			t.Errorf("%s\ntook %d MiB and gave %+v, %v", rules, peak>>20, result, err)
		}
	}
}

func TestHonestPoliciesWorkOnLargeParamsAndData(t *testing.T) {
	t.Parallel()
	var payees []any
	for i := range 150_000 {
		payees = append(payees, fmt.Sprintf("Payee-number-%08d", i))
	}
	data := map[string]any{"lists": map[string]any{"payees": payees, "words": payees[:2000]}}
	if result, err := judge(t, `blocked := {lower(payee) | some payee in data.lists.payees}
		has(list, item) if item in list
		deny contains "set" if { some item in p.items; lower(item.sku) in blocked }
		deny contains "list" if { some item in array.slice(p.items, 0, 20); has(data.lists.payees, item.sku) }
		deny contains "prefix" if strings.any_prefix_match(p.items[0].sku, data.lists.words)
		deny contains "pattern" if { some item in p.items; regex.match(concat("|", data.lists.words), item.sku) }
		deny contains "twice" if { some i, a in p.items; some j, b in p.items; i < j; a.sku == b.sku }
		deny contains "secret" if { walk(p.items, [_, value]); is_string(value); contains(lower(value), "password") }
		deny contains "card" if count(regex.find_n("[0-9]{16}", p.words, -1)) > 0
		allow if {
			sum([item.cents | some item in p.items]) == 779700
			count(split(trim_space(p.words), " ")) == 10000
			count(regex.replace(p.words, "(W)ords", "$1")) == 35000
			regex.replace(p.words, "^some", p.text) != ""
			replace(p.words, "absent", p.text) == p.words
			json.unmarshal(json.marshal_with_options(p.items, {"pretty": true})) == p.items
			sprintf("%s %10d %.2f", [p.text, 1, 1.5]) != ""
			count(crypto.sha256(base64.encode(p.text))) == 64
			count(sort(p.numbers)) == count(numbers.range(1, 10000))
		}`, data); !result.Allow || len(result.Deny) > 0 {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestABuiltinsErrorEndsTheEvaluationAndIsShort(t *testing.T) {
	t.Parallel()
	_, err := judge(t, `deny contains n if { some n in p.numbers; to_number(p.text) > n }`, nil)
	if err == nil || effort.TooLarge(err) || !strings.Contains(err.Error(), "p.rego:3") || len(err.Error()) > 2000 {
		t.Errorf("%.300v", err)
	}
}

func TestAZoneHasOneName(t *testing.T) {
	t.Parallel()
	for zone, known := range map[string]bool{"Europe/Paris": true, "": true, "Europe/./Paris": false, "Europe//Paris": false} {
		if result, err := judge(t, `allow if time.weekday([0, "`+zone+`"]) == "Thursday"`, nil); result.Allow != known {
			t.Errorf("%q gave %+v, %v", zone, result, err)
		}
	}
}

func TestOnlyWhatRegoCanReadIsConverted(t *testing.T) {
	t.Parallel()
	program, _ := Compile(map[string][]byte{"lib.rego": []byte("package lib\nimport input.a as mine\nseen(_) := mine.y")}, nil)
	a := map[string]any{"x": "y", "y": "2", "list": []any{"3"}}
	// To convert this is an error.
	scope := none.With("a", a).With("b", map[string]any{"x": "x", "unreadable": func() {}})
	for source, want := range map[string]any{
		`upper(a.x)`: "Y", `upper(a[b.x])`: "Y", `upper(a[a[b.x]])`: "2", `upper(a.list[0])`: "3", `object.get(a, "y", "")`: "2",
		`data.lib.seen(b.x)`: "2", `upper(input.b.x)`: "X", `[v | some v in a.list]`: []any{"3"}, `$"{upper(b.x)}{a.list}"`: `X["3"]`,
	} {
		expr, err := program.Expr(source, []string{"a", "b"})
		if err != nil {
			t.Fatal(source, err)
		}
		if got, err := expr.Eval(t.Context(), scope); !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %v, %v", source, got, err)
		}
	}
	expr, _ := program.Expr(`upper(a.x.missing)`, []string{"a"})
	if _, err := expr.Eval(t.Context(), scope); !errors.Is(err, ErrUndefined) {
		t.Errorf("a field of a string gave %v", err)
	}
}
