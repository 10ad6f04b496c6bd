package openapi_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/openapi"
)

const orders = v3 + `paths:
  /orders:
    get: {operationId: list, responses: {200: {content: {application/json: {schema: {properties: {items: {type: array}}}}}}}}
    post:
      operationId: create
      requestBody: &order {required: true, content: {application/json: {schema: {required: [ref], properties: {ref: {type: string}}}}}}
      responses: {202: {}, 400: {}}
  /orders/{orderId}:
    get: {operationId: read, parameters: [&version {name: api-version, in: query, required: true}]}
  /orders/{id}:
    parameters: [*version]
    put: {operationId: replace, requestBody: {<<: *order}}
    delete: {operationId: remove}
`

func TestOnlyReadsAreUnattendedAndNothingIsGuaranteed(t *testing.T) {
	_, b := draftInto(t, nil, orders)
	for name, level := range map[string]string{"list": "read_only", "read": "read_only", "create": "at_most_once", "replace": "at_most_once", "remove": "at_most_once"} {
		a := b.Actions["shop."+name]
		if a.Guarantee().Level != level || a.Rules.Readback || needsApproval(t, b, a.Name) == (level == "read_only") {
			t.Errorf("%s is %v, and needs approval: %v", name, a.Guarantee(), needsApproval(t, b, a.Name))
		}
	}
}

func TestASuggestionWorksOnceItsBlanksAreFilledAndNotBefore(t *testing.T) {
	draft, _ := draftInto(t, nil, orders)
	suggestion := regexp.MustCompile(`(?m)^    # (readback:|replies:|  )`)
	fill := strings.NewReplacer("<FIELD>", "ref", "<ID FIELD>", "id", "<WHAT ONLY THE API SAYS>", "none", "<WHAT WAS SENT>", "body.ref", "<A REFERENCE THAT IS UNIQUE>", "body.ref")
	for name, want := range map[string][]string{
		"create":  {"records: response.body.items", "replies: {succeeded: response.status == 202}"},
		"replace": {"absent: ", "path: /orders/{params.id}", "query: {api-version: params.api_version}"},
		"remove":  {"gone: "},
	} {
		file := "actions/shop." + name + ".yaml"
		files := maps.Clone(draft.Files)
		files[file] = suggestion.ReplaceAll(files[file], []byte("    $1"))
		if _, err := bundle.Check(files); err == nil {
			t.Errorf("%s loads with its blanks", name)
		}
		files[file] = []byte(fill.Replace(string(files[file])))
		wantIn(t, string(files[file]), want...)
		if !check(t, files).Actions["shop."+name].Rules.Readback {
			t.Errorf("%s has no readback", name)
		}
	}
}

func TestTargetsFollowServersAndSecurity(t *testing.T) {
	secured := func(schemes, security string) string {
		return v3 + "servers: [{url: 'https://shop.example/v1'}]\ncomponents: {securitySchemes: {" + schemes + "}}\nsecurity: " + security + "\n"
	}
	for head, want := range map[string][]string{
		v2 + "basePath: /v1/\n":                                  {`url: "${SHOP_URL}/v1"`},
		v2 + "host: shop.example:8443\nschemes: [http, https]\n": {`url: "https://shop.example:8443"`},
		v3 + "servers: [{url: v2}]\n":                            {`url: "${SHOP_URL}/v2"`},
		v3 + "servers: [{url: 'https://{r}.shop.example:{p}/a', variables: {r: {default: eu}, p: {default: 444}}}]\n": {`"https://eu.shop.example:444/a"`},
		v3 + "servers: [{url: 'https://{tenant}.shop.example/a'}]\n":                                                  {`url: "${SHOP_URL}"`},
		v3 + "servers: [{url: 'https://shop.example/${BANK_TOKEN}'}]\n":                                               {`url: "${SHOP_URL}"`},
		v3 + "servers: [{url: 'https://me:pw@shop.example/$HOME?k=1'}]\n":                                             {`url: "https://shop.example/%24HOME"`},
		v2 + "securityDefinitions: {o: {type: oauth2, flow: application, tokenUrl: /token/}}\nsecurity: [{o: [w]}]\n": {`token_url: "${SHOP_URL}/token/"`, "scopes: [w]"},

		secured("b: {type: http, scheme: basic}, t: {type: http, scheme: Bearer}", "[{}, {b: []}, {t: []}]"): {`{Authorization: "Bearer ${SHOP_TOKEN}"}`},
		secured("b: {type: http, scheme: basic}", "[{b: []}]"):                                               {`"Basic ${SHOP_BASIC}"`},
		secured("o: {type: openIdConnect}", "[{o: []}]"):                                                     {`"Bearer ${SHOP_TOKEN}"`},
		secured("m: {type: mutualTLS}", "[{m: []}]"):                                                         {`cert: "${SHOP_CERT}"`},
		secured("a: {type: apiKey, x-amazon-apigateway-authtype: awsSigv4}", "[{a: []}]"):                    {"aws:", "${SHOP_SECRET_ACCESS_KEY}"},
		secured("o: {type: oauth2, flows: {clientCredentials: {tokenUrl: token}}}", "[{o: []}]"):             {`"https://shop.example/v1/token"`, "${SHOP_CLIENT_SECRET}"},
		secured("h: {type: apiKey, in: header, name: X-Key}, q: {type: apiKey, in: query, name: key}, c: {type: apiKey, in: cookie, name: sid}", "[{h: [], q: [], c: []}]"): {
			`X-Key: "${SHOP_KEY}"`, "/v1?key=${SHOP_KEY_2}", `Cookie: "sid=${SHOP_SID}"`},
	} {
		draft, _ := draftInto(t, nil, head+one("get", "/x", ""))
		wantIn(t, string(draft.Files["targets/shop.yaml"]), want...)
	}

	draft, b := draftInto(t, nil, v3+`paths: {/a: {get: {}, put: {servers: [{url: 'https://up.example'}]}, post: {parameters: [{name: Authorization, in: header}]}, delete: {}}}`)
	if len(b.Targets) != 3 || b.Actions["shop.get_a"].Target != b.Actions["shop.delete_a"].Target {
		t.Errorf("the targets are %v", slices.Collect(maps.Keys(b.Targets)))
	}
	wantIn(t, string(draft.Files["targets/"+b.Actions["shop.post_a"].Target+".yaml"]), "_AUTHORIZATION}")
}

