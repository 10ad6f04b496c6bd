package authority

import (
	"maps"
	"slices"
	"time"
)

// SubAgentGrace is how long a sub-agent outlives its grant, so that it can learn how its last intents ended.
const SubAgentGrace = time.Hour

// Declared is the part of the graph that a bundle states.
type Declared struct {
	Principals map[string]Principal
	Grants     []Grant
	// Issuers gives the kind of principal that each trusted issuer signs in.
	Issuers map[string]Kind
	// Prefixes are those that issuers put before their subjects.
	Prefixes []string
	// Units writes the amounts in reasons. If it is nil, they are bare counts.
	Units Units
	Teams Teams
}

// Activation is what a bundle's receipt says beside the bundle.
type Activation struct {
	Retired []Retired `json:"retired_ids"`
}

// Update is a change to the graph. Applying it costs what it holds, not what the graph holds.
type Update struct {
	// Declared, if set, replaces what the previous bundle stated.
	Declared *Declared
	// Activated is set if a bundle has become active, even the same one again.
	Activated *Activation
	Delegated []Grant
	Revoked   []string
	Tokens    []Token
	// RevokedAt is when the revoked ones among Tokens were revoked. Those that they made go with them,
	// unless they had expired by then.
	RevokedAt time.Time
	// These three each change one passkey.
	Enrolled       *Passkey
	Confirmed      *Confirmation
	RevokedPasskey string
	// Freezes replaces all freezes.
	Freezes []FreezeOrder
	// Restoring holds every intent, until an operator has finished with a restore.
	Restoring bool
}

// Graph is all authority at one moment. Apply and Prune need exclusive use; the rest only read.
type Graph struct {
	principals map[string]Principal
	aliases    map[string]string
	issuers    map[string]Kind
	prefixes   []string
	units      Units
	teams      Teams
	retired    []Retired
	inherited  map[string][]string // retired ids, by heir
	declared   index
	delegated  index
	revoked    map[string]bool
	tokens     map[string]Token
	tokensOf   map[string][]string // token ids, by FoldCase of the principal
	madeWith   map[string][]string // token ids, by each token that had a hand in making them
	passkeys   map[string]Passkey
	freezes    []FreezeOrder
	restoring  bool
}

// NewGraph returns a graph in which nobody may do anything.
func NewGraph() *Graph {
	return &Graph{
		units:     bareCounts{},
		declared:  newIndex(),
		delegated: newIndex(),
		revoked:   map[string]bool{},
		tokens:    map[string]Token{},
		tokensOf:  map[string][]string{},
		madeWith:  map[string][]string{},
		passkeys:  map[string]Passkey{},
	}
}

// Apply changes the graph.
func (g *Graph) Apply(u Update) {
	if u.Declared != nil {
		g.declare(*u.Declared)
	}
	if u.Activated != nil {
		g.retire(u.Activated.Retired)
	}
	for _, grant := range u.Delegated {
		g.delegated.add(&grant)
	}
	for _, name := range u.Revoked {
		g.revoked[name] = true
	}
	for _, token := range makersFirst(u.Tokens) {
		if token.Revoked {
			token.revokedAt = u.RevokedAt
		}
		g.addToken(g.withRootSignIn(token))
		if token.Revoked {
			g.revokeMadeWith(token.ID, u.RevokedAt)
		}
	}
	g.applyPasskeys(u)
	g.freezes = u.Freezes
	g.restoring = u.Restoring
}

func (g *Graph) declare(d Declared) {
	g.principals = d.Principals
	g.issuers = d.Issuers
	g.prefixes = d.Prefixes
	g.teams = d.Teams
	g.units = d.Units
	if g.units == nil {
		g.units = bareCounts{}
	}
	g.aliases = map[string]string{}
	for id, p := range d.Principals {
		for _, alias := range p.Aliases {
			g.aliases[alias] = id
		}
	}
	g.declared = newIndex()
	for i := range d.Grants {
		g.declared.add(&d.Grants[i])
	}
}

