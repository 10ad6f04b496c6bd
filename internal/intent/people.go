package intent

import (
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/receipts"
)

// RequestExecution remembers who wants the intent executed. Decide must follow if it reports true.
func (c *Change) RequestExecution(by authority.Actor) bool {
	in := &c.Intent
	if !in.State.Waiting() || c.overdue() || (in.Executor != nil && sameProof(*in.Executor, by)) {
		return false
	}
	in.Executor = &by
	in.HoldReason = nil
	return true
}

func sameProof(a, b authority.Actor) bool {
	if a.Claim != nil && b.Claim != nil {
		return a.ID == b.ID && a.Alias == b.Alias && a.Passkey == b.Passkey && a.Claim.Issuer == b.Claim.Issuer && a.Claim.GroupsUntil.Equal(b.Claim.GroupsUntil)
	}
	return a == b
}

// Approve adds an approval from someone who may give one. Decide must follow if it reports true.
// Approving again adds nothing, unless it renews the approver's proof of who they are.
func (c *Change) Approve(by authority.Actor, digest, note string) (bool, error) {
	return c.ApproveSigned(by, digest, note, nil)
}

// ApproveSigned is Approve with the approver's assertion, which the caller has checked. It may be nil.
func (c *Change) ApproveSigned(by authority.Actor, digest, note string, assertion *receipts.Assertion) (bool, error) {
	in := &c.Intent
	if assertion != nil {
		by.Passkey = assertion.Passkey
	}
	if digest != in.Digest {
		return false, c.wrongDigest(digest)
	}
	i := slices.IndexFunc(in.Approvals, func(a Approval) bool { return a.By.ID == by.ID })
	if i >= 0 && (in.State != AwaitingApproval || sameProof(in.Approvals[i].By, by)) {
		return false, nil
	}
	if err := c.checkAwaitingApproval("approved"); err != nil {
		return false, err
	}
	if i >= 0 {
		in.Approvals = slices.Delete(in.Approvals, i, i+1)
	}
	in.Approvals = append(in.Approvals, Approval{By: by, At: c.now})
	step := c.record(receipts.KindApproval, "approved", by.ID)
	step.Receipt.Digest = digest
	step.Receipt.Credential = by.Credential()
	step.Receipt.Claim = (*receipts.Claim)(by.Claim)
	step.Receipt.Assertion = assertion
	step.Notes.Note = note
	return true, nil
}

// Rejection is an approver's no.
type Rejection struct {
	By, Note string
	// Revise asks the proposer to propose again with the changes in the note.
	Revise bool
}

func (r Rejection) reason() Reason {
	if r.Revise {
		return Because(RevisionRequested, "%s asks for changes%s; nothing was sent; make them, and propose it again under a new key", r.By, inParentheses(r.Note))
	}
	return Because(RejectedBy, "%s rejected it%s; nothing was sent", r.By, inParentheses(r.Note))
}

// WithoutAdvice is the message of a rejection, without the end that is meant for its proposer.
func WithoutAdvice(rejection Reason) string {
	if end := strings.LastIndex(rejection.Message, "; nothing was sent"); end >= 0 {
		return rejection.Message[:end]
	}
	return rejection.Message
}

// EndedBy reports whether the intent was ended by this very rejection, and not by an earlier one.
func (in *Intent) EndedBy(r Rejection) bool { return slices.Contains(in.Reasons, r.reason()) }

// Reject ends an intent on the word of someone who could approve it. The digest may be empty.
func (c *Change) Reject(r Rejection, digest string) error {
	if digest != "" && digest != c.Intent.Digest {
		return c.wrongDigest(digest)
	}
	if c.Intent.State == Rejected {
		return nil
	}
	if err := c.checkAwaitingApproval("rejected"); err != nil {
		return err
	}
	step := c.record(receipts.KindApproval, "rejected", r.By)
	step.Receipt.Digest = c.Intent.Digest
	step.Notes.Note = r.Note
	c.move(Rejected, r.reason())
	return nil
}

// Cancel withdraws an intent that has had no attempt.
func (c *Change) Cancel(by, note string) error {
	if c.Intent.State == Cancelled {
		return nil
	}
	if !c.Intent.State.Waiting() {
		return refuse(WrongState, "the intent is %s; it can be cancelled only before its first attempt", c.Intent.State)
	}
	c.record(receipts.KindIntent, "cancelled", by).Notes.Note = note
	c.move(Cancelled, Because(CancelledBy, "%s cancelled it%s; nothing was sent", by, inParentheses(note)))
	return nil
}

// Resolve ends an intent on the word of a person who has looked at the target. They name the number of
// attempts that they knew of, since their word says nothing about a later one.
func (c *Change) Resolve(by string, attempts int, applied bool, note string) error {
	in := &c.Intent
	if attempts != len(in.Attempts) {
		return refuse(AttemptsDiffer, "the intent's count of attempts is %d, not %d; look at the target again", len(in.Attempts), attempts)
	}
	if in.State != Unknown && in.State != Processing && in.State != Escalated {
		return refuse(WrongState, "the intent is %s; only one whose outcome is open can be resolved", in.State)
	}
	outcome := "applied"
	state := Succeeded
	if !applied {
		if err := c.closeByPerson(); err != nil {
			return err
		}
		outcome = "not_applied"
		state = Failed
	}
	step := c.record(receipts.KindResolution, outcome, by)
	step.Receipt.Attempt = in.LatestAttempt()
	step.Receipt.RestsOn = string(ByPerson)
	step.Notes.Note = note
	c.move(state, Because(RestsOnPerson, "this rests on the word of %s%s", by, inParentheses(note)))
	return nil
}

// closeByPerson closes every attempt, unless one can still land and prove the person wrong.
func (c *Change) closeByPerson() error {
	in := &c.Intent
	for _, a := range in.Attempts {
		if quiet := a.Deadline.Add(c.rules.Settle); a.open() && a.Number > in.FencedThrough && !c.passed(quiet) {
			return refuse(AttemptOpen, "attempt %d can still land; look at the target again after %s", a.Number, stamp(quiet.Add(time.Second)))
		}
	}
	for i := range in.Attempts {
		if in.Attempts[i].open() {
			in.Attempts[i].ClosedBy = ByPerson
		}
	}
	return nil
}

func (c *Change) checkAwaitingApproval(verb string) error {
	if c.Intent.State != AwaitingApproval {
		return refuse(WrongState, "the intent is %s; it can be %s only while it awaits approval", c.Intent.State, verb)
	}
	if c.overdue() {
		return refuse(DeadlinePassed, "the time for approval ended at %s", stamp(c.Intent.Deadline))
	}
	return nil
}

func (c *Change) wrongDigest(digest string) error {
	return refuse(DigestMismatch, "digest %.64q is not this intent's; read the intent again and name the digest of what you saw", digest)
}

func inParentheses(note string) string {
	if strings.TrimSpace(note) == "" {
		return ""
	}
	return " (" + note + ")"
}
