package batches

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/kernel"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/safely"
	"github.com/remit/remit/receipts"
)

// Approval is what an approver sends for a batch.
type Approval struct {
	kernel.Approval
	// Except lists the ids of members to reject.
	Except []string
}

// Approve fills a seat on each member that the caller may approve, after it has rejected those left out.
func (s *Service) Approve(ctx context.Context, caller authority.Actor, id string, a Approval) (batch.Batch, *Verdict, error) {
	seen, leave, err := s.admit(ctx, caller, id, a.Note)
	if err != nil {
		return seen.Batch, nil, err
	}
	defer leave()
	if err := checkApproval(&seen.Batch, a); err != nil {
		return seen.Batch, nil, err
	}
	c, err := s.choose(ctx, &seen, a.Except, a.Assertion != nil, nil)
	if err == nil {
		err = c.obstacle(&seen.Batch, len(a.Except) > 0)
	}
	if err != nil {
		return seen.Batch, nil, err
	}
	approvalOf, err := c.approvals(&seen, a.Approval)
	if err != nil {
		return seen.Batch, nil, err
	}
	rejection := intent.Rejection{Note: a.Note}
	err = s.toEach(&seen, func(m *intent.Intent) bool { return c.reject[m.ID] }, func(ctx context.Context, m intent.Intent) error {
		return s.reject(ctx, caller, m, rejection, &c.Verdict)
	})
	if err == nil && c.Rejected < len(c.reject) {
		// Somebody else has decided one meanwhile. Choosing again refuses it unless that has stopped it too.
		_, err = s.choose(ctx, &seen, a.Except, a.Assertion != nil, nil)
	}
	if err == nil {
		err = s.approveAll(caller, &seen, approvalOf, &c.Verdict)
	}
	return s.settle(ctx, seen.Batch, c.Rejected > 0), &c.Verdict, err
}

func checkApproval(b *batch.Batch, a Approval) error {
	switch {
	case a.Digest == "":
		return refusal.InvalidField("digest", "it is required; name the digest of the batch as you read it")
	case len(a.Except) > batch.MaxSize:
		return refusal.InvalidField("except", "it may name at most %d members", batch.MaxSize)
	}
	return checkDigest(b, a.Digest)
}

func checkDigest(b *batch.Batch, digest string) error {
	if digest != "" && digest != b.Digest {
		return refusal.New(refusal.Precondition, intent.DigestMismatch, "digest %.64q is not this batch's; read the batch again and name the digest of what you saw", digest)
	}
	return nil
}

// approvals gives a function that makes each member's own approval. A signature must be of just the chosen members.
func (c *choice) approvals(seen *Seen, a kernel.Approval) (func(id string) *kernel.Approval, error) {
	position := make(map[string]int, len(c.approve))
	for i, approved := range c.approve {
		position[approved.Intent] = i
	}
	var set *receipts.ApprovedSet
	if a.Assertion != nil && len(c.approve) > 0 {
		set = receipts.NewApprovedSet(seen.ID, c.approve)
	}
	approvalOf := func(id string) *kernel.Approval {
		i, chosen := position[id]
		if !chosen {
			return nil
		}
		own := &kernel.Approval{Digest: c.approve[i].Digest, Note: a.Note}
		if set != nil {
			own.Assertion = new(*a.Assertion)
			own.Assertion.Among = set.Prove(i)
		}
		return own
	}
	if set == nil {
		return approvalOf, nil
	}
	return approvalOf, seen.Who.CheckAssertion(approvalOf(c.approve[0].Intent).Assertion, c.approve[0])
}

func (s *Service) approveAll(caller authority.Actor, seen *Seen, approvalOf func(id string) *kernel.Approval, v *Verdict) error {
	return s.toEach(seen, func(*intent.Intent) bool { return true }, func(ctx context.Context, m intent.Intent) error {
		approval := approvalOf(m.ID)
		if approval == nil {
			return nil
		}
		added, err := s.Members.Approve(ctx, caller, m, *approval)
		if wrong, overtaken := errors.AsType[*intent.Refusal](err); overtaken {
			v.leave(seen, &m, wrong.Reason)
			return nil
		}
		if added && err == nil {
			v.count(&v.Approved)
		}
		return err
	})
}

func (s *Service) reject(ctx context.Context, caller authority.Actor, m intent.Intent, r intent.Rejection, v *Verdict) error {
	err := s.Members.Reject(ctx, caller, m, r)
	if err == nil {
		v.count(&v.Rejected)
	}
	return err
}

// Reject rejects each member that awaits approval, if the caller could approve it.
func (s *Service) Reject(ctx context.Context, caller authority.Actor, id, digest string, r intent.Rejection) (batch.Batch, *Verdict, error) {
	if r.Revise && strings.TrimSpace(r.Note) == "" {
		return batch.Batch{}, nil, refusal.InvalidField("note", "it is required with revise; say what should be changed")
	}
	seen, leave, err := s.admit(ctx, caller, id, r.Note)
	if err != nil {
		return seen.Batch, nil, err
	}
	defer leave()
	if err := checkDigest(&seen.Batch, digest); err != nil {
		return seen.Batch, nil, err
	}
	v := &Verdict{}
	err = s.toEach(&seen, func(m *intent.Intent) bool {
		why := seen.Who.CannotApprove(m)
		if why != nil {
			v.leave(&seen, m, *why)
		}
		return why == nil
	}, func(ctx context.Context, m intent.Intent) error {
		err := s.reject(ctx, caller, m, r, v)
		if wrong, overtaken := errors.AsType[*intent.Refusal](err); overtaken {
			v.leave(&seen, &m, wrong.Reason)
			return nil
		}
		return err
	})
	if err == nil && v.Rejected == 0 {
		err = s.whyNoneRejected(ctx, &seen, v)
	}
	return s.settle(ctx, seen.Batch, v.Rejected > 0), v, err
}

// whyNoneRejected is nil for a repeat.
func (s *Service) whyNoneRejected(ctx context.Context, seen *Seen, v *Verdict) error {
	if v.Left != nil {
		return access.Forbid(&v.Left[0].Reason)
	}
	earlier, err := s.find(ctx, &seen.Batch, []intent.State{intent.Rejected}, seen.Shows)
	if err == nil && earlier == nil {
		return errNoneAwaits(&seen.Batch)
	}
	return err
}

// toEach changes the picked members that await approval. It goes on whether or not the caller stays, and
// waits out a replica that is busy.
func (s *Service) toEach(seen *Seen, picked func(*intent.Intent) bool, change func(context.Context, intent.Intent) error) error {
	const triesWhenBusy = 30
	ctx := s.Jobs.UntilAbandon()
	return s.eachPage(ctx, &seen.Batch, awaiting, 0, func(page []intent.Intent) (bool, error) {
		page = slices.DeleteFunc(page, func(m intent.Intent) bool { return !picked(&m) })
		return true, safely.ForEach(page, kernel.ChangesAtOnce, func(m intent.Intent) error {
			for tries := 1; ; tries++ {
				err := change(ctx, m)
				busy := refusal.Of(err)
				if busy == nil || busy.RetryAfter == 0 || tries == triesWhenBusy || !background.Sleep(ctx, busy.RetryAfter) {
					return err
				}
			}
		})
	})
}

// settle gives the batch as a person's word has left it. A rejection stops a sequence, which is worth a short wait.
func (s *Service) settle(ctx context.Context, b batch.Batch, rejected bool) batch.Batch {
	b = s.refresh(ctx, b)
	if rejected && b.Sequence() {
		return s.Await(ctx, b, SettleWait)
	}
	return b
}
