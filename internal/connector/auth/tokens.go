package auth

import (
	"context"
	"crypto/x509"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/safely"
)

const (
	fetchTimeout = 30 * time.Second
	// A token is renewed this long before it expires, or halfway through a shorter life.
	renewAhead    = time.Minute
	maxReplyBytes = 1 << 20
)

// source is where tokens come from.
type source struct {
	// settings differs whenever a secret has changed, and so the token may be another client's.
	settings string
	// fetch gives the zero time if the issuer does not say when the token expires.
	fetch func(context.Context) (value string, expires time.Time, err error)
}

// token is one fetch, which any number of calls wait for. Its other fields are set once ready is closed.
type token struct {
	settings string
	ready    chan struct{}

	value   string
	renewAt time.Time
	err     error
}

// usable reports whether a call should use this token, or wait for it.
func (t *token) usable(settings string) bool {
	if t == nil || t.settings != settings {
		return false
	}
	select {
	case <-t.ready:
		return t.err == nil && (t.renewAt.IsZero() || time.Now().Before(t.renewAt))
	default:
		return true
	}
}

type tokens struct {
	mu     sync.Mutex
	latest *token
	// issued holds the last few tokens. One that has been replaced may still be valid, and a target may quote it.
	issued []string
}

const maxRemembered = 8

// remember adds a token to those that must be redacted, and returns them all.
func (ts *tokens) remember(value string) []string {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if !slices.Contains(ts.issued, value) {
		ts.issued = append([]string{value}, ts.issued[:min(len(ts.issued), maxRemembered-1)]...)
	}
	return ts.issued
}

func (ts *tokens) get(ctx context.Context, from source) (*token, error) {
	ts.mu.Lock()
	if !ts.latest.usable(from.settings) {
		ts.latest = &token{settings: from.settings, ready: make(chan struct{})}
		go ts.latest.fill(from)
	}
	t := ts.latest
	ts.mu.Unlock()
	select {
	case <-t.ready:
		return t, t.err
	case <-ctx.Done():
		return nil, errors.New("the issuer did not answer in time")
	}
}

// fill has a context of its own, since the call that began it may give up while others still wait.
func (t *token) fill(from source) {
	defer close(t.ready)
	ctx, cancel := context.WithTimeout(context.Background(), fetchTimeout)
	defer cancel()
	var expires time.Time
	t.err = safely.Do(func() (err error) {
		t.value, expires, err = from.fetch(ctx)
		return err
	})
	if t.err == nil && (t.value == "" || !httpguts.ValidHeaderFieldValue(t.value)) {
		t.err = errors.New("the issuer's answer holds no token")
	}
	if !expires.IsZero() {
		t.renewAt = expires.Add(-min(renewAhead, time.Until(expires)/2))
	}
}

// discard leaves a newer token alone, so that many calls which met a 401 cause one renewal.
func (ts *tokens) discard(t *token) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.latest == t {
		ts.latest = nil
	}
}

// transport reaches an issuer as the target is reached.
func (r Route) transport(issuer *url.URL, bounds *connector.Bounds) (http.RoundTripper, error) {
	config, err := r.TLS.Config()
	if err != nil {
		return nil, err
	}
	if r.TLS.CA != "" && issuer.Hostname() != r.URL.Hostname() {
		// A private target may well have a public issuer.
		config.RootCAs, err = x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		config.RootCAs.AppendCertsFromPEM([]byte(r.TLS.CA))
	}
	return bounded{&http.Transport{TLSClientConfig: config, DialContext: r.Proxy.Dial, DisableKeepAlives: true}, bounds}, nil
}

// bounded holds a library to the team's bounds, whatever it asks for, and limits each reply.
type bounded struct {
	http.RoundTripper
	bounds *connector.Bounds
}

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	if err := b.bounds.AllowRequest(request.URL, request.Header); err != nil {
		return nil, err
	}
	response, err := b.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReplyBytes)
	}
	return response, err
}

// refusedBy words an issuer's refusal without its body, which may quote a secret. A 429 is load, like a target's.
func refusedBy(issuer *http.Response, detail string) error {
	return &connector.ReplyError{Reply: intent.Reply{
		Busy:       issuer.StatusCode == http.StatusTooManyRequests,
		RetryAfter: connector.RetryAfter(issuer.Header, time.Now()),
		Message:    "the issuer answered " + strconv.Itoa(issuer.StatusCode) + " " + http.StatusText(issuer.StatusCode) + detail,
	}}
}
