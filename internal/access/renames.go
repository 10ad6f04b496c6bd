package access

import (
	"cmp"
	"encoding/json"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/ledger"
)

// A principal is renamed by making its old id an alias. Nothing that was stored is rewritten, so what
// is new goes under the present id, and whatever looks for a principal looks under all its ids.

// Canonical gives the present id of the principal that has this id or alias.
func (a *Authority) Canonical(name string) string {
	a.lock()
	defer a.unlock()
	return a.graph.Canonical(name)
}

// CanonicalActor gives an actor under its present id.
func (a *Authority) CanonicalActor(actor authority.Actor) authority.Actor {
	a.lock()
	defer a.unlock()
	return a.graph.CanonicalActor(actor)
}

// KeyHolders gives the actor under its present id, and every id under which its idempotency keys may be stored.
func (a *Authority) KeyHolders(actor authority.Actor) (authority.Actor, []string) {
	a.lock()
	defer a.unlock()
	return a.graph.CanonicalActor(actor), a.graph.KeyHolders(cmp.Or(actor.Alias, actor.ID))
}

// IDs gives all the ids of each named principal, for a filter.
func (a *Authority) IDs(names ...string) ledger.IDs {
	a.lock()
	defer a.unlock()
	all := ledger.IDs{}
	for _, name := range names {
		all[name] = a.graph.IDs(name)
	}
	return all
}

// IsCalled reports whether a stored id is one of the caller's.
func (c Caller) IsCalled(id string) bool {
	return c.of.CanonicalActor(authority.Actor{ID: id}).ID == c.ID
}

// FormerIDs lists the other ids under which something may have been stored for the caller.
func (c Caller) FormerIDs() []string { return c.of.IDs(c.ID)[c.ID][1:] }

// activationTerms records the ids that are retired under a new bundle, and is nil if there are none.
func (a *Amendment) activationTerms(b *bundle.Bundle) json.RawMessage {
	retired := a.Graph.RetiredUnder(a.Graph.WithBundle(b.Declared()))
	if len(retired) == 0 {
		return nil
	}
	terms, _ := json.Marshal(authority.Activation{Retired: retired}) // strings always encode
	return terms
}
