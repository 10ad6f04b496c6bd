package exchange

import (
	"context"

	"github.com/remit/remit/internal/topology/run"
)

// Cancel ends a run and its evidence, unless may objects, and says how the run then stands.
func (x *Exchange) Cancel(ctx context.Context, by, id, reason string, may func(*run.Run) error) (state run.State, err error) {
	err = x.with(ctx, id, func(h *Held) error {
		if err := may(h.Run); err != nil {
			return err
		}
		if !x.ledger.RequiresMACs() {
			return refuse(NotAdopted, "a replica of release 1 would ignore the cancellation; run `remit adopt` first")
		}
		h.Cancel(by, reason, h.Now)
		state = h.View(h.Now).State
		return nil
	})
	return state, err
}
