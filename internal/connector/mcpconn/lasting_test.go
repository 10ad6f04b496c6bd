package mcpconn_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/auth"
	"github.com/remit/remit/internal/connector/mcpconn"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/tests/conntest"
)

func TestASessionOutlastsItsTokenAndIsEndedAtTheServer(t *testing.T) {
	t.Parallel()
	var issued, valid atomic.Int32
	valid.Store(1)
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": "token-number-%d", "expires_in": 3600}`, issued.Add(1))
	}))
	t.Cleanup(issuer.Close)
	var sessions atomic.Int32
	ended := make(chan struct{}, 1)
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools() }, nil) // it counts each session's calls
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Authorization") != fmt.Sprint("Bearer token-number-", valid.Load()):
			w.WriteHeader(http.StatusUnauthorized)
			return
		case r.Method == http.MethodDelete:
			ended <- struct{}{}
		case r.Header.Get("Mcp-Session-Id") == "":
			sessions.Add(1)
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	signIn := &auth.Config{OAuth2: &auth.OAuth2{TokenURL: issuer.URL, ClientID: "remit", ClientSecret: "${TOKEN}"}}
	c := open(t, mcpconn.Target{URL: server.URL, Auth: signIn, Session: mcpconn.SessionPerPrincipal})
	holds(t, c.Send(t.Context(), connector.Envelope{}, echo(`{}`)), "call 1")
	valid.Store(2)
	if reply := c.Send(t.Context(), connector.Envelope{}, echo(`{}`)); reply.Outcome != intent.OutcomeRetry || !reply.TokenLapsed {
		t.Errorf("with the old token: %+v", reply.Reply)
	}
	holds(t, c.Send(t.Context(), connector.Envelope{}, echo(`{}`)), "call 2")
	if sessions.Load() != 1 {
		t.Errorf("there were %d sessions", sessions.Load())
	}
	c.Close()
	<-ended
}

func TestALastingSessionDoesWithoutInitializeOnlyIfTheServerLacksIt(t *testing.T) {
	t.Parallel()
	inner := tools()
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return inner }, &mcp.StreamableHTTPOptions{Stateless: true})
	for status, want := range map[int]intent.Outcome{http.StatusBadRequest: intent.OutcomeSucceeded, http.StatusServiceUnavailable: intent.OutcomeRetry} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			r.Body = io.NopCloser(bytes.NewReader(body))
			if bytes.Contains(body, []byte(`"initialize"`)) {
				w.WriteHeader(status)
				return
			}
			handler.ServeHTTP(w, r)
		}))
		t.Cleanup(server.Close)
		c := open(t, mcpconn.Target{URL: server.URL, Session: mcpconn.SessionPerPrincipal})
		conntest.Expect(t, c.Send(t.Context(), connector.Envelope{}, echo(`{"region":"eu"}`)), want, "")
	}
}
