// Package auth signs in to targets that take more than a fixed header: with OAuth2 client credentials, as a
// GitHub App, or with AWS signature version 4.
//
// Before it writes anything, a connector asks its [Session] for a [Pass]. So a credential that cannot be
// had means that the request was never sent. Tokens stay in memory, and are redacted like any credential.
package auth

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/remit/remit/internal/connector"
)

// Config is a target's auth key. Exactly one field is set.
type Config struct {
	OAuth2    *OAuth2    `yaml:"oauth2"`
	AWS       *AWS       `yaml:"aws"`
	GitHubApp *GitHubApp `yaml:"github_app"`
}

// Check reports what is wrong with the keys as a bundle gives them.
func (c *Config) Check(at connector.Place) {
	given := 0
	if c.OAuth2 != nil {
		given++
		c.OAuth2.check(at.At("oauth2"))
	}
	if c.AWS != nil {
		given++
	}
	if c.GitHubApp != nil {
		given++
		c.GitHubApp.check(at.At("github_app"))
	}
	if given != 1 {
		at.Errorf("give exactly one of oauth2, aws and github_app")
	}
}

// Route is the way to a target, after substitution. Tokens are fetched along it too.
type Route struct {
	URL   *url.URL
	TLS   connector.TLS
	Proxy connector.Proxy
}

// Pass signs the requests of one call. It is safe for concurrent use, and the zero value adds nothing.
type Pass struct {
	sign func(request *http.Request, body string) error
	// discard is nil if there is nothing to renew.
	discard func()
}

// Sign must come after every other change to the request.
func (p Pass) Sign(request *http.Request, body string) error {
	if p.sign == nil {
		return nil
	}
	return p.sign(request, body)
}

// Lapsed takes the status of an answer. It reports whether the target turned down a token that can be
// renewed, in which case the next call gets a new one.
func (p Pass) Lapsed(status int) bool {
	if status != http.StatusUnauthorized || p.discard == nil {
		return false
	}
	p.discard()
	return true
}

// Session holds a connector's token. The zero value is ready, and it is safe for concurrent use.
type Session struct{ tokens tokens }

// Pass reads the secrets, and fetches a token if there is none that will outlast a call. config may be nil.
func (s *Session) Pass(ctx context.Context, use *connector.Use, config *Config, route Route) (Pass, error) {
	var from source
	var err error
	switch {
	case config == nil:
		return Pass{}, nil
	case config.AWS != nil:
		return config.AWS.pass(use)
	case config.OAuth2 != nil:
		from, err = config.OAuth2.source(use, route)
	default:
		from, err = config.GitHubApp.source(use, route)
	}
	if err != nil {
		return Pass{}, fmt.Errorf("auth: %w", err)
	}
	t, err := s.tokens.get(ctx, from)
	if err != nil {
		return Pass{}, fmt.Errorf("getting a token: %w", err)
	}
	for _, value := range s.tokens.remember(t.value) {
		use.Hide(value)
	}
	sign := func(request *http.Request, _ string) error {
		request.Header.Set("Authorization", "Bearer "+t.value)
		return nil
	}
	return Pass{sign: sign, discard: func() { s.tokens.discard(t) }}, nil
}

// reader expands several keys, and keeps the first error.
type reader struct {
	use *connector.Use
	err error
}

// public reads a value that may rightly turn up in the target's records, such as a region.
func (r *reader) public(key, text string) string {
	value, err := r.use.Public(text)
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("%s: %w", key, err)
	}
	return strings.TrimSpace(value)
}

func (r *reader) secret(key, text string) string {
	value := r.public(key, text)
	r.use.Hide(value)
	return value
}

func checkPEM(at connector.Place, text string) {
	if text != "" && !connector.Substitution.MatchString(text) {
		at.Errorf("expected ${file:PATH} or ${NAME}, which holds the key as PEM text")
	}
}
