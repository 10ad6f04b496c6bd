package mcpconn

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/auth"
	"github.com/remit/remit/internal/memory"
)

// dial opens a session for one call, so that none can have expired at the server.
func (c *mcpConnector) dial(ctx context.Context, use *connector.Use, env connector.Envelope) (*mcp.ClientSession, func(), error) {
	t := &tap{guard: traceWrite}
	w, err := c.newWire(ctx, use, env, t)
	if err != nil {
		return nil, nil, err
	}
	t.transport = &mcp.StreamableClientTransport{
		// The wire puts the real URL in, so that no error of the SDK can quote a credential in it.
		Endpoint: w.url.Scheme + "://" + w.url.Host, MaxRetries: -1, DisableStandaloneSSE: true,
		HTTPClient: &http.Client{Transport: w, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
	}
	session, err := connect(ctx, t)
	if err != nil {
		return nil, nil, fmt.Errorf("connecting: %w", err)
	}
	// Ending a session is one more request, which the call's outcome must not wait for.
	return session, func() { go session.Close() }, nil
}

// replyCopies is how often a reply is held on its way through the SDK.
const replyCopies = 3

// sendingKey marks the one request that carries a tools/call.
type sendingKey struct{}

// traceWrite counts a call as written once it has a connection.
func traceWrite(ctx context.Context, x *exchange, write func(context.Context) error) error {
	if x == nil {
		return write(ctx)
	}
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { x.written.Store(true) }}
	return write(httptrace.WithClientTrace(context.WithValue(ctx, sendingKey{}, x), trace))
}

// wire makes a session's requests, each on a connection of its own in HTTP/1. net/http repeats a
// request only on one that it has reused, or in HTTP/2.
type wire struct {
	url       *url.URL
	header    http.Header
	transport *http.Transport
	tap       *tap
	pass      auth.Pass
}

// requestKey is how a dial finds its request's context, whose deadline net/http does not pass on.
type requestKey struct{}

func (c *mcpConnector) newWire(ctx context.Context, use *connector.Use, env connector.Envelope, t *tap) (*wire, error) {
	to, address, err := use.URL(c.config.URL)
	if err != nil {
		return nil, err
	}
	settings, tlsErr := use.TLS(c.config.TLS)
	proxy, proxyErr := use.Proxy(c.config.Proxy)
	header := http.Header{}
	headerErr := use.Present(ctx, connector.Outgoing{Header: header}, c.config.Headers, connector.BasicAuth{User: to.User})
	connector.DefaultHeader(header, "User-Agent", "remit")
	config, configErr := settings.Config()
	switch err := errors.Join(env.Check(address), tlsErr, proxyErr, headerErr, configErr); {
	case err != nil:
		return nil, err
	case to.Scheme != "https" && (to.Scheme != "http" || settings != connector.TLS{}):
		return nil, errors.New("url: must begin with https://, or with http:// if the target has no tls settings")
	}
	pass, err := c.session.Pass(ctx, use, c.config.Auth, auth.Route{URL: to, TLS: settings, Proxy: proxy})
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{TLSClientConfig: config, DisableKeepAlives: true, DialContext: timelyDialer{proxy}.dial}
	return &wire{url: to, header: header, tap: t, pass: pass, transport: transport}, nil
}

func (w *wire) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(context.WithValue(r.Context(), requestKey{}, r.Context()))
	r.URL = new(*w.url) // signing may respell it
	r.Host = w.header.Get("Host")
	r.GetBody = nil
	for name, values := range w.header {
		if r.Header[name] == nil {
			r.Header[name] = values
		}
	}
	if revision := w.tap.revision.Load(); revision != nil {
		r.Header.Set("Mcp-Protocol-Version", *revision)
	}
	if err := w.sign(r); err != nil {
		return nil, err
	}
	response, err := w.transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	notePushback(r.Context(), response, w.pass.Lapsed(response.StatusCode))
	if x, ok := r.Context().Value(sendingKey{}).(*exchange); ok && r.Method == http.MethodPost {
		x.status.Store(int32(response.StatusCode))
	}
	limited := http.MaxBytesReader(nil, response.Body, connector.MaxReplyBytes)
	response.Body = struct {
		io.Reader
		io.Closer
	}{memory.Metered(r.Context(), limited, connector.MaxReplyBytes, replyCopies), limited}
	return response, nil
}

func (w *wire) sign(r *http.Request) error {
	if r.Body == nil {
		return w.pass.Sign(r, "")
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return w.pass.Sign(r, string(body))
}

type timelyDialer struct{ proxy connector.Proxy }

func (d timelyDialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	request := ctx.Value(requestKey{}).(context.Context)
	conn, err := d.proxy.Dial(request, network, address)
	if err != nil {
		return nil, err
	}
	return timely{Conn: conn, request: request}, nil
}

// timely writes nothing once its request's time is up.
type timely struct {
	net.Conn
	request context.Context
}

func (t timely) Write(p []byte) (int, error) {
	if err := connector.Expired(t.request); err != nil {
		return 0, err
	}
	return t.Conn.Write(p)
}
