package httpconn

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/remit/remit/internal/connector"
)

type conn struct {
	client    *http.ClientConn
	wire      *wire
	idleSince time.Time
}

// roundTrip writes nothing once the request's context is done. Only reading ends the exchange.
func (c *conn) roundTrip(reading context.Context, request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	c.wire.begin(func() error { return connector.Expired(ctx) })
	return c.client.RoundTrip(request.WithContext(reading))
}

// close says whether any byte of the present call may have left. None leaves afterwards.
func (c *conn) close() (written bool) {
	written = c.wire.seal()
	_ = c.client.Close()
	return written
}

// wire is the socket under a connection. It, and not the client library's error, says whether a
// request was sent: the library writes from a goroutine that can outlive a failed call.
type wire struct {
	net.Conn

	mu      sync.Mutex
	refusal func() error // asked before each write; nil between calls
	written bool
}

func (w *wire) begin(refusal func() error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refusal = refusal
	w.written = false
}

func (w *wire) seal() (written bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.refusal = func() error { return context.Canceled }
	return w.written
}

func (w *wire) Write(p []byte) (int, error) {
	if err := w.admit(); err != nil {
		return 0, err
	}
	return w.Conn.Write(p)
}

func (w *wire) admit() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.refusal != nil {
		if err := w.refusal(); err != nil {
			return err
		}
	}
	w.written = true
	return nil
}
