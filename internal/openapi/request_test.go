package openapi_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/openapi"
)

const (
	refused = "refused"
	texts   = "type: array, items: {type: string}"
)

func TestADraftedActionSendsWhatTheDocumentSays(t *testing.T) {
	for name, c := range map[string]struct {
		document string
		// calls holds the call for each set of params.
		calls map[string]string
	}{
		"awkward names": {v3 + one("put", "/users/{user-id}/{in}", `parameters: [{name: user-id, in: path, schema: {type: integer}}, {name: user_id, in: query},
			{name: 'filter[x]', in: query}, {name: $top, in: query}, {name: body, in: query}, {name: If-Match, in: header}, {name: 名, in: query}],
			requestBody: {content: {application/json: {schema: {properties: {user-id: {type: string}}}}}}`), map[string]string{
			`{"user_id": 1, "path_in": "a/b"}`: "PUT /users/1/a%2Fb\n{}",
			`{"user_id": 1, "path_in": ".."}`:  refused,
			`{"user_id": 1, "path_in": "a", "query_user_id": 2, "filter_x": "f", "top": 3, "query_body": "b", "If_Match": "e", "query": "n", "body": {"user-id": "4"}}`: "PUT /users/1/a?%24top=3&body=b&filter%5Bx%5D=f&user_id=2&%E5%90%8D=n\nIf-Match: e\n{\"user-id\":\"4\"}",
		}},
		"a slash that could reach another operation": {v3 + `paths: {"/users/{u}": {post: {operationId: op}}, "/users/{id}/promote": {post: {}}}`, map[string]string{
			`{"u": "bob"}`: "POST /users/bob", `{"u": "bob/promote"}`: refused, `{"u": "bob\\promote"}`: refused,
		}},
		"a slash before the end": {v3 + one("get", "/{a}/{b}/{c}", `parameters: [{name: a, in: path, schema: {`+texts+`}}, {name: b, in: path, schema: {type: string, pattern: x}}]`), map[string]string{
			`{"a": ["x"], "b": "x", "c": "x/y"}`: "GET /x/x/x%2Fy", `{"a": ["x/y"], "b": "x", "c": "x"}`: refused,
			`{"a": ["x"], "b": "x/y", "c": "x"}`: refused, `{"a": ["x"], "b": "y", "c": "x"}`: refused,
		}},
		"parameters of the path": {v3 + `paths: {/x: {parameters: [{$ref: '#/components/parameters/a~1b'}, {name: b, in: query, required: true}],
  get: {operationId: op, parameters: [{name: b, in: query}]}}}
components: {parameters: {a/b: {name: a, in: query, required: true}}}`, map[string]string{`{"a": 1}`: "GET /x?a=1", `{}`: refused}},
		"odd paths": {v3 + one("get", "/a b/${x}/é/$count?v=1#tag", `parameters: [{name: v, in: query, required: true}]`), map[string]string{
			`{"x": "y"}`: "GET /a%20b/%24y/%C3%A9/$count?v=1",
		}},
		"styles of a path": {v3 + one("get", "/{a}/{b}/{c}", `parameters: [{name: a, in: path, schema: {`+texts+`}},
			{name: b, in: path, style: label, schema: {type: number}}, {name: c, in: path, style: matrix}]`), map[string]string{
			`{"a": ["x", "y"], "b": 1.5, "c": "z"}`: "GET /x,y/.1.5/;c=z",
		}},
		"collectionFormat": {v2 + one("get", "/x", `parameters: [{name: a, in: query, `+texts+`}, {name: b, in: query, collectionFormat: multi, `+texts+`},
			{name: c, in: query, collectionFormat: pipes, type: array, items: {type: integer}}, {name: H, in: header, `+texts+`, enum: [p, q]}]`), map[string]string{
			`{"a": ["x", "y"], "b": ["x", "y"], "c": [1, 2], "H": ["p", "q"]}`: "GET /x?a=x%2Cy&b=x&b=y&c=1%7C2\nH: p,q",
			`{"a": []}`: "GET /x", `{"a": ["x,y"]}`: refused, `{"H": ["r"]}`: refused,
		}},
		"style and explode": {v3 + one("get", "/x", `parameters: [{name: a, in: query, schema: {`+texts+`}}, {name: b, in: query, required: true, explode: false, schema: {`+texts+`}},
			{name: c, in: query, style: deepObject, schema: {type: object}}, {name: d, in: query, schema: {properties: {size: {type: integer}}}},
			{name: e, in: query, content: {application/json: {schema: {type: object}}}}]`), map[string]string{
			`{"a": ["x", "y"], "b": ["x", "y"], "c": {"k": 1}, "size": 2, "e": {"k": 1}}`: "GET /x?a=x&a=y&b=x%2Cy&c[k]=1&e=%7B%22k%22%3A1%7D&size=2",
			`{"b": ["x"]}`: "GET /x?b=x",
		}},
		"formData": {v2 + one("post", "/x", `parameters: [{name: a, in: formData, type: string, required: true}, {name: b, in: formData, `+texts+`},
			{name: c, in: formData, collectionFormat: multi, `+texts+`}, {name: _method, in: formData, type: string}]`), map[string]string{
			`{"body": {"a": "1", "b": ["x", "y"], "c": ["x", "y"]}}`: "POST /x\na=1&b=x%2Cy&c=x&c=y",
			`{"body": {"a": "1"}}`: "POST /x\na=1", `{}`: refused, `{"body": {"a": "1", "_method": "DELETE"}}`: refused,
		}},
		"a form with brackets": {v3 + one("post", "/x", `requestBody: {content: {application/x-www-form-urlencoded:
			{schema: {properties: {a: {`+texts+`}}}, encoding: {a: {style: deepObject, explode: true}}}}}`), map[string]string{`{"body": {"a": ["x"]}}`: "POST /x\na[0]=x"}},
		"XML": {v3 + one("post", "/x", `requestBody: {content: {application/xml: {schema: {type: object}}, multipart/form-data: {}}}`), map[string]string{
			`{"body": "<a/>"}`: "POST /x\nContent-Type: application/xml\n<a/>",
		}},
		"bytes of a range of types": {v3 + one("put", "/x", `requestBody: {content: {image/*: {}}}`), map[string]string{
			`{"body": "AP8=", "content_type": "image/png"}`: "PUT /x\nContent-Type: image/png\n(the body is 2 bytes, shown in base64)\nAP8=",
			`{"body": "AP8=", "content_type": "text/html"}`: refused,
		}},
		"another JSON": {v3 + one("patch", "/x", `requestBody: {content: {application/json-patch+json: {schema: {type: array}}}}`), map[string]string{
			`{"body": []}`: "PATCH /x\nContent-Type: application/json-patch+json\n[]",
		}},
		"a JSON string": {v3 + taking("{type: string}", ""), map[string]string{`{"body": "a"}`: "POST /x\n\"a\""}},
		"credentials and reserved headers": {v2 + `securityDefinitions: {k: {type: apiKey, in: header, name: X-Key}, s: {type: apiKey, in: query, name: sudo}}
security: [{k: []}]
` + one("get", "/x", `parameters: [{name: x-key, in: header, required: true}, {name: sudo, in: query}, {name: Authorization, in: header},
			{name: Host, in: header, required: true}, {name: X-HTTP-Method-Override, in: header}, {name: c, in: cookie}]`), map[string]string{
			`{}`: "GET /x", `{"sudo": "root"}`: refused, `{"x_key": "k"}`: refused, `{"Authorization": "a"}`: refused, `{"X_HTTP_Method_Override": "PUT"}`: refused,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			_, b := draftInto(t, nil, strings.ReplaceAll(c.document, "\t", "  "))
			for params, want := range c.calls {
				got := send(t, b, params)
				if got != want && (want != refused || !strings.HasPrefix(got, refused)) {
					t.Errorf("%s gave\n%s\nand not\n%s", params, got, want)
				}
			}
		})
	}
}

