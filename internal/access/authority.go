// Package access says who a caller is and what it may do, and changes that: bundles, grants, tokens and freezes.
//
// Package authority has the rules, and the ledger has the data. [Authority] is a replica's copy of that
// data, and the one handle through which all other packages ask about it. [Sessions] turns a credential
// into an actor, [Authority.Identify] turns an actor into a [Caller], and a Caller answers questions
// about its own rights. [Service] has the requests that change authority, each as one [Amendment].
package access

import (
	"context"
	"sync"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/shelf"
	"github.com/remit/remit/ledger"
)

// Authority is this replica's copy of the present authority. It is safe for concurrent use.
//
// The copy may be behind the ledger, and that is safe in both directions. The ledger refuses a commit
// that was decided before authority last narrowed, and whoever is about to deny or refuse calls Sync first.
type Authority struct {
	// Bundles has the active bundle, and the earlier ones that intents and runs have pinned.
	Bundles *Bundles

	ledger *ledger.Ledger
	// composing holds a channel with one place for each team, by its name.
	composing sync.Map
	// catchingUp guards chain, which is where the copy stands in the authority chain.
	catchingUp sync.Mutex
	chain      position

	mu     sync.RWMutex
	graph  *authority.Graph
	active Active
}

// Active is the active bundle at one version of authority.
type Active struct {
	Version int64
	// Bundle is empty, and not nil, until the first one is applied.
	Bundle *bundle.Bundle
}

// NewAuthority returns an empty copy, which Sync fills.
func NewAuthority(store *ledger.Ledger) *Authority {
	a := &Authority{ledger: store, graph: authority.NewGraph(), active: Active{Bundle: &bundle.Bundle{}}}
	a.Bundles = &Bundles{ledger: store, active: a.Bundle, shelf: shelf.New(shelfSize, func() string { return a.Bundle().Digest })}
	return a
}

// Active gives the version that the copy has reached, with its bundle.
func (a *Authority) Active() Active {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.active
}

// Bundle gives the active bundle.
func (a *Authority) Bundle() *bundle.Bundle { return a.Active().Bundle }

// lock holds the graph still for one question, which must not block. It returns the database's time.
func (a *Authority) lock() (now time.Time) {
	now = a.ledger.Now()
	a.mu.RLock()
	return now
}

func (a *Authority) unlock() { a.mu.RUnlock() }

// Sync brings the copy up to what the ledger held when it was called.
func (a *Authority) Sync(ctx context.Context) error {
	had := a.Active().Version
	version, err := a.ledger.AuthorityVersion(ctx)
	if err != nil || version == had {
		return err
	}
	return a.catchUp(ctx, func(ledger.Tip) bool { return a.Active().Version >= version && version > had })
}

// Prune forgets the grants and tokens that have expired.
func (a *Authority) Prune() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.graph.Prune(a.ledger.Now())
}
