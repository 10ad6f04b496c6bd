package intent

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/authority"
)

// Needs is what the latest decision asked for.
func (in *Intent) Needs() authority.Needs { return authority.Needs{Quorum: in.Quorum, Terms: in.Terms} }

func (in *Intent) setNeeds(needs authority.Needs) {
	in.Quorum = needs.Quorum
	in.Terms = needs.Terms
}

// seating is how far the approvals that count meet what a decision asks for.
type seating struct {
	needs   authority.Needs
	seats   map[string][]string
	missing []authority.Requirement
	// frozen is set if the approvals that a freeze holds would fill all that is missing.
	frozen *Reason
}

func (c *Change) seat(d Decision) seating {
	waited := c.now.Sub(c.Intent.ProposedAt)
	s := seating{needs: authority.NewNeeds(d.Approvals, d.Ruling.BudgetApprovals)}
	s.seats, s.missing = s.needs.Seat(d.Ruling.Approvers, waited)
	if s.missing == nil || d.Ruling.FrozenApprovers == nil {
		return s
	}
	if _, missing := s.needs.Seat(slices.Concat(d.Ruling.Approvers, d.Ruling.FrozenApprovers), waited); missing == nil {
		s.frozen = new(Because(authority.Frozen, "an approval that it needs is held, because %s", d.Ruling.ApproversFrozen.Message))
	}
	return s
}

// nextFallback is the first time since the latest decision at which a fallback could give a seat to
// someone who has approved already. It is zero if there is none.
func (in *Intent) nextFallback() time.Time {
	var next time.Time
	if in.State != AwaitingApproval || len(in.Approvals) == 0 {
		return next
	}
	for _, fallback := range in.Needs().Fallbacks() {
		if from := in.ProposedAt.Add(fallback.After); from.After(in.UpdatedAt) {
			next = earliest(next, from)
		}
	}
	return next
}

func (c *Change) fallbackHasOpened() bool {
	next := c.Intent.nextFallback()
	return !next.IsZero() && c.passed(next)
}

func needsApprovals(missing []authority.Requirement, by time.Time) Reason {
	return Because(ApprovalRequired, "it needs %s by %s; wait, and do not propose it again", describe(missing), stamp(by))
}

func describe(missing []authority.Requirement) string {
	parts := make([]string, len(missing))
	for i, r := range missing {
		parts[i] = fmt.Sprintf("%d more from %s", r.Count, r.Group)
	}
	return "approvals (" + strings.Join(parts, ", ") + ")"
}
