package access

import (
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/refusal"
)

// keepsFrozenNames refuses a team's folder that drops what the installation has frozen. Under a new name, it would run again.
func (a *Amendment) keepsFrozenNames(b *bundle.Bundle) error {
	if a.administersTeam("") {
		return nil
	}
	for _, f := range a.Graph.Freezes() {
		if f.Team == "" && declares(a.Active, f.Scope) && !declares(b, f.Scope) {
			return refusal.New(refusal.Precondition, authority.Frozen, "%s froze %s, which this folder no longer declares; keep its name until the freeze is lifted", f.By, f.Scope)
		}
	}
	return nil
}

// declares reports whether a bundle has the principal, the target and some action that a scope names.
func declares(b *bundle.Bundle, scope authority.Scope) bool {
	_, hasPrincipal := b.Principals[authority.Root(scope.Principal)]
	_, hasTarget := b.Targets[scope.Target]
	if b.TeamOf(scope.Principal) != "" && !hasPrincipal || scope.Target != "" && !hasTarget {
		return false
	}
	return scope.Action == "" || hasAction(b, scope.Action)
}

// hasAction reports whether a pattern matches one of a bundle's actions.
func hasAction(b *bundle.Bundle, pattern string) bool {
	if b.Actions[pattern] != nil {
		return true
	}
	for name := range b.Actions {
		if authority.Match(pattern, name) {
			return true
		}
	}
	return false
}
