//go:build slow

package footprint_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	tb "github.com/remit/remit/internal/tests/testbed"
)

const largeTools = `targets:
  tools: {timeout: 5m, mcp: {url: %q}}
actions:
  payment.read:
    {target: tools, policy: open, resource: '"account/ops"', call: {tool: read}, result: passthrough, read_only: true}
  payment.write:
    target: tools
    policy: open
    resource: '"account/ops"'
    params: {properties: {text: {type: string}}}
    call: {tool: write, arguments: params}
    result: passthrough
    limits: {params: 4MiB}
`

// withLargeTools has a tool that gives 8 MB, and one that takes 4 MB. Reads wait until begin is closed.
func withLargeTools(t *testing.T, begin <-chan struct{}) *site {
	file := `{"content":[{"type":"text","text":"` + strings.Repeat("x", 8_000_000) + `"}]}`
	target := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var req struct {
			ID     json.RawMessage
			Method string
			Params struct{ Name string }
		}
		if json.NewDecoder(r.Body).Decode(&req) != nil || req.ID == nil {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		answer := `"error":{"code":-32601,"message":"no such method"}`
		switch req.Method + req.Params.Name {
		case "initialize":
			answer = `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"t","version":"1"}}`
		case "tools/list":
			answer = `"result":{"tools":[{"name":"read","inputSchema":{"type":"object"}},{"name":"write","inputSchema":{"type":"object"}}]}`
		case "tools/callread":
			<-begin
			answer = `"result":` + file
		case "tools/callwrite":
			answer = `"result":{"content":[]}`
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,%s}`, req.ID, answer)
	}))
	t.Cleanup(target.Close)
	return newSite(t, tb.File("tools.yaml", fmt.Sprintf(largeTools, target.URL)), tb.File("open.rego", "package open\n\nallow := true\n"))
}

// callTool gives ResourceExhausted for a refusal under load, and reads no answer before reading is closed.
func (s *site) callTool(tool, arguments string, reading <-chan struct{}) error {
	body := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"` + tool + `","arguments":` + arguments + `}}`
	request, _ := http.NewRequestWithContext(s.ctx, http.MethodPost, "http://"+s.httpAddr+"/mcp?wait=5m", strings.NewReader(body))
	request.Header = http.Header{"Authorization": {s.bearer("payer")}, "Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	<-reading
	answer, err := io.ReadAll(response.Body)
	switch text := string(answer); {
	case response.StatusCode == http.StatusTooManyRequests, strings.Contains(text, "OVERLOADED"):
		return status.Error(codes.ResourceExhausted, text)
	case err != nil || !strings.Contains(text, `"remit/intent"`):
		return fmt.Errorf("%.400s: %w", text, err)
	}
	return nil
}

func after(d time.Duration) <-chan struct{} {
	passed := make(chan struct{})
	time.AfterFunc(d, func() { close(passed) })
	return passed
}

func TestLargeToolResultsAllReachSlowReaders(t *testing.T) {
	begin := make(chan struct{})
	s := withLargeTools(t, begin)
	time.AfterFunc(3*time.Second, func() { close(begin) })
	reading := after(25 * time.Second)
	s.atOnce(150, func(int) error { return s.callTool("payment_read", `{}`, reading) }, codes.OK)
}

func TestAFloodOfLargeToolArgumentsIsServedOrRefused(t *testing.T) {
	s := withLargeTools(t, nil)
	text := strings.Repeat("x", 4_000_000)
	s.atOnce(40, func(i int) error {
		return s.insisting(func() error { return s.callTool("payment_write", fmt.Sprintf(`{"text":"%d%s"}`, i, text), after(0)) })
	}, codes.OK)
}
