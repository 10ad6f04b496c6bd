package intent

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/receipts"
)

// Decision is what grants and policy say about an intent at one moment.
type Decision struct {
	// Bundle is the digest of the active bundle.
	Bundle string
	// Ruling is what the grants say.
	Ruling authority.Ruling
	// Denied holds the reasons against it that do not come from grants.
	Denied []Reason
	// Unfinished says why the decision could not be finished, as when the policy met an error.
	Unfinished *Reason
	// Approvals are those that the policy asks for.
	Approvals []authority.Requirement
	// Seen is nil unless the policy was asked.
	Seen *Seen
	// Cites is nil unless the decision read evidence from a run.
	Cites *Cites
	// Relies is what it read of prerequisites and of the intent's batch.
	Relies Reliance
	// Turn matters only to a member of a batch that has had no attempt.
	Turn Turn
	// KeyHolder is the intent that is known to hold one of the business keys.
	KeyHolder string
	// Token lets the change begin an attempt. Without one, an attempt is left for later.
	Token string
	// TargetBusy says that there is no token because the target has no place for a call yet.
	TargetBusy bool
	// FinishedAt is when the decision was finished. An attempt's timeout runs from then.
	FinishedAt time.Time
}

// Seen is the part of a policy's input that came from outside: from the target, a run, and other intents.
// The rest is the intent itself, and the time and the proposer on the decision's receipt.
type Seen struct {
	Facts    json.RawMessage `json:"facts,omitempty"`
	Evidence json.RawMessage `json:"evidence,omitempty"`
	// Prerequisites hold nothing personal, so they go on the receipt itself.
	Prerequisites map[string]receipts.Prerequisite `json:"-"`
}

// Decide applies a decision, and begins an attempt if one is wanted and allowed.
func (c *Change) Decide(d Decision) {
	c.CheckAuthority = true
	c.Cites = d.Cites
	c.Intent.Parties = d.Ruling.Parties
	if d.FinishedAt.After(c.now) {
		c.sendAt = d.FinishedAt
	}
	switch {
	case c.Intent.State.Waiting() && !c.overdue():
		c.decideWaiting(d)
	case c.mayAttemptNow():
		c.decideRetry(d)
	}
	c.advance()
}

// WouldSend reports whether Decide would begin an attempt.
func (c *Change) WouldSend(d Decision) bool {
	trial := Begin(c.Intent, c.rules, c.now)
	trial.Decide(d)
	return trial.Send != nil
}

// decideWaiting decides on an intent that has had no attempt.
func (c *Change) decideWaiting(d Decision) {
	in := &c.Intent
	if in.Batch != nil {
		d = c.takeTurn(d)
	}
	denied := d.denial()
	if in.State == undecided && denied == nil && d.obstacle() != nil {
		denied = []Reason{*d.obstacle()}
	}
	// DUPLICATE comes before a denial, which would invite another try. But someone who has no grant
	// must not learn that the business key is held.
	hasGrant := d.Ruling.Denied == nil || d.Ruling.Denied[0].Code == authority.BudgetExceeded
	c.CheckKeys = hasGrant && in.State != AwaitingApproval
	switch {
	case c.CheckKeys && d.KeyHolder != "":
		c.markDuplicate(d)
	case denied != nil:
		c.recordDecision("denied", d)
		c.move(Denied, denied...)
	case d.Unfinished != nil:
		c.hold(d, *d.Unfinished)
	default:
		c.countApprovals(d)
	}
}

