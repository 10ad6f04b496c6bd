package foreign_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/canonical"
	"github.com/remit/remit/internal/foreign"
	"github.com/remit/remit/policy"
)

var lenient = foreign.Options{Lenient: true, Room: 1 << 20}

func decode(t *testing.T, text string) any {
	t.Helper()
	value, err := action.Decode([]byte(text))
	if err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	return value
}

var program = sync.OnceValue(func() *policy.Program {
	p, _ := policy.Compile(nil, nil)
	return p
})

// adapted is a schema as an action enforces it.
type adapted struct {
	action *action.Action
	text   string
	notes  []foreign.Note
}

func adapt(t *testing.T, source string, options foreign.Options) adapted {
	t.Helper()
	value := decode(t, source)
	schema, notes := foreign.Adapt(value, options)
	if string(canonical.Encode(value)) != string(canonical.Encode(decode(t, source))) {
		t.Fatalf("%s was changed", source)
	}
	text := string(canonical.Encode(schema))
	compiled, problems := action.Compile("a", action.Spec{Params: decode(t, text).(map[string]any)}, nil, program())
	for _, problem := range problems {
		if strings.HasPrefix(problem.Key, "params") {
			t.Fatalf("%s became %s: %s: %s", source, text, problem.Key, problem.Message)
		}
	}
	return adapted{compiled, text, notes}
}

func (a adapted) check(params string) error {
	_, err := a.action.Bind(json.RawMessage(params), "in_1", time.Time{})
	return err
}

func TestAFieldTakesWhatItsServerDoes(t *testing.T) {
	const draft4, draft7 = "http://json-schema.org/draft-04/schema#", "http://json-schema.org/draft-07/schema#"
	deep := strings.Repeat(`{"items": `, 25) + `{"type": "integer"}` + strings.Repeat("}", 25)
	nest := func(value string) string { return strings.Repeat("[", 25) + value + strings.Repeat("]", 25) }
	for _, c := range []struct{ dialect, schema, takes, refuses, note string }{
		{"", `{"type": "object", "properties": {"a": {"type": "string"}}, "required": ["b"]}`, `{"b": 1, "c": 2}`, `{"b": 1, "a": 1}, {}`, ""},
		{"", `{"properties": {"a": true}, "additionalProperties": false}`, `{"a": {"x": 1}}`, `{"b": 1}`, ""},
		{"", `{"type": "string", "enum": ["a"], "nullable": true}`, `"a", null`, `"b"`, ""},
		{"", `{"allOf": [{"$ref": "#/properties/other"}], "nullable": true}`, `1, null`, `"a"`, ""},
		{draft4, `{"minimum": 0, "exclusiveMinimum": true, "maximum": 5, "exclusiveMaximum": false}`, `1, 5`, `0, 6`, ""},
		{draft7, `{"items": [{"type": "string"}], "additionalItems": {"type": "object"}}`, `["a", {"b": 1}]`, `[1], ["a", 1]`, ""},
		{draft7, `{"dependencies": {"a": ["b"], "c": {"required": ["d"]}}}`, `{"a": 1, "b": 1}, {"c": 1, "d": 1}`, `{"a": 1}, {"c": 1}`, ""},
		{draft7, `{"$ref": "#/properties/other", "maximum": 1}`, `2`, `"a"`, "ignores what stands beside"},
		{draft7, `{"items": {"$ref": "#n"}, "definitions": {"n": {"$id": "#n", "type": "null"}}}`, `[null]`, `[1]`, ""},
		{"", `{"$id": "https://example.com/a", "items": {"$ref": "#/$defs/a~1b%20c"}, "$defs": {"a/b c": {"type": "null"}}}`, `[null]`, `[1]`, ""},
		{"", `{"$ref": "#"}`, `{"v": {"other": 1}, "more": 1}`, `{"v": {"other": "a"}}`, ""},
		{"", `{"$ref": "#/$defs/absent"}`, `1, {"a": 1}`, ``, "names nothing"},
		{"", `{"$ref": "https://example.com/schema"}`, `1`, ``, "names nothing"},
		{"", `{"allOf": [{"$ref": "#/properties/v"}], "type": "string"}`, `"a"`, `1`, "leads back"},
		{"", `{"type": "string", "format": "uuid"}`, `"123e4567e89b42d3a456426614174000"`, `1`, "format is not enforced"},
		{"", `{"oneOf": [{"type": "string", "format": "ipv4"}, {"type": "string", "format": "ipv6"}]}`, `"::1"`, `1`, "became anyOf"},
		{"", `{"not": {"pattern": "^(?!a)"}}`, `"a"`, ``, "not is not enforced"},
		{"", `{"patternProperties": {"^(?!a)": {}}, "additionalProperties": false}`, `{"b": 1}`, ``, "additionalProperties is not enforced"},
		{"", `{"maximum": 1.7976931348623157e+308, "exclusiveMinimum": 5e-324, "minItems": 1e200}`, `1`, `0, []`, ""},
		{"", `{"multipleOf": 0.1}`, `0.30000000000000004`, ``, "round"},
		{"", `{"required": ["a", "b", "b"], "properties": {"a": {"default": 1}}}`, `{"b": 1}`, `{"a": 1}`, "has a default"},
		{"", `{"type": "any", "required": true, "minLength": "1", "enum": [], "anyOf": {}, "title": 1, "items": 7}`, `"", [1]`, ``, "not one that JSON Schema allows"},
		{"", deep, nest("1"), nest(`"a"`), ""},

		{"", `{"pattern": "^[^\\u0000-\\u001f]+$"}`, `"a é"`, `"a\n"`, ""},
		{"", `{"pattern": "^\\u{1F600}\\ud83d\\ude00\\cJ\\0[\\b]\\/\\_[^]$"}`, `"😀😀\n\u0000\b/_\n"`, `"a"`, ""},
		{"", `{"pattern": "^\\p{Script=Greek}+$"}`, `"αβ"`, `"ab"`, ""},
		{"", `{"pattern": "^\\w+\\s\\d$"}`, `"a 1", "José 1", "a\u00a01", "a\u000b1", "a ٣"`, `"a b"`, "only on ASCII"},
		{"", `{"pattern": "^[^\\s]\\S$"}`, `"éa"`, `"a "`, ""},
		{"", `{"pattern": "^(?!\\.$)\\d*\\.?\\d*$"}`, `"12.50"`, ``, "RE2 cannot"},
		{"", `{"pattern": "^[a-z]{1,2048}$"}`, `"a"`, ``, "RE2 cannot"},
		{"", `{"pattern": "^(a)\\1$"}`, `"aa"`, ``, "RE2 cannot"},
		{"", `{"pattern": "^a{,2}$"}`, `"aa", "a{,2}"`, ``, "RE2 cannot"},
		{"", `{"pattern": "^[[:alpha:]]$"}`, `"a", ":]"`, ``, "RE2 cannot"},
		{"", `{"pattern": "^[\\ud800-\\udbff][\\udc00-\\udfff]$"}`, `"😀"`, ``, "RE2 cannot"},
	} {
		a := adapt(t, fmt.Sprintf(`{"$schema": %q, "properties": {"v": %s, "other": {"type": "integer"}}}`, c.dialect, c.schema), lenient)
		for values, want := range map[string]bool{c.takes: true, c.refuses: false} {
			for _, value := range decode(t, "["+values+"]").([]any) {
				if err := a.check(fmt.Sprintf(`{"v": %s}`, canonical.Encode(value))); (err == nil) != want {
					t.Errorf("%s became %s, which says of %v: %v", c.schema, a.text, value, err)
				}
			}
		}
		if notes := fmt.Sprint(a.notes); !strings.Contains(notes, c.note) || c.note == "" && len(a.notes) > 0 {
			t.Errorf("%s has the notes %s; want %q", c.schema, notes, c.note)
		}
	}
}

