package authority

import (
	"slices"
	"strings"
	"time"
)

// Door is a way to sign in.
type Door string

// The ways to sign in.
const (
	ByToken       Door = "token"
	ByCertificate Door = "certificate"
	// ByIssuer is only a possibility, since Remit cannot ask an issuer whom it knows.
	ByIssuer Door = "issuer"
)

// Holder is someone who holds a live grant, with what it can do by that grant now.
type Holder struct {
	// ID is a principal, or a group's subject for whoever an issuer puts in that group.
	ID string
	// Rights can be used now, on at least a part of what the grant covers.
	Rights []Right
	// Either Door or LockedOut is set.
	Door      Door
	LockedOut *Reason
	// Unusable are the rights that it would have if it could sign in.
	Unusable []Right
	// Frozen are the rights that freezes hold on every action, and Held says on which they hold each right.
	Frozen []Right
	Held   map[Right][]string
	// Freezes are those that hold any of it.
	Freezes []Reason
}

// door finds a way for a principal to sign in, or says why there is none.
func (g *Graph) door(id string, now time.Time) (Door, *Reason) {
	why := reason(NoCredential, "%s has no token, or its token has expired", id)
	for _, name := range g.IDs(id) {
		for _, tokenID := range g.tokensOf[FoldCase(name)] {
			token := g.tokens[tokenID]
			actor := g.CanonicalActor(Actor{ID: token.Principal, Token: tokenID})
			if actor.ID != id {
				continue
			}
			if _, gone := g.Principal(actor, now); gone != nil {
				why = gone
			} else if token.Live(now) {
				return ByToken, nil
			}
		}
	}
	if Root(id) != id {
		return "", why
	}
	p, declared := g.principals[id]
	if slices.ContainsFunc(p.Aliases, func(alias string) bool { return strings.HasPrefix(alias, SPIFFEScheme) }) {
		return ByCertificate, nil
	}
	for _, kind := range g.issuers {
		if !declared || kind == p.Kind {
			return ByIssuer, nil
		}
	}
	if !declared {
		why = reason(UnknownPrincipal, "the active bundle has no principal %q", id)
	}
	return "", why
}

// holder says what one principal can do with some rights of a grant. calls gives the actions at issue, with their targets.
func (g *Graph) holder(id string, s *GrantStatus, rights []Right, calls func() []Request, now time.Time) Holder {
	h := Holder{ID: id}
	h.Door, h.LockedOut = g.door(id, now)
	if h.LockedOut != nil {
		h.Unusable = rights
		return h
	}
	parties := Lineage(id)
	for _, delegator := range s.Through {
		parties = union(parties, Lineage(delegator))
	}
	for _, right := range rights {
		if h.hold(right, g.freezesOver(right, id, parties), calls) {
			h.Frozen = append(h.Frozen, right)
		} else {
			h.Rights = append(h.Rights, right)
		}
	}
	return h
}

// stop is a freeze, or a restore, as far as a holder is concerned.
type stop struct {
	Scope
	why Reason
}

// freezesOver lists what would keep a principal from using a right, on the calls that it covers.
// It must agree with whyFrozen and whyJudgeFrozen, which decide.
func (g *Graph) freezesOver(right Right, id string, parties []string) []stop {
	var stops []stop
	acts := right == Propose || right == Execute
	if g.restoring && (acts || right == Compensate) {
		stops = append(stops, stop{why: *reason(Restoring, "a restore of the ledger is not finished")})
	}
	for _, f := range g.freezes {
		var reaches bool
		switch {
		case acts:
			reaches = f.Principal == "" || g.reachesParty(f.Principal, parties)
		case right == Approve || right == Resolve:
			reaches = f.Principal != "" && g.reachesParty(f.Principal, Lineage(id))
		case right == Compensate:
			// An undo is another action, under another grant, so only a freeze of all actions is sure to hold it.
			reaches = f.Action+f.Target == "" && (f.Principal == "" || g.reachesParty(f.Principal, Lineage(id)))
		}
		if reaches {
			stops = append(stops, stop{f.Scope, *reason(Frozen, "%s froze %s", f.By, f.Scope)})
		}
	}
	return stops
}

// hold notes the calls on which a right is held, and reports whether that is all of them.
func (h *Holder) hold(right Right, stops []stop, calls func() []Request) (wholly bool) {
	if stops == nil {
		return false
	}
	var held []string
	for _, call := range calls() {
		i := slices.IndexFunc(stops, func(s stop) bool { return s.coversCall(call) })
		if i < 0 {
			continue
		}
		held = append(held, call.Action)
		if !slices.Contains(h.Freezes, stops[i].why) {
			h.Freezes = append(h.Freezes, stops[i].why)
		}
	}
	if held == nil {
		return false
	}
	if h.Held == nil {
		h.Held = map[Right][]string{}
	}
	h.Held[right] = held
	return len(held) == len(calls())
}
