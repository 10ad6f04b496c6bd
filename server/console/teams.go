package console

import (
	"slices"
	"strings"

	"github.com/remit/remit/internal/authority"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// team is the one that the address narrows the page to, if any.
func (v *visit) team() string {
	f := filter{query: v.URL.Query()}
	return f.text("team")
}

// teamNames are the teams whose folders the caller may read.
func (v *visit) teamNames() (names []string) {
	for _, team := range v.caller.GetTeams() {
		names = append(names, team.GetName())
	}
	return names
}

// overseenTeams are those whose grants, budgets and breaks the caller sees.
func (v *visit) overseenTeams() (names []string) {
	for _, team := range v.caller.GetTeams() {
		if team.GetAdministers() || team.GetInspects() {
			names = append(names, team.GetName())
		}
	}
	return names
}

// inspectedTeams are those of which the caller sees every intent.
func (v *visit) inspectedTeams() (names []string) {
	for _, team := range v.caller.GetTeams() {
		if team.GetInspects() {
			names = append(names, team.GetName())
		}
	}
	return names
}

// administersAll is true of the installation's administrators, and not of a team's.
func (v *visit) administersAll() bool {
	return v.caller.GetReadsBundle() && slices.ContainsFunc(v.grants, administersInstallation)
}

func administersInstallation(g *remitv1.Grant) bool {
	return gives(g, authority.Administer) && len(g.GetTeams()) == 0
}

func (v *visit) seesEverything() bool { return v.administersAll() || v.caller.GetInspectsAll() }

// teamChoices are the options of a page's choice of team. Whoever oversees just one team has nothing to choose.
func (v *visit) teamChoices(teams []string) []choice {
	if len(teams) == 1 && !v.caller.GetReadsBundle() && (v.team() == "" || v.team() == teams[0]) {
		return nil
	}
	return choices(teams, v.team(), func(team string) string { return team })
}

// ownerAmong is the team that a name belongs to, if it is one of these.
func ownerAmong(teams []string, name string) string {
	set := authority.Teams{}
	for _, team := range teams {
		set[team] = true
	}
	return set.Owner(name)
}

// belongsTo is true of every name if no team is given.
func belongsTo(team, name string) bool {
	return team == "" || ownerAmong([]string{team}, name) == team
}

// actionsOf narrows a pattern of actions to a team. The pattern may leave out the team's name.
func actionsOf(team, pattern string) string {
	switch {
	case team == "" || strings.HasPrefix(pattern, team+"."):
		return pattern
	case pattern == "":
		return authority.AllOfTeam(team)
	}
	return team + "." + pattern
}