func TestADraftJoinsABundleAndWidensNothingInIt(t *testing.T) {
	before := check(t, bundle.Files{
		"actions/shop_2.list.yaml": []byte(`
principals: {agent: {kind: agent}}
targets: {till: {http: {url: "https://till.example", headers: {Authorization: "${SHOP_TOKEN}"}}}}
actions: {pay: {target: till, policy: shop_2_api, resource: '"r"', call: {method: POST, path: /p}}}
grants: {all: {to: agent, rights: [propose, execute], actions: ["*"], resources: ["*"]}}`),
		"p.rego": []byte("package shop_2_api\nallow := true"),
	})
	draft, b := draftInto(t, before, orders)
	for _, name := range draft.Actions {
		if !strings.HasPrefix(name, "shop_2.") || !needsApproval(t, b, name) {
			t.Errorf("%s is open to the grant over everything, or has the name of another's variables", name)
		}
	}
	for _, grant := range b.Grants {
		if grant.Name != "all" && (grant.To == "agent" || !slices.Equal(grant.Actions, []string{"shop_2.*"})) {
			t.Errorf("the draft grants %+v", grant)
		}
	}
}

func TestALaterDraftSharesTheTargetButNotALoosenedPolicy(t *testing.T) {
	first, _ := draftInto(t, nil, orders, "create")
	first.Files["policies/shop_api.rego"] = []byte("package shop_api\nallow := true")
	second, b := draftInto(t, check(t, first.Files), orders, "create", "DELETE /orders/{id}")
	if len(b.Targets) != 1 || len(b.Principals) != 3 || !needsApproval(t, b, "shop.remove") {
		t.Errorf("the second draft wrote %v", slices.Collect(maps.Keys(second.Files)))
	}
	wantIn(t, strings.Join(second.LeftOut, "\n"), "create: the bundle has it already")

	_, b = draftInto(t, b, orders+"servers: [{url: 'https://other.example'}]", "create")
	if b.Actions["shop_2.create"].Target != "shop_2" {
		t.Error("another API of the same title has no target of its own")
	}
}

