package runs

import (
	"context"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

// Assigned is a task in its run, as its owner may see it.
type Assigned struct {
	run.Assignment
	Topology, Subject string
	RunState          run.State
	// Why says why the run has failed, is halted or is cancelled.
	Why string
}

// Assignment describes a task to its owner, and records nothing. To an outsider the run is not there.
func (s *Service) Assignment(ctx context.Context, caller authority.Actor, id string, place run.Place, key string) (a Assigned, err error) {
	err = s.inRun(ctx, caller, id, func(who access.Caller) error {
		return s.exchange.Read(ctx, "", id, func(h *exchange.Held) (err error) {
			if !h.Plan.TakesPart(who.ID) {
				return ledger.ErrNotFound
			}
			v := h.View(h.Now)
			a = Assigned{Topology: h.Topology, Subject: h.Subject, RunState: v.State, Why: v.Why}
			a.Assignment, err = v.Assignment(who.ID, place, key)
			return err
		})
	})
	return a, err
}

// MayCancel reports whether Cancel would accept the caller and, only if so, where the run stands.
func (s *Service) MayCancel(ctx context.Context, caller authority.Actor, id string) (may bool, state run.State, err error) {
	err = s.inRun(ctx, caller, id, func(who access.Caller) error {
		return s.exchange.Read(ctx, "", id, func(h *exchange.Held) error {
			may = s.mayCancel(who, h.Run) == nil
			if may {
				state = h.View(h.Now).State
			}
			return nil
		})
	})
	return may, state, err
}
