package authority

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// Scope picks the intents that match all of its fields. The zero Scope picks every intent.
type Scope struct {
	Principal string `json:"principal,omitempty"`
	// Action is a pattern.
	Action string `json:"action,omitempty"`
	Target string `json:"target,omitempty"`
}

// String describes the scope in words.
func (s Scope) String() string {
	var parts []string
	for _, part := range [][2]string{{"principal", s.Principal}, {"action", s.Action}, {"target", s.Target}} {
		if part[1] != "" {
			parts = append(parts, part[0]+" "+part[1])
		}
	}
	if parts == nil {
		return "everything"
	}
	return strings.Join(parts, ", ")
}

// FreezeOrder is a freeze in force.
type FreezeOrder struct {
	Scope
	Reason string    `json:"reason,omitempty"`
	By     string    `json:"by"`
	At     time.Time `json:"at"`
	// Team is set while it has been made and repeated only under grants that are limited to teams. Only then can such a grant thaw it.
	Team string `json:"team,omitempty"`
	// Repeats are the latest freezes of the same scope that were made while this one was in force.
	Repeats []Repeat `json:"repeats,omitempty"`
}

// Freezes lists the freezes in force.
func (g *Graph) Freezes() []FreezeOrder { return g.freezes }

func (g *Graph) whyFrozen(parties []string, req Request) *Reason {
	if g.restoring && !BuiltIn(req.Action) {
		return reason(Restoring, "the ledger was restored, and nothing is sent until an operator has finished with it")
	}
	for _, f := range g.freezes {
		if f.coversCall(req) && (f.Principal == "" || g.reachesParty(f.Principal, parties)) {
			return f.why()
		}
	}
	return nil
}

// whyJudgeFrozen finds a freeze that names an approver or a resolver. One that names nobody holds the
// intent itself, and people can go on deciding meanwhile.
func (g *Graph) whyJudgeFrozen(p Principal, req Request) *Reason {
	for _, f := range g.freezes {
		if f.Principal != "" && g.reachesParty(f.Principal, Lineage(p.ID)) && f.coversCall(req) {
			return f.why()
		}
	}
	return nil
}

func (s Scope) coversCall(req Request) bool {
	if BuiltIn(req.Action) && s.Principal == "" {
		return false // the way out of a freeze is often a new bundle
	}
	return (s.Action == "" || Match(s.Action, req.Action)) && (s.Target == "" || s.Target == req.Target)
}

func (f FreezeOrder) why() *Reason {
	why := reason(Frozen, "%s froze %s at %s", f.By, f.Scope, stamp(f.At))
	if f.Reason != "" {
		why.Message += ": " + f.Reason
	}
	return why
}

// reachesParty reports whether a freeze's principal is one of the parties.
func (g *Graph) reachesParty(frozen string, parties []string) bool {
	return slices.ContainsFunc(parties, func(party string) bool { return g.standsFor(frozen, g.Canonical(party)) })
}

// OfScope is the team that a scope is confined to by its action, its target or its principal, or empty if it is not.
func (t Teams) OfScope(s Scope) string {
	return cmp.Or(t.Owner(s.Action), t.Owner(s.Target), t.Owner(s.Principal))
}

// ownScope reports whether a scope names nothing but a team's own, and perhaps a principal of the root.
func (t Teams) ownScope(team string, s Scope) bool {
	return (s.Target == "" || t.Owner(s.Target) == team) && cmp.Or(t.Owner(s.Principal), team) == team
}

// MayFreeze reports whether p may freeze the scope. A grant that names actions reaches only those.
func (g *Graph) MayFreeze(p Principal, s Scope, now time.Time) bool {
	_, may := g.FreezesFor(p, s, now)
	return may
}

// FreezesFor is MayFreeze, and also gives the scope's team if p may only by grants that are limited to teams.
func (g *Graph) FreezesFor(p Principal, s Scope, now time.Time) (team string, may bool) {
	owner := g.teams.OfScope(s)
	actions := cmp.Or(s.Action, AllOfTeam(owner))
	for _, chain := range g.liveChains(p, Freeze, now) {
		switch {
		case !every(chain, func(link *Grant) bool { return len(link.Actions) == 0 || MatchAny(link.Actions, actions) }):
		case top(chain).reaches(""):
			return "", true
		case top(chain).reaches(owner) && g.teams.ownScope(owner, s):
			team = owner
		}
	}
	return team, team != ""
}

// MayThaw reports whether p may lift a freeze. A team can grant itself the right, so that does not lift the installation's.
func (g *Graph) MayThaw(p Principal, f FreezeOrder, now time.Time) bool {
	team, may := g.FreezesFor(p, f.Scope, now)
	return may && (team == "" || team == f.Team)
}

// CouldHold reports whether a freeze of the scope could hold the work of one of these teams, or of the root if that is among them.
func (g *Graph) CouldHold(s Scope, teams Teams, now time.Time) bool {
	if owner := g.teams.OfScope(s); owner != "" || teams[""] {
		return teams[owner]
	}
	if s.Target != "" {
		return false
	}
	concerned := teams
	if frozen, declared := g.principals[Root(g.Canonical(s.Principal))]; declared {
		concerned = g.Dealings(frozen, now)
	} else if s.Principal != "" && len(g.issuers) == 0 {
		return false
	}
	for team := range teams {
		if concerned[team] && (s.Action == "" || overlap(s.Action, AllOfTeam(team))) {
			return true
		}
	}
	return false
}

// FreezesShownTo lists the freezes in force that name p, or that could hold a team which it has to do with.
func (g *Graph) FreezesShownTo(p Principal, now time.Time) []FreezeOrder {
	if len(g.teams) == 0 || len(g.freezes) == 0 {
		return g.freezes
	}
	teams := g.Dealings(p, now)
	return slices.DeleteFunc(slices.Clone(g.freezes), func(f FreezeOrder) bool {
		namesIt := f.Principal != "" && g.teams.OfScope(f.Scope) == "" && g.reachesParty(f.Principal, Lineage(p.ID))
		return !namesIt && !g.CouldHold(f.Scope, teams, now)
	})
}

// DecideUnder is Decide as it would be if just these freezes were in force, and no restore were under way.
func (g *Graph) DecideUnder(freezes []FreezeOrder, q Question, now time.Time) Ruling {
	supposed := *g
	supposed.freezes = freezes
	supposed.restoring = false
	return supposed.Decide(q, now)
}
