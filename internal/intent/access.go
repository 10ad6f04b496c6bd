package intent

import (
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
)

// CannotApprove says why p may not approve or reject the intent, or returns nil.
func (in *Intent) CannotApprove(g *authority.Graph, p authority.Principal, now time.Time) *Reason {
	why := g.CannotJudge(p, authority.Approve, in.Parties, in.Request, now)
	if why != nil || in.State != AwaitingApproval || in.Needs().Admits(p, now.Sub(in.ProposedAt)) {
		return why
	}
	var from time.Time
	for _, fallback := range in.Needs().Fallbacks() {
		if slices.Contains(p.Groups, fallback.Group) {
			from = earliest(from, in.ProposedAt.Add(fallback.After))
		}
	}
	if !from.IsZero() {
		return new(Because(authority.NoSeat, "%s may stand in for this intent's approvers only from %s", p.ID, stamp(from.Add(time.Second-1))))
	}
	return new(Because(authority.NoSeat, "%s is in none of the groups whose approval this intent needs", p.ID))
}

// NeedsSignature says why an approval that p has not signed could fill no seat, or returns nil.
func (in *Intent) NeedsSignature(p authority.Principal, now time.Time) *Reason {
	if in.State != AwaitingApproval || !in.Needs().LacksSignature(p, now.Sub(in.ProposedAt)) {
		return nil
	}
	return new(Because(authority.NotSigned, "this intent needs approvals that are signed with a passkey, so approve it on its page in the console"))
}

// CannotCancel says why p may not cancel the intent, or returns nil. A party may since have become another's alias.
func (in *Intent) CannotCancel(g *authority.Graph, p authority.Principal) *Reason {
	if slices.ContainsFunc(in.Parties, func(party string) bool { return g.Canonical(party) == p.ID }) {
		return nil
	}
	return new(Because(authority.NoGrant, "only an intent's proposer, its executor, and those they act for may cancel it"))
}
