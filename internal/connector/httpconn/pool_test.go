package httpconn

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/remit/remit/internal/tests/conntest"
)

func TestStaleConnectionIsNotUsed(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	p, retire, err := newPool(endpoint{scheme: "http", hostPort: server.Listener.Addr().String()})
	conntest.Must(t, err)
	defer retire()
	for name, spoil := range map[string]func(*conn){
		"closed by the server": func(c *conn) {
			for ; c.client.Err() == nil; time.Sleep(time.Millisecond) {
				server.CloseClientConnections()
			}
		},
		"idle for too long": func(c *conn) {
			p.mu.Lock()
			defer p.mu.Unlock()
			c.idleSince = c.idleSince.Add(-maxIdle)
		},
	} {
		stale, err := p.get(t.Context())
		conntest.Must(t, err)
		stale.client.Release()
		p.put(stale)
		spoil(stale)
		next, err := p.get(t.Context())
		conntest.Must(t, err)
		next.close()
		if next == stale {
			t.Errorf("a connection that was %s was used again", name)
		}
	}
}
