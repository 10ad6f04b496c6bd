package action_test

import (
	"slices"
	"strings"
	"testing"
)

func TestBusinessKeysDoNotCollide(t *testing.T) {
	t.Parallel()
	a := declare(t, "once_per: [params.x, params.y]")
	seen := map[string]string{}
	for _, params := range []string{`{"x":"a:b","y":"c"}`, `{"x":"a","y":"b:c"}`, `{"x":"a\",\"b","y":"c"}`, `{"x":1,"y":2}`, `{"x":"1","y":2}`} {
		key := string(must(bind(t, a, params).Derive(t.Context())).BusinessKey)
		if other, ok := seen[key]; ok {
			t.Errorf("%s and %s share the key %s", params, other, key)
		}
		seen[key] = params
	}
}

func TestDeriveRefuses(t *testing.T) {
	t.Parallel()
	const resource = `resource: $"account/{params.v}"`
	for _, c := range []struct{ keys, value, want string }{
		{resource, `".."`, `resource: it has a "." or ".." segment`},
		{resource, `"ops/../payroll"`, "segment"},
		{resource, `"ops\\..\\payroll"`, "segment"},
		{resource, `"a\u0000b"`, "control character"},
		{resource, `"a\u202eb"`, "control character"},
		{resource, `"` + strings.Repeat("x", 1024) + `"`, "longer than 1024"},
		{`resource: $"account/{params.other}"`, `1`, "resource: a value is undefined inside a template string"},
		{`resource: '[$"a/{x.id}" | some x in params.v]'`, `[{"id":1},{}]`, "undefined inside a template string"},
		{"resource: params.v", `[]`, "1 to 100 resources"},
		{"resource: params.v", `""`, "empty"},
		{"resource: params.v", `["a",1]`, "not a string or a list of strings"},
		{"resource: params.v[_]", `["a","b"]`, "more than one value"},
		{"amount: params.v|unit: EUR", `-30`, "amount: it is not a whole number"},
		{"amount: params.v|unit: EUR", `1.5`, "whole number"},
		{"amount: params.v|unit: EUR", `"5"`, "whole number"},
		{"amount: params.v|unit: EUR", `null`, "whole number"},
		{"amount: sum([line.cents | some line in params.other])|unit: EUR", `1`, "amount: a value is undefined"},
		{"amount: params.other|unit: EUR", `1`, "amount: a value is undefined"},
		{"amount: sum(params.v)|unit: EUR", `[9007199254740991,1]`, "whole number"},
		{"amount: product(params.v)|unit: EUR", `[4294967296,4294967296]`, "whole number"},
		{"amount: sum(params.v)|unit: EUR", "[" + strings.Repeat("9007199254740991,", 2048) + "2053]", "whole number"},
		{"amount: to_number(params.v)|unit: EUR", `"ten"`, "to_number"},
		{"amount: to_number(params.v)|unit: EUR", `"1e680507880"`, "amount: "},
		{"amount: 1|unit_from: params.v", `"EUR\n"`, "unit_from: "},
		{"amount: 1|unit_from: params.v", `""`, "unit_from: it is empty"},
		{"once_per: params.v", `null`, "once_per: it is null"},
		{"once_per: [params.v, params.other]", `1`, "once_per: a value is undefined"},
	} {
		_, err := bind(t, declare(t, strings.Split(strings.Replace(c.keys, "|unit", "\nunit", 1), "\n")...), `{"v":`+c.value+`}`).Derive(t.Context())
		wantError(t, err, c.want)
	}
}

func TestDerive(t *testing.T) {
	t.Parallel()
	a := declare(t, `resource: ['$"account/{params.to}"', '$"account/{params.from}"', '$"account/{params.to}"']`,
		"amount: params.euros * 100", "unit_from: upper(params.currency)", `summary: $"Pay {params.note}"`)
	got := must(bind(t, a, `{"from":"<undefined>","to":"b","euros":12.5,"currency":"eur","note":"<undefined>\n\u001b[2J"}`).Derive(t.Context()))
	if !slices.Equal(got.Resources, []string{"account/<undefined>", "account/b"}) || *got.Amount != 1250 || got.Unit != "EUR" || got.BusinessKey != nil {
		t.Errorf("got %+v", got)
	}
	if want := "Pay <undefined> \ufffd[2J"; got.Summary != want {
		t.Errorf("the summary is %q, want %q", got.Summary, want)
	}
	if got := must(bind(t, declare(t), `{}`).Derive(t.Context())); got.Amount != nil || got.Summary != "a on r" {
		t.Errorf("got %+v", got)
	}
}
