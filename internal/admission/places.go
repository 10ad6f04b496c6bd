package admission

import (
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/internal/refusal"
)

// Places bounds one kind of lasting work, such as exports.
type Places struct {
	pool    *memory.Pool
	what    string
	shareOf func(name string) string
}

// NewPlaces returns so many places. One owner, which shareOf gives for a principal, may take this share of
// those that the others leave free.
func NewPlaces(count int, share float64, what string, shareOf func(name string) string) Places {
	return Places{pool: memory.NewPool(count, share), what: what, shareOf: shareOf}
}

// Take gives the caller n places, which it must release.
func (p Places) Take(caller authority.Actor, n int) (*memory.Hold, error) {
	root := authority.Root(caller.ID)
	owner := p.shareOf(root)
	hold, err := p.pool.Try(owner, n)
	if err != nil && owner != root {
		return nil, refusal.Overload("the team of %s has its share of this replica's %s; call again when one has ended", root, p.what)
	}
	if err != nil {
		return nil, refusal.Overload("%s and its sub-agents have their share of this replica's %s; call again when one has ended", root, p.what)
	}
	return hold, nil
}
