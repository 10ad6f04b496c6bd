package mcpconn_test

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/mcpconn"
	"github.com/remit/remit/internal/intent"
)

func TestA429InTheHandshakeIsARateLimit(t *testing.T) {
	t.Parallel()
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "7")
		w.WriteHeader(http.StatusTooManyRequests)
	}))
	defer s.Close()
	c := connector.Target{Timeout: time.Minute, Kind: &mcpconn.Target{URL: s.URL}}.Connect(connector.Secrets{})
	defer c.Close()
	reply := c.Send(t.Context(), connector.Envelope{}, &mcpconn.Request{Tool: "pay", Arguments: "{}"})
	if reply.Outcome != intent.OutcomeRetry || !reply.Throttled() || reply.RetryAfter != 7*time.Second {
		t.Errorf("got %+v", reply.Reply)
	}
}
