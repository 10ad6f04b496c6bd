package access

import (
	"context"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
)

// maxFreezes bounds the freezes in force, since every decision looks at each.
const maxFreezes = 1000

// Freezing says what a request to freeze came to.
type Freezing struct {
	InForce []authority.FreezeOrder
	// Already says that the scope was frozen before. The request is then recorded as a repeat, if it adds anything.
	Already, Recorded bool
}

// Freeze stops attempts and new proposals in a scope. It never fails for being a repeat.
func (s *Service) Freeze(ctx context.Context, caller authority.Actor, scope authority.Scope, reason string) (did Freezing, err error) {
	did.InForce, err = s.amendFreezes(ctx, caller, scope, reason, func(a *Amendment, standing *authority.FreezeOrder) error {
		did.Already = standing != nil
		if did.Already {
			repeated, news := standing.Repeated(authority.Repeat{By: a.By.ID, At: a.Now, Reason: reason})
			if !news {
				return nil
			}
			a.Repeat = &repeated
		} else {
			if err := a.checkScope(scope); err != nil {
				return err
			}
			if len(a.Graph.Freezes()) >= maxFreezes && scope != (authority.Scope{}) {
				return refusal.New(refusal.Precondition, intent.WrongState, "%d freezes are in force, which is the limit; thaw some, or freeze everything", maxFreezes)
			}
			a.Freeze = &authority.FreezeOrder{Scope: scope, Reason: reason, By: a.By.ID, At: a.Now}
		}
		did.Recorded = true
		return RecordTerms(a, chronicle.Frozen, scope.String(), reason, scope)
	})
	return did, err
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

// Thaw lifts the freeze of exactly this scope, and returns the freezes still in force. If a version is
// given, the freeze must have it.
func (s *Service) Thaw(ctx context.Context, caller authority.Actor, scope authority.Scope, version, reason string) ([]authority.FreezeOrder, error) {
	return s.amendFreezes(ctx, caller, scope, reason, func(a *Amendment, standing *authority.FreezeOrder) error {
		if standing == nil {
			return refusal.New(refusal.NotFound, refusal.FreezeNotFound, "there is no freeze of exactly %s; `remit freeze list` shows those in force", scope)
		}
		if version != "" && version != standing.Version() {
			return refusal.New(refusal.Precondition, refusal.FreezeChanged, "%s has frozen %s again since you looked, so it stays frozen; read why before you thaw it",
				standing.Latest().By, scope)
		}
		if err := s.chargeThaw(a, scope); err != nil {
			return err
		}
		a.Thaw = &scope
		return RecordTerms(a, chronicle.Thawed, scope.String(), reason, scope)
	})
}

// A freezeDecision is given the freeze in force of its scope, or nil.
type freezeDecision func(a *Amendment, standing *authority.FreezeOrder) error

func (s *Service) amendFreezes(ctx context.Context, caller authority.Actor, scope authority.Scope, reason string, decide freezeDecision) ([]authority.FreezeOrder, error) {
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
		for _, f := range a.Graph.Freezes() {
			if f.Scope == scope {
				return decide(a, &f)
			}
		}
		return decide(a, nil)
	})
	return s.Authority.Freezes(), err
}

// MayFreeze reports whether the caller may freeze or thaw a scope.
func (c Caller) MayFreeze(scope authority.Scope) bool {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.MayFreeze(c.Principal, scope, now)
}

// DecideUnder is Decide as it would be if just these freezes were in force.
func (a *Authority) DecideUnder(freezes []authority.FreezeOrder, question authority.Question, at time.Time) authority.Ruling {
	a.lock()
	defer a.unlock()
	return a.graph.DecideUnder(freezes, question, at)
}
