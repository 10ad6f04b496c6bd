package targets

import (
	"sync"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/lasting"
)

// connectors keeps one connector for each distinct declaration of a target, so that connections outlive
// a new bundle.
type connectors struct {
	secrets  connector.Secrets
	sessions *lasting.Table

	mu sync.Mutex
	// byBundle holds those that have been asked for since the last prune.
	byBundle      map[[3]string]connector.Connector
	byDeclaration map[string]connector.Connector
}

// get gives the connector of a target as b declares it. A team's is held to what the active root allows the
// team, so that narrowing that binds open intents too.
func (cs *connectors) get(b, active *bundle.Bundle, name string) connector.Connector {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	key := [3]string{b.Digest, active.Parts[""], name}
	if c, ok := cs.byBundle[key]; ok {
		return c
	}
	if cs.byBundle == nil {
		cs.byBundle = map[[3]string]connector.Connector{}
		cs.byDeclaration = map[string]connector.Connector{}
	}
	target := b.Targets[name]
	if target.Bounds != nil {
		bounds := active.Teams[target.Bounds.Team].Bounds
		bounds.Team = target.Bounds.Team // one that is gone may do nothing
		target.Bounds = &bounds
	}
	declaration := target.Declaration()
	c, ok := cs.byDeclaration[declaration]
	if !ok {
		target.Sessions = cs.sessions
		c = target.Connect(cs.secrets)
	}
	cs.byBundle[key] = c
	cs.byDeclaration[declaration] = c
	return c
}

// prune closes the connectors that the active bundle does not declare and nobody has asked for since
// the last time. Otherwise a target that was removed would keep its process, and its credentials, for good.
func (cs *connectors) prune(active *bundle.Bundle) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	needed := map[connector.Connector]bool{}
	for _, c := range cs.byBundle {
		needed[c] = true
	}
	for _, target := range active.Targets {
		needed[cs.byDeclaration[target.Declaration()]] = true
	}
	clear(cs.byBundle)
	for declaration, c := range cs.byDeclaration {
		if !needed[c] {
			c.Close()
			delete(cs.byDeclaration, declaration)
		}
	}
}

func (cs *connectors) close() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for _, c := range cs.byDeclaration {
		c.Close()
	}
}