// countApprovals takes an intent that grants and policy allow as far as its approvals let it go: to
// AWAITING_APPROVAL, to APPROVED, or into its first attempt.
func (c *Change) countApprovals(d Decision) {
	in := &c.Intent
	seated := c.seat(d)
	in.setNeeds(seated.needs)
	c.MustFit = d.Ruling.Charges
	c.CommitBefore = earliest(d.Ruling.Until, in.Deadline)
	if seated.frozen != nil && in.State == Approved {
		// Going back would give it a new deadline, and a freeze must not make an approval last longer.
		c.hold(d, *seated.frozen)
		return
	}
	if seated.missing != nil {
		c.awaitApprovals(d, seated)
		return
	}
	start := in.Executor != nil && d.Token != ""
	if start && d.Ruling.Frozen != nil && in.State == Approved {
		c.hold(d, *d.Ruling.Frozen)
		return
	}
	c.allow(d, seated)
	c.waitIn(Approved, c.rules.ExecuteWithin)
	c.CheckKeys = true
	switch {
	case d.KeyHolder != "":
		c.markDuplicate(d)
	case start && d.Ruling.Frozen == nil && c.passed(c.nextAttemptAt()):
		in.ChargedGrants = &d.Ruling.Grants
		in.Charges = d.Ruling.Charges
		in.BudgetApprovals = d.Ruling.BudgetApprovals
		for i, a := range in.Approvals {
			in.Approvals[i].Uncounted = slices.Contains(d.Ruling.Uncounted, a.By.ID)
		}
		c.Reserve = true
		c.beginAttempt(d)
	case d.TargetBusy:
		in.Reasons = []Reason{Because(TargetBusy, "it waits for its turn at the target, and will be sent by itself; do not propose it again")}
	case in.awaitsTurn():
		in.Reasons = []Reason{in.waitsForBatch()}
	}
}

// awaitApprovals records what is missing. If a thaw would complete it, the intent is held too, so that
// the thaw wakes it. Others can approve in the frozen approver's place meanwhile.
func (c *Change) awaitApprovals(d Decision, seated seating) {
	in := &c.Intent
	in.HasTurn = false
	stillHeld := seated.frozen != nil && in.HoldReason != nil && *in.HoldReason == *seated.frozen
	if stillHeld && in.State == AwaitingApproval && len(c.Steps) == 0 && !c.fallbackHasOpened() {
		return
	}
	in.HoldReason = seated.frozen
	c.recordNeeds("approval_required", d, seated.needs)
	c.waitIn(AwaitingApproval, c.rules.ApproveWithin)
	reasons := []Reason{needsApprovals(seated.missing, in.Deadline)}
	if seated.frozen != nil {
		reasons = append(reasons, *seated.frozen)
	}
	c.explain(reasons...)
}

// waitIn moves to a state that has a deadline. Deciding again in that state does not extend it.
func (c *Change) waitIn(state State, within time.Duration) {
	switch in := &c.Intent; {
	case in.State == state:
	case state == Approved && in.awaitsEarlierSteps():
		in.Deadline = time.Time{}
	default:
		in.Deadline = c.now.Add(within)
	}
	c.move(state)
}

// decideRetry decides on a further attempt. A denial here does not end the intent, since an earlier
// attempt may have acted. It only rules out more of them.
func (c *Change) decideRetry(d Decision) {
	in := &c.Intent
	denied := d.denial()
	// Budgets are not priced again, but the approvals that they asked for must still stand.
	d.Ruling.BudgetApprovals = in.BudgetApprovals
	seated := c.seat(d)
	if denied == nil && d.Unfinished == nil && seated.missing != nil && seated.frozen == nil {
		denied = []Reason{Because(ApprovalLapsed, "it now lacks %s", describe(seated.missing))}
	}
	switch {
	case denied != nil:
		c.recordDecision("denied", d)
		c.explain(denied...)
		in.NoRetryReasons = denied
		in.HoldReason = nil
	case d.obstacle() != nil:
		c.hold(d, *d.obstacle())
	case seated.frozen != nil:
		c.hold(d, *seated.frozen)
	case d.Token != "":
		in.setNeeds(seated.needs)
		c.allow(d, seated)
		c.beginAttempt(d)
	}
}

func (c *Change) allow(d Decision, seated seating) {
	c.Intent.HoldReason = nil
	c.recordNeeds("allowed", d, seated.needs).Seats = seated.seats
}

