package access

import (
	"context"
	"time"

	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
)

const (
	// maxFreezes bounds the installation's freezes in force, since every decision looks at each. The teams share as many again.
	maxFreezes     = 1000
	maxTeamFreezes = 50
)

// Freezing says what a request to freeze came to.
type Freezing struct {
	InForce []authority.FreezeOrder
	// Already says that the scope was frozen before. The request is then recorded as a repeat, if it adds anything.
	Already, Recorded bool
}

// Freeze stops attempts and new proposals in a scope. It never fails for being a repeat.
func (s *Service) Freeze(ctx context.Context, caller authority.Actor, scope authority.Scope, reason string) (did Freezing, err error) {
	did.InForce, err = s.amendFreezes(ctx, caller, scope, reason, func(a *Amendment, standing *authority.FreezeOrder) error {
		team, _ := a.Graph.FreezesFor(a.By, scope, a.Now)
		did.Already = standing != nil
		if did.Already {
			repeated, news := standing.Repeated(authority.Repeat{By: a.By.ID, At: a.Now, Reason: reason}, team)
			if !news {
				return nil
			}
			a.Repeat = &repeated
		} else {
			if err := a.checkScope(scope); err != nil {
				return err
			}
			if err := a.checkRoomToFreeze(scope, team); err != nil {
				return err
			}
			a.Freeze = &authority.FreezeOrder{Scope: scope, Reason: reason, By: a.By.ID, At: a.Now, Team: team}
		}
		did.Recorded = true
		return RecordTerms(a, chronicle.Frozen, scope.String(), reason, chronicle.Freeze{Scope: scope, Team: team})
	})
	return did, err
}

// checkRoomToFreeze counts each team's freezes apart from the installation's. There is always room for the widest.
func (a *Amendment) checkRoomToFreeze(scope authority.Scope, team string) error {
	inForce := 0
	for _, f := range a.Graph.Freezes() {
		if f.Team == team {
			inForce++
		}
	}
	if team == "" {
		if inForce >= maxFreezes && scope != (authority.Scope{}) {
			return refusal.New(refusal.Precondition, intent.WrongState, "%d freezes are in force, which is the limit; thaw some, or freeze everything", maxFreezes)
		}
		return nil
	}
	share := min(maxTeamFreezes, maxFreezes/len(a.Graph.Teams()))
	if inForce >= share && scope != (authority.Scope{Action: authority.AllOfTeam(team)}) {
		return refusal.New(refusal.Precondition, intent.WrongState, "the team %s has %d freezes in force, and its share is %d; thaw some, or freeze the whole team", team, inForce, share)
	}
	return nil
}

// checkScope refuses a misspelt name, which would stop nothing and say that it had.
func (a *Amendment) checkScope(scope authority.Scope) error {
	if scope.Principal != "" && !a.Graph.Exists(a.Graph.Canonical(scope.Principal), a.Now) {
		return refusal.InvalidField("principal", "there is no principal %q", scope.Principal)
	}
	if _, ok := a.Active.Targets[scope.Target]; scope.Target != "" && !ok {
		return refusal.InvalidField("target", "the active bundle has no target %q", scope.Target)
	}
	if team := a.Graph.Teams().Owner(scope.Action); team != "" && scope.Action == authority.AllOfTeam(team) {
		return nil // it holds what the team declares later, too
	}
	if scope.Action != "" && !hasAction(a.Active, scope.Action) {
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
		if !a.Graph.MayThaw(a.By, *standing, a.Now) {
			return refusal.New(refusal.Forbidden, authority.NoGrant,
				"the freeze of %s was made or repeated for the installation, so a grant that is limited to teams cannot thaw it", scope)
		}
		if version != "" && version != standing.Version() {
			return refusal.New(refusal.Precondition, refusal.FreezeChanged, "%s has frozen %s again since you looked, so it stays frozen; read why before you thaw it",
				standing.Latest().By, scope)
		}
		if err := s.chargeTeam(a, a.Graph.Teams().OfScope(scope), admission.Thaws); err != nil {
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
	if err != nil {
		return nil, err
	}
	who, err := s.Authority.Caller(caller)
	if err != nil {
		return nil, nil //nolint:nilerr // it has committed, although the caller no longer counts
	}
	return who.Freezes(), nil
}

// Freezes lists the freezes in force that the caller may know of.
func (c Caller) Freezes() []authority.FreezeOrder {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.FreezesShownTo(c.Principal, now)
}

// MayThaw reports whether the caller may lift a freeze.
func (c Caller) MayThaw(freeze authority.FreezeOrder) bool {
	now := c.of.lock()
	defer c.of.unlock()
	return c.of.graph.MayThaw(c.Principal, freeze, now)
}

// CouldHold reports whether a freeze of the scope could hold the work of one of these teams.
func (a *Authority) CouldHold(scope authority.Scope, teams authority.Teams) bool {
	now := a.lock()
	defer a.unlock()
	return a.graph.CouldHold(scope, teams, now)
}

// MayFreeze reports whether the caller may freeze a scope.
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
