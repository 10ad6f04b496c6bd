// Package lossy is an HTTP proxy that loses what a test tells it to, in front of a real server.
package lossy

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"sync"
	"testing"
)

// Proxy passes requests on as they are, with their Host header, so that signatures still hold.
type Proxy struct {
	URL string

	forward http.Handler
	mu      sync.Mutex
	faults  map[route]Fault
	seen    map[route]int
}

type route struct{ method, path string }

// Fault takes the place of one request. Calling pass sends the request on to the server.
type Fault func(w http.ResponseWriter, pass func(http.ResponseWriter))

// Start runs a proxy for the server at a URL, until the test ends.
func Start(t testing.TB, server string) *Proxy {
	to, err := url.Parse(server)
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{forward: httputil.NewSingleHostReverseProxy(to), faults: map[route]Fault{}, seen: map[route]int{}}
	listener := httptest.NewServer(http.HandlerFunc(p.serve))
	t.Cleanup(listener.Close)
	p.URL = listener.URL
	return p
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	at := route{r.Method, r.URL.Path}
	p.mu.Lock()
	fault := p.faults[at]
	delete(p.faults, at)
	p.seen[at]++
	p.mu.Unlock()
	if fault == nil {
		p.forward.ServeHTTP(w, r)
		return
	}
	fault(w, func(w http.ResponseWriter) { p.forward.ServeHTTP(w, r) })
}

// Fail gives the next such request to a fault.
func (p *Proxy) Fail(method, path string, fault Fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults[route{method, path}] = fault
}

// LoseReply waits for such a request on which the server acts, runs meanwhile unless it is nil, and drops the connection.
func (p *Proxy) LoseReply(method, path string, meanwhile func()) {
	p.Fail(method, path, func(w http.ResponseWriter, pass func(http.ResponseWriter)) {
		reply := httptest.NewRecorder()
		pass(reply)
		if reply.Code >= http.StatusMultipleChoices {
			p.LoseReply(method, path, meanwhile)
			w.WriteHeader(reply.Code)
			_, _ = reply.Body.WriteTo(w)
			return
		}
		if meanwhile != nil {
			meanwhile()
		}
		panic(http.ErrAbortHandler)
	})
}

// Seen counts such requests, whether or not they were passed on.
func (p *Proxy) Seen(method, path string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.seen[route{method, path}]
}
