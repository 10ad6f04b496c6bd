package admission

import (
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/refusal"
)

// Places bounds one kind of lasting work, such as exports.
type Places struct {
	pool *memory.Pool
	what string
}

// NewPlaces returns so many places. One principal may take this share of those that the others leave free.
func NewPlaces(count int, share float64, what string) Places {
	return Places{pool: memory.NewPool(count, share), what: what}
}

// Take gives the caller n places, which it must release.
func (p Places) Take(caller authority.Actor, n int) (*memory.Hold, error) {
	root := authority.Root(caller.ID)
	hold, err := p.pool.Try(root, n)
	if err != nil {
		return nil, refusal.Overload("%s and its sub-agents have their share of this replica's %s; call again when one has ended", root, p.what)
	}
	return hold, nil
}
