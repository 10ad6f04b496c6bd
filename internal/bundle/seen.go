package bundle

import (
	"slices"

	"github.com/remit/remit/internal/authority"
)

// SeenBy gives the bundle as far as it decides one team's intents: the root, with only the grants that reach
// the team, and the team's folder. Its files are the folder's. Such a bundle must not be served.
func (b *Bundle) SeenBy(team string) *Bundle {
	if team == "" || b.root == nil {
		return b
	}
	seen := newWhole(b.root)
	seen.Grants = b.root.settingOf(team).grants
	if f := b.folders[team]; f.Bundle != nil {
		seen.add(team, f)
	}
	sortByName(seen.Grants, func(g authority.Grant) string { return g.Name })
	seen.Files = b.Part(team)
	return seen
}

// SharingBudgets gives patterns for the actions beyond a team's that can spend from a budget that its own
// can: that of a root's grant, or of a delegation from one.
func (b *Bundle) SharingBudgets(team string) (patterns []string) {
	if team == "" || b.root == nil {
		return nil
	}
	for _, grant := range b.root.Grants {
		spends := slices.Contains(grant.Rights, authority.Propose) || slices.Contains(grant.Rights, authority.Execute) ||
			slices.Contains(grant.Rights, authority.Compensate)
		metered := len(grant.Budgets) > 0 || slices.Contains(grant.Rights, authority.Delegate)
		if spends && metered && overlapAny(grant.Actions, []string{authority.AllOfTeam(team)}) {
			patterns = append(patterns, grant.Actions...)
		}
	}
	return slices.DeleteFunc(patterns, func(pattern string) bool { return b.TeamOf(pattern) == team })
}
