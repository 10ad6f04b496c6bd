// Package auth signs in to targets that take more than a fixed header: with OAuth2 client credentials, as a
// GitHub App, or with AWS signature version 4.
//
// Before it writes anything, a connector asks its [Session] for a [Pass]. So a credential that cannot be
// had means that the request was never sent. Tokens stay in memory, and are redacted like any credential.
package auth

import (
	"context"
	"errors"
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

// CheckBounds reports an issuer that is out of bounds. target is the target's URL as a bundle gives it.
// c may be nil.
func (c *Config) CheckBounds(b *connector.Bounds, at connector.Place, target string) {
	if c == nil {
		return
	}
	if c.OAuth2 != nil {
		b.CheckURL(at.At("oauth2").At("token_url"), c.OAuth2.TokenURL)
	}
	if base, ok := connector.WrittenURL(target); ok && c.GitHubApp != nil && connector.IsWritten(base.Path) {
		b.CheckURL(at.At("github_app"), gitHubTokenURL(base, c.GitHubApp.InstallationID))
	}
}

// AllowWay refuses a team's target whose proxy or issuer is out of bounds, so that a proposal learns of it
// before any call. It dials nothing, and c may be nil.
func (c *Config) AllowWay(use *connector.Use, target *url.URL, proxy connector.Proxy) error {
	if use.Bounds() == nil {
		return nil
	}
	_, err := use.Proxy(proxy)
	if err == nil {
		_, err = c.source(use, Route{URL: target})
	}
	// Any other failure, such as a secret that is not there yet, may have passed by the time of the call.
	if errors.Is(err, connector.ErrOutOfBounds) {
		return use.Error(err)
	}
	return nil
}

// source is zero if no token is needed.
func (c *Config) source(use *connector.Use, route Route) (source, error) {
	switch {
	case c == nil:
	case c.OAuth2 != nil:
		return c.OAuth2.source(use, route)
	case c.GitHubApp != nil:
		return c.GitHubApp.source(use, route)
	}
	return source{}, nil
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
	switch {
	case config == nil:
		return Pass{}, nil
	case config.AWS != nil:
		return config.AWS.pass(use)
	}
	from, err := config.source(use, route)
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
