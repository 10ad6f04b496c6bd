package httpconn

import (
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/auth"
	"github.com/remit/remit/policy"
)

// Target is the kind of target that speaks HTTP.
type Target struct {
	URL     string            `yaml:"url,required"`
	Headers connector.Headers `yaml:"headers"`
	// IdempotencyHeader carries the intent's id, in quotes if QuoteIdempotencyKey is set.
	IdempotencyHeader   string `yaml:"idempotency_header"`
	QuoteIdempotencyKey bool   `yaml:"quote_idempotency_key"`
	// AttemptHeader carries the attempt's number, which a fence needs.
	AttemptHeader string `yaml:"attempt_header"`
	// WebhookSecret signs every request as Standard Webhooks says.
	WebhookSecret string          `yaml:"webhook_secret"`
	TLS           connector.TLS   `yaml:"tls"`
	Auth          *auth.Config    `yaml:"auth"`
	Proxy         connector.Proxy `yaml:"proxy"`
}

// Traits implements connector.Kind.
func (*Target) Traits() connector.Traits {
	return connector.Traits{
		BundleKey: "http",
		PinnedKey: "http",
		Noun:      "an HTTP target",
		Webhooks:  true,
		Next:      policy.KindString | policy.KindObject,
		Poll:      pollRequest,
	}
}

// NewKeys implements connector.Kind.
func (t *Target) NewKeys() connector.Keys { return &keys{target: t} }

// NewRequest implements connector.Kind.
func (*Target) NewRequest() connector.Request { return new(Request) }

// Connect implements connector.Kind.
func (t *Target) Connect(target connector.Target, secrets connector.Secrets) connector.Connector {
	return &httpConnector{target: target, config: t, secrets: secrets}
}

// Check implements connector.Kind.
func (t *Target) Check(at connector.Place) {
	// A URL with a substitution is known only on the server, which checks it then.
	if !connector.Substitution.MatchString(t.URL) {
		t.checkURL(at)
	}
	t.checkHeaders(at)
	t.TLS.Check(at.At("tls"))
	t.Proxy.Check(at.At("proxy"))
	if t.Auth != nil {
		t.Auth.Check(at.At("auth"))
	}
}

// CheckBounds implements connector.Bounded.
func (t *Target) CheckBounds(b *connector.Bounds, at connector.Place) {
	b.CheckURL(at.At("url"), t.URL)
	b.CheckURL(at.At("proxy"), string(t.Proxy))
	b.CheckHeaders(at, "headers")
	if err := b.AllowHeader(t.IdempotencyHeader); err != nil {
		at.At("idempotency_header").Errorf("%v", err)
	}
	if err := b.AllowHeader(t.AttemptHeader); err != nil {
		at.At("attempt_header").Errorf("%v", err)
	}
	t.Auth.CheckBounds(b, at.At("auth"), t.URL)
}

func (t *Target) checkURL(at connector.Place) {
	address, err := url.Parse(t.URL)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" || strings.ContainsAny(t.URL, "?#") {
		at.At("url").Errorf("expected http:// or https://, a host and perhaps a path, with no query")
	} else if address.Scheme == "http" && t.TLS != (connector.TLS{}) {
		at.At("tls").Errorf("tls has no effect on an http:// url; use https://")
	}
}

func (t *Target) checkHeaders(at connector.Place) {
	seen := map[string]bool{}
	checkName := func(at connector.Place, name string) {
		if !httpguts.ValidHeaderFieldName(name) {
			at.Errorf("%q is not a header's name", name)
		} else if seen[strings.ToLower(name)] {
			at.Errorf("the header %s is set twice", name)
		}
		seen[strings.ToLower(name)] = true
	}
	for _, header := range at.Entries("headers") {
		checkName(header, header.Name)
		if t.Auth != nil && strings.EqualFold(header.Name, "Authorization") {
			header.Errorf("auth sets this header; remove one of the two")
		}
		if !httpguts.ValidHeaderFieldValue(header.Text) {
			header.Errorf("a header's value is one line of text")
		}
	}
	if t.IdempotencyHeader != "" {
		checkName(at.At("idempotency_header"), t.IdempotencyHeader)
	} else if t.QuoteIdempotencyKey {
		at.At("quote_idempotency_key").Errorf("this works only with idempotency_header")
	}
	if t.AttemptHeader != "" {
		checkName(at.At("attempt_header"), t.AttemptHeader)
	}
}

// Review refuses to dedupe by, look for or fence what the target is never told.
func (t *Target) Review(report connector.Report, p connector.Promises) {
	if p.Dedupe && t.IdempotencyHeader == "" {
		report.Errorf("recovery.dedupe", "the target is sent no key to dedupe by; give target %s an idempotency_header", p.Target)
	}
	if p.Fence && t.AttemptHeader == "" {
		report.Errorf("recovery.fence", "the target cannot tell one attempt from the next; give target %s an attempt_header", p.Target)
	}
	// A fence is sent no idempotency key.
	if p.FenceLacksID {
		report.Errorf("recovery.fence", "the fence does not say which intent it is for; use intent_id in it")
	}
	if t.IdempotencyHeader != "" || !p.CallLacksID {
		return
	}
	const reason = "the call never sends intent_id, so the target cannot know it; send it in the call, or give the target an idempotency_header"
	if p.Fence {
		report.Errorf("recovery.fence", reason)
	}
	if p.ReadbackNeedsID {
		report.Errorf("readback", reason)
	}
}
