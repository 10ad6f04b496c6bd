// Package targets holds a replica's way to each target: its connector, and the pacer that every call waits for.
package targets

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/lasting"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/pace"
	"github.com/remit/remit/ledger"
)

// Targets is safe for concurrent use.
type Targets struct {
	ledger    *ledger.Ledger
	authority *access.Authority
	jobs      *background.Jobs

	// own is the connector of the built-in actions.
	own        connector.Connector
	connectors connectors
	// pacers is by name, since a target's limit does not change with its declaration.
	pacers sync.Map
}

// New returns targets that connect when they are first called.
func New(store *ledger.Ledger, present *access.Authority, jobs *background.Jobs, secrets connector.Secrets, own connector.Connector) *Targets {
	return &Targets{ledger: store, authority: present, jobs: jobs, own: own, connectors: connectors{secrets: secrets, sessions: lasting.NewTable(store)}}
}

// Definition is an action and the way to its target, as one bundle declares them.
type Definition struct {
	*action.Action
	// Connector waits for Pacer before each call.
	Connector connector.Connector
	Pacer     *pace.Pacer
	// Others gives the way to the bundle's other targets, for facts.
	Others action.Others

	// from keeps the bundle on the shelf's count while the action, which holds all its Rego, is in use.
	from *bundle.Bundle
}

// Define gives an action of a bundle, and reports whether there is one of that name.
func (t *Targets) Define(b *bundle.Bundle, name string) (Definition, bool) {
	act := b.Action(name)
	if act == nil {
		return Definition{}, false
	}
	others := func(target string) connector.Connector { return t.Connector(b, target) }
	return Definition{Action: act, Connector: t.Connector(b, act.Target), Pacer: t.Pacer(act.Target), Others: others, from: b}, true
}

// Pinned gives the definition that an intent was proposed under.
func (t *Targets) Pinned(ctx context.Context, in *intent.Intent) (Definition, error) {
	b, err := t.authority.Bundles.Declaring(ctx, in.Bundle, in.Action)
	if err != nil {
		return Definition{}, err
	}
	def, ok := t.Define(b, in.Action)
	if !ok {
		return def, fmt.Errorf("intent %s: its bundle has no action %q", in.ID, in.Action)
	}
	return def, nil
}

// Active lists the active bundle's actions, by name.
func (t *Targets) Active() []Definition {
	b := t.authority.Bundle()
	var defs []Definition
	for _, name := range slices.Sorted(maps.Keys(b.Actions)) {
		def, _ := t.Define(b, name)
		defs = append(defs, def)
	}
	return defs
}

// Connector gives the way to a target as a bundle declares it.
func (t *Targets) Connector(b *bundle.Bundle, target string) connector.Connector {
	if target == bundle.OwnTarget {
		return t.own
	}
	return t.Pacer(target).Connector(t.connectors.get(b, t.authority.Bundle(), target))
}

// Pacer gives the pace that all calls to a target share.
func (t *Targets) Pacer(target string) *pace.Pacer {
	pacer, ok := t.pacers.Load(target)
	if !ok {
		pacer, _ = t.pacers.LoadOrStore(target, pace.New(sharedRate{t, target}))
	}
	return pacer.(*pace.Pacer)
}

// Prune closes the connectors that are neither declared nor in use.
func (t *Targets) Prune() { t.connectors.prune(t.authority.Bundle()) }

// Start looks after the sessions that outlast a call.
func (t *Targets) Start() {
	t.jobs.Every(lasting.SweepEvery, "sweeping sessions with targets", t.connectors.sessions.Sweep)
	t.jobs.Every(time.Hour, "forgetting old sessions with targets", func(ctx context.Context) error {
		return t.ledger.ForgetSessions(ctx, t.ledger.Now().Add(-lasting.RecordLife))
	})
}

// Close ends all sessions and closes all connectors. It waits for the ledger while ctx lasts, and only briefly.
func (t *Targets) Close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	t.connectors.sessions.Close(ctx)
	t.connectors.close()
}
