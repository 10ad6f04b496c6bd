package bundle

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/remit/remit/internal/connector"
)

const (
	defaultTimeout = 10 * time.Second
	maxTimeout     = 10 * time.Minute
)

type targetSpec struct {
	Timeout  time.Duration `yaml:"timeout"`
	Rate     string        `yaml:"rate"`
	HTTP     *httpSpec     `yaml:"http"`
	Postgres *postgresSpec `yaml:"postgres"`
	GRPC     *grpcSpec     `yaml:"grpc"`
	MCP      *mcpSpec      `yaml:"mcp"`
}

type httpSpec struct {
	URL                 string            `yaml:"url,required"`
	Headers             map[string]string `yaml:"headers"`
	IdempotencyHeader   string            `yaml:"idempotency_header"`
	QuoteIdempotencyKey bool              `yaml:"quote_idempotency_key"`
	AttemptHeader       string            `yaml:"attempt_header"`
	WebhookSecret       string            `yaml:"webhook_secret"`
	TLS                 tlsSpec           `yaml:"tls"`
}

type postgresSpec struct {
	URL         string `yaml:"url,required"`
	MarkerTable string `yaml:"marker_table"`
}

type grpcSpec struct {
	Address   string            `yaml:"address,required"`
	Metadata  map[string]string `yaml:"metadata"`
	Plaintext bool              `yaml:"plaintext"`
	TLS       tlsSpec           `yaml:"tls"`
}

type tlsSpec struct {
	CA   string `yaml:"ca"`
	Cert string `yaml:"cert"`
	Key  string `yaml:"key"`
}

func (l *loader) targets(declarations []*node) {
	for _, n := range declarations {
		spec := decode[targetSpec](l, n)
		n.walk(l.checkSubstitutions)
		target := connector.Target{Name: n.name, Timeout: cmp.Or(spec.Timeout, defaultTimeout)}
		if target.Timeout > maxTimeout {
			l.errorf(n.at("timeout"), "it may be at most %s; for longer work, have the target answer that it is processing", maxTimeout)
		}
		target.Rate = l.rate(n, spec.Rate)
		kinds := slices.DeleteFunc([]string{"http", "postgres", "grpc", "mcp"}, func(kind string) bool { return n.child(kind) == nil })
		switch {
		case len(kinds) != 1:
			l.errorf(n, "a target has exactly one of http, postgres, grpc and mcp")
		case spec.HTTP != nil:
			target.HTTP = l.httpTarget(n.at("http"), *spec.HTTP)
		case spec.Postgres != nil:
			target.Postgres = l.postgresTarget(n.at("postgres"), *spec.Postgres)
		case spec.GRPC != nil:
			target.GRPC = l.grpcTarget(n.at("grpc"), *spec.GRPC)
		case spec.MCP != nil:
			target.MCP = l.mcpTarget(n.at("mcp"), *spec.MCP)
		}
		l.bundle.Targets[n.name] = target
	}
}

func (l *loader) rate(target *node, text string) connector.Rate {
	if target.child("rate") == nil {
		return connector.Rate{}
	}
	rate, err := connector.ParseRate(text)
	if err != nil {
		l.errorf(target.at("rate"), "%v", err)
	}
	return rate
}

// shellVariable is $NAME where a word begins.
var shellVariable = regexp.MustCompile(`(^|[\s:/@=])\$[A-Z][A-Z0-9_]+\b`)

func (l *loader) checkSubstitutions(n *node) {
	switch rest := substitution.ReplaceAllString(n.text, "x"); {
	case strings.Contains(rest, "${"):
		l.unreadable(n, "write ${NAME} or ${file:PATH}; there is no other form")
	case shellVariable.MatchString(rest):
		l.objectf(n, "$NAME would be sent as it stands; to read a variable, write ${NAME}")
	}
}

func (l *loader) httpTarget(n *node, spec httpSpec) *connector.HTTPTarget {
	// A URL with a substitution is known only on the server, which checks it then.
	if !substitution.MatchString(spec.URL) {
		l.checkURL(n, spec)
	}
	seen := map[string]bool{}
	header := func(at *node, name string) {
		if !httpguts.ValidHeaderFieldName(name) {
			l.errorf(at, "%q is not a header's name", name)
		} else if seen[strings.ToLower(name)] {
			l.errorf(at, "the header %s is set twice", name)
		}
		seen[strings.ToLower(name)] = true
	}
	if headers := n.child("headers"); headers != nil {
		for _, child := range headers.children {
			if header(child, child.name); !httpguts.ValidHeaderFieldValue(child.text) {
				l.errorf(child, "a header's value is one line of text")
			}
		}
	}
	if spec.IdempotencyHeader != "" {
		header(n.at("idempotency_header"), spec.IdempotencyHeader)
	} else if spec.QuoteIdempotencyKey {
		l.errorf(n.at("quote_idempotency_key"), "this works only with idempotency_header")
	}
	if spec.AttemptHeader != "" {
		header(n.at("attempt_header"), spec.AttemptHeader)
	}
	return &connector.HTTPTarget{
		URL: spec.URL, Headers: spec.Headers, IdempotencyHeader: spec.IdempotencyHeader,
		QuoteIdempotencyKey: spec.QuoteIdempotencyKey, AttemptHeader: spec.AttemptHeader,
		WebhookSecret: spec.WebhookSecret, TLS: l.tls(n.at("tls"), spec.TLS),
	}
}

func (l *loader) checkURL(n *node, spec httpSpec) {
	address, err := url.Parse(spec.URL)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" || strings.ContainsAny(spec.URL, "?#") {
		l.errorf(n.at("url"), "expected http:// or https://, a host and perhaps a path, with no query")
	} else if address.Scheme == "http" && spec.TLS != (tlsSpec{}) {
		l.errorf(n.at("tls"), "tls has no effect on an http:// url; use https://")
	}
}

var tableName = regexp.MustCompile(`^([A-Za-z_]\w{0,62}\.)?[A-Za-z_]\w{0,62}$`)

func (l *loader) postgresTarget(n *node, spec postgresSpec) *connector.PostgresTarget {
	if spec.MarkerTable != "" && !tableName.MatchString(spec.MarkerTable) {
		l.errorf(n.at("marker_table"), "expected TABLE or SCHEMA.TABLE, in letters, digits and _")
	}
	return &connector.PostgresTarget{URL: spec.URL, MarkerTable: spec.MarkerTable}
}

func (l *loader) grpcTarget(n *node, spec grpcSpec) *connector.GRPCTarget {
	if spec.Plaintext && spec.TLS != (tlsSpec{}) {
		l.errorf(n.at("plaintext"), "give plaintext or tls, not both")
	}
	return &connector.GRPCTarget{Address: spec.Address, Metadata: spec.Metadata, Plaintext: spec.Plaintext, TLS: l.tls(n.at("tls"), spec.TLS)}
}

func (l *loader) tls(n *node, spec tlsSpec) connector.TLS {
	if (spec.Cert == "") != (spec.Key == "") {
		l.errorf(n, "cert and key come together")
	}
	for key, pem := range map[string]string{"ca": spec.CA, "cert": spec.Cert, "key": spec.Key} {
		if pem != "" && !substitution.MatchString(pem) && !strings.Contains(pem, "-----BEGIN ") {
			l.errorf(n.at(key), "expected PEM text; to read it from a file, write ${file:PATH}")
		}
	}
	return connector.TLS(spec)
}