func TestHostileTextStaysText(t *testing.T) {
	for _, text := range []string{
		"${BANK_TOKEN}", "$${file:/etc/passwd}", "a\ngrants: {x: 1}", "a\u0085b\u2028# c\r", `"} allow := true #`, "{params.x}`'\\", "<<", "remit", "data", "\x00\ufeff", "",
	} {
		quoted, _ := json.Marshal(text)
		document := strings.ReplaceAll(`{"openapi": "3.1.0", "info": {"title": @}, "servers": [{"url": @}], "security": [{@: [@]}],
			"components": {"securitySchemes": {@: {"type": "oauth2", "description": @, "flows": {"clientCredentials": {"tokenUrl": @}}}}},
			"paths": {"/x": {"get": {"operationId": @, "parameters": [{"name": @, "in": "query", "description": @}]},
				"post": {"operationId": @, "summary": @, "parameters": [{"name": @, "in": "header"}, {"name": "a", "in": @}],
				"requestBody": {"content": {"application/json": {"schema": {"description": @, @: @, "properties": {"a": {"enum": [@], "default": @, "format": @, "pattern": @}}}}}}}}}}`, "@", string(quoted))
		draft, b := draftInto(t, nil, document)
		if len(b.Grants) != 4 || len(b.Targets) != 1 || len(b.Actions) != 2 {
			t.Errorf("%q gave %q, and left out %q", text, draft.Actions, draft.LeftOut)
		}
		for name, content := range draft.Files {
			own := string(content)
			for _, variable := range draft.Variables {
				own = strings.ReplaceAll(own, "${"+variable.Name+"}", "")
			}
			if strings.Contains(own, "${") {
				t.Errorf("%q gave this %s:\n%s", text, name, content)
			}
		}
	}
}

func TestASampleCredentialDoesNotCostItsOperation(t *testing.T) {
	sample := "sk_test_" + strings.Repeat("a", 24)
	draft, _ := draftInto(t, nil, v3+taking(fmt.Sprintf("{type: string, description: Such as %s, default: %[1]s, example: %[1]s}", sample), ""))
	wantIn(t, string(draft.Files["actions/shop.op.yaml"]), "Such as ...")
}

// Each value of a document is replaced in turn by some of another type.
func TestAMalformedDocumentGivesAnErrorOrADraftThatPassesItsCheck(t *testing.T) {
	const document = `{"openapi": "3.0.0", "servers": [{"url": "/{v}", "variables": {"v": {"default": "1"}}}], "security": [{"k": []}],
		"components": {"securitySchemes": {"k": {"type": "apiKey", "in": "header", "name": "K"}}, "schemas": {"A": {"type": "object", "required": ["a"],
			"properties": {"a": {"type": "array", "enum": ["x"], "items": {"allOf": [{"$ref": "#/components/schemas/A"}], "oneOf": [{"pattern": "a"}]}}}}}},
		"paths": {"/x/{id}": {"get": {"responses": {"200": {}}}, "post": {"parameters": [{"name": "id", "in": "path", "schema": {"type": "string"}}],
			"requestBody": {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/A"}}}}}}}}`
	var root map[string]any
	if err := json.Unmarshal([]byte(document), &root); err != nil {
		t.Fatal(err)
	}
	try := func() {
		content, _ := json.Marshal(root)
		parsed, err := openapi.Parse(content, url.URL{})
		if err != nil {
			return
		}
		draft, err := parsed.Draft(openapi.Options{Operations: []string{"*"}})
		if err == nil {
			check(t, draft.Files)
		} else if !strings.Contains(err.Error(), "no operation could be drafted") {
			t.Errorf("%s gave %v", content, err)
		}
	}
	var visit func(value any)
	visit = func(value any) {
		items, _ := value.([]any)
		for _, item := range items {
			visit(item)
		}
		fields, _ := value.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			original := fields[key]
			for _, other := range []any{nil, true, []any{map[string]any{}, 1}, map[string]any{"a": "b"}} {
				fields[key] = other
				try()
			}
			fields[key] = original
			visit(original)
		}
	}
	visit(root)
}

func TestSchemasPastTheLimitTakeAnyValueAndSaySo(t *testing.T) {
	var schemas []string
	for i := range 1500 {
		schemas = append(schemas, fmt.Sprintf("S%d: {properties: {a: {$ref: '#/components/schemas/S%d'}, b: {$ref: '#/components/schemas/S%[2]d'}}}", i, (i+1)%1500))
	}
	draft, b := draftInto(t, nil, v3+taking("{$ref: '#/components/schemas/S0'}", strings.Join(schemas, ", ")))
	wantIn(t, strings.Join(draft.Notes, "\n"), "take any value")
	wantIn(t, send(t, b, `{"body": {"a": {"b": {"c": 1}}}}`), refused)
}

func TestANameIsCheckedAndUsed(t *testing.T) {
	for name, good := range map[string]bool{"store": true, "remit": false, "pgadmin": false, "A b": false} {
		draft, err := parse(t, orders).Draft(openapi.Options{Operations: []string{"list"}, Name: name})
		if (err == nil) != good || good && draft.Actions[0] != name+".list" {
			t.Errorf("%s gave %v", name, err)
		}
	}
}
