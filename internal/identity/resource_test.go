package identity

import (
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/authority"
)

const (
	publicURL = "https://remit.example.com"
	endpoint  = publicURL + "/mcp"
)

func TestWhichIssuersAnMCPClientIsSentTo(t *testing.T) {
	people := Issuer{Name: "a", URL: "https://people.example", Audience: "remit", ClientID: "remit", Subject: "email", Scopes: []string{"offline_access", "groups", "openid"}}
	clients := Issuer{Name: "b", URL: "https://clients.example", Audience: endpoint, Kind: authority.Agent}
	scoped := Issuer{Name: "c", URL: "https://scoped.example", Audience: "an-app", MCPScopes: []string{"use", "offline_access"}}
	robots := Issuer{Name: "d", URL: "https://robots.example", Audience: endpoint, Kind: authority.Service}
	beside := Issuer{Name: "e", URL: people.URL, Audience: endpoint, Kind: authority.Agent}
	unfit := []Issuer{
		{Name: "cluster", URL: "https://kubernetes.example", Audience: "remit"},
		{Name: "elsewhere", URL: "https://other.example", Audience: "https://other.example/mcp"},
		{Name: "github", URL: "https://token.actions.githubusercontent.com", Audience: endpoint},
		{Name: "google", URL: "https://accounts.google.com", Audience: "app", ClientID: "app", MCPScopes: []string{"email"}},
	}
	for name, c := range map[string]struct {
		issuers   []Issuer
		providers []string
		scopes    string
	}{
		"people":                {[]Issuer{people}, []string{people.URL}, "email groups openid"},
		"the audience is first": {[]Issuer{people, clients}, []string{clients.URL, people.URL}, "openid"},
		"scopes come before it": {[]Issuer{people, clients, scoped}, []string{scoped.URL, clients.URL, people.URL}, "use offline_access"},
		"equals go by name":     {[]Issuer{robots, clients}, []string{clients.URL, robots.URL}, "openid"},
		"services":              {[]Issuer{robots}, []string{robots.URL}, ""},
		"one provider twice":    {[]Issuer{people, beside}, []string{people.URL}, "openid"},
	} {
		got, err := MCPResource(slices.Concat(unfit, c.issuers), publicURL, "")
		if err != nil || !slices.Equal(got.Providers, c.providers) || strings.Join(got.Scopes, " ") != c.scopes {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	if _, err := MCPResource(unfit, publicURL, ""); err == nil || !strings.Contains(err.Error(), "with the audience "+endpoint) {
		t.Errorf("with no issuer that fits: %v", err)
	}
}

func TestTheMCPEndpointsAddressIsTheOperatorsWord(t *testing.T) {
	issuers := []Issuer{
		{Name: "people", URL: "https://login.example", Audience: "remit", ClientID: "remit"},
		{Name: "pathless", URL: "https://login.example", Audience: "/mcp"},
		{Name: "plain", URL: "https://login.example", Audience: "http://plain.example/mcp"},
		{Name: "clients", URL: "https://login.example", Audience: endpoint},
	}
	for _, c := range []struct{ public, host, base string }{
		{publicURL, "evil.example", publicURL},
		{"HTTPS://Remit.Example.com/", "", publicURL},
		{"https://user:secret@remit.example.com?a#b", "", publicURL},
		{`https://example.com:8443/a "b"/`, "", "https://example.com:8443/a%20%22b%22"},
		{"", "REMIT.example.com", publicURL},
		{"", "evil.example", ""},
		{"", "remit.example.com.evil.example", ""},
		{"", "remit.example.com:444", ""},
		{"", "plain.example", ""},
		{"", "", ""},
	} {
		got, err := MCPResource(issuers, c.public, c.host)
		if c.base == "" {
			if err == nil || !strings.Contains(err.Error(), "--public-url") {
				t.Errorf("%+v: got %+v, %v", c, got, err)
			}
		} else if got.URL != c.base+"/mcp" || got.MetadataURL != c.base+"/.well-known/oauth-protected-resource/mcp" {
			t.Errorf("%+v: got %+v, %v", c, got, err)
		}
	}
}
