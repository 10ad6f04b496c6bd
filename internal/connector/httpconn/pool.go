package httpconn

import (
	"context"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/remit/remit/internal/connector"
)

const (
	// A request that crosses the server's closing of an idle connection has an unknown outcome.
	// Common servers close after two seconds or more, so we give a connection up before they do.
	maxIdle        = 1500 * time.Millisecond
	maxHeaderBytes = 256 << 10
)

type endpoint struct {
	scheme, hostPort string
	tls              connector.TLS
	proxy            connector.Proxy
}

// pool stands in for the one in http.Transport, which sends a request again by itself. Even on
// HTTP/2 a connection carries one call at a time, so that its bytes belong to that call, and losing
// it leaves one outcome unknown instead of hundreds.
type pool struct {
	endpoint  endpoint
	transport *http.Transport

	mu      sync.Mutex
	idle    []*conn // oldest first
	sweeper *time.Timer
	closed  bool
}

// wireKey is how a dial finds the wire that it is to fill.
type wireKey struct{}

func newPool(to endpoint) (*pool, func(), error) {
	config, err := to.tls.Config()
	if err != nil {
		return nil, nil, err
	}
	// The transport's own Proxy would forward an http:// request, where ours opens a tunnel.
	p := &pool{endpoint: to, transport: &http.Transport{
		TLSClientConfig:        config,
		ForceAttemptHTTP2:      true,
		MaxResponseHeaderBytes: maxHeaderBytes,
		// By default each connection would take in 4 MiB before anyone had made room for it.
		HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: connector.Window},
		DialContext: func(ctx context.Context, network, address string) (_ net.Conn, err error) {
			w := ctx.Value(wireKey{}).(*wire)
			w.Conn, err = to.proxy.Dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return w, nil
		},
	}}
	return p, p.close, nil
}

// get returns a connection that is reserved for one call.
func (p *pool) get(ctx context.Context) (*conn, error) {
	if err := connector.Expired(ctx); err != nil {
		return nil, err
	}
	for c := p.pop(); c != nil; c = p.pop() {
		if time.Since(c.idleSince) < maxIdle && c.client.Reserve() == nil {
			return c, nil
		}
		c.close()
	}
	w := &wire{}
	client, err := p.transport.NewClientConn(context.WithValue(ctx, wireKey{}, w), p.endpoint.scheme, p.endpoint.hostPort)
	if err != nil {
		return nil, err
	}
	c := &conn{client: client, wire: w}
	if err := client.Reserve(); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

func (p *pool) pop() *conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	last := len(p.idle) - 1
	if last < 0 {
		return nil
	}
	c := p.idle[last]
	p.idle = slices.Delete(p.idle, last, last+1)
	return c
}

func (p *pool) put(c *conn) {
	c.wire.begin(nil)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		c.close()
		return
	}
	c.idleSince = time.Now()
	p.idle = append(p.idle, c)
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(maxIdle, p.sweep)
	}
}

func (p *pool) sweep() {
	p.mu.Lock()
	defer p.mu.Unlock()
	stale := 0
	for ; stale < len(p.idle) && (p.closed || time.Since(p.idle[stale].idleSince) >= maxIdle); stale++ {
		p.idle[stale].close()
	}
	p.idle = slices.Delete(p.idle, 0, stale)
	if len(p.idle) == 0 {
		p.sweeper = nil
	} else {
		p.sweeper.Reset(maxIdle)
	}
}

// close lets calls in flight finish.
func (p *pool) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.sweep()
}
