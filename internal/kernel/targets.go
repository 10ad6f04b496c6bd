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
)

// targets keeps one connector for each distinct declaration of a target, so that connections outlive
// a new bundle.
type targets struct {
	secrets connector.Secrets

	mu            sync.Mutex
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
	declaration, _ := json.Marshal(b.Targets[name]) // strings and numbers always encode
	c, ok := t.byDeclaration[string(declaration)]
	if !ok {
		c = Connect(b.Targets[name], t.secrets)
	}
	t.byBundle[key], t.byDeclaration[string(declaration)] = c, c
	return c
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
