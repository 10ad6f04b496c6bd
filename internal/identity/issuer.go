// Package identity turns what an outside party says about a caller, an OIDC token or a SPIFFE
// certificate, into a name. What that name may do is for the authority graph to say.
// docs/identity.md is its specification.
package identity

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/remit/remit/internal/authority"
)

// DefaultGroupsValid is how long claimed groups count unless the issuer says otherwise.
const DefaultGroupsValid = authority.DefaultVouch

// emailClaim is the one subject claim that the provider must also have verified.
const emailClaim = "email"

// Issuer is an OIDC provider that a bundle trusts for one audience.
type Issuer struct {
	Name     string
	URL      string
	Audience string
	Kind     authority.Kind
	// Subject is the claim that names the principal, and Prefix is put before its value.
	Subject, Prefix string
	// Domains, if there are any, are the only ones whose addresses sign in.
	Domains []string
	// Groups is the claim that lists groups. If it is empty, the issuer gives none.
	Groups      string
	GroupsValid time.Duration
	// DelegationsValid is how long after a token was issued its bearer's delegations last. Zero means GroupsValid.
	DelegationsValid time.Duration
	// Require holds the claims that every token must have.
	Require Requirements

	// ClientID is empty if people cannot sign in through Remit. All three are public.
	ClientID, ClientSecret string
	Scopes                 []string
	// MCPScopes are what an MCP client is told to ask for. They are public too, and Remit demands none of a token.
	MCPScopes []string
}

// ID names the issuer in what its users did. It covers the settings that decide whom a token signs
// in, so that what rests on the older ones ends when a bundle changes them.
func (i Issuer) ID() string {
	settings := fmt.Appendf(nil, "%q %q", []string{i.URL, i.Audience, i.Subject, i.Prefix, i.Groups}, i.Domains)
	// Ids are stored, so an issuer that requires nothing must keep the one that release 1 gave it.
	if len(i.Require) > 0 {
		settings = fmt.Appendf(settings, " %s", i.Require)
	}
	sum := sha256.Sum256(settings)
	return fmt.Sprintf("%s#%x", i.Name, sum[:6])
}

// Kinds gives the authority graph the kind of principal that each issuer signs in.
func Kinds(issuers []Issuer) map[string]authority.Kind {
	kinds := map[string]authority.Kind{}
	for _, i := range issuers {
		kinds[i.ID()] = i.Kind
	}
	return kinds
}

// CheckURL says why an address cannot be an issuer's.
func CheckURL(address string) error {
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Hostname() == "":
		return errors.New("it must be a whole URL, such as https://login.example.com")
	case u.Scheme != "https" && !onLoopback(u):
		return errors.New("it must begin with https://; http:// is only for loopback")
	case u.User != nil || strings.ContainsAny(address, "?#"):
		return errors.New("an issuer's URL has no user, query or fragment")
	case strings.HasSuffix(u.Path, discoveryPath):
		return fmt.Errorf("leave out %s", discoveryPath)
	}
	return nil
}

func onLoopback(u *url.URL) bool {
	ip, err := netip.ParseAddr(u.Hostname())
	return u.Scheme == "http" && (u.Hostname() == "localhost" || err == nil && ip.IsLoopback())
}
