package runs

import (
	"context"
	"slices"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

// Cancel ends a run and its evidence. Once it has returned, no attempt commits that cites the run.
func (s *Service) Cancel(ctx context.Context, caller authority.Actor, id, reason string) (state run.State, err error) {
	if err := refusal.CheckNote("reason", reason); err != nil {
		return "", err
	}
	leave, err := s.requests.AdmitWithoutPlace(caller)
	if err != nil {
		return "", err
	}
	defer leave()
	err = s.inRun(ctx, caller, id, func(who access.Caller) (err error) {
		state, err = s.exchange.Cancel(exchange.WithActor(ctx, who.ID, caller), who.ID, id, reason, func(r *run.Run) error { return s.mayCancel(who, r) })
		return err
	})
	return state, err
}

func (s *Service) mayCancel(who access.Caller, r *run.Run) error {
	team := s.authority.Bundle().TeamOf(r.Topology)
	switch {
	case slices.ContainsFunc(r.Plan.OpenedBy, who.IsCalled), who.AdministersTeam(team), who.MayFreeze(authority.Scope{Action: authority.AllOfTeam(team)}):
		return nil
	case r.EndedUnwokenBy(who.ID):
		// Otherwise a proposer could shut a review out by finishing the run.
		return nil
	case r.Plan.TakesPart(who.ID), who.InspectsTeam(team):
		return refusal.New(refusal.Forbidden, run.NotOwner,
			"%s may not cancel a run of %s; only those in its opened_by may, and those who may administer or freeze", who.ID, r.Topology)
	}
	return ledger.ErrNotFound
}
