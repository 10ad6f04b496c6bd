package exports

import (
	"context"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/refusal"
)

// wholeTeams gives the teams whose batches and runs are picked beside the intents.
func wholeTeams(who access.Caller, r Request) (authority.Teams, error) {
	inspected := who.Oversight().Inspects
	switch {
	case r.Team != "" && inspected[r.Team]:
		return authority.Teams{r.Team: true}, nil
	case r.Team != "" && inspected[""]:
		return nil, refusal.InvalidField("team", "the active bundle has no team %.64q", r.Team)
	case r.Team != "":
		return nil, refusal.New(refusal.Forbidden, authority.NoGrant, "no live grant gives %s the right to inspect all of the team %.64q", who.ID, r.Team)
	case r.Visible && !inspected[""]:
		return inspected, nil
	}
	return authority.Teams{}, nil
}

func inspectsEach(who access.Caller, teams authority.Teams) bool {
	for team := range teams {
		if !who.InspectsTeam(team) {
			return false
		}
	}
	return true
}

// picker keeps the chains that are wholly of one of the teams. A batch brings its members, which may lie outside the period.
func (s *Service) picker(who access.Caller, teams authority.Teams) func(context.Context, []string) ([]string, error) {
	return func(ctx context.Context, chains []string) (picked []string, err error) {
		owners, err := s.Authority.ChainTeams(ctx, chains)
		if err != nil {
			return nil, err
		}
		for chain, team := range owners {
			if !teams[team] {
				continue
			}
			picked = append(picked, chain)
			if !ids.IsBatch(chain) {
				continue
			}
			members, err := s.Batches.Intents(ctx, who, chain)
			if err != nil {
				return nil, err
			}
			picked = append(picked, members...)
		}
		return picked, nil
	}
}
