package httpconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/propagation"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/auth"
	"github.com/remit/remit/internal/telemetry"
)

func (c *httpConnector) base(use *connector.Use) (*url.URL, string, error) {
	base, address, err := use.URL(c.config.URL)
	if err == nil && (base.Scheme != "http" && base.Scheme != "https" || base.Hostname() == "") {
		return nil, "", errors.New("url: must begin with http:// or https:// and a host")
	}
	return base, address, err
}

// route reads where the target is now, and the way there.
func (c *httpConnector) route(use *connector.Use, env connector.Envelope) (auth.Route, error) {
	base, address, err := c.base(use)
	if err != nil {
		return auth.Route{}, err
	}
	if err := env.Check(address); err != nil {
		return auth.Route{}, err
	}
	settings, tlsErr := use.TLS(c.config.TLS)
	proxy, proxyErr := use.Proxy(c.config.Proxy)
	if base.Scheme == "http" && settings != (connector.TLS{}) {
		tlsErr = errors.New("the target has tls settings, but its url is not https")
	}
	return auth.Route{URL: base, TLS: settings, Proxy: proxy}, errors.Join(tlsErr, proxyErr)
}

// build adds the target's address and credentials to a request. header wins over the target's headers.
func (c *httpConnector) build(ctx context.Context, use *connector.Use, base *url.URL, env connector.Envelope, req *Request, header http.Header, absoluteOK bool) (*http.Request, error) {
	path := req.Path
	if rest, found := strings.CutPrefix(path, strings.TrimRight(base.EscapedPath(), "/")+"/"); found && req.MayHaveBase {
		path = "/" + rest
	}
	request, err := http.NewRequestWithContext(ctx, req.Method, "", strings.NewReader(req.payload()))
	if err == nil {
		request.URL, err = locate(base, path, absoluteOK)
	}
	if err == nil && req.ExactQuery {
		err = checkNoneReplaced(path, base)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", connector.ErrBadRequest, err)
	}
	if req.ContentType != "" {
		header.Set("Content-Type", req.ContentType)
	}
	telemetry.Propagator().Inject(ctx, propagation.HeaderCarrier(header))
	outgoing := connector.Outgoing{Header: header, IntentID: env.IntentID, Body: req.payload()}
	err = use.Present(ctx, outgoing, webhookSecret(c.config.WebhookSecret), connector.BasicAuth{User: base.User}, c.config.Headers)
	if err != nil {
		return nil, err
	}
	for name, values := range req.Headers {
		if header[name] == nil {
			header[name] = values
		}
	}
	connector.DefaultHeader(header, "Accept", "application/json, */*;q=0.1")
	connector.DefaultHeader(header, "User-Agent", "remit")
	request.Header = header
	request.Host = header.Get("Host")
	return request, use.Bounds().AllowRequest(request.URL, header)
}

// locate gives the URL of a path on the target.
func locate(base *url.URL, path string, absoluteOK bool) (*url.URL, error) {
	if strings.ContainsAny(path, " #") {
		return nil, errors.New("its path holds a space or # that is not escaped")
	}
	basePath := strings.TrimRight(base.EscapedPath(), "/")
	if path != "" && path[0] != '/' && path[0] != '?' {
		if !absoluteOK {
			return nil, errors.New("its path does not begin with /")
		}
		var err error
		path, err = relativeTo(base, basePath, path)
		if err != nil {
			return nil, err
		}
	}
	if path == "" || path[0] == '?' {
		basePath = cmp.Or(base.EscapedPath(), "/")
	}
	u, err := url.ParseRequestURI(basePath + path)
	if err != nil {
		return nil, errors.New("its path is not escaped correctly")
	}
	if connector.HasDotSegment(u.Path) {
		return nil, errors.New("its path has a . or .. segment")
	}
	u.Scheme = base.Scheme
	u.Host = base.Host
	u.RawQuery = mergeQuery(u.RawQuery, base)
	return u, nil
}

// relativeTo turns an absolute URL that a target gave us back into a path on it.
func relativeTo(base *url.URL, basePath, absolute string) (string, error) {
	u, err := url.Parse(absolute)
	if err == nil && u.Scheme == base.Scheme && connector.HostPort(u) == connector.HostPort(base) && u.User == nil {
		if rest, ok := strings.CutPrefix(u.RequestURI(), basePath); ok && (rest == "" || rest[0] == '/' || rest[0] == '?') {
			return rest, nil
		}
	}
	return "", errors.New("its URL does not lie on the target: scheme, host, port and base path must be the target's")
}

func checkNoneReplaced(path string, base *url.URL) error {
	_, query, _ := strings.Cut(path, "?")
	given, _ := url.ParseQuery(query) // what it cannot read has no name to clash with
	for name := range base.Query() {
		if given.Has(name) {
			return fmt.Errorf("its query gives %q, which the target's url sets", name)
		}
	}
	return nil
}

// mergeQuery adds the target's own parameters, which a request cannot override.
func mergeQuery(query string, base *url.URL) string {
	if base.RawQuery == "" {
		return query
	}
	own := base.Query()
	pairs := slices.DeleteFunc(strings.Split(query, "&"), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		name, _ = url.QueryUnescape(name)
		return pair == "" || own.Has(name)
	})
	return strings.Join(append(pairs, base.RawQuery), "&")
}
