package bundle_test

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/bundle"
)

func TestMCPKeysAreChecked(t *testing.T) {
	t.Parallel()
	const url, call = `mcp: {url: "https://tools.example.com/mcp"}`, "call: {tool: t}"
	const readback = ", readback: {tool: list, records: response.body.content, match: record.text == intent_id}"
	for _, c := range [][3]string{
		{"mcp: {}", call, "either url or command"},
		{`mcp: {url: "https://tools.example.com", command: [x]}`, call, "either url or command"},
		{`mcp: {url: "https://tools.example.com", env: {A: b}}`, call, "env is for a command"},
		{"mcp: {command: [node server.js]}", call, "one word for each item"},
		{`mcp: {command: [x, "${TOKEN}"]}`, call, "run as it is written"},
		{"mcp: {command: [x], headers: {A: b}}", call, "a command takes env"},
		{"mcp: {command: [x], env: {A=B: c}}", call, "not a variable's name"},
		{"mcp: {command: [x], session: shared}", call, "expected principal"},
		{url, call + ", result: raw", "expected passthrough or report"},
		{`http: {url: "https://api.example.com"}`, "call: {method: POST, path: /x}, result: passthrough", "only a tool's result"},
		{url, call + ", limits: {params: 1MB}", "such as 512KiB or 1MiB"},
		{url, call + ", limits: {params: 1048576}", "such as 512KiB or 1MiB"},
		{url, call + ", limits: {params: 5MiB}", "to 4 MiB"},
		{url, call + ", limits: {params: 1KiB}", "from 64 KiB"},
		{url, call + ", join: no", "not true or false"},
		{url, "call: {arguments: params}", "tool is required"},
		{url, "call: {tool: t, json: params}", "takes tool and arguments"},
		{url, "call: {tool: t, arguments: '[1]'}", "must give an object"},
		{url, call + readback, "never sends intent_id"},
		{url, call + ", recovery: {dedupe: 1h}", "never sends intent_id"},
		{url, call + readback + ", recovery: {fence: {tool: f}}", "cannot be fenced"},
		{`grpc: {address: "tools.example.com:1"}`, call, "key for an MCP target"},
	} {
		_, err := bundle.Load(bundle.Files{
			"remit.yaml": []byte("targets: {t: {" + c[0] + "}}\nactions: {a: {target: t, policy: p, resource: '\"r\"', " + c[1] + "}}\n"),
			"p.rego":     []byte("package p\n\nallow := true\n"),
		})
		if err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s with %s gave %v; want %q", c[0], c[1], err, c[2])
		}
	}
}
