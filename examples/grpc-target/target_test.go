package main

import (
	"net"
	"strings"
	"testing"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/grpcconn"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/tests/conntest"
)

// start serves the books at path, and connects to them as the example's bundle says.
func start(t *testing.T, path, token string) (*books, connector.Connector) {
	b, err := openBooks(path)
	conntest.Must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	conntest.Must(t, err)
	server := newServer(b, "right")
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	files, err := bundle.Read("bundle")
	conntest.Must(t, err)
	loaded, err := bundle.Load(files)
	conntest.Must(t, err)
	target := loaded.Targets["credits"]
	target.Kind.(*grpcconn.Target).Address, target.Timeout = listener.Addr().String(), 0
	c := target.Connect(conntest.Env(map[string]string{"CREDITS_TOKEN": token}))
	t.Cleanup(c.Close)
	return b, c
}

func TestCreditAndFenceOutliveACrash(t *testing.T) {
	path := t.TempDir() + "/books"
	give := &grpcconn.Request{Payload: `{"customer":"c","cents":5}`}
	attempt := func(n int) connector.Envelope { return connector.Envelope{IntentID: "int_1", Attempt: n} }
	expectRecords := func(c connector.Connector, want int) {
		t.Helper()
		if reply, err := c.Read(t.Context(), attempt(0), give); err != nil || strings.Count(string(reply.Body), `"cents":5`) != want {
			t.Errorf("readback %s, %v; want %d records", reply.Body, err, want)
		}
	}

	b, c := start(t, path, "right")
	conntest.Must(t, c.Fence(t.Context(), attempt(2), nil))
	conntest.Must(t, c.Fence(t.Context(), attempt(1), nil))
	_, err := b.file.WriteString(`{"intent_id":"cut sho`)
	conntest.Must(t, err)

	_, c = start(t, path, "wrong")
	conntest.Expect(t, c.Send(t.Context(), attempt(3), give), intent.OutcomeUnknown, "Unauthenticated")

	_, c = start(t, path, "right")
	conntest.Expect(t, c.Send(t.Context(), attempt(2), give), intent.OutcomeRetry, "")
	expectRecords(c, 0)
	conntest.Expect(t, c.Send(t.Context(), attempt(3), give), intent.OutcomeSucceeded, "")

	_, c = start(t, path, "right")
	give.Payload = `{"customer":"c","cents":6}`
	conntest.Expect(t, c.Send(t.Context(), attempt(4), give), intent.OutcomeSucceeded, "")
	expectRecords(c, 1)
}
