package mcpconn_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/mcpconn"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/tests/conntest"
)

// answering writes a body in which <ID> is the request's id.
func answering(status int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		fmt.Fprint(w, strings.ReplaceAll(body, "<ID>", r.Header.Get("Id")))
	}
}

func TestContentArrivesByteForByte(t *testing.T) {
	t.Parallel()
	content := `[ {"type": "image", "data": "` + strings.Repeat("QUJD", 5<<18) + `", "x": 1.50}, {"type":"text","text":"<\u00e9>"} ]`
	message := `{"jsonrpc":"2.0","id":<ID>,"result":{"_meta":{"n":1.0,"t":"` + secret + `"},"content":` + content + `}}`
	for kind, body := range map[string]string{
		"application/json":  message,
		"text/event-stream": ": hello\r\n\r\nid: 1\r\ndata:\r\n\r\nevent: other\r\ndata: x\r\n\r\nevent: message\r\ndata: {\r\ndata:" + message[1:] + "\r\n\r\n",
	} {
		c, _ := serve(t, true, answering(http.StatusOK, kind, body))
		reply := c.Send(t.Context(), connector.Envelope{}, echo(`{}`))
		if string(reply.Body) != `{"content":`+content+`,"isError":false}` || string(reply.Meta) != `{"n":1.0,"t":"[redacted]"}` {
			t.Errorf("%s: %s, %.100s, %s", kind, reply.Message, reply.Body, reply.Meta)
		}
		if _, err := c.Read(t.Context(), connector.Envelope{}, echo(`{}`)); err == nil {
			t.Errorf("%s: a readback took 5 MiB", kind)
		}
	}
}

func TestTheServersWordsAboutAnErrorAreKept(t *testing.T) {
	t.Parallel()
	const words, kind = "No such file: " + secret, "application/json"
	const failure = `{"jsonrpc":"2.0","id":<ID>,"error":{"code":-32602,"message":"` + words + `"}}`
	for name, c := range map[string]struct {
		answer   http.HandlerFunc
		outcome  intent.Outcome
		reported bool
	}{
		"isError":         {answering(200, kind, `{"jsonrpc":"2.0","id":<ID>,"result":{"isError":true,"content":[7,{"type":"text","text":"`+words+`"}]}}`), intent.OutcomeUnknown, true},
		"JSON-RPC":        {answering(200, kind, failure), intent.OutcomeUnknown, true},
		"JSON-RPC in 400": {answering(400, kind, failure), intent.OutcomeUnknown, true},
		"JSON-RPC in 503": {answering(503, kind, failure), intent.OutcomeUnknown, false},
		"403":             {answering(403, "text/plain", words+"\n"), intent.OutcomeRefused, false},
		"500":             {answering(500, "text/plain", words), intent.OutcomeUnknown, false},
	} {
		target, _ := serve(t, true, c.answer)
		reply := target.Send(t.Context(), connector.Envelope{}, echo(`{}`))
		if reply.Outcome != c.outcome || reply.ReportedError != c.reported || reply.Said != "No such file: [redacted]" || strings.Contains(reply.Message, "file") {
			t.Errorf("%s: %+v", name, reply.Reply)
		}
		_, err := target.Read(t.Context(), connector.Envelope{}, echo(`{}`))
		if refusal, ok := errors.AsType[*connector.ReplyError](err); !ok || refusal.Said != reply.Said {
			t.Errorf("%s, as a fact: %v", name, err)
		}
	}
	door := httptest.NewServer(answering(http.StatusUnauthorized, "text/plain", "the key has expired"))
	defer door.Close()
	target := mcpconn.Target{URL: door.URL}
	if reply := open(t, target).Send(t.Context(), connector.Envelope{}, echo(`{}`)); reply.Outcome != intent.OutcomeRetry || reply.Said != "the key has expired" {
		t.Errorf("in the handshake: %+v", reply.Reply)
	}
	if _, err := target.Tools(t.Context(), connector.Secrets{}); err == nil || !strings.Contains(err.Error(), "the key has expired") {
		t.Errorf("in a list: %v", err)
	}
}

func failing(text string) *mcp.CallToolResult {
	return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: text}}}
}

var anyObject = json.RawMessage(`{"type": "object"}`)

func TestOnlyAToolThatIsCertainlyMissingDidNotAct(t *testing.T) {
	t.Parallel()
	for _, session := range []string{"", mcpconn.SessionPerPrincipal} {
		for _, stateless := range []bool{true, false} {
			var effects atomic.Int32
			var listFails atomic.Bool
			server := mcp.NewServer(&mcp.Implementation{Name: "test"}, &mcp.ServerOptions{PageSize: 1})
			for _, name := range []string{"a", "once", "zeta"} {
				server.AddTool(&mcp.Tool{Name: name, InputSchema: anyObject}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
					effects.Add(1)
					if name == "once" {
						server.RemoveTools(name)
					}
					return failing("Unknown tool: " + name), nil
				})
			}
			hidden := map[string]*mcp.CallToolResult{"hidden": {Content: []mcp.Content{}}, "broken": failing("paid, but then: unknown tool mailer")}
			server.AddReceivingMiddleware(func(next mcp.MethodHandler) mcp.MethodHandler {
				return func(ctx context.Context, method string, r mcp.Request) (mcp.Result, error) {
					if call, ok := r.(*mcp.CallToolRequest); ok && hidden[call.Params.Name] != nil {
						effects.Add(1)
						return hidden[call.Params.Name], nil
					}
					if method == "tools/list" && listFails.Load() {
						return nil, errors.New("not now")
					}
					return next(ctx, method, r)
				}
			})
			c := open(t, mcpconn.Target{URL: listen(t, server, stateless, nil), Session: session})
			try := func(tool string, want intent.Outcome, acts int32) {
				t.Helper()
				reply := c.Send(t.Context(), connector.Envelope{}, &mcpconn.Request{Tool: tool, Arguments: "{}"})
				if got := effects.Swap(0); reply.Outcome != want || got != acts {
					t.Errorf("%s (session %q, stateless %t): %d effects, %+v", tool, session, stateless, got, reply.Reply)
				}
			}
			try("absent", intent.OutcomeRefused, 0)
			try("zeta", intent.OutcomeUnknown, 1)
			try("once", intent.OutcomeUnknown, 1)
			try("hidden", intent.OutcomeSucceeded, 1)
			try("broken", intent.OutcomeUnknown, 1)
			try("once", intent.OutcomeRefused, 0)
			if listFails.Store(true); !stateless {
				try("absent", intent.OutcomeUnknown, 0)
			}
		}
	}
}

