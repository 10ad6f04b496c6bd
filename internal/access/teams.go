package access

import (
	"context"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/refusal"
)

// Wherever a team is asked for here, the empty name is the root: the installation as a whole.

// Oversight says what the caller may do about whole teams.
func (c Caller) Oversight() authority.Oversight {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.Oversight(c.Principal, now)
}

// AdministersTeam reports whether the caller may change a team's folder and make its tokens.
func (c Caller) AdministersTeam(team string) bool {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.AdministersTeam(c.Principal, team, now)
}

// InspectsTeam reports whether the caller may inspect every action and resource of a team.
func (c Caller) InspectsTeam(team string) bool {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.InspectsTeam(c.Principal, team, now)
}

// MustPlan refuses a caller who may not plan and shadow changes to a team.
func (c Caller) MustPlan(team string) error {
	now := c.of.lock()
	defer c.of.unlock()
	if !c.of.graph.MayPlan(c.Principal, team, now) {
		return lacksOver(c.ID, authority.Administer+" or "+authority.Plan, team)
	}
	return nil
}

// Planner is Identify for a request that needs the right to plan changes to a team.
func (a *Authority) Planner(ctx context.Context, actor authority.Actor, team string) (Caller, error) {
	who, err := a.Identify(ctx, actor)
	if err != nil {
		return Caller{}, err
	}
	return who, who.MustPlan(team)
}

// TeamAdministrator is Identify for a request that only a team's administrator may make.
func (a *Authority) TeamAdministrator(ctx context.Context, actor authority.Actor, team string) (Caller, error) {
	who, err := a.Identify(ctx, actor)
	if err == nil && !who.AdministersTeam(team) {
		return Caller{}, lacksOver(who.ID, authority.Administer, team)
	}
	return who, err
}

func (a *Amendment) administersTeam(team string) bool {
	return a.byOwner() || a.Graph.AdministersTeam(a.By, team, a.Now)
}

// MustAdministerTeam refuses a caller who neither administers the team nor is the owner.
func (a *Amendment) MustAdministerTeam(team string) error {
	if !a.administersTeam(team) {
		return lacksOver(a.By.ID, authority.Administer, team)
	}
	return nil
}

// administersOwnerOf reports whether the caller administers the team that a name belongs to.
func (a *Amendment) administersOwnerOf(name string) bool {
	return a.administersTeam(a.Graph.Teams().Owner(name))
}

// lacksOver gives the same answer whether or not the team exists.
func lacksOver(principal string, right authority.Right, team string) error {
	if team == "" {
		return lacks(principal, right)
	}
	return refusal.New(refusal.Forbidden, authority.NoGrant, "no live grant gives %s the right to %s the team %.64q", principal, right, team)
}