func TestADraftedSchemaTakesWhatTheDocumentsDoes(t *testing.T) {
	const ref = "$ref: '#/components/schemas/"
	for _, c := range []struct{ schema, components, good, bad string }{
		{"{type: string, nullable: true, enum: [a, 1, 2030-01-31]}", "", `[null, "1", "2030-01-31"]`, `["b", 1]`},
		{"{type: integer, x-nullable: true, minimum: 0, exclusiveMinimum: true, maximum: 2, exclusiveMaximum: false}", "", `[null, 1, 2]`, `[0, 3]`},
		{"{type: [number, 'null'], exclusiveMinimum: 0, maximum: 1.7976931348623157e308}", "", `[null, 0.5]`, `[0]`},
		{`{type: string, pattern: '^(?!a)', format: phone, maxLength: 2}`, "", `["a"]`, `["abc"]`},
		{`{type: string, pattern: '^[\u00e0-\u00ff]$'}`, "", `["é"]`, `["e"]`},
		{"{type: object, nullable: true}", "", `[null, {"any": 1}]`, `[1]`},
		{"{type: object, required: [a], properties: {b: {required: true}}}", "", `[{"a": 1, "b": 1}]`, `[{"a": 1}, {"b": 1}]`},
		{"{allOf: [{" + ref + "A'}, {required: [id, n], properties: {n: {maximum: 5}}}]}", "A: {properties: {id: {readOnly: true}, n: {type: integer, maximum: 9}}}",
			`[{"n": 5}]`, `[{}, {"n": 6}, {"n": 0.5}, {"n": 1, "id": 1}]`},
		{"{" + ref + "A'}", "A: {type: object, properties: {n: {type: integer}, next: {nullable: true, allOf: [{" + ref + "A'}]}}}",
			`[{"next": {"next": {"n": 1, "next": null}}}]`, `[{"next": {"next": {"n": "x"}}}, {"next": {"other": 1}}]`},
		{"{" + ref + "Pet'}", "Pet: {discriminator: {propertyName: kind}, properties: {kind: {type: string}}, oneOf: [{" + ref + "Cat'}, {" + ref + "Dog'}]}, " +
			"Cat: {allOf: [{" + ref + "Pet'}, {properties: {lives: {type: integer}}}]}, Dog: {allOf: [{" + ref + "Pet'}, {properties: {bark: {}}}]}",
			`[{"kind": "cat"}, {"kind": "cat", "lives": 9}]`, `[{"lives": "nine"}, {"fins": 2}]`},
		{"{properties: {a: {$ref: 'other.yaml#/A'}, b: {}, $ref: {type: string}, pattern: {}}}", "", `[{"b": 1, "$ref": "x", "pattern": 1}]`, `[{"a": 1}]`},
		{strings.Repeat("{type: array, items: ", 80) + "{}" + strings.Repeat("}", 80), "", `[[[[]]]]`, `[[[[[[[[[[[1]]]]]]]]]]]`},
	} {
		_, b := draftInto(t, nil, v31+taking("{properties: {v: "+c.schema+"}}", c.components))
		for list, wantRefusal := range map[string]bool{c.good: false, c.bad: true} {
			var values []json.RawMessage
			if err := json.Unmarshal([]byte(list), &values); err != nil {
				t.Fatal(err)
			}
			for _, value := range values {
				if got := send(t, b, `{"body": {"v": `+string(value)+`}}`); strings.HasPrefix(got, refused) != wantRefusal {
					t.Errorf("%.200s with %s gave %s", c.schema, value, got)
				}
			}
		}
	}
}

