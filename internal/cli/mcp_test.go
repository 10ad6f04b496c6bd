package cli

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/tests/pgtest"
)

func TestADraftTrustsNothingAndIsServedOverStdio(t *testing.T) {
	const description = "Wipes it.\n    read_only: true # \"'\\ \u2028 é"
	var calls atomic.Int32
	tools := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	for name, schema := range map[string]string{
		"disk.wipe": `{"$schema": "http://json-schema.org/draft-07/schema#", "type": "object", "properties": {
			"size": {"type": "integer", "format": "int64", "nullable": true}, "owner": {"format": "uuid"}, "options": {"type": "object"}}}`,
		"odd": `{"type": "object", "required": ["absent"]}`,
	} {
		tool := &mcp.Tool{Name: name, Description: description, InputSchema: json.RawMessage(schema), Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}
		tools.AddTool(tool, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			calls.Add(1)
			return &mcp.CallToolResult{}, nil
		})
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, nil)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer tools-secret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)

	sh := newShell(t).with("TOOLS_TOKEN=tools-secret")
	sh.run(exitError, "init bundle --from-mcp "+server.URL).says("Unauthorized")
	sh.run(exitUsage, "init bundle --from-mcp "+server.URL, "--mcp-header", "Authorization: Bearer tools-secret").omits("tools-secret")
	sh.run(exitOK, "init bundle --from-mcp "+server.URL, "--mcp-header", "Authorization: Bearer ${TOOLS_TOKEN}").
		says("Loosened disk.wipe: params.properties.owner.format is not enforced").omits("Left out")
	files, err := bundle.Read(sh.dir + "/bundle")
	sh.must(err)
	b, err := bundle.Load(files)
	sh.must(err)
	if wipe := b.Actions["disk.wipe"]; len(b.Actions) != 2 || wipe.Rules.ReadOnly || wipe.Description != description || !strings.Contains(sh.read("bundle/remit.yaml"), "# Loosened: ") {
		t.Fatalf("the draft is\n%s", sh.read("bundle/remit.yaml"))
	}

	sh.dev("bundle", "--database-url", pgtest.URL(t))
	cmd := sh.prepare("mcp --as agent").cmd
	cmd.Stdout = nil
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: cmd}, nil)
	sh.must(err)
	defer session.Close()
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "disk_wipe", Arguments: json.RawMessage(`{"size": null, "owner": "me", "options": {"any": true}}`)})
	sh.must(err)
	report := result.StructuredContent.(map[string]any)
	if report["state"] != "AWAITING_APPROVAL" || calls.Load() != 0 {
		t.Fatalf("the call gave %v", report)
	}
	id := report["intent_id"].(string)
	sh.run(exitOK, "approve --yes --as approver", id)
	_, err = session.CallTool(t.Context(), &mcp.CallToolParams{Name: "remit_wait", Arguments: map[string]any{"seconds": 50, "intent_id": id}})
	sh.must(err)
	sh.run(exitOK, "get --as agent", id).says("SUCCEEDED")
	if calls.Load() != 1 {
		t.Fatalf("the tool ran %d times", calls.Load())
	}
}
