package client_test

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/remit/remit/client"
)

func TestParamsArriveAsGiven(t *testing.T) {
	t.Parallel()
	type payment struct {
		To    string `json:"to"`
		Cents int64  `json:"cents"`
	}
	for _, c := range []struct {
		given any
		want  string
	}{
		{nil, `{}`},
		{payment{"acme", 1<<53 - 1}, `{"cents":9007199254740991,"to":"acme"}`},
		{[]byte("\ufeff {\"a\": [1e3, -0.0, 12.50, 0.10000000000000001, 1200e-2]}\r\n"), `{"a":[1000,-0,12.5,0.1,12]}`},
		{json.RawMessage(`{"a": {"k": 1}, "b": {"k": null}}`), `{"a":{"k":1},"b":{"k":null}}`},
		{map[string]string{"path": `C:\ufffd`, "mark": "\ufffd"}, "{\"mark\":\"\ufffd\",\"path\":\"C:\\\\ufffd\"}"},
	} {
		params, err := client.Params(c.given)
		if got, _ := json.Marshal(params.AsMap()); err != nil || string(got) != c.want {
			t.Errorf("%s: got %s, %v; want %s", c.given, got, err, c.want)
		}
	}
}

func TestParamsThatWouldChangeAreRefused(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		given any
		want  string
	}{
		{map[string]any{"id": []int64{1, 1 << 53}}, "params.id[1] is 2^53 or more"},
		{[]byte(`{"id": -9007199254740993}`), "params.id is 2^53 or more"},
		{[]byte(`{"id": 1e999}`), "params.id is 2^53 or more"},
		{[]byte(`{"cents": 100.00000000000000000001}`), "would be rounded to 100"},
		{[]byte(`{"cents": 1e-999}`), "would be rounded to 0"},
		{[]byte(`{"a": {"to": "x", "\u0074o": "y"}}`), "params.a.to is given twice"},
		{[]byte(`{"a": 1} {"a": 2}`), "not JSON"},
		{[]byte(``), "not JSON"},
		{[]byte(strings.Repeat("[", 1<<20)), "not JSON"},
		{[]byte(`[1]`), "must be a JSON object"},
		{`{"a": 1}`, "must be a JSON object"},
		{[]byte("{\"a\": \"\xff\"}"), "UTF-8"},
		{map[string]string{"a": "\xff"}, "UTF-8"},
		{map[string]float64{"a": math.NaN()}, "NaN"},
	} {
		if _, err := client.Params(c.given); !errors.Is(err, client.ErrParams) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60s: got %v; want %q", c.given, err, c.want)
		}
	}
}
