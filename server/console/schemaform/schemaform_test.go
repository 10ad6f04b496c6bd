package schemaform_test

import (
	"net/url"
	"strings"
	"testing"

	"github.com/remit/remit/server/console/schemaform"
)

func one(schema string) string { return `{"required": ["a"], "properties": {"a": ` + schema + `}}` }

func TestWhatIsTypedBecomesExactlyThatJSONOrAProblemBesideItsField(t *testing.T) {
	const (
		address = `{"required": ["city"], "properties": {"city": {"type": "string"}, "zip": {"type": "string"}}}`
		tree    = `{"properties": {"name": {"type": "string"}, "child": {"$ref": "#"}}}`
	)
	integer := one(`{"type": "integer", "minimum": 1}`)
	number := one(`{"type": "number"}`)
	list := one(`{"type": "array", "maxItems": 3, "uniqueItems": true, "items": {"type": "integer"}}`)
	for _, c := range []struct{ schema, typed, want string }{
		{integer, "r.a=+1000+", `{"a":1000}`},
		{integer, "r.a=9007199254740991", `{"a":9007199254740991}`},
		{integer, "r.a=9007199254740993", "r.a: A number here has more digits"},
		{integer, "r.a=1,000", "r.a: Write a whole number"},
		{integer, "r.a=1.000", "r.a: Write a whole number"},
		{integer, "r.a=010", "r.a: Write a whole number"},
		{integer, "r.a=0", "r.a: It must be at least 1."},
		{integer, "", "r.a: Fill this in."},
		{integer, "r.a=1&r.b=2", `r: The form has no place for "r.b"`},
		{integer, "r.a=1&r.a=2", `r: The form has no place for "r.a", or has it twice`},
		{number, "r.a=-12.50", `{"a":-12.50}`},
		{number, "r.a=12,50", "r.a: Write digits with a point"},
		{number, "r.a=NaN", "r.a: Write digits with a point"},
		{number, "r.a=2.500", "r.a: This can be read in two ways. Write 2500 or 2.5."},
		{number, "r.a=10.000", "r.a: This can be read in two ways. Write 10000 or 10."},
		{number, "r.a=0.10000000000000001", "r.a: A number here has more digits"},
		{one(`{"type": "number", "multipleOf": 0.01}`), "r.a=19.99", `{"a":19.99}`},
		{one(`{"type": "boolean", "default": true}`), "", "r.a: Choose one."},
		{one(`{"type": "boolean"}`), "r.a=false", `{"a":false}`},
		{one(`{"enum": ["1", 1]}`), "r.a=1", `{"a":1}`},
		{one(`{"enum": ["1", 1]}`), `r.a="1"`, `{"a":"1"}`},
		{one(`{"enum": ["low"]}`), "r.a=high", "r.a: Choose one of those"},
		{one(`{"oneOf": [{"const": "x", "title": "Ex"}, {"const": "y"}]}`), "r.a=x", `{"a":"x"}`},
		{one(`{"type": "string"}`), "r.a=x%0D%0Ay", `{"a":"x\ny"}`},
		{one(`{"type": "string"}`), "r.a=%FF", "r.a: This is not valid text."},
		{one(`{"type": "string", "format": "date"}`), "r.a=2030-02-30", "r.a: This is not a valid date"},
		{one(`{"anyOf": [{"type": "integer"}, {"type": "null"}]}`), "", `{"a":null}`},
		{one(`{"type": ["integer", "null"]}`), "r.a=3", `{"a":3}`},
		{`{"properties": {"a": {"type": "boolean"}, "b": ` + address + `}}`, "r.a=&r.b.city=", `{}`},
		{`{"properties": {"b": {"$ref": "#/$defs/b"}}, "$defs": {"b": ` + address + `}}`, "r.b.zip=1", "r.b.city: Fill this in."},
		{`{"properties": {"a.b": {"type": "string"}}}`, "r.a%252Eb=x", `{"a.b":"x"}`},
		{`{"required": ["b"], "properties": {"a": {}}, "additionalProperties": true}`, "r.b=1", `{"b":1}`},
		{list, "r.a.0=1&r.a.1=&r.a.2=3", `{"a":[1,3]}`},
		{list, "r.a.0=&r.a.1=x", "r.a.1: Write a whole number"},
		{list, "r.a.0=1&r.a.1=1", "r.a: Two of these are the same."},
		{list, "r.a.0=1&r.a.2=3", `r: The form has no place for "r.a.2"`},
		{list, "", `{"a":[]}`},
		{tree, `r.child={"name":"x"}`, `{"child":{"name":"x"}}`},
		{tree, `r.child={"name":1}`, "r.child: At name: It must be of the type string."},
		{`{}`, `r={"a":1,"a":2}`, "r: The member a is given twice."},
		{`{}`, `r={"a":[1e400]}`, "r: A number here has more digits"},
		{`{}`, `r={"a":1e-400}`, "r: A number here has more digits"},
		{`{}`, `r={"a"`, "r: This is not JSON"},
	} {
		field, err := schemaform.Parse([]byte(c.schema))
		if err != nil {
			t.Fatal(err)
		}
		typed, err := url.ParseQuery(c.typed)
		if err != nil {
			t.Fatal(err)
		}
		control, value := field.Read("r", typed)
		got := string(value)
		for _, wrong := range control.Wrong() {
			got += wrong.Name + ": " + wrong.Problem
		}
		if !strings.HasPrefix(got, c.want) {
			t.Errorf("%s with %s: got %s, want %s", c.schema, c.typed, got, c.want)
		}
	}
}
