package action_test

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/bundle"
)

func TestARequestIsShownAsItIsRendered(t *testing.T) {
	const note = `method: PUT, path: /n, content_type: application/xml, body: `
	const text = `method: PUT, path: /n, content_type: `
	for _, c := range []struct{ call, params, want string }{
		{`method: GET, path: /s, query: params`, `{"q": "a b&c=#", "tag": ["x", "y"], "none": null, "on": true, "f": {"k": 1}}`, "GET /s?f[k]=1&on=true&q=a%20b%26c%3D%23&tag=x&tag=y\n"},
		{`method: GET, path: "/s?v=2", query: params`, `{"q": 0.0000005}`, "GET /s?v=2&q=0.0000005\n"},
		{`method: GET, path: /s, query: params`, `{}`, "GET /s\n"},
		{`method: GET, path: "/s?v=2", query: params`, `{"v": 3}`, `the path already has "v"`},
		{`method: POST, path: /m, form: params, form_lists: repeat`, `{"Media": ["a", "b"], "items": [{"id": 1}]}`, "POST /m\nMedia=a&Media=b&items[0][id]=1"},

		{`method: PUT, path: /d, headers: {If-Match: params.a, X-Tag: params.b, X-No: params.c}`, `{"a": "\"v1\"", "b": [1, "x"], "c": null}`, "PUT /d\nIf-Match: \"v1\"\nX-Tag: 1\nX-Tag: x\n"},
		{`method: PUT, path: /d, headers: {If-Match: params.a}`, `{"a": "v1\r\nSudo: root"}`, "one line of text"},
		{`method: PUT, path: /d, headers: {If-Match: params.a}`, `{"a": {"b": 1}}`, "it is not text"},
		{`method: PUT, path: /d, headers: {Content-Type: params.a}, body: params.b`, `{"a": "text/csv", "b": "x,y"}`, "PUT /d\nContent-Type: text/csv\nx,y"},
		{`method: PATCH, path: /d, json: params, content_type: application/merge-patch+json`, `{}`, "PATCH /d\nContent-Type: application/merge-patch+json\n{}"},
		{`method: PUT, path: /b, body_base64: params.a`, `{"a": "AP8="}`, "PUT /b\nContent-Type: application/octet-stream\n(the body is 2 bytes, shown in base64)\nAP8="},
		{`method: PUT, path: /b, body_base64: params.a`, `{"a": "not base64"}`, "standard base64"},
		{`method: PUT, path: /b, body: base64.decode(params.a)`, `{"a": "AP8="}`, "send bytes with body_base64"},

		{`method: GET, path: /s, query: params`, `{"_method": "DELETE"}`, "a param cannot give _method"},
		{`method: POST, path: /s, query: '{"_method": params.a}'`, `{"a": "PUT"}`, "POST /s?_method=PUT"},
		{text + `application/json, body: 'concat("", ["{\"n\":1,\"memo\":\"", params.a, "\"}"])'`, `{"a": "a, b: c"}`, `{"n":1,"memo":"a, b: c"}`},
		{text + `application/json, body: 'concat("", ["{\"n\":1,\"memo\":\"", params.a, "\"}"])'`, `{"a": "x\",\"n\":9,\"z\":\""}`, "change the JSON"},
		{text + `application/x-ndjson, body: 'concat("", ["[", params.a, "]"])'`, `{"a": "1]\n[2"}`, "change the JSON"},
		{text + `application/json, body: json.marshal(params)`, `{"a": "\"{"}`, `{"a":"\"{"}`},
		{text + `application/json, body: params.a`, `{"a": "{\"whole\": 1}"}`, `{"whole": 1}`},
		{text + `application/x-www-form-urlencoded, body: '$"n=1&memo={params.a}"'`, `{"a": "x&n=9"}`, "change the form"},
		{text + `application/x-www-form-urlencoded, body: '$"n=1&memo={urlquery.encode(params.a)}"'`, `{"a": "x&n=9"}`, "n=1&memo=x%26n%3D9"},

		{note + `'$"<n>{xml.escape(params.a)}</n>"'`, `{"a": "</n>&"}`, "<n>&lt;/n&gt;&amp;</n>"},
		{note + `'$"<n>{params.a}</n>"'`, `{"a": "it's > 1"}`, "<n>it's > 1</n>"},
		{note + `params.a`, `{"a": "<n>whole</n>"}`, "<n>whole</n>"},
		{note + `'$"<n>{params.a}</n>"'`, `{"a": "</n><admin/><n>"}`, "through xml.escape"},
		{note + `'$"<n>{params.a}</n>"'`, `{"a": "A & B"}`, "through xml.escape"},
		{note + `'concat("", ["<n to=\"", params.a, "\"/>"])'`, `{"a": "x\" admin=\"1"}`, "through xml.escape"},
		{note + `'$"<n><![CDATA[{params.a}]]></n>"'`, `{"a": "]]><admin/><![CDATA["}`, "through xml.escape"},
	} {
		var got string
		if call, err := bind(t, declare(t, "call: {"+c.call+"}"), c.params).Render(t.Context()); err != nil {
			got = err.Error()
		} else {
			operation, body := call.Describe()
			got = operation + "\n" + body
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s with %s gave\n%s", c.call, c.params, got)
		}
	}
}

