package mcp_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remit/remit/client"
	"github.com/remit/remit/internal/tests/testbed"
	"github.com/remit/remit/server/mcp"
)

func TestListedSchemasSuitStrictClientsAndAllowEveryGoodCall(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("k", 70)
	cases := map[string]struct{ schema, good, bad string }{
		"true":     {`{properties: {a: true, b: false, c: {properties: {d: true}}}}`, `{"a": 1, "c": {"d": 2}}`, `{"b": 1}`},
		"one":      {`{oneOf: [{required: [a], properties: {a: {type: string}}}, {required: [b], properties: {a: {type: integer}, b: true}}]}`, `{"a": 1, "b": 2}`, `{"a": 1}`},
		"all":      {`{allOf: [{$ref: "#/$defs/x"}, {properties: {b: {type: array}}}], $defs: {x: {required: [a], properties: {a: {type: string}}}}}`, `{"a": "x", "b": []}`, `{"b": []}`},
		"branches": {`{anyOf: [{required: [a], properties: {a: {type: string}}}, {additionalProperties: true, required: [b]}]}`, `{"a": 1, "b": 2}`, `{}`},
		"if":       {`{properties: {a: {type: integer}}, if: {required: [a]}, then: {required: [b], properties: {b: {type: string}}}}`, `{"a": 1, "b": "x"}`, `{"a": 1}`},
		"keys":     {`{required: [$filter], properties: {$filter: {type: string}, "ids[]": {type: array}, größe: true, ` + long + `: true}}`, `{"$filter": "x", "größe": 1, "` + long + `": 2}`, `{"größe": 1}`},
		"tree":     {`{required: [$id], properties: {$id: {type: string}, child: {$ref: "#"}}}`, `{"$id": "a", "child": {"$id": "b"}}`, `{"$id": "a", "child": {}}`},
	}
	more := "grants:\n  all: {to: stranger, rights: [propose], actions: ['*'], resources: ['*']}\nactions:\n"
	for name, c := range cases {
		more += "  x" + name + `: {target: bank, policy: open, resource: '"r"', call: {method: POST, path: /x, json: params}, params: ` + c.schema + "}\n"
	}
	bed := testbed.New(t, testbed.Options{}, testbed.File("more.yaml", more), openPolicy)
	stranger := connect(t, bed.HTTPAddr(), bed.Token("stranger"))
	tools := stranger.tools()
	for name, c := range cases {
		schema := tools["x"+name].InputSchema.(map[string]any)
		for _, keyword := range []string{"oneOf", "anyOf", "allOf", "not", "enum", "$ref"} {
			if schema[keyword] != nil || schema["type"] != "object" {
				t.Errorf("%s is listed as %v", name, schema)
			}
		}
		var params map[string]any
		if err := json.Unmarshal([]byte(c.good), &params); err != nil {
			t.Fatal(err)
		}
		arguments := map[string]any{}
		for key, property := range schema["properties"].(map[string]any) {
			fields, isObject := property.(map[string]any)
			if !isObject || !regexp.MustCompile(`^[\w.-]{1,64}$`).MatchString(key) || (fields["type"] == "array" && fields["items"] == nil) {
				t.Errorf("%s lists %q as %v", name, key, property)
			}
			for param, value := range params {
				plain := regexp.MustCompile(`[^\w-]`).ReplaceAllString(param, "_")
				if key == param || strings.HasPrefix(key, plain[:min(len(plain), 50)]) && len(param) > 1 {
					arguments[key] = value
				}
			}
		}
		for param, value := range params {
			if len(param) == 1 {
				arguments[param] = value
			}
		}
		compiler := jsonschema.NewCompiler()
		if err := compiler.AddResource("tool.json", schema); err != nil {
			t.Fatal(err)
		}
		if err := compiler.MustCompile("tool.json").Validate(arguments); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		text, _ := json.Marshal(arguments)
		want, _ := json.Marshal(params)
		for _, sent := range []string{string(text), c.good} {
			if in := bed.As("stranger").Get(stranger.call("x"+name, sent).is(t, "APPROVED", false).ID); in.GetCall().GetBody() != string(want) {
				t.Errorf("%s with %s would send %s", name, sent, in.GetCall().GetBody())
			}
		}
		stranger.call("x"+name, c.bad).is(t, "", true, "INVALID_PARAMS")
	}
}

func TestAChangeOfToolsIsAnnounced(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{})
	overHTTP := &sdk.StreamableClientTransport{Endpoint: "http://" + bed.HTTPAddr() + "/mcp", HTTPClient: &http.Client{Transport: bearer(bed.Token("payer"))}}
	remit, err := client.New(client.Config{Addr: bed.GRPCAddr(), Token: bed.Token("payer")})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { remit.Close() })
	in, toServer := io.Pipe()
	fromServer, out := io.Pipe()
	go func() { _ = mcp.Serve(t.Context(), remit.Conn(), mcp.UsualWait, in, out) }()

	var agents []agent
	var heard []chan struct{}
	for _, transport := range []sdk.Transport{overHTTP, &sdk.IOTransport{Reader: fromServer, Writer: toServer}} {
		changed := make(chan struct{}, 8)
		options := &sdk.ClientOptions{ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { changed <- struct{}{} }}
		session, err := sdk.NewClient(&sdk.Implementation{Name: "test"}, options).Connect(t.Context(), transport, nil)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { session.Close() })
		agents = append(agents, agent{session, t})
		heard = append(heard, changed)
		agents[len(agents)-1].tools()
	}
	bed.Install(testbed.Bundle(t, openPolicy, testbed.File("more.yaml", `actions:
  payment.more: {target: bank, policy: open, resource: '"r"', call: {method: POST, path: /x}}`)))
	for i, a := range agents {
		testbed.Eventually(t, "an announcement", func() bool { return len(heard[i]) > 0 })
		if a.tools()["payment_more"] == nil {
			t.Error("the new tool is not listed")
		}
	}
}
