package mcpconn_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/mcpconn"
	"github.com/remit/remit/internal/connector/mcpconn/mcpclient"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/tests/conntest"
)

const secret = "secret-93b1f07c"

// With this argument, the test binary is an MCP server.
const beServer = "be-server"

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == beScript {
		runScript()
		return
	}
	mcpclient.LeastPatience = patience
	if len(os.Args) < 2 || os.Args[1] != beServer {
		os.Exit(m.Run())
	}
	if len(os.Args) > 2 {
		fmt.Fprintln(os.Stderr, "cannot sign in with", os.Getenv("TOKEN"))
		os.Exit(1)
	}
	_ = tools().Run(context.Background(), &mcp.StdioTransport{})
}

func tools() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	var calls atomic.Int32
	schema := json.RawMessage(`{"type": "object", "properties": {"region": {"type": "string", "x-mcp-header": "Region"}}}`)
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: schema}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		if strings.Contains(string(r.Params.Arguments), "die") {
			os.Exit(1)
		}
		text := fmt.Sprint("call ", calls.Add(1))
		if r.Extra == nil {
			text += fmt.Sprint(" with ", os.Environ()[1:])
		}
		return &mcp.CallToolResult{StructuredContent: r.Params.Arguments, Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil
	})
	return server
}

func echo(arguments string) connector.Request {
	return &mcpconn.Request{Tool: "echo", Arguments: arguments}
}

func open(t *testing.T, target mcpconn.Target, allowed ...string) connector.Connector {
	secrets := conntest.Env(map[string]string{"TOKEN": secret})
	secrets.Commands = allowed
	c := connector.Target{Timeout: time.Minute, Kind: &target}.Connect(secrets)
	t.Cleanup(c.Close)
	return c
}

// serve starts the SDK's server, with sessions or without. intercept, if set, answers tools/call in its place.
func serve(t *testing.T, stateless bool, intercept http.HandlerFunc) (connector.Connector, *atomic.Int32) {
	var calls atomic.Int32
	inner := tools()
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return inner }, &mcp.StreamableHTTPOptions{Stateless: stateless})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(string(body)))
		var message struct {
			ID     json.RawMessage
			Method string
		}
		_ = json.Unmarshal(body, &message)
		if message.Method == "tools/call" {
			calls.Add(1)
			if r.URL.Path != "/mcp" || r.Header.Get("Authorization") != "Bearer "+secret || r.Header.Get("Mcp-Protocol-Version") == "" {
				t.Errorf("the call went to %s with %v", r.URL, r.Header)
			}
			if r.Header.Set("Id", string(message.ID)); intercept != nil {
				intercept(w, r)
				return
			}
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return open(t, mcpconn.Target{URL: server.URL + "/mcp", Headers: map[string]string{"Authorization": "Bearer ${TOKEN}"}}), &calls
}

func holds(t *testing.T, reply connector.Reply, words string) {
	t.Helper()
	if !strings.Contains(string(reply.Body), words) {
		t.Errorf("the body is %s (%s); want %s in it", reply.Body, reply.Message, words)
	}
}

func TestNumbersKeepTheirDigitsAndCredentialsAreHidden(t *testing.T) {
	t.Parallel()
	for _, stateless := range []bool{true, false} {
		c, _ := serve(t, stateless, nil)
		reply := c.Send(t.Context(), connector.Envelope{}, echo(`{"id":9007199254740993,"region":"eu","t":"`+secret+`"}`))
		conntest.Expect(t, reply, intent.OutcomeSucceeded, "")
		holds(t, reply, `"structuredContent":{"id":9007199254740993,"region":"eu","t":"[redacted]"},"isError":false`)
	}
}