// listen serves the SDK's server. seen, if set, is shown each request first.
func listen(t testing.TB, server *mcp.Server, stateless bool, seen func(*http.Request)) string {
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: stateless})
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if seen != nil {
			seen(r)
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(listener.Close)
	return listener.URL
}

func TestACallHearsItsProgressAndLogsAndRefusesTheServersRequests(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: anyObject}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		err := errors.Join(
			r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1}),
			r.Session.Log(ctx, &mcp.LoggingMessageParams{Level: "info", Data: "hello"})) //nolint:staticcheck // servers still log so
		if r.Session.ID() == "" || err != nil {
			return &mcp.CallToolResult{}, err
		}
		if _, err := r.Session.ListRoots(ctx, nil); err == nil { //nolint:staticcheck // servers still ask
			return failing("roots were given"), nil
		}
		return &mcp.CallToolResult{}, r.Session.Ping(ctx, nil)
	})
	for _, stateless := range []bool{true, false} {
		var got []string
		env := connector.Envelope{Notify: func(n connector.Notice) { got = append(got, n.Kind+" "+string(n.Params)) }}
		reply := open(t, mcpconn.Target{URL: listen(t, server, stateless, nil)}).Send(t.Context(), env, echo(`{}`))
		conntest.Expect(t, reply, intent.OutcomeSucceeded, "")
		if !slices.Equal(got, []string{`progress {"progress":1}`, `log {"data":"hello","level":"info"}`}) || reply.Meta != nil {
			t.Errorf("stateless %t: %q, and _meta %s", stateless, got, reply.Meta)
		}
	}
}

func TestALastingSessionMakesOneRequestForACall(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	url := listen(t, tools(), false, func(*http.Request) { requests.Add(1) })
	c := open(t, mcpconn.Target{URL: url, Session: mcpconn.SessionPerPrincipal})
	env := connector.Envelope{Principal: "ann"}
	conntest.Expect(t, c.Send(t.Context(), env, echo(`{}`)), intent.OutcomeSucceeded, "")
	requests.Store(0)
	var calls sync.WaitGroup
	for i := range 20 {
		calls.Go(func() {
			arguments := fmt.Sprintf(`{"n":%d}`, i)
			holds(t, c.Send(t.Context(), env, echo(arguments)), arguments)
		})
	}
	calls.Wait()
	if requests.Load() != 20 {
		t.Errorf("20 calls made %d requests", requests.Load())
	}
}

func TestA404ToACallInALiveSessionIsUnknown(t *testing.T) {
	t.Parallel()
	server := tools()
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	var spoil atomic.Bool
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !spoil.Swap(false) {
			handler.ServeHTTP(w, r)
			return
		}
		handler.ServeHTTP(httptest.NewRecorder(), r)
		http.NotFound(w, r)
	}))
	t.Cleanup(proxy.Close)
	c := open(t, mcpconn.Target{URL: proxy.URL, Session: mcpconn.SessionPerPrincipal})
	holds(t, c.Send(t.Context(), connector.Envelope{}, echo(`{}`)), "call 1")
	spoil.Store(true)
	conntest.Expect(t, c.Send(t.Context(), connector.Envelope{}, echo(`{}`)), intent.OutcomeUnknown, "404")
	holds(t, c.Send(t.Context(), connector.Envelope{}, echo(`{}`)), "call 3")
}

func TestArgumentsThatASchemaMarksGoInHeadersToo(t *testing.T) {
	t.Parallel()
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	schema := json.RawMessage(`{"type": "object", "properties": {"s": {"type": "string", "x-mcp-header": "S"}, "b": {"type": "boolean", "x-mcp-header": "B"},
		"o": {"type": "object", "properties": {"n": {"type": "integer", "x-mcp-header": "N"}}}}}`)
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: schema}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{}, nil
	})
	c := open(t, mcpconn.Target{URL: listen(t, server, true, nil)})
	for _, arguments := range []string{`{"s":"é\r\nX: y","b":false,"o":{"n":1e3}}`, `{"s":" a"}`, `{"s":"=?base64?YQ==?="}`, `{"s":null}`} {
		conntest.Expect(t, c.Send(t.Context(), connector.Envelope{}, echo(arguments)), intent.OutcomeSucceeded, "")
	}
}
