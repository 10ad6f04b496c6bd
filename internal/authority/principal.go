package authority

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Kind is the sort of a principal.
type Kind string

// The kinds of principal.
const (
	Agent   Kind = "agent"
	Human   Kind = "human"
	Service Kind = "service"
)

// Principal is an agent, human or service that Remit knows.
//
// A sub-agent's id is its creator's id, a slash and a name. No other id has a slash.
type Principal struct {
	ID     string   `json:"id"`
	Kind   Kind     `json:"kind"`
	Groups []string `json:"groups,omitempty"`
	// Aliases are other names under which the same principal signs in.
	Aliases []string `json:"-"`
	// Signed is set only for an approver whose approval a passkey has signed.
	Signed bool `json:"-"`
}

// Root is the principal that a sub-agent descends from. Any other principal is its own root.
func Root(id string) string {
	root, _, _ := strings.Cut(id, "/")
	return root
}

// Lineage lists a principal after those who created it, its root first.
func Lineage(id string) []string {
	var lineage []string
	for i, r := range id {
		if r == '/' {
			lineage = append(lineage, id[:i])
		}
	}
	return append(lineage, id)
}

// is reports whether p is a grant's subject.
func (p Principal) is(subject string) bool {
	if group, ok := strings.CutPrefix(subject, GroupPrefix); ok {
		return slices.Contains(p.Groups, group)
	}
	return subject == p.ID || slices.Contains(p.Aliases, subject)
}

func (p Principal) subjects() []string {
	// What was delegated to a principal before it was renamed is filed under an alias.
	subjects := append([]string{p.ID}, p.Aliases...)
	for _, group := range p.Groups {
		subjects = append(subjects, GroupPrefix+group)
	}
	return subjects
}

// Actor is a principal as it proved itself on one call. It is stored with what it did, so that
// a later decision can tell whether that proof still counts.
type Actor struct {
	ID string `json:"id"`
	// Token is the id of the Remit token that it showed, if it showed one.
	Token string `json:"token,omitempty"`
	// Alias is the name under which it signed in, if that is not its id.
	Alias string `json:"alias,omitempty"`
	// Claim is what an outside issuer said about it, if one signed it in.
	Claim *Claim `json:"claim,omitempty"`
	// Passkey is the fingerprint of the passkey that signed an approval. It is set only once the signature has been checked.
	Passkey string `json:"-"`
}

// Credential names what the actor signed in with, for a receipt. It is empty for the owner of the database.
func (a Actor) Credential() string {
	switch {
	case a.Token != "":
		return a.Token
	case a.Claim != nil:
		return "issuer:" + a.Claim.Issuer + ":" + cmp.Or(a.Alias, a.ID)
	}
	return a.Alias
}

// Claim is an outside issuer's word about an actor.
type Claim struct {
	Issuer string   `json:"issuer"`
	Groups []string `json:"groups,omitempty"`
	// GroupsUntil is when the groups stop counting.
	GroupsUntil time.Time `json:"groups_until,omitzero"`
}

// Token is a bearer token without its secret.
type Token struct {
	ID        string    `json:"id"`
	Hash      []byte    `json:"sha256,omitempty"`
	Principal string    `json:"principal"`
	Created   time.Time `json:"created"`
	Expires   time.Time `json:"expires,omitzero"`
	Revoked   bool      `json:"-"`
	// MadeWith lists the tokens that made a sub-agent and its makers. Revoking one of them revokes this too, unless it has expired.
	MadeWith []string `json:"made_with,omitempty"`

	// root is how a sub-agent's root signed in. The token counts only while that does.
	root *Actor
	// revokedAt is zero unless it is Revoked.
	revokedAt time.Time
}

// Live reports whether the token signs its principal in.
func (t Token) Live(now time.Time) bool {
	return !t.Revoked && !passed(t.Expires, now)
}

// Principal says who an actor is now, or why it no longer counts. An expired token still counts for
// what was done with it, so that rotating tokens strands nothing; a revoked one does not.
func (g *Graph) Principal(a Actor, now time.Time) (Principal, *Reason) {
	token := g.tokens[a.Token]
	if token.Revoked {
		return Principal{}, reason(TokenRevoked, "the token that %s used has been revoked", a.ID)
	}
	if token.root != nil {
		if _, gone := g.Principal(*token.root, now); gone != nil {
			return Principal{}, gone
		}
	}
	id := g.Canonical(a.ID)
	p, declared := g.principals[id]
	switch {
	case a.Alias != "" && !g.standsFor(a.signInName(), id):
		return Principal{}, reason(UnknownPrincipal, "the active bundle no longer lets %s sign in as %s", a.Alias, id)
	case a.Claim != nil:
		return g.claimedPrincipal(id, a.Claim, now)
	case declared:
		return p, nil
	case Root(id) != id && g.mayExist(Root(id)):
		p = g.principalByID(id)
		p.Kind = Agent
		return p, nil
	}
	return Principal{}, reason(UnknownPrincipal, "the active bundle has no principal %q", Root(id))
}

func (g *Graph) claimedPrincipal(id string, claim *Claim, now time.Time) (Principal, *Reason) {
	kind, trusted := g.issuers[claim.Issuer]
	if !trusted {
		return Principal{}, reason(UnknownPrincipal, "the active bundle no longer trusts issuer %q, which signed %s in", claim.Issuer, id)
	}
	if team := g.teams.Owner(id); team != "" {
		// Otherwise the team could make a token for one of the issuer's users, and see what they see.
		return Principal{}, reason(UnknownPrincipal, "the name %s belongs to the team %s, so issuer %q cannot sign it in; give the issuer a prefix", id, team, claim.Issuer)
	}
	p, declared := g.principals[id]
	if !declared {
		p = Principal{ID: id, Kind: kind}
	}
	if p.Kind != kind {
		return Principal{}, reason(UnknownPrincipal, "issuer %q signs in principals of kind %s, and %s is of kind %s", claim.Issuer, kind, id, p.Kind)
	}
	if now.Before(claim.GroupsUntil) {
		p.Groups = union(p.Groups, claim.Groups)
	}
	return p, nil
}

// mayExist is true of any name outside the teams once an issuer is trusted, since an issuer's users are not listed.
func (g *Graph) mayExist(id string) bool {
	_, declared := g.principals[id]
	return declared || len(g.issuers) > 0 && g.teams.Owner(id) == ""
}

// Exists reports whether id names a principal of the bundle, a sub-agent with a live token or grant, or a possible user of an issuer.
func (g *Graph) Exists(id string, now time.Time) bool {
	if Root(id) == id {
		return g.mayExist(id)
	}
	signsIn := func(id string) bool {
		return slices.ContainsFunc(g.tokensOf[FoldCase(id)], func(token string) bool {
			return g.tokens[token].Principal == id && g.tokens[token].Live(now)
		})
	}
	return slices.ContainsFunc(g.IDs(id), signsIn) ||
		slices.ContainsFunc(g.grantsHeldBy(g.principalByID(id)), func(grant *Grant) bool { return g.whyDead(g.Chain(grant), now) == nil })
}

func union(a, b []string) []string {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

// passed reports whether a limit, which is zero when there is none, has been reached.
func passed(limit, now time.Time) bool {
	return !limit.IsZero() && !now.Before(limit)
}

// earlier is the nearer of two limits, either of which may be zero for none.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
