package authority

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// SPIFFEScheme begins the alias under which a client certificate signs in.
const SPIFFEScheme = "spiffe://"

// address matches a mail address, and not other names with an @, such as a GitHub workflow's
// repo:acme@1/pay@2:ref:refs/heads/main. It allows characters outside ASCII, so that callers can refuse them.
var address = regexp.MustCompile(`^[^\x00-\x20\x7f@:/\\,;<>()\[\]"]+@(?:[\w\x{80}-\x{10ffff}-]+\.)+[A-Za-z\x{80}-\x{10ffff}][\w\x{80}-\x{10ffff}-]*$`)

// IsAddress reports whether a name is a mail address, alone or after one of the issuers' prefixes.
// Case means nothing in such a name, and counts in any other.
func IsAddress(name string, prefixes ...string) bool {
	if !strings.Contains(name, "@") {
		return false
	}
	return address.MatchString(name) || slices.ContainsFunc(prefixes, func(prefix string) bool {
		rest, found := strings.CutPrefix(FoldCase(name), FoldCase(prefix))
		return found && address.MatchString(rest)
	})
}

// FoldCase puts A to Z in lower case. Unicode's rules would also turn the Kelvin sign into k.
func FoldCase(name string) string {
	folded := []byte(name)
	for i, b := range folded {
		if 'A' <= b && b <= 'Z' {
			folded[i] = b - 'A' + 'a'
		}
	}
	return string(folded)
}

// Canonical is the id of the principal that goes by this name or alias. A sub-agent follows its
// root: once payer is an alias of treasury, payer/helper is treasury/helper.
func (g *Graph) Canonical(name string) string {
	if id, ok := g.aliases[name]; ok {
		return id
	}
	root := Root(name)
	below := name[len(root):]
	if _, declared := g.principals[root]; declared {
		return name
	}
	// An id is percent-encoded, which hides the very characters that no address has.
	if subject, err := url.PathUnescape(root); err == nil && IsAddress(subject, g.prefixes...) {
		root = FoldCase(root)
	}
	if id, ok := g.aliases[root]; ok {
		root = id
	}
	return root + below
}

// CanonicalActor gives an actor its canonical id, and keeps the name that its credential bears as its alias.
func (g *Graph) CanonicalActor(a Actor) Actor {
	id := g.Canonical(a.ID)
	if id != a.ID && a.Alias == "" {
		a.Alias = a.ID
	}
	a.ID = id
	return a
}

// IDs lists every id under which something may have been stored for the principal of this name,
// the canonical one first. Any alias may once have been an id, except a certificate's.
func (g *Graph) IDs(name string) []string {
	id := g.Canonical(name)
	root := Root(id)
	ids := []string{id}
	for _, alias := range g.principals[root].Aliases {
		if !strings.HasPrefix(alias, SPIFFEScheme) {
			ids = append(ids, alias+id[len(root):])
		}
	}
	// An address may have been declared in another case than its alias is now.
	if !slices.Contains(ids, name) && !strings.HasPrefix(name, SPIFFEScheme) {
		ids = append(ids, name)
	}
	return ids
}

// principalByID is the principal of a canonical id, as far as the bundle knows it.
func (g *Graph) principalByID(id string) Principal {
	if p, declared := g.principals[id]; declared {
		return p
	}
	p := Principal{ID: id}
	if len(g.principals[Root(id)].Aliases) > 0 {
		p.Aliases = g.IDs(id)[1:]
	}
	return p
}

// standsFor reports whether a stored name means the principal with this canonical id.
func (g *Graph) standsFor(stored, id string) bool {
	return g.Canonical(stored) == id || foldedFrom(stored, id) ||
		slices.ContainsFunc(g.principals[id].Aliases, func(alias string) bool { return foldedFrom(stored, alias) })
}

// foldedFrom reports whether stored is how release 1 would have stored name. It put every name with an @
// in lower case.
func foldedFrom(stored, name string) bool {
	return strings.Contains(name, "@") && stored == FoldCase(name)
}
