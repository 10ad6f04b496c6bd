package authority

import "time"

// EvidenceVoid says that evidence rests on a message whose author no longer counts.
const EvidenceVoid Code = "EVIDENCE_VOID"

// Author is the sender of a message that evidence rests on.
type Author struct {
	Actor
	// UnrecordedAt is the time of a message from release 1, which kept only the sender's id. Otherwise it is zero.
	UnrecordedAt time.Time
	// Part says what rests on the message, as the first words of a reason.
	Part string
}

// Standing says whether what some authors wrote counts for one request. It does if both fields are nil.
type Standing struct {
	// Void denies the request. Held only holds it, until a thaw.
	Void, Held *Reason
}

// JudgeAuthors holds authors to the same rules as approvers, except that writing needs no right.
func (g *Graph) JudgeAuthors(authors []Author, req Request, now time.Time) Standing {
	var standing Standing
	for _, a := range authors {
		p, gone := g.author(a, now)
		if gone != nil {
			return Standing{Void: reason(EvidenceVoid, "%s, and %s; open another run", a.Part, gone.Message)}
		}
		if standing.Held != nil {
			continue
		}
		if frozen := g.whyJudgeFrozen(p, req); frozen != nil {
			standing.Held = reason(Frozen, "%s, and %s", a.Part, frozen.Message)
		}
	}
	return standing
}

// JudgeAuthorsUnder is JudgeAuthors as it would be if just these freezes were in force.
func (g *Graph) JudgeAuthorsUnder(freezes []FreezeOrder, authors []Author, req Request, now time.Time) Standing {
	supposed := *g
	supposed.freezes = freezes
	return supposed.JudgeAuthors(authors, req, now)
}

func (g *Graph) author(a Author, now time.Time) (Principal, *Reason) {
	p, gone := g.Principal(a.Actor, now)
	if gone != nil || a.UnrecordedAt.IsZero() {
		return p, gone
	}
	return p, g.whyAnyTokenRevoked(a.ID, a.UnrecordedAt)
}

// whyAnyTokenRevoked looks for a token that could have signed the principal in at one time, and has been revoked since.
func (g *Graph) whyAnyTokenRevoked(principal string, at time.Time) *Reason {
	for _, name := range g.IDs(principal) {
		for _, id := range g.tokensOf[FoldCase(name)] {
			t := g.tokens[id]
			wasLive := !t.Created.After(at) && !passed(t.Expires, at) && !t.revokedAt.Before(at)
			if t.Revoked && wasLive && g.standsFor(t.Principal, g.Canonical(principal)) {
				return reason(TokenRevoked, "a token that %s may have used has been revoked", principal)
			}
		}
	}
	return nil
}

// WhySilenced finds a freeze that keeps a principal from sending in runs: one that names it, and no action or
// target. Any other is about effects, and a message has none.
func (g *Graph) WhySilenced(p Principal) *Reason {
	for _, f := range g.freezes {
		if f.Principal != "" && f.Action == "" && f.Target == "" && g.reachesParty(f.Principal, Lineage(p.ID)) {
			return f.why()
		}
	}
	return nil
}