func TestAParamCannotReachIntoAnotherResource(t *testing.T) {
	_, b := draftInto(t, nil, v3+one("delete", "/teams/{id}/members/{name}", "parameters: [{name: id, in: path, schema: {type: integer}}]"))
	instance, err := b.Actions["shop.op"].Bind(json.RawMessage(`{"name": "mine/x", "id": 7}`), "in_test", time.Unix(0, 0))
	if err != nil {
		t.Fatal(err)
	}
	derived, err := instance.Derive(t.Context())
	if err != nil || !slices.Equal(derived.Resources, []string{"shop/teams/7/members/mine%2Fx"}) {
		t.Error(derived.Resources, err)
	}
}

func TestWhatCannotBeDraftedIsLeftOutWithItsReason(t *testing.T) {
	const fine = "  /fine: {get: {}}\n"
	for reason, document := range map[string]string{
		"multipart":               v3 + one("post", "/x", "requestBody: {content: {multipart/form-data: {}}}") + fine,
		"its body is multipart":   v2 + one("post", "/x", "parameters: [{name: f, in: formData, type: file}]") + fine,
		"nothing outside":         v3 + one("post", "/x", "requestBody: {$ref: 'bodies.yaml#/a'}") + fine,
		"not in the document":     v3 + one("get", "/x", "parameters: [{$ref: '#/none'}]") + fine,
		"circle":                  v3 + one("get", "/x", "parameters: [{$ref: '#/x-a'}]") + fine + "x-a: {$ref: '#/x-a'}",
		"defined as itself":       v2 + one("put", "/x", "parameters: [{in: body, schema: {$ref: '#/x-a'}}]") + fine + "x-a: {allOf: [{$ref: '#/x-a'}]}",
		"a GET has none":          v3 + one("get", "/x", "requestBody: {required: true, content: {application/json: {}}}") + fine,
		`cookie parameter "c"`:    v3 + one("get", "/x", "parameters: [{name: c, in: cookie, required: true}]") + fine,
		"route or sign":           v3 + one("get", "/x", "parameters: [{name: X-Method-Override, in: header, required: true}]") + fine,
		"OPTIONS":                 v3 + one("options", "/x", "") + fine,
		"does not speak":          v3 + one("get", "/x", "security: [{d: []}]") + fine + "components: {securitySchemes: {d: {type: http, scheme: digest}}}",
		"actions.shop.op.call.pa": v3 + one("get", "/a/../b", "") + fine,
	} {
		draft, _ := draftInto(t, nil, document)
		wantIn(t, strings.Join(draft.LeftOut, "\n"), "op: ", reason)
		if !slices.Equal(draft.Actions, []string{"shop.get_fine"}) {
			t.Errorf("%s: drafted %q", reason, draft.Actions)
		}
		if _, err := parse(t, document).Draft(openapi.Options{Operations: []string{"op"}}); err == nil {
			t.Errorf("%s: a draft of nothing is no error", reason)
		}
	}
}