// recordNeeds records a decision with the approvals that it asks for.
func (c *Change) recordNeeds(outcome string, d Decision, needs authority.Needs) *receipts.Receipt {
	c.recordDecision(outcome, d)
	step := &c.Steps[len(c.Steps)-1]
	step.Receipt.Requires = needs.Quorum
	if needs.Terms == nil {
		return &step.Receipt
	}
	step.Receipt.Signed = needs.SignedGroups()
	step.Receipt.Fallbacks = map[string]receipts.Fallback{}
	for group, fallback := range needs.Fallbacks() {
		step.Receipt.Fallbacks[group] = receipts.Fallback{Group: fallback.Group, From: c.Intent.ProposedAt.Add(fallback.After).UTC()}
	}
	step.Notes.ApprovalReasons = map[string]string{}
	for group, terms := range needs.Terms {
		if terms.Reason != "" {
			step.Notes.ApprovalReasons[group] = terms.Reason
		}
	}
	return &step.Receipt
}

// hold leaves the intent where it is. A hold that goes on for the same reason gets one receipt.
func (c *Change) hold(d Decision, why Reason) {
	in := &c.Intent
	if in.HoldReason == nil || in.HoldReason.Code != why.Code || len(c.Steps) > 0 {
		c.recordDecision("held", d)
		c.explain(why)
	}
	in.HoldReason = &why
	in.LastReadbackEmpty = false
	in.Polls++
}

func (c *Change) markDuplicate(d Decision) {
	c.Intent.DuplicateOf = d.KeyHolder
	c.Guards = Guards{CheckAuthority: true, Cites: d.Cites}
	c.recordDecision("duplicate", d).Link = d.KeyHolder
	c.move(Duplicate, Because(BusinessKeyHeld, "intent %s already does this; follow that one, and do not propose it again", d.KeyHolder))
}

func (c *Change) recordDecision(outcome string, d Decision) *receipts.Receipt {
	actor := cmp.Or(c.Intent.Executor, &c.Intent.Proposer)
	step := c.record(receipts.KindDecision, outcome, actor.ID)
	step.Receipt.Credential = actor.Credential()
	step.Receipt.Bundle = d.Bundle
	if p := d.Ruling.Proposer; d.Seen != nil {
		step.Receipt.Proposer = &receipts.Principal{ID: p.ID, Kind: string(p.Kind), Groups: p.Groups}
		step.Receipt.Arithmetic = receipts.DecimalArithmetic
		step.Receipt.Prerequisites = d.Seen.Prerequisites
		step.Notes.Seen = *d.Seen
		c.restOn(d.Seen.Prerequisites)
	}
	if d.Ruling.Denied == nil {
		step.Receipt.Grants = d.Ruling.Grants.Names()
	}
	return &step.Receipt
}

func (c *Change) beginAttempt(d Decision) {
	in := &c.Intent
	a := Attempt{Number: c.nextNumber(), Token: d.Token, Deadline: c.sendAt.Add(c.rules.Timeout)}
	in.Attempts = append(in.Attempts, a)
	in.RetryAt = time.Time{}
	in.resetReadback()
	c.Send = &a
	c.Relies = d.Relies
	in.HasTurn = false
	c.CommitBefore = earliest(a.Deadline, d.Ruling.Until, in.Deadline)
	r := &c.record(receipts.KindAttempt, "begun", in.Executor.ID).Receipt
	r.Attempt = a.Number
	r.Credential = in.Executor.Credential()
	r.Claim = (*receipts.Claim)(in.Executor.Claim)
	c.move(Executing)
}

func (d Decision) denial() []Reason {
	if d.Ruling.Denied != nil {
		return d.Ruling.Denied
	}
	return d.Denied
}

// obstacle is what denies a new proposal but only delays an intent that was already accepted.
func (d Decision) obstacle() *Reason {
	if d.Ruling.Frozen != nil {
		return d.Ruling.Frozen
	}
	return d.Unfinished
}

// earliest is the first of the times that are not zero.
func earliest(times ...time.Time) time.Time {
	var first time.Time
	for _, t := range times {
		if first.IsZero() || (!t.IsZero() && t.Before(first)) {
			first = t
		}
	}
	return first
}
