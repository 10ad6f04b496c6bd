package intent

import (
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
)

// Tally is how an intent's approvals stand at one moment. Nothing is stored when a token is revoked or
// an approver is frozen, so whoever shows a waiting intent must count them again.
type Tally struct {
	// Filled is the number of each group's seats that are taken.
	Filled map[string]int
	// Void says, for each of the intent's approvals in order, why it does not count. It is nil for one that does.
	Void []*Reason

	in        *Intent
	waited    time.Duration
	approvers []authority.Principal
	missing   []authority.Requirement
}

// Tally counts the approvals as a decision would now.
func (in *Intent) Tally(g *authority.Graph, now time.Time) Tally {
	t := Tally{in: in, waited: now.Sub(in.ProposedAt), Filled: map[string]int{}}
	for _, approval := range in.Approvals {
		p, void := g.Approver(approval.By, now)
		if void == nil {
			void = g.CannotJudge(p, authority.Approve, in.Parties, in.Request, now)
		}
		if void == nil && len(in.Quorum) > 0 && !in.Needs().Admits(p, t.waited) {
			void = new(Because(authority.NoSeat, "%s is no longer in a group whose approval this intent needs", p.ID))
		}
		if void == nil && in.Needs().LacksSignature(p, t.waited) {
			void = new(Because(authority.NotSigned, "this intent now needs approvals that are signed with a passkey, and that of %s is not", p.ID))
		}
		t.Void = append(t.Void, void)
		if void == nil && !t.Counts(p) {
			t.approvers = append(t.approvers, p)
		}
	}
	seats, missing := in.Needs().Seat(t.approvers, t.waited)
	t.missing = missing
	for group, seated := range seats {
		t.Filled[group] = len(seated)
	}
	return t
}

// Complete reports whether p has given an approval that still counts, and that a signature would add nothing to.
func (t Tally) Complete(p authority.Principal) bool { return t.Counts(p) && !t.HasSeatFor(p) }

// Signed reports whether p has given a signed approval that still counts.
func (t Tally) Signed(p authority.Principal) bool {
	return slices.ContainsFunc(t.approvers, func(o authority.Principal) bool { return o.ID == p.ID && o.Signed })
}

// Counts reports whether p has given an approval that still counts.
func (t Tally) Counts(p authority.Principal) bool {
	return slices.ContainsFunc(t.approvers, func(o authority.Principal) bool { return o.ID == p.ID })
}

// Full reports whether every seat is filled. An intent that still awaits approval then needs a new
// decision, as when a bundle has put one of its approvers back in their group.
func (t Tally) Full() bool { return t.missing == nil }

// Reason says what an intent that awaits approval lacks.
func (t Tally) Reason() Reason {
	if t.Full() {
		return Because(ApprovalRequired, "its seats are filled, and it goes on when an approver approves it again by %s; wait, and do not propose it again", stamp(t.in.Deadline))
	}
	return needsApprovals(t.missing, t.in.Deadline)
}

// HasSeatFor reports whether an approval by p, signed if need be, would fill one more seat.
func (t Tally) HasSeatFor(p authority.Principal) bool {
	p.Signed = true
	others := slices.DeleteFunc(slices.Clone(t.approvers), func(o authority.Principal) bool { return o.ID == p.ID })
	more := 0
	seats, _ := t.in.Needs().Seat(append(others, p), t.waited)
	for group, seated := range seats {
		more += len(seated) - t.Filled[group]
	}
	return more > 0
}