func TestOnlyTheDraftOfTheResultIsStillNamed(t *testing.T) {
	for dialect, kept := range map[string]bool{"https://json-schema.org/draft/2020-12/schema": true, "http://json-schema.org/draft-07/schema#": false, "": false} {
		if got := adapt(t, fmt.Sprintf(`{"$schema": %q}`, dialect), lenient).text; strings.Contains(got, "$schema") != kept {
			t.Errorf("a schema of the draft %q became %s", dialect, got)
		}
	}
}

func TestTheTopIsAlwaysAnOpenObject(t *testing.T) {
	for _, source := range []string{`null`, `true`, `false`, `[]`, `{}`, `{"type": "string"}`, `{"type": ["object", "null"], "nullable": true}`, `{"$ref": "#"}`} {
		if err := adapt(t, source, lenient).check(`{"a": 1}`); err != nil {
			t.Errorf("%s: %v", source, err)
		}
	}
	const want = `{"additionalProperties":true,"properties":{"a":{"type":"string","x-format":"uri"}},"type":"object"}`
	if got := adapt(t, `{"$ref": "#/definitions/A", "definitions": {"A": {"properties": {"a": {"type": "string", "format": "uri"}}}}}`, lenient).text; got != want {
		t.Errorf("a top that only refers became %s", got)
	}
}

func TestWhatLiesPastTheRoomTakesAnyValue(t *testing.T) {
	source := `{"properties": {"near": {"type": "string"}, "far": {"items": {"enum": ["` + strings.Repeat("a", 1000) + `"]}}}}`
	a := adapt(t, source, foreign.Options{Lenient: true, Room: 500})
	if a.check(`{"far": [1]}`) != nil || a.check(`{"near": 1}`) == nil || len(a.notes) != 1 {
		t.Errorf("it became %s, with %v", a.text, a.notes)
	}
}

func TestAStrictSchemaKeepsFormatsAndIsClosed(t *testing.T) {
	a := adapt(t, `{"properties": {"a": {"format": "uuid"}, "b": {"type": "object"}, "c": {"format": "phone"}}}`, foreign.Options{Room: 1000})
	if a.check(`{"a": "x"}`) == nil || a.check(`{"d": 1}`) == nil || a.check(`{"b": {"x": 1}, "c": "x"}`) != nil || len(a.notes) != 1 {
		t.Errorf("it became %s, with %v", a.text, a.notes)
	}
}