func TestCheckRefusesOrQuestionsAnUnsafeRequestOrAnswer(t *testing.T) {
	const post = "call: {method: POST, path: /x}, "
	const lookup = post + `readback: {path: /x, records: "[response.body]", match: record.ref == params.a, agrees: "true", `
	for keys, want := range map[string]string{
		`call: {method: GET, path: "/s{?params.a}"}`:                              "write a={params.a} in the path, or query: {a: params.a}",
		`call: {method: PUT, path: /x, headers: params}`:                          "write out each header's name",
		`call: {method: PUT, path: /x, headers: '{params.a: "x"}'}`:               "write out each header's name",
		`call: {method: PUT, path: /x, headers: {host: params.a}}`:                "cannot set host",
		`call: {method: PUT, path: /x, headers: {x-tenant: params.a}}`:            "the target sets x-tenant",
		`call: {method: PUT, path: /x, headers: {Request-Key: params.a}}`:         "the target sets Request-Key",
		`call: {method: PUT, path: /x, headers: {X-Api-Key: '"abcdef"'}}`:         "looks like a credential",
		`call: {method: PUT, path: /x, json: params, body: params.a}`:             "give json or body, not both",
		`call: {method: HEAD, path: /x, body: params.a}`:                          "a HEAD has no body",
		`call: {method: PUT, path: /x, body: params.a, content_type: params.a}`:   "expected fixed text",
		`call: {method: PUT, path: /x, form: params, form_lists: comma}`:          "expected brackets or repeat",
		post + `status: {succeeded: response.status == 202}`:                      "write replies: {succeeded: response.status == 202}",
		post + `poll: response.headers.location`:                                  "this needs status",
		lookup + `absent: response.status == 404}`:                                "tests only the status",
		lookup + `absent: params.a == "x"}`:                                       "does not read response",
		post + `readback: {path: /x, gone: "response.status in {404, 410}"}`:      "tests only the status",
		post + `readback: {path: /x, records: response.body}`:                     "match is required",
		post + `facts: {f: {target: wbe, path: /x, value: response.body}}`:        `no such target "wbe"`,
		post + `facts: {f: {target: db, path: /x, value: response.body}}`:         "not a key for a Postgres target",
		`call: {method: PUT, path: /x, headers: {X-Lock-Token: params.a}}`:        "",
		lookup + `absent: response.status == 404 and response.body.code == "no"}`: "",
	} {
		b, err := bundle.Check(bundle.Files{"p.rego": []byte("package p\nallow := true"), "remit.yaml": []byte(`
targets:
  web: {http: {url: "https://web.example", headers: {X-Tenant: acme}, idempotency_header: Request-Key}}
  db: {postgres: {url: "${DB}"}}
actions:
  a: {target: web, policy: p, resource: '"r"', params: {required: [a], properties: {a: {type: string}}}, ` + keys + `}`)})
		var got string
		if err != nil {
			got = err.Error()
		} else {
			got = b.Warnings.Error()
		}
		if !strings.Contains(got, want) || (want == "") != (got == "") {
			t.Errorf("%s gave %q", keys, got)
		}
	}
}

func TestAStoredBundleKeepsTheNamesInItsQuery(t *testing.T) {
	call := must(bind(t, declare(t, `call: {method: GET, path: "/s{?params.q}"}`), `{"q": "a"}`).Render(t.Context()))
	if operation, _ := call.Describe(); operation != "GET /s?params.q=a" {
		t.Errorf("got %s", operation)
	}
}
