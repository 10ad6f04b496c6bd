package action_test

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/connector/httpconn"
)

func wantParamError(t *testing.T, err error, field, text string) {
	t.Helper()
	if got, ok := errors.AsType[*action.ParamError](err); !ok || got.Field != field || !strings.Contains(got.Message, text) {
		t.Errorf("got %v, want an error at %q with %q", err, field, text)
	}
}

func TestOneSpellingForEachValue(t *testing.T) {
	t.Parallel()
	for want, spellings := range map[string][]any{
		"100":                 {100.0, 100, json.Number("100.0"), json.Number("1e2"), json.Number("0.1E+3")},
		"0":                   {math.Copysign(0, -1), json.Number("-0"), json.Number("0e99999999999")},
		"0.1":                 {0.1, json.Number("0.10"), json.Number("1e-1")},
		"-9007199254740991":   {float64(1 - 1<<53), json.Number("-9007199254740991")},
		"1e-07":               {1e-7, json.Number("0.0000001")},
		`"<é>\n\u0000\"\\"`:   {"<é>\n\x00\"\\"},
		`{"a":[],"b":[null]}`: {map[string]any{"b": []any{nil}, "a": []any{}}},
	} {
		for _, value := range spellings {
			if got := string(must(action.Canonical(map[string]any{"v": value}))); got != `{"v":`+want+`}` {
				t.Errorf("%#v gave %s, want %s", value, got, want)
			}
		}
	}
	if got := string(must(action.Canonical(nil))); got != "{}" {
		t.Errorf("no params gave %s", got)
	}
}

func TestNumbersThatWouldBeRoundedAreRefused(t *testing.T) {
	t.Parallel()
	for _, value := range []any{
		json.Number("9007199254740993"), json.Number("1e680507880"), json.Number("1e-680507880"), json.Number("100.00000000000000001"),
		float64(1 << 53), float64(-1 << 53), math.Inf(1), math.Inf(-1),
	} {
		_, err := action.Canonical(map[string]any{"items": []any{map[string]any{"cents": value}}})
		wantParamError(t, err, "items.0.cents", "send it as a string")
	}
	_, err := action.Canonical(map[string]any{"cents": math.NaN()})
	wantParamError(t, err, "cents", "NaN")
}

func TestParamsAreBounded(t *testing.T) {
	t.Parallel()
	nest := func(levels int) map[string]any {
		params := map[string]any{}
		for range levels - 1 {
			params = map[string]any{"a": params}
		}
		return params
	}
	must(action.Canonical(nest(action.MaxParamsDepth)))
	_, err := action.Canonical(nest(action.MaxParamsDepth + 1))
	wantError(t, err, "32 levels")

	room := action.MaxParamsBytes - len(`{"a":""}`)
	must(action.Canonical(map[string]any{"a": strings.Repeat("x", room)}))
	for _, value := range []any{strings.Repeat("x", room+1), strings.Repeat("\x01", room/2), make([]any, 1<<20)} {
		_, err = action.Canonical(map[string]any{"a": value})
		wantParamError(t, err, "", "64 KiB")
	}
}

func TestCanonicalKeepsEveryValue(t *testing.T) {
	t.Parallel()
	a := declare(t, "call: {method: POST, path: /x, json: params}")
	scalar := rapid.OneOf(rapid.String().AsAny(), rapid.Float64Range(1-1<<53, 1<<53-1).AsAny(), rapid.Bool().AsAny())
	value := rapid.OneOf(scalar, rapid.SliceOfN(scalar, 0, 4).AsAny(), rapid.MapOfN(rapid.String(), scalar, 0, 4).AsAny())
	rapid.Check(t, func(r *rapid.T) {
		params := rapid.MapOfN(rapid.String(), value, 0, 4).Draw(r, "params")
		canonical := must(action.Canonical(params))
		var back map[string]any
		if err := json.Unmarshal(canonical, &back); err != nil || !cmp.Equal(params, back) {
			r.Fatalf("%s reads back as %v (%v)", canonical, back, err)
		}
		respelt := must(json.MarshalIndent(params, "", " "))
		if body := must(must(a.Bind(respelt, id, noon)).Render(t.Context())).(*httpconn.Request).Body; body != string(canonical) {
			r.Fatalf("%s was sent as %s", canonical, body)
		}
		if body := must(must(a.Rebind(canonical, id, noon)).Render(t.Context())).(*httpconn.Request).Body; body != string(canonical) {
			r.Fatalf("%s was bound again as %s", canonical, body)
		}
	})
}

