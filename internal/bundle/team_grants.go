package bundle

import (
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/authority"
)

// limitToTeams reads a grant's teams, and narrows its actions to theirs.
func (l *loader) limitToTeams(n *node, grant *authority.Grant) {
	l.notEmpty(n, "teams", len(grant.Teams))
	for i, team := range grant.Teams {
		at := n.at("teams." + strconv.Itoa(i))
		if l.inTeam() && team != l.team.Team {
			l.errorf(at, "a team's grants are for that team alone; remove this key")
		} else {
			refer(l, at, "team", team, l.bundle.Teams)
		}
	}
	if l.inTeam() {
		grant.Teams = []string{l.team.Team}
	}
	grant.Teams = slices.Compact(slices.Sorted(slices.Values(grant.Teams)))
	if grant.Teams == nil {
		return
	}
	if slices.Contains(grant.Rights, authority.Administer) && !slices.Contains(grant.Rights, authority.Inspect) {
		// Whoever answers for a team must see its work, and could grant itself that in the team's folder.
		grant.Rights = append(grant.Rights, authority.Inspect)
	}
	if grant.Actions == nil && slices.ContainsFunc(grant.Rights, concernsActions) {
		grant.Actions = []string{"*"}
	}
	if n.child("teams") != nil && grant.Resources == nil && slices.ContainsFunc(grant.Rights, concernsIntents) {
		grant.Resources = []string{"*"}
	}
	var narrowed []string
	for i, pattern := range grant.Actions {
		switch prefix, _, dotted := strings.Cut(pattern, "."); {
		case pattern == "*":
			for _, team := range grant.Teams {
				narrowed = append(narrowed, authority.AllOfTeam(team))
			}
		case dotted && slices.Contains(grant.Teams, prefix):
			narrowed = append(narrowed, pattern)
		default:
			l.errorf(n.at("actions."+strconv.Itoa(i)), `this grant covers only the actions of %s; begin the pattern with %s., or write "*" for all of them`,
				strings.Join(grant.Teams, " and "), grant.Teams[0])
		}
	}
	grant.Actions = narrowed
}

func concernsIntents(right authority.Right) bool { return !slices.Contains(unscoped, right) }

func concernsActions(right authority.Right) bool {
	return concernsIntents(right) || right == authority.Freeze
}

// mayMatchTeams reports whether a pattern of the root's could match an action that a team declares.
func (l *loader) mayMatchTeams(pattern string) bool {
	if l.inTeam() {
		return false
	}
	for team := range l.bundle.Teams {
		if overlap(pattern, authority.AllOfTeam(team)) {
			return true
		}
	}
	return false
}
