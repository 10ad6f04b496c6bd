package authority

import (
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
		if (f.Principal == "" || g.reachesParty(f.Principal, parties)) && f.coversCall(req) {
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

// MayFreeze reports whether p may freeze or thaw the scope. A grant that names actions reaches only those.
func (g *Graph) MayFreeze(p Principal, s Scope, now time.Time) bool {
	if s.Action == "" {
		s.Action = "*"
	}
	return slices.ContainsFunc(g.liveChains(p, Freeze, now), func(chain []*Grant) bool {
		return every(chain, func(link *Grant) bool { return len(link.Actions) == 0 || MatchAny(link.Actions, s.Action) })
	})
}

// DecideUnder is Decide as it would be if just these freezes were in force, and no restore were under way.
func (g *Graph) DecideUnder(freezes []FreezeOrder, q Question, now time.Time) Ruling {
	supposed := *g
	supposed.freezes = freezes
	supposed.restoring = false
	return supposed.Decide(q, now)
}
