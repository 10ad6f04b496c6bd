package bundle

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/identity"
)

const maxIssuers = 64

type issuerSpec struct {
	URL              string         `yaml:"url,required"`
	Audience         string         `yaml:"audience,required"`
	Kind             authority.Kind `yaml:"kind,required"`
	Subject          string         `yaml:"subject"`
	Prefix           string         `yaml:"prefix"`
	Domains          []string       `yaml:"domains"`
	Groups           string         `yaml:"groups"`
	GroupsValid      time.Duration  `yaml:"groups_valid"`
	DelegationsValid time.Duration  `yaml:"delegations_valid"`
	Require          map[string]any `yaml:"require"`
	ClientID         string         `yaml:"client_id"`
	ClientSecret     string         `yaml:"public_client_secret"`
	Scopes           []string       `yaml:"scopes"`
	MCPScopes        []string       `yaml:"mcp_scopes"`
}

func (l *loader) issuers(declarations []*node) {
	if len(declarations) > maxIssuers {
		l.errorf(declarations[maxIssuers], "a bundle may have at most %d issuers", maxIssuers)
		return
	}
	for _, n := range declarations {
		spec := decode[issuerSpec](l, n)
		l.checkIssuer(n, spec)
		issuer := identity.Issuer{
			Name: n.name, URL: spec.URL, Audience: spec.Audience, Kind: spec.Kind,
			Subject: cmp.Or(spec.Subject, "sub"), Prefix: spec.Prefix, Domains: l.domains(n, spec.Domains),
			Groups: spec.Groups, GroupsValid: cmp.Or(spec.GroupsValid, identity.DefaultGroupsValid),
			ClientID: spec.ClientID, ClientSecret: spec.ClientSecret, Scopes: spec.Scopes, MCPScopes: spec.MCPScopes,
			DelegationsValid: spec.DelegationsValid, Require: l.requirements(n.child("require")),
		}
		for _, doubt := range issuer.Doubts() {
			l.warnf(n.at(doubt.Key), "%s", doubt.Message)
		}
		l.bundle.Issuers = append(l.bundle.Issuers, issuer)
	}
}

func (l *loader) checkIssuer(n *node, spec issuerSpec) {
	oneOf(l, n.at("kind"), "kind", spec.Kind, authority.Agent, authority.Human, authority.Service)
	l.refuseTeamsName(n.at("prefix"), spec.Prefix)
	if err := identity.CheckURL(spec.URL); err != nil {
		l.errorf(n.at("url"), "%v", err)
	}
	for _, other := range l.bundle.Issuers {
		if other.URL == spec.URL && other.Audience == spec.Audience {
			l.errorf(n.at("audience"), "issuer %s has the same url and audience, so a token could be from either", other.Name)
		}
	}
	for key, needs := range map[string]string{"groups_valid": "groups", "public_client_secret": "client_id", "scopes": "client_id"} {
		if n.child(key) != nil && n.child(needs) == nil {
			l.errorf(n.at(key), "it means nothing without %s", needs)
		}
	}
	l.notEmpty(n, "mcp_scopes", len(spec.MCPScopes))
	for i, scope := range spec.MCPScopes {
		if err := identity.CheckScope(scope); err != nil {
			l.errorf(n.at("mcp_scopes."+strconv.Itoa(i)), "%v", err)
		}
	}
}

func (l *loader) domains(n *node, written []string) (domains []string) {
	l.notEmpty(n, "domains", len(written))
	for i, domain := range written {
		if !validName.MatchString(domain) || strings.Contains(domain, "@") {
			l.errorf(n.at("domains."+strconv.Itoa(i)), "write a domain alone and in full, such as example.com")
		}
		domains = append(domains, strings.ToLower(domain))
	}
	return slices.Compact(slices.Sorted(slices.Values(domains)))
}

// groupsAreOpen reports whether an issuer may put people in groups that the bundle does not list.
func (l *loader) groupsAreOpen() bool {
	return slices.ContainsFunc(l.bundle.Issuers, func(i identity.Issuer) bool { return i.Groups != "" })
}

// owners says which principal each name signs in as.
type owners map[string]string

// aliases gives a principal the other names under which it signs in. One of them is its own name in
// lower case, if that is an address.
func (l *loader) aliases(n *node, written []string, taken owners) (aliases []string) {
	add := func(at *node, written string) {
		alias, err := identity.Alias(written, l.bundle.Issuers)
		switch owner, ok := taken[alias]; {
		case err != nil:
			l.errorf(at, "%v", err)
		case !ok:
			taken[alias] = n.name
			aliases = append(aliases, alias)
		case owner != n.name:
			l.errorf(at, "%s already signs in as %s; a name belongs to one principal", written, owner)
		}
	}
	if validName.MatchString(n.name) {
		add(n, n.name)
	}
	for i, alias := range written {
		add(n.at("aliases."+strconv.Itoa(i)), alias)
		// It may have been the principal's id, and then things are stored under this very spelling.
		if _, known := taken[alias]; !known && validName.MatchString(alias) {
			taken[alias] = n.name
			aliases = append(aliases, alias)
		}
	}
	return aliases
}
