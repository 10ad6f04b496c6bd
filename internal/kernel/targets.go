package kernel

import (
	"encoding/json"
	"sync"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/grpcconn"
	"github.com/remit/remit/internal/connector/httpconn"
	"github.com/remit/remit/internal/connector/mcpconn"
	"github.com/remit/remit/internal/connector/sqlconn"
	"github.com/remit/remit/internal/pace"
)

// targets keeps one connector for each distinct declaration of a target, so that connections outlive
// a new bundle.
type targets struct {
	secrets connector.Secrets
	rateOf  func(target string) pace.Shared
	// pacers is by name, since a target's limit does not change with its declaration.
	pacers sync.Map

	mu sync.Mutex
	// byBundle holds those that have been asked for since the last prune.
	byBundle      map[[2]string]connector.Connector
	byDeclaration map[string]connector.Connector
}

func (t *targets) connector(b *bundle.Bundle, name string) connector.Connector {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := [2]string{b.Digest, name}
	if c, ok := t.byBundle[key]; ok {
		return c
	}
	if t.byBundle == nil {
		t.byBundle, t.byDeclaration = map[[2]string]connector.Connector{}, map[string]connector.Connector{}
	}
	declaration := declarationOf(b.Targets[name])
	c, ok := t.byDeclaration[declaration]
	if !ok {
		c = Connect(b.Targets[name], t.secrets)
	}
	t.byBundle[key], t.byDeclaration[declaration] = c, c
	return c
}

func (t *targets) pacer(name string) *pace.Pacer {
	pacer, ok := t.pacers.Load(name)
	if !ok {
		pacer, _ = t.pacers.LoadOrStore(name, pace.New(t.rateOf(name)))
	}
	return pacer.(*pace.Pacer)
}

func declarationOf(target connector.Target) string {
	encoded, _ := json.Marshal(target) // strings and numbers always encode
	return string(encoded)
}

// prune closes the connectors that the active bundle does not declare and nobody has asked for since
// the last time. Otherwise a target that was removed would keep its process, and its credentials, for good.
func (t *targets) prune(active *bundle.Bundle) {
	t.mu.Lock()
	defer t.mu.Unlock()
	needed := map[connector.Connector]bool{}
	for _, c := range t.byBundle {
		needed[c] = true
	}
	for _, target := range active.Targets {
		needed[t.byDeclaration[declarationOf(target)]] = true
	}
	clear(t.byBundle)
	for declaration, c := range t.byDeclaration {
		if !needed[c] {
			c.Close()
			delete(t.byDeclaration, declaration)
		}
	}
}

// Connect gives the connector for a target's kind.
func Connect(target connector.Target, secrets connector.Secrets) connector.Connector {
	switch {
	case target.Postgres != nil:
		return sqlconn.New(target, secrets)
	case target.GRPC != nil:
		return grpcconn.New(target, secrets)
	case target.MCP != nil:
		return mcpconn.New(target, secrets)
	default:
		return httpconn.New(target, secrets)
	}
}

func (t *targets) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.byDeclaration {
		c.Close()
	}
}