func TestBadParamsAreRefusedBeforePolicy(t *testing.T) {
	t.Parallel()
	a := example(t)
	with := func(rest string) string { return `{"invoice":"i","from":"ops","to":"acme"` + rest }
	for _, c := range []struct{ params, field, text string }{
		{with(`,"cents":1`), "", "not one whole JSON value"},
		{with(`,"cents":1} {}`), "", "not one whole JSON value"},
		{with(`,"cents":NaN}`), "", "not one whole JSON value"},
		{``, "", "not one whole JSON value"},
		{`null`, "", "must be a JSON object"},
		{with(`,"cents":1,"c\u0065nts":2}`), "", "repeats a key"},
		{with(`,"cents":1,"x":"` + "\xff" + `"}`), "", "UTF-8"},
		{with(`,"cents":1,"Cents":2}`), "Cents", `did you mean "cents"?`},
		{with(`,"cent":1}`), "cent", `did you mean "cents"?`},
		{with(`}`), "cents", "required"},
		{with(`,"cents":null}`), "cents", "got null, want integer"},
		{with(`,"cents":"1"}`), "cents", "got string"},
		{with(`,"cents":1.5}`), "cents", "want integer"},
		{with(`,"cents":-30}`), "cents", "minimum"},
		{with(`,"cents":1e680507880}`), "cents", "as a string"},
	} {
		_, err := a.Bind([]byte(c.params), id, noon)
		wantParamError(t, err, c.field, c.text)
	}
}

func TestSchemasAreClosedAtEveryLevel(t *testing.T) {
	t.Parallel()
	a := declare(t, `params:
      $defs:
        line: {type: object, properties: {sku: {type: string}, parts: {type: array, items: {$ref: "#/$defs/line"}}}}
      properties:
        address: {properties: {city: {type: string}, zip: {type: string}}}
        lines: {type: array, items: {$ref: "#/$defs/line"}}
        tags: {type: object, additionalProperties: {type: string}}
        bare: {type: object}
        on: {type: string, format: date}
        way: {oneOf: [{required: [iban], properties: {iban: {type: string}}}, {required: [card], properties: {card: {properties: {last4: {}}}}}]}
      if: {required: [on], properties: {address: {properties: {city: {const: Oslo}}}}}
      then: {properties: {address: {required: [zip], properties: {zip: {minLength: 4}}}}}`)
	for _, params := range []string{
		`{}`, `{"address":{"city":"Oslo","zip":"0150"},"on":"2030-01-31"}`, `{"lines":[{"sku":"a","parts":[{"sku":"b"}]}]}`,
		`{"tags":{"any":"x"}}`, `{"way":{"iban":"x"}}`, `{"way":{"card":{"last4":1}}}`,
	} {
		bind(t, a, params)
	}
	for params, field := range map[string]string{
		`{"x":1}`:                         "x",
		`{"address":{"x":1}}`:             "address.x",
		`{"lines":[{"x":1}]}`:             "lines.0.x",
		`{"lines":[{"parts":[{"x":1}]}]}`: "lines.0.parts.0.x",
		`{"tags":{"any":1}}`:              "tags.any",
		`{"bare":{"x":1}}`:                "bare.x",
		`{"on":"2030-02-31"}`:             "on",
		`{"way":{"iban":"x","x":1}}`:      "way.x",
		`{"way":{"card":{"x":1}}}`:        "way.card",
		`{"address":{"city":"Oslo","zip":"1"},"on":"2030-01-31"}`: "address.zip",
	} {
		_, err := a.Bind([]byte(params), id, noon)
		wantParamError(t, err, field, "")
	}
}
