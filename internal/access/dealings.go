package access

import (
	"context"
	"slices"

	"github.com/remit/remit/internal/authority"
)

// Dealings gives the teams that the caller has to do with.
func (c Caller) Dealings() authority.Teams {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.Dealings(c.Principal, now)
}

// Knows reports whether the caller may be told that an action exists.
func (c Caller) Knows(action string) bool {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.Knows(c.Principal, action, now)
}

// ChainTeams gives the team of each intent, batch and run that is wholly one team's, and leaves out all others.
func (a *Authority) ChainTeams(ctx context.Context, chains []string) (map[string]string, error) {
	active := a.Bundle()
	teams := map[string]string{}
	if len(active.Teams) == 0 || len(chains) == 0 {
		return teams, nil
	}
	declarations, err := a.ledger.Declarations(ctx, chains)
	for chain, names := range declarations {
		team := active.TeamOf(names[0])
		if team != "" && !slices.ContainsFunc(names, func(name string) bool { return active.TeamOf(name) != team }) {
			teams[chain] = team
		}
	}
	return teams, err
}
