package authority

import (
	"maps"
	"slices"
	"strings"
	"time"
)

// Teams is the set of a bundle's teams. Wherever a team is asked for, the empty name is the root: the
// installation as a whole.
type Teams map[string]bool

// Owner is the team that a name belongs to, or empty for the root. A team's names begin with its own and
// a dot. One with an @ is the root's, so that no team can declare somebody's mail address.
func (t Teams) Owner(name string) string {
	team, rest, dotted := strings.Cut(Root(name), ".")
	if !dotted || !t[team] || strings.Contains(rest, "@") {
		return ""
	}
	return team
}

// AllOfTeam is the pattern of all a team's names.
func AllOfTeam(team string) string {
	if team == "" {
		return "*"
	}
	return team + ".*"
}

// Teams gives the teams of the active bundle. The caller must not change it.
func (g *Graph) Teams() Teams { return g.teams }

// TeamOf is the team that a request belongs to: that of its action, or the one that a built-in action would change.
func (g *Graph) TeamOf(req Request) string {
	if !BuiltIn(req.Action) || len(req.Resources) != 1 {
		return g.teams.Owner(req.Action)
	}
	if principal, ok := strings.CutPrefix(req.Resources[0], principalResource); ok {
		return g.teams.Owner(principal)
	}
	if rest, ok := strings.CutPrefix(req.Resources[0], folderResource); ok {
		team, _, _ := strings.Cut(rest, "/")
		return team
	}
	return ""
}

// These begin the resources of the built-in actions that can concern one team.
const (
	principalResource = "principal/"
	folderResource    = "bundle/teams/"
)

// PartResource is the resource of a change to one team's folder, or to the root's files alone. The digest is of those files.
func PartResource(team, digest string) string {
	if team == "" {
		return "bundle/root/" + digest
	}
	return folderResource + team + "/" + digest
}

// changesOf gives patterns for the resources of the built-in actions that change only these teams.
func changesOf(teams []string) (patterns []string) {
	for _, team := range teams {
		patterns = append(patterns, PartResource(team, "*"), principalResource+AllOfTeam(team))
	}
	return patterns
}

// reaches reports whether the grant is for this team, or is not limited to teams.
func (grant *Grant) reaches(team string) bool {
	return len(grant.Teams) == 0 || slices.Contains(grant.Teams, team)
}

// administersChange reports whether a grant to administer covers a built-in action.
func (grant *Grant) administersChange(req Request) bool {
	return len(grant.Teams) == 0 || len(req.Resources) == 1 && MatchAny(changesOf(grant.Teams), req.Resources[0])
}

func (g *Graph) holdsOver(p Principal, right Right, team string, now time.Time) bool {
	return slices.ContainsFunc(g.liveChains(p, right, now), func(chain []*Grant) bool { return top(chain).reaches(team) })
}

func top(chain []*Grant) *Grant { return chain[len(chain)-1] }

// AdministersTeam reports whether p administers a team, as every administrator of the installation does.
func (g *Graph) AdministersTeam(p Principal, team string, now time.Time) bool {
	return g.holdsOver(p, Administer, team, now)
}

// MayPlan reports whether p may plan and shadow a change to a team.
func (g *Graph) MayPlan(p Principal, team string, now time.Time) bool {
	return g.holdsOver(p, Plan, team, now) || g.AdministersTeam(p, team, now)
}

// InspectsTeam reports whether p may inspect every intent that a team's actions could have.
func (g *Graph) InspectsTeam(p Principal, team string, now time.Time) bool {
	return slices.ContainsFunc(g.liveChains(p, Inspect, now), func(chain []*Grant) bool { return inspectsAllOf(chain, team) })
}

func inspectsAllOf(chain []*Grant, team string) bool {
	return every(chain, func(link *Grant) bool {
		return MatchAny(link.Actions, AllOfTeam(team)) && MatchAny(link.Resources, "*") && len(link.MaxAmount) == 0 &&
			(len(link.Purposes) == 0 || MatchAny(link.Purposes, "*")) &&
			!slices.ContainsFunc(link.Budgets, func(b Budget) bool { return b.Unit != "" })
	})
}

// Oversight is what one principal may do about whole teams. Each set has the root too, under the empty
// name, if the right reaches the installation.
type Oversight struct {
	Administers, Plans, Inspects Teams
}

// Sees reports whether the principal may see a team's files, grants, budgets and breaks.
func (o Oversight) Sees(team string) bool { return o.Administers[team] || o.Inspects[team] }

// seesChain reports whether the principal sees every team that a chain reaches.
func (o Oversight) seesChain(chain []*Grant) bool {
	teams := top(chain).Teams
	return o.Sees("") || teams != nil && !slices.ContainsFunc(teams, func(team string) bool { return !o.Sees(team) })
}

// Oversight answers for all teams at once.
func (g *Graph) Oversight(p Principal, now time.Time) Oversight {
	all := append(slices.Collect(maps.Keys(g.teams)), "")
	over := func(right Right, covers func(chain []*Grant, team string) bool) Teams {
		found := Teams{}
		for _, chain := range g.liveChains(p, right, now) {
			for _, team := range all {
				if covers(chain, team) {
					found[team] = true
				}
			}
		}
		return found
	}
	reaches := func(chain []*Grant, team string) bool { return top(chain).reaches(team) }
	o := Oversight{Administers: over(Administer, reaches), Plans: over(Plan, reaches), Inspects: over(Inspect, inspectsAllOf)}
	maps.Copy(o.Plans, o.Administers)
	return o
}

// OwnerOfChain is the team whose folder declares the top of a chain, or empty for the root.
func (g *Graph) OwnerOfChain(chain []*Grant) string { return g.teams.Owner(top(chain).Name) }

// MayHold reports whether a chain may be delegated to a principal. What is for some teams never reaches another's.
func (g *Graph) MayHold(id string, chain []*Grant) bool {
	team := g.teams.Owner(id)
	return team == "" || top(chain).reaches(team)
}
