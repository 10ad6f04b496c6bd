package mcp_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

const ticketsYAML = `targets:
  desk: {timeout: 60s, mcp: {url: "${DESK_URL}"}}
actions:
  payment.ticket:
    target: desk
    policy: open
    params: {required: [title], properties: {title: {type: string}}}
    resource: '"account/ops"'
    facts:
      queue: {tool: queue, value: response.body.structuredContent.name}
    call: {tool: open, arguments: '{"reference": intent_id, "title": params.title, "queue": facts.queue}'}
    replies: {refused: 'contains(json.marshal(response.body.content), "no title")'}
    status: {succeeded: record.title != ""}
    readback:
      tool: list
      arguments: '{"page": 0}'
      records: response.body.structuredContent.tickets
      match: record.reference == intent_id
      agrees: record.title == params.title
      more: response.body.structuredContent.more
      next: '{"page": response.body.structuredContent.page + 1}'
`

type ticket struct {
	Reference string `json:"reference"`
	Title     string `json:"title"`
	Queue     string `json:"queue"`
}

// desk is an MCP server that lists one ticket on a page.
type desk struct {
	mu      sync.Mutex
	tickets []ticket
	calls   atomic.Int32
	drop    atomic.Bool
}

func (d *desk) start(t *testing.T) string {
	type object = map[string]any
	server := sdk.NewServer(&sdk.Implementation{Name: "desk"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "queue"}, func(context.Context, *sdk.CallToolRequest, object) (*sdk.CallToolResult, object, error) {
		return nil, object{"name": "billing"}, nil
	})
	sdk.AddTool(server, &sdk.Tool{Name: "open"}, func(_ context.Context, _ *sdk.CallToolRequest, in ticket) (*sdk.CallToolResult, ticket, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		if d.calls.Add(1); in.Title == "" {
			return &sdk.CallToolResult{IsError: true, Content: []sdk.Content{&sdk.TextContent{Text: "no title"}}}, in, nil
		}
		d.tickets = append(d.tickets, in)
		return nil, in, nil
	})
	sdk.AddTool(server, &sdk.Tool{Name: "list"}, func(_ context.Context, _ *sdk.CallToolRequest, in map[string]int) (*sdk.CallToolResult, object, error) {
		d.mu.Lock()
		defer d.mu.Unlock()
		page := in["page"]
		return nil, object{"tickets": d.tickets[page : page+1], "page": page, "more": page+1 < len(d.tickets)}, nil
	})
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true})
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Name") != "open" || !d.drop.Load() {
			handler.ServeHTTP(w, r)
			return
		}
		handler.ServeHTTP(httptest.NewRecorder(), r)
		w.Header().Set("Content-Type", "text/event-stream")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}))
	t.Cleanup(target.Close)
	return target.URL
}

func TestAServerThatActsAndDropsTheStreamIsReadBack(t *testing.T) {
	t.Parallel()
	var d desk
	bed := testbed.New(t, testbed.Options{}, testbed.File("tickets.yaml", ticketsYAML), openPolicy)
	bed.Env.Store("DESK_URL", d.start(t))
	payer := bed.As("payer")
	first := testbed.Is(t, payer.Execute(testbed.Asking("payment.ticket", "1", `{"title": "first"}`)), remitv1.State_STATE_SUCCEEDED)
	if call := first.GetCall(); call.GetOperation() != "open" || !strings.Contains(call.GetBody(), `"queue":"billing"`) {
		t.Fatalf("the pinned call is %v", call)
	}
	testbed.Is(t, payer.Execute(testbed.Asking("payment.ticket", "2", `{"title": ""}`)), remitv1.State_STATE_FAILED)

	d.drop.Store(true)
	lost := testbed.Is(t, payer.Execute(testbed.Asking("payment.ticket", "3", `{"title": "lost"}`)), remitv1.State_STATE_SUCCEEDED)
	var story strings.Builder
	for _, receipt := range payer.Receipts(lost.GetId()) {
		story.WriteString(receipt.String())
	}
	if !strings.Contains(story.String(), "UNKNOWN") || !strings.Contains(story.String(), "readback") {
		t.Errorf("the receipts show no unknown outcome and readback: %s", &story)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.calls.Load() != 3 || len(d.tickets) != 2 || d.tickets[1].Reference != lost.GetId() {
		t.Fatalf("%d calls made the tickets %v", d.calls.Load(), d.tickets)
	}
}