func TestOnlyAFinishedResultIsASuccessAndNothingIsSentTwice(t *testing.T) {
	t.Parallel()
	answer := func(rest string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"jsonrpc": "2.0", "id": %s, %s}`, r.Header.Get("Id"), rest)
		}
	}
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/mcp", code) }
	}
	for name, c := range map[string]struct {
		answer http.HandlerFunc
		want   intent.Outcome
	}{
		"isError":        {answer(`"result": {"content": [], "isError": true}`), intent.OutcomeUnknown},
		"invalid params": {answer(`"error": {"code": -32602, "message": "bad output"}`), intent.OutcomeUnknown},
		"input required": {answer(`"result": {"content": [], "resultType": "input_required", "requestState": "s", "inputRequests": {}}`), intent.OutcomeUnknown},
		"a task":         {answer(`"result": {"task": {"taskId": "1"}}`), intent.OutcomeUnknown},
		"too large":      {answer(`"result": {"content": [], "x": "` + strings.Repeat("x", mcpclient.MaxReplyBytes) + `"}`), intent.OutcomeUnknown},
		"hang up":        {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, intent.OutcomeUnknown},
		"resumable stream": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "id: 1\ndata:\n\n")
		}, intent.OutcomeUnknown},
		"307": {status(307), intent.OutcomeUnknown}, "503": {status(503), intent.OutcomeUnknown},
		"429": {status(429), intent.OutcomeRetry}, "401": {status(401), intent.OutcomeRefused},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			target, calls := serve(t, true, c.answer)
			conntest.Expect(t, target.Send(t.Context(), connector.Envelope{}, echo(`{}`)), c.want, "")
			if calls.Load() != 1 {
				t.Errorf("the server saw %d calls", calls.Load())
			}
			if _, err := target.Read(t.Context(), connector.Envelope{}, echo(`{}`)); err == nil {
				t.Error("it counted as a whole answer to a read")
			}
		})
	}
}

func TestGivingUpAfterTheToolRanIsUnknown(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	c, _ := serve(t, true, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	conntest.Expect(t, c.Send(ctx, connector.Envelope{}, echo(`{}`)), intent.OutcomeUnknown, "timed out")
}

func TestWhatNeverLeftIsNotUnknown(t *testing.T) {
	t.Parallel()
	c, calls := serve(t, true, nil)
	conntest.Expect(t, c.Send(t.Context(), connector.Envelope{Address: "http://old.example.com"}, echo(`{}`)), intent.OutcomeRefused, "address has changed")
	late, cancel := context.WithDeadline(t.Context(), time.Now())
	defer cancel()
	conntest.Expect(t, c.Send(late, connector.Envelope{}, echo(`{}`)), intent.OutcomeRetry, "not sent")
	if calls.Load() != 0 {
		t.Errorf("the server saw %d calls", calls.Load())
	}
}

func TestACommandRunsOnlyAsTheServerAllows(t *testing.T) {
	t.Parallel()
	self, err := os.Executable()
	conntest.Must(t, err)
	target, line := mcpconn.Target{Command: []string{self, beServer}, Env: map[string]string{"TOKEN": "${TOKEN}"}}, self+" "+beServer
	for _, allowed := range []string{"", "*", line, "TOKEN= " + self, "OTHER= " + line, "TOKEN= " + line + " more"} {
		conntest.Expect(t, open(t, target, allowed).Send(t.Context(), connector.Envelope{}, echo(`{}`)), intent.OutcomeRetry, `--allow-command "TOKEN= `+line)
	}
	c := open(t, target, "TOKEN= "+line)
	holds(t, c.Send(t.Context(), connector.Envelope{}, echo(`{}`)), `"call 1 with [TOKEN=[redacted]]"`)
	holds(t, c.Send(t.Context(), connector.Envelope{}, echo(`{}`)), "call 2")
	conntest.Expect(t, c.Send(t.Context(), connector.Envelope{}, echo(`{"then": "die"}`)), intent.OutcomeUnknown, "no reply")
	reply := c.Send(t.Context(), connector.Envelope{}, echo(`{}`))
	for try := 0; try < 1000 && reply.Outcome == intent.OutcomeRetry; try++ { // until its end has been noticed
		time.Sleep(20 * time.Millisecond)
		reply = c.Send(t.Context(), connector.Envelope{}, echo(`{}`))
	}
	holds(t, reply, "call 1")

	target.Command = append(target.Command, "fail")
	conntest.Expect(t, open(t, target, "TOKEN= "+line+" fail").Send(t.Context(), connector.Envelope{}, echo(`{}`)), intent.OutcomeRetry, "cannot sign in with [redacted]")
}
