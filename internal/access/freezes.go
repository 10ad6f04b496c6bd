package access

import (
	"context"
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
)

// maxFreezes bounds the freezes in force, since every decision looks at each.
const maxFreezes = 1000

// Freeze stops attempts and new proposals in a scope, and returns the freezes in force.
func (s *Service) Freeze(ctx context.Context, caller authority.Actor, scope authority.Scope, reason string) ([]authority.FreezeOrder, error) {
	return s.amendFreezes(ctx, caller, scope, reason, func(a *Amendment, frozen bool) error {
		if frozen {
			return nil
		}
		if err := a.checkScope(scope); err != nil {
			return err
		}
		if len(a.Graph.Freezes()) >= maxFreezes && scope != (authority.Scope{}) {
			return refusal.New(refusal.Precondition, intent.WrongState, "%d freezes are in force, which is the limit; thaw some, or freeze everything", maxFreezes)
		}
		a.Freeze = &authority.FreezeOrder{Scope: scope, Reason: reason, By: a.By.ID, At: a.Now}
		return recordTerms(a, "frozen", scope.String(), reason, scope)
	})
}

// checkScope refuses a misspelt name, which would stop nothing and say that it had.
func (a *Amendment) checkScope(scope authority.Scope) error {
	if scope.Principal != "" && !a.Graph.Exists(a.Graph.Canonical(scope.Principal), a.Now) {
		return refusal.InvalidField("principal", "there is no principal %q", scope.Principal)
	}
	if _, ok := a.Active.Targets[scope.Target]; scope.Target != "" && !ok {
		return refusal.InvalidField("target", "the active bundle has no target %q", scope.Target)
	}
	for name := range a.Active.Actions {
		if authority.Match(scope.Action, name) {
			return nil
		}
	}
	if scope.Action != "" {
		return refusal.InvalidField("action", "no action of the active bundle matches %q", scope.Action)
	}
	return nil
}

// Thaw lifts the freeze of exactly this scope, and returns the freezes still in force.
func (s *Service) Thaw(ctx context.Context, caller authority.Actor, scope authority.Scope, reason string) ([]authority.FreezeOrder, error) {
	return s.amendFreezes(ctx, caller, scope, reason, func(a *Amendment, frozen bool) error {
		if !frozen {
			return refusal.New(refusal.NotFound, refusal.FreezeNotFound, "there is no freeze of exactly %s; `remit grant list` shows those in force", scope)
		}
		a.Thaw = &scope
		return recordTerms(a, "thawed", scope.String(), reason, scope)
	})
}

func (s *Service) amendFreezes(ctx context.Context, caller authority.Actor, scope authority.Scope, reason string, decide func(a *Amendment, frozen bool) error) ([]authority.FreezeOrder, error) {
	if err := refusal.CheckLists(map[string][]string{"principal": {scope.Principal}, "action": {scope.Action}, "target": {scope.Target}}); err != nil {
		return nil, err
	}
	if err := refusal.CheckNote("reason", reason); err != nil {
		return nil, err
	}
	err := s.Authority.Amend(ctx, &caller, func(a *Amendment) error {
		if !a.Graph.MayFreeze(a.By, scope, a.Now) {
			return lacks(a.By.ID, authority.Freeze)
		}
		return decide(a, slices.ContainsFunc(a.Graph.Freezes(), func(f authority.FreezeOrder) bool { return f.Scope == scope }))
	})
	return s.Authority.Freezes(), err
}
