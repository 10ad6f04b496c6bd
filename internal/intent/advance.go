package intent

import (
	"slices"
	"time"

	"github.com/remit/remit/receipts"
)

// outcomeGrace is how long past an attempt's deadline its sender has to record the outcome, before
// anyone else treats it as unknown.
const outcomeGrace = 500 * time.Millisecond

// Tick applies what follows from the time alone.
func (c *Change) Tick() {
	in := &c.Intent
	if in.State.Waiting() && c.overdue() {
		what := "executed"
		if in.State == AwaitingApproval {
			what = "approved"
		}
		c.record(receipts.KindDecision, "expired", "")
		c.move(Expired, Because(DeadlinePassed, "it was not %s by %s; nothing was sent, so it can be proposed again under a new key", what, stamp(in.Deadline)))
	}
	c.advance()
}

// advance draws every conclusion that needs neither a decision nor the target.
func (c *Change) advance() {
	in := &c.Intent
	if in.State.Final() || in.State.Waiting() || in.Recovered || c.awaitingReply() {
		return
	}
	if c.rules.ReadOnly && in.latest().open() {
		in.latest().ClosedBy = ByReply
	}
	if !in.anyOpen() && !in.TargetAccepted {
		if in.ResumeState != "" && in.State != Escalated {
			c.resume()
		} else if why := c.whyNoAttempt(); why != nil {
			c.fail(why)
		}
		return
	}
	c.markUnknown()
	switch {
	case in.State == Escalated:
	case !c.canLook() && !c.mayAttempt():
		c.escalate(Because(CannotFindOut, "the action has no readback and cannot safely be sent again; a person must look at the target"))
	case c.passed(c.giveUpAt()) && (in.LastReadback != "" || !c.canLook()):
		// After an outage, readback gets one try before a person is called.
		c.escalate(Because(GaveUp, "the outcome was still open at %s; a person must look at the target", stamp(c.giveUpAt())))
	}
}

// canLook reports whether the target can be asked what became of the call.
func (c *Change) canLook() bool { return c.rules.Readback || c.Intent.Poll != "" }

// markUnknown moves an executing intent to UNKNOWN, and keeps the warning that it may have acted first
// among its reasons. Read alone, a freeze or a lapsed grant would suggest that nothing happened.
func (c *Change) markUnknown() {
	in := &c.Intent
	const cause = "an attempt has had no clear answer"
	switch {
	case in.State == Executing:
		c.move(Unknown, notKnown(cause))
	case in.State == Unknown && (len(in.Reasons) == 0 || in.Reasons[0].Code != OutcomeNotKnown):
		in.Reasons = append([]Reason{notKnown(cause)}, in.Reasons...)
	}
}

// fail ends an intent whose attempts are all closed. If time alone closed one, it says that it assumes so.
func (c *Change) fail(why []Reason) {
	assumes := slices.ContainsFunc(c.Intent.Attempts, func(a Attempt) bool { return a.ClosedBy == BySettle })
	if assumes {
		why = append(slices.Clip(why), Because(RestsOnSettle, "this assumes that no request reaches the target more than %s after its deadline", c.rules.Settle))
	}
	c.move(Failed, why...)
	if assumes {
		c.Steps[len(c.Steps)-1].Receipt.RestsOn = string(BySettle)
	}
}

func (c *Change) escalate(why Reason) {
	if c.Intent.State == Executing {
		c.move(Unknown)
	}
	c.Intent.HoldReason = nil
	c.move(Escalated, why)
}

// awaitingReply reports whether the latest attempt's sender may still be waiting for its reply.
func (c *Change) awaitingReply() bool {
	a := c.Intent.latest()
	return a.Outcome == "" && a.open() && !c.passed(a.Deadline.Add(outcomeGrace))
}

func (c *Change) overdue() bool { return !c.Intent.Deadline.IsZero() && c.passed(c.Intent.Deadline) }

// whyNoAttempt says why there will never be another attempt, or returns nil.
func (c *Change) whyNoAttempt() []Reason {
	in := &c.Intent
	switch {
	case in.NoRetryReasons != nil:
		return in.NoRetryReasons
	case in.countedAttempts() >= c.rules.Attempts:
		why := []Reason{Because(AttemptsExhausted, "none of %d attempts took effect; it can be proposed again under a new key", len(in.Attempts))}
		if len(in.Reasons) > 0 && in.Reasons[0].Code == NotActed {
			why = append(why, in.Reasons[0])
		}
		return why
	case c.overdue():
		return []Reason{Because(DeadlinePassed, "no attempt took effect by %s; it can be proposed again under a new key", stamp(in.Deadline))}
	case in.State == Escalated:
		return []Reason{Because(NotActed, "no attempt took effect, and an escalated intent is never sent again; it can be proposed under a new key")}
	}
	return nil
}

// mayAttempt reports whether another attempt is allowed and is sure not to make a second effect.
func (c *Change) mayAttempt() bool {
	in := &c.Intent
	if (in.State != Executing && in.State != Unknown) || in.TargetAccepted || in.ResumeState != "" || c.awaitingReply() || c.whyNoAttempt() != nil {
		return false
	}
	return !in.anyOpen() || c.withinDedupeWindow()
}

// mayAttemptNow reports whether another attempt is wanted and its backoff has passed.
func (c *Change) mayAttemptNow() bool { return c.wantsAttempt() && c.passed(c.nextAttemptAt()) }

// wantsAttempt is mayAttempt with one more precaution: before it relies on the target to drop a repeat,
// it wants a readback to have found nothing.
func (c *Change) wantsAttempt() bool {
	in := &c.Intent
	return c.mayAttempt() && (!in.anyOpen() || !c.rules.Readback || in.LastReadbackEmpty)
}

// withinDedupeWindow reports whether an attempt begun now would land well inside the target's memory of the key.
func (c *Change) withinDedupeWindow() bool {
	margin := max(c.rules.Settle, c.rules.Dedupe/4)
	return c.rules.Dedupe > 0 && c.sendAt.Add(c.rules.Timeout+margin).Before(c.firstAttemptAt().Add(c.rules.Dedupe))
}

// giveUpAt is when an intent whose outcome is still open is escalated to a person.
func (c *Change) giveUpAt() time.Time {
	if in := &c.Intent; in.State == Processing && (!in.awaitsConfirmation() || in.LastReadback == FoundProcessing) {
		return c.firstUnthrottledAt().Add(c.rules.GiveUpProcessing)
	}
	return c.firstUnthrottledAt().Add(c.rules.GiveUp)
}
