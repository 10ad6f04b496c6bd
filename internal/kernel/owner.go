package kernel

import (
	"time"

	"github.com/remit/remit/internal/authority"
)

// Administers tells the owner of the database whether a principal may administer, as this replica last read it.
func (k *Kernel) Administers(principal string) bool {
	p, err := k.principal(authority.Actor{ID: principal})
	return err == nil && ask(k, func(g *authority.Graph, now time.Time) bool { return g.Administers(p, now) })
}
