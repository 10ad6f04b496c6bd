package mcpconn

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"sync/atomic"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/auth"
	"github.com/remit/remit/internal/connector/httpconn"
)

// wire makes the HTTP requests of one call, with the credentials that were read for it.
type wire struct {
	route  auth.Route
	header http.Header
	pass   auth.Pass
	// pool is nil if each request gets a connection of its own, which no server can have closed.
	pool *httpconn.Connections
	// lapsed says that the server turned down a token which will be renewed.
	lapsed atomic.Bool
}

func (c *mcpConnector) newWire(ctx context.Context, use *connector.Use, env connector.Envelope) (*wire, error) {
	to, address, err := use.URL(c.config.URL)
	if err != nil {
		return nil, err
	}
	settings, tlsErr := use.TLS(c.config.TLS)
	proxy, proxyErr := use.Proxy(c.config.Proxy)
	header := http.Header{}
	headerErr := use.Present(ctx, connector.Outgoing{Header: header}, c.config.Headers, connector.BasicAuth{User: to.User})
	connector.DefaultHeader(header, "User-Agent", "remit")
	switch err := errors.Join(env.Check(address), tlsErr, proxyErr, headerErr); {
	case err != nil:
		return nil, err
	case to.Scheme != "https" && (to.Scheme != "http" || settings != connector.TLS{}):
		return nil, errors.New("url: must begin with https://, or with http:// if the target has no tls settings")
	}
	w := &wire{route: auth.Route{URL: to, TLS: settings, Proxy: proxy}, header: header}
	if c.config.Session == SessionPerPrincipal {
		w.pool = &c.connections
	}
	w.pass, err = c.token.Pass(ctx, use, c.config.Auth, w.route)
	return w, err
}

// post is a mcpclient.Post.
func (w *wire) post(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, bool, error) {
	request, err := http.NewRequestWithContext(ctx, method, "", bytes.NewReader(body))
	if err != nil {
		return nil, false, err
	}
	request.URL = new(*w.route.URL) // signing may respell it
	request.Host = w.header.Get("Host")
	request.GetBody = nil
	request.Header = header
	for name, values := range w.header {
		if header[name] == nil {
			header[name] = values
		}
	}
	if err := w.pass.Sign(request, string(body)); err != nil {
		return nil, false, err
	}
	pool := w.pool
	// The request that ends a session may come after the connector has closed.
	if pool == nil || method == http.MethodDelete {
		pool = &httpconn.Connections{}
		defer pool.Close()
		request.Close = true
	}
	response, written, err := pool.Do(w.route, request)
	if err == nil && w.pass.Lapsed(response.StatusCode) {
		w.lapsed.Store(true)
	}
	return response, written, err
}
