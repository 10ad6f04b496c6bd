package kernel

import (
	"context"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

// maxFreezes bounds the freezes in force, since every decision looks at each.
const maxFreezes = 1000

// Freeze stops attempts and new proposals in a scope, and returns the freezes in force.
func (k *Kernel) Freeze(ctx context.Context, caller authority.Actor, s authority.Scope, reason string) ([]authority.FreezeOrder, error) {
	return k.amendFreezes(ctx, caller, s, reason, func(a *amender, frozen bool) error {
		if frozen {
			return nil
		}
		if err := a.checkScope(s); err != nil {
			return err
		}
		if len(a.graph.Freezes()) >= maxFreezes && s != (authority.Scope{}) {
			return fail(Precondition, intent.WrongState, "%d freezes are in force, which is the limit; thaw some, or freeze everything", maxFreezes)
		}
		a.Freeze = &authority.FreezeOrder{Scope: s, Reason: reason, By: a.by.ID, At: a.now}
		return recordTerms(a, "frozen", s.String(), reason, s)
	})
}

// checkScope refuses a misspelt name, which would stop nothing and say that it had.
func (a *amender) checkScope(s authority.Scope) error {
	if s.Principal != "" && !a.graph.Exists(a.graph.Canonical(s.Principal), a.now) {
		return InvalidField("principal", "there is no principal %q", s.Principal)
	}
	if _, ok := a.bundle.Targets[s.Target]; s.Target != "" && !ok {
		return InvalidField("target", "the active bundle has no target %q", s.Target)
	}
	for name := range a.bundle.Actions {
		if authority.Match(s.Action, name) {
			return nil
		}
	}
	if s.Action != "" {
		return InvalidField("action", "no action of the active bundle matches %q", s.Action)
	}
	return nil
}

// Thaw lifts the freeze of exactly this scope, and returns the freezes still in force.
func (k *Kernel) Thaw(ctx context.Context, caller authority.Actor, s authority.Scope, reason string) ([]authority.FreezeOrder, error) {
	return k.amendFreezes(ctx, caller, s, reason, func(a *amender, frozen bool) error {
		if !frozen {
			return fail(NotFound, FreezeNotFound, "there is no freeze of exactly %s; `remit grant list` shows those in force", s)
		}
		a.Thaw = &s
		return recordTerms(a, "thawed", s.String(), reason, s)
	})
}

func (k *Kernel) amendFreezes(ctx context.Context, caller authority.Actor, s authority.Scope, reason string, decide func(a *amender, frozen bool) error) ([]authority.FreezeOrder, error) {
	if err := checkLists(map[string][]string{"principal": {s.Principal}, "action": {s.Action}, "target": {s.Target}}); err != nil {
		return nil, err
	}
	if err := checkNote("reason", reason); err != nil {
		return nil, err
	}
	err := k.amend(ctx, &caller, func(a *amender) error {
		if !a.graph.MayFreeze(a.by, s, a.now) {
			return lacks(a.by, authority.Freeze)
		}
		return decide(a, slices.ContainsFunc(a.graph.Freezes(), func(f authority.FreezeOrder) bool { return f.Scope == s }))
	})
	return k.freezes(), err
}

func (k *Kernel) freezes() []authority.FreezeOrder {
	return ask(k, func(g *authority.Graph, _ time.Time) []authority.FreezeOrder { return g.Freezes() })
}
