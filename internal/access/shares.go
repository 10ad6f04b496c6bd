package access

import (
	"context"

	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/memory"
)

// TeamOfName is the team of a principal, a target or any other name, or empty for the root.
func (a *Authority) TeamOfName(name string) string { return a.Bundle().TeamOf(name) }

// TeamOfRequest is the team whose action a request asks for, or that a built-in action would change.
func (a *Authority) TeamOfRequest(request authority.Request) string {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.graph.TeamOf(request)
}

// ShareOf is the owner whose share of a pool a target uses, or a principal with its sub-agents.
func (a *Authority) ShareOf(name string) string {
	return memory.Owner(a.TeamOfName(name), authority.Root(name))
}

// LimitsOf gives the team of a name, with the limits that the root has set for it.
func (a *Authority) LimitsOf(name string) admission.Team {
	b := a.Bundle()
	team := b.TeamOf(name)
	if team == "" {
		return admission.Team{}
	}
	limits := b.Teams[team].Limits
	return admission.Team{Name: team, Rate: float64(limits.Rate), InFlight: limits.InFlight}
}

// composeInTurn compiles one of a team's candidates at a time, so that however many it sends, another
// team's waits for one.
func (a *Authority) composeInTurn(ctx context.Context, change bundle.Change) (Candidate, error) {
	if _, declared := a.Bundle().Teams[change.Team]; !declared {
		return a.Compose(ctx, change)
	}
	held, _ := a.composing.LoadOrStore(change.Team, make(chan struct{}, 1))
	place := held.(chan struct{})
	select {
	case place <- struct{}{}:
		defer func() { <-place }()
		return a.Compose(ctx, change)
	case <-ctx.Done():
		return Candidate{}, ctx.Err()
	}
}

// chargeTeam counts an amendment against its team's rate, unless it is made for the installation.
func (s *Service) chargeTeam(a *Amendment, team string, kind admission.Amendment) error {
	if team == "" || a.administersTeam("") {
		return nil
	}
	return s.Requests.ChargeAmendment(team, kind)
}
