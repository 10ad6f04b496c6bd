package identity

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	discoveryPath = "/.well-known/openid-configuration"
	maxDocument   = 1 << 20
	// providerTimeout bounds one request to a provider.
	providerTimeout = 10 * time.Second
)

// providerClient follows no redirect, since one could lead to an address that nothing has checked.
var providerClient = &http.Client{
	Timeout:       providerTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// discovery is what a provider publishes about itself.
type discovery struct {
	Issuer        string   `json:"issuer"`
	Keys          string   `json:"jwks_uri"`
	Authorization string   `json:"authorization_endpoint"`
	Token         string   `json:"token_endpoint"`
	Device        string   `json:"device_authorization_endpoint"`
	Revocation    string   `json:"revocation_endpoint"`
	Scopes        []string `json:"scopes_supported"`
}

func discover(ctx context.Context, issuerURL string) (discovery, error) {
	if err := CheckURL(issuerURL); err != nil {
		return discovery{}, fmt.Errorf("the issuer %q: %w", issuerURL, err)
	}
	d, err := getJSON[discovery](ctx, strings.TrimSuffix(issuerURL, "/")+discoveryPath)
	if err != nil {
		return d, err
	}
	if d.Issuer != issuerURL {
		return d, fmt.Errorf("the provider at %s calls itself %.256q; the issuer's url must be exactly that", issuerURL, d.Issuer)
	}
	local := strings.HasPrefix(issuerURL, "http:")
	for _, endpoint := range []string{d.Keys, d.Authorization, d.Token, d.Device, d.Revocation} {
		u, err := url.Parse(endpoint)
		if safe := err == nil && (u.Scheme == "https" || local && onLoopback(u)); endpoint != "" && !safe {
			return d, fmt.Errorf("the provider at %s has the endpoint %.256q, which is not https", issuerURL, endpoint)
		}
	}
	return d, nil
}

func getJSON[T any](ctx context.Context, address string) (document T, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return document, err
	}
	resp, err := providerClient.Do(req)
	if err != nil {
		return document, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return document, fmt.Errorf("%s answered with status %d", address, resp.StatusCode)
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxDocument)).Decode(&document); err != nil {
		return document, fmt.Errorf("reading %s as JSON of at most %d bytes: %w", address, maxDocument, err)
	}
	return document, nil
}
