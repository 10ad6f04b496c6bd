package batches

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/receipts"
)

// Verdict is what one person's word on a batch came to.
type Verdict struct {
	Approved, Rejected int
	// Left are the members that await approval and that it did not reach, by the code of the reason.
	Left []Left

	mu sync.Mutex
}

// Left is some members, and why the first of them was left.
type Left struct {
	intent.Reason
	Members int
	// IDs has the first of those that the person may see.
	IDs []string
}

const maxLeftNamed = 100

func (v *Verdict) leave(seen *Seen, m *intent.Intent, why intent.Reason) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if seen.isForeign(m) {
		return
	}
	shown := seen.Shows(m)
	if !shown {
		why = intent.Because(authority.NoGrant, "no live grant gives %s the right to approve these", seen.Who.ID)
	}
	i := slices.IndexFunc(v.Left, func(l Left) bool { return l.Code == why.Code })
	if i < 0 {
		i = len(v.Left)
		v.Left = append(v.Left, Left{Reason: why})
	}
	left := &v.Left[i]
	left.Members++
	if shown && len(left.IDs) < maxLeftNamed {
		left.IDs = append(left.IDs, m.ID)
	}
}

func (v *Verdict) count(n *int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	*n++
}

// choice is what an approval would do, worked out before any of it is done.
type choice struct {
	Verdict
	// approve lists the members that it would approve, in order, and reject those that it would reject.
	approve []receipts.Approved
	reject  map[string]bool
	// approvedBefore counts those that have the person's approval already.
	approvedBefore int
	// wantsSignature says that one of those to approve has a seat which must be signed for.
	wantsSignature bool
}

// choose sorts a batch's members for one approver. visit, unless nil, is shown each that would be approved.
func (s *Service) choose(ctx context.Context, seen *Seen, except []string, signed bool, visit func(*intent.Intent)) (*choice, error) {
	c := &choice{reject: map[string]bool{}}
	unmet := map[string]bool{}
	for _, id := range except {
		unmet[id] = true
	}
	now := s.Ledger.Now()
	var refused error
	err := s.each(ctx, &seen.Batch, nil, func(m *intent.Intent) {
		switch {
		case unmet[m.ID] && seen.Shows(m):
			delete(unmet, m.ID)
			if err := c.leaveOut(seen.Who, m); refused == nil {
				refused = err
			}
		case seen.Who.HasApproved(m) && !seen.Who.IsAwaited(m):
			c.approvedBefore++
		case m.State == intent.AwaitingApproval && c.consider(seen, m, signed, now) && visit != nil:
			visit(m)
		}
	})
	for _, id := range except {
		if unmet[id] && refused == nil {
			refused = refusal.InvalidField("except", "%.64q is no member of this batch that %s may see; nothing was approved", id, seen.Who.ID)
		}
	}
	if err != nil {
		return nil, err
	}
	return c, refused
}

// leaveOut refuses a member that would be sent all the same, or the approver would take it for stopped.
func (c *choice) leaveOut(who access.Caller, m *intent.Intent) error {
	switch why := who.CannotApprove(m); {
	case m.State.Final() && m.State != intent.Succeeded:
		return nil
	case m.State != intent.AwaitingApproval:
		return refusal.New(refusal.Precondition, intent.WrongState, "member %d (%s) is %s and awaits no approval, so it cannot be left out; nothing was approved", m.Batch.Index+1, m.ID, m.State)
	case why != nil:
		return refusal.New(refusal.Forbidden, why.Code, "member %d (%s) cannot be left out, and nothing was approved: %s", m.Batch.Index+1, m.ID, why.Message)
	}
	c.reject[m.ID] = true
	return nil
}

// consider reports whether a member that awaits approval would be approved.
func (c *choice) consider(seen *Seen, m *intent.Intent, signed bool, now time.Time) bool {
	who := seen.Who
	why := who.CannotApprove(m)
	switch {
	case why != nil:
	case !now.Before(m.Deadline):
		why = new(intent.Because(intent.DeadlinePassed, "the time for approval has ended"))
	case !who.IsAwaited(m):
		why = new(intent.Because(authority.NoSeat, "the seats that %s could fill are taken", who.ID))
	case !signed:
		why = m.NeedsSignature(who.Principal, now)
	}
	if why != nil {
		c.leave(seen, m, *why)
		return false
	}
	c.approve = append(c.approve, receipts.Approved{Intent: m.ID, Digest: m.Digest})
	c.wantsSignature = c.wantsSignature || m.Needs().WantsSignature(who.Principal, now.Sub(m.ProposedAt))
	return true
}

// obstacle is why the choice approves nothing, unless it repeats an earlier one or only leaves members out.
func (c *choice) obstacle(b *batch.Batch, leavesOut bool) error {
	unsigned := slices.IndexFunc(c.Left, func(l Left) bool { return l.Code == authority.NotSigned })
	switch {
	case len(c.approve)+c.approvedBefore > 0:
		return nil
	case unsigned >= 0:
		return access.Forbid(&c.Left[unsigned].Reason)
	case leavesOut:
		return nil
	case c.Left != nil:
		return access.Forbid(&c.Left[0].Reason)
	}
	return errNoneAwaits(b)
}

func errNoneAwaits(b *batch.Batch) error {
	return refusal.New(refusal.Precondition, intent.WrongState, "the batch is %s, and none of its members awaits approval", b.State)
}