func (g *Graph) addToken(t Token) {
	if _, known := g.tokens[t.ID]; !known {
		name := FoldCase(t.Principal)
		g.tokensOf[name] = append(g.tokensOf[name], t.ID)
		for _, maker := range t.MadeWith {
			g.madeWith[maker] = append(g.madeWith[maker], t.ID)
		}
	}
	g.tokens[t.ID] = t
}

// revokeMadeWith leaves alone the tokens that have expired, since a revoked one is remembered for good.
func (g *Graph) revokeMadeWith(maker string, at time.Time) {
	for _, id := range g.madeWith[maker] {
		if token := g.tokens[id]; token.Live(at) {
			token.Revoked = true
			token.revokedAt = at
			g.tokens[id] = token
		}
	}
}

// Prune forgets the delegated grants that were revoked, and the grants and tokens that ran out more than
// SubAgentGrace ago.
func (g *Graph) Prune(now time.Time) {
	cutoff := now.Add(-SubAgentGrace)
	grants := g.delegated
	kept := newIndex()
	for _, grant := range grants.byName {
		if !passed(grant.Expires, cutoff) && every(g.Chain(grant), func(link *Grant) bool { return !g.revoked[link.Name] }) {
			kept.add(grant)
		}
	}
	g.delegated = kept
	g.PruneTokens(now)
}

// PruneTokens is Prune for the tokens alone.
func (g *Graph) PruneTokens(now time.Time) {
	cutoff := now.Add(-SubAgentGrace)
	tokens := g.tokens
	g.madeWith = map[string][]string{}
	g.tokens = map[string]Token{}
	g.tokensOf = map[string][]string{}
	for _, token := range tokens {
		if token.Revoked || !passed(token.Expires, cutoff) {
			g.addToken(token)
		}
	}
}

// Token finds a token by its id.
func (g *Graph) Token(id string) (Token, bool) {
	t, ok := g.tokens[id]
	return t, ok
}

// Tokens lists the live tokens, by id.
func (g *Graph) Tokens(now time.Time) []Token {
	var live []Token
	for _, id := range slices.Sorted(maps.Keys(g.tokens)) {
		if g.tokens[id].Live(now) {
			live = append(live, g.tokens[id])
		}
	}
	return live
}

// Revoked reports whether this very grant has been revoked.
func (g *Graph) Revoked(name string) bool { return g.revoked[name] }

// Grant finds a grant by its name, or returns nil.
func (g *Graph) Grant(name string) *Grant {
	if grant, ok := g.declared.byName[name]; ok {
		return grant
	}
	return g.delegated.byName[name]
}

// Chain lists a grant and those above it, as far as they still exist.
func (g *Graph) Chain(grant *Grant) []*Grant {
	chain := []*Grant{grant}
	for grant.Parent != "" && len(chain) <= MaxDepth {
		grant = g.Grant(grant.Parent)
		if grant == nil {
			break
		}
		chain = append(chain, grant)
	}
	return chain
}

// whyDead says why a chain gives nothing, or returns nil if every link is live.
func (g *Graph) whyDead(chain []*Grant, now time.Time) *Reason {
	for below, link := range chain {
		switch {
		case g.revoked[link.Name]:
			return reason(GrantRevoked, "grant %q has been revoked", link.Name)
		case passed(link.Expires, now):
			return reason(GrantExpired, "grant %q expired at %s", link.Name, stamp(link.Expires))
		case below == 0:
			continue
		case !slices.Contains(link.Rights, Delegate) || below > link.Depth:
			return reason(ChainBroken, "grant %q no longer allows this delegation", link.Name)
		}
		by, gone := g.Principal(*chain[below-1].By, now)
		if gone != nil {
			return gone
		}
		if !by.is(link.To) {
			return reason(ChainBroken, "%s no longer holds grant %q, which it delegated from", by.ID, link.Name)
		}
	}
	if top := top(chain); top.Parent != "" {
		return reason(ChainBroken, "grant %q, which %q came from, no longer exists", top.Parent, top.Name)
	}
	return nil
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
