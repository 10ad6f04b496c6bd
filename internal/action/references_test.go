package action_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/conform"
)

const referring = `params:
      $defs: {ref1: {const: mine}}
      x-shared: {code: {type: string, maxLength: 2}}
      properties:
        start: {$anchor: place, type: object, required: [city], properties: {city: {type: string}, at: {properties: {lat: {type: number}}}}}
        end: {$ref: "#/properties/start", description: Where it ends}
        via: {type: array, items: {$ref: "#place"}}
        extended: {$ref: "#/properties/start", properties: {note: {type: string}}}
        joined: {allOf: [{$ref: "#/properties/start"}, {properties: {note: {type: string}}}]}
        nowhere: {additionalProperties: true, not: {$ref: "#/properties/start"}}
        a/b~c é%: {type: integer}
        escaped: {$ref: "#/properties/a~1b~0c%20%C3%A9%25"}
        either: {anyOf: [{type: boolean}, {type: string, format: ipv4}]}
        second: {$ref: "#/properties/either/anyOf/1"}
        free: {}
        alike: {$ref: "#/properties/free"}
        tree: {type: object, properties: {name: {type: string}, children: {type: array, items: {$ref: "#/properties/tree"}}}}
        code: {$ref: "#/x-shared/code"}
        mine: {$ref: "#/%24defs/ref1"}
        few: {type: array, maxItems: 1e99}`

func TestAReferenceMayNameAnyPlaceInItsSchema(t *testing.T) {
	t.Parallel()
	a := declare(t, referring)
	if again := declare(t, referring); !bytes.Equal(a.Schema, again.Schema) {
		t.Errorf("one schema was closed as\n%s\nand as\n%s", a.Schema, again.Schema)
	}
	// A client that is shown the schema must come to the same answers.
	client := conform.NewCompiler()
	if err := client.AddResource("remit:///shown", must(action.Decode(a.Schema))); err != nil {
		t.Fatal(err)
	}
	shown := client.MustCompile("remit:///shown")
	for params, field := range map[string]string{
		`{"end":{"city":"a","at":{"lat":1}},"via":[{"city":"b"}]}`:               "",
		`{"extended":{"city":"a","note":"b"},"joined":{"city":"a","note":"b"}}`:  "",
		`{"escaped":1,"second":"192.0.2.1","alike":{"x":{"y":1}},"mine":"mine"}`: "",
		`{"tree":{"children":[{"children":[{"name":"a"}]}]},"few":[1]}`:          "",
		`{"nowhere":{"x":1},"code":"no"}`:                                        "",

		`{"end":{}}`:                                       "end.city",
		`{"end":{"city":"a","x":1}}`:                       "end.x",
		`{"start":{"city":"a","note":"b"}}`:                "start.note",
		`{"via":[{"city":"a","at":{"x":1}}]}`:              "via.0.at.x",
		`{"extended":{"city":"a","x":1}}`:                  "extended.x",
		`{"joined":{"city":"a","at":{"x":1}}}`:             "joined.at.x",
		`{"nowhere":{"city":"a","x":1,"at":{"x":1}}}`:      "nowhere",
		`{"escaped":"1"}`:                                  "escaped",
		`{"second":"+1.2.3.4"}`:                            "second",
		`{"tree":{"children":[{"children":[{"x":"a"}]}]}}`: "tree.children.0.children.0.x",
		`{"code":"nor"}`:                                   "code",
		`{"mine":"yours"}`:                                 "mine",
	} {
		if _, err := a.Bind([]byte(params), id, noon); field != "" {
			wantParamError(t, err, field, "")
		} else if err != nil {
			t.Errorf("%s: %v", params, err)
		}
		if err := shown.Validate(must(action.Decode([]byte(params)))); (err == nil) != (field == "") {
			t.Errorf("%s: the schema that clients see gives %v", params, err)
		}
	}
	if strings.Contains(string(a.Schema), `"#/properties`) || strings.Contains(string(a.Schema), "$anchor") {
		t.Errorf("a reference points into properties, to which MCP adds: %s", a.Schema)
	}
}
