package connector

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/remit/remit/internal/connector/lasting"
)

// Target is an outside system as a bundle declares it.
type Target struct {
	Name    string
	Timeout time.Duration
	// Rate is kept by whoever calls the connector, so a new one needs no new connections.
	Rate Rate `json:"-"`
	// Kind holds the other keys. Its strings may hold ${NAME} and ${file:PATH}, which a connector reads
	// each time it uses them. It is nil only in a bundle that is refused.
	Kind Kind
	// Bounds is nil unless the target is a team's.
	Bounds *Bounds `json:",omitempty"`
	// Sessions is where a connector keeps sessions that outlast a call. A replica sets it before Connect.
	Sessions *lasting.Table `json:"-"`
}

// Connect returns a new connector for the target, which keeps within its Bounds.
func (t Target) Connect(secrets Secrets) Connector {
	if _, ok := t.Kind.(Bounded); !ok && t.Bounds != nil {
		return refusing{t.Bounds.refuseKind(t.Kind)}
	}
	secrets.bounds = t.Bounds
	return t.Kind.Connect(t, secrets)
}

// Declaration is the same for two targets only if one connector can serve both.
func (t Target) Declaration() string {
	encoded, _ := json.Marshal(t) // what was read from YAML always encodes
	return fmt.Sprintf("%T %s", t.Kind, encoded)
}
