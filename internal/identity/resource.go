package identity

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/authority"
)

const (
	mcpPath = "/mcp"
	// MetadataPath is where RFC 9728 puts the description of a resource, before the resource's own path.
	MetadataPath = "/.well-known/oauth-protected-resource"
)

// Resource tells an MCP client where to get a token, and what to ask for. It changes nothing about
// which tokens are accepted.
type Resource struct {
	// URL is the endpoint's. A client sends it to the provider as the parameter resource.
	URL string
	// MetadataURL is where a client can read this description.
	MetadataURL string
	// Providers holds the issuers' URLs. Clients take the first.
	Providers []string
	// Scopes are those of the first provider, since a description has room for only one list.
	Scopes []string
}

// MCPResource describes the MCP endpoint, or says why no client can sign in to it.
//
// Anyone can choose a request's host, so it never becomes part of the answer. Without a public URL,
// it only picks among the addresses that the issuers have as their audiences.
func MCPResource(issuers []Issuer, publicURL, host string) (Resource, error) {
	base := cmp.Or(publicURL, baseOfAudience(issuers, host))
	parsed, err := url.Parse(base)
	if base == "" || err != nil {
		return Resource{}, errors.New("signing in needs the server's address; an operator must set --public-url")
	}
	base = parsed.Scheme + "://" + strings.ToLower(parsed.Host) + strings.TrimRight(parsed.EscapedPath(), "/")
	resource := Resource{URL: base + mcpPath, MetadataURL: base + MetadataPath + mcpPath}

	offered := offeredTo(resource.URL, issuers)
	if len(offered) == 0 {
		return Resource{}, errors.New("the active bundle has no issuer for MCP clients; an operator must add one with the audience " + resource.URL)
	}
	for _, i := range offered {
		if !slices.Contains(resource.Providers, i.URL) {
			resource.Providers = append(resource.Providers, i.URL)
		}
	}
	resource.Scopes = offered[0].scopesForMCP()
	return resource, nil
}

// baseOfAudience finds an audience that is the MCP endpoint at this host, and gives it without that path.
func baseOfAudience(issuers []Issuer, host string) string {
	for _, i := range issuers {
		base, isEndpoint := strings.CutSuffix(i.Audience, mcpPath)
		parsed, err := url.Parse(base)
		if isEndpoint && err == nil && CheckURL(base) == nil && strings.EqualFold(parsed.Host, host) {
			return base
		}
	}
	return ""
}

// fitness says how surely an issuer's tokens will suit an MCP client. Less is better.
type fitness int

const (
	chosenByScopes fitness = iota
	madeForEndpoint
	// signsPeopleIn works if the provider gives its access tokens the issuer's audience.
	signsPeopleIn
	unfit
)

func (i Issuer) fitness(endpoint string) fitness {
	switch {
	case i.whyNotForMCP() != "":
		return unfit
	case len(i.MCPScopes) > 0:
		return chosenByScopes
	case i.Audience == endpoint:
		return madeForEndpoint
	case i.ClientID != "":
		return signsPeopleIn
	}
	return unfit
}

// offeredTo lists the issuers at which a client of the endpoint can sign in, the best first.
func offeredTo(endpoint string, issuers []Issuer) []Issuer {
	offered := slices.DeleteFunc(slices.Clone(issuers), func(i Issuer) bool { return i.fitness(endpoint) == unfit })
	slices.SortFunc(offered, func(a, b Issuer) int {
		return cmp.Or(cmp.Compare(a.fitness(endpoint), b.fitness(endpoint)), cmp.Compare(a.Name, b.Name))
	})
	return offered
}

// scopesForMCP asks, unless the bundle says otherwise, for what gives a person's token the claims that name them.
func (i Issuer) scopesForMCP() []string {
	if len(i.MCPScopes) > 0 {
		return i.MCPScopes
	}
	// Providers refuse a person's scopes to a client that signs in as itself.
	if i.Kind == authority.Service {
		return nil
	}
	scopes := append([]string{"openid"}, i.Scopes...)
	if i.Subject == emailClaim {
		scopes = append(scopes, "email")
	}
	// MCP leaves it to the client to ask for a refresh token.
	scopes = slices.DeleteFunc(scopes, func(scope string) bool { return scope == "offline_access" })
	return slices.Compact(slices.Sorted(slices.Values(scopes)))
}

// scopeForm is RFC 6749's scope-token, with a limit.
var scopeForm = regexp.MustCompile(`^[!#-\[\]-~]{1,256}$`)

// CheckScope says why a text cannot be one scope.
func CheckScope(scope string) error {
	if !scopeForm.MatchString(scope) {
		return errors.New("a scope has 1 to 256 ASCII characters, and no space, quote or backslash; write several as a list")
	}
	return nil
}
