package intent

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/receipts"
)

// Replied records what became of the attempt that has this token. It does nothing if that is
// already recorded, so a commit whose fate is in doubt can be repeated.
func (c *Change) Replied(token string, reply Reply) {
	in := &c.Intent
	i := slices.IndexFunc(in.Attempts, func(a Attempt) bool { return a.Token == token })
	if i < 0 || token == "" {
		return
	}
	words := reply.Words()
	if c.rules.ReadOnly {
		reply = readOnlyReply(reply)
	}
	reply.TokenLapsed = reply.TokenLapsed && reply.Outcome == OutcomeRetry
	if reply.TokenLapsed && i > 0 && in.Attempts[i-1].TokenLapsed {
		// The token was new, so renewing it again would not help.
		reply.Outcome = OutcomeRefused
		reply.TokenLapsed = false
	}
	a := &in.Attempts[i]
	a.Token = ""
	a.Outcome = reply.Outcome
	a.ServerError = reply.ServerError
	a.Throttled = reply.Outcome == OutcomeRetry && (reply.Throttled() || reply.TokenLapsed)
	a.TokenLapsed = reply.TokenLapsed
	step := c.record(receipts.KindEffect, string(reply.Outcome), "")
	step.Receipt.Attempt = a.Number
	step.Receipt.Status = reply.Status
	step.Notes.Reply = reply.Body
	if reply.Outcome != OutcomeSucceeded {
		step.Notes.Message = reply.Message
	}
	c.checkLateReply(*a)
	if !in.State.Final() {
		c.keepForCaller(reply)
		c.applyReply(a, reply)
		c.advance()
		if in.State == Failed && in.TargetSaid == "" && words != "" {
			c.putAside([]byte(words))
		}
	}
}

// readOnlyReply adapts the reply to a read-only action. An error that a tool reports is its answer, and any
// other unclear outcome is only a reason to ask again. Only a refusal is stored, since any other answer may
// hold what was read.
func readOnlyReply(reply Reply) Reply {
	reply.ServerError = false
	switch {
	case reply.Outcome == OutcomeUnknown && reply.ReportedError:
		reply.Outcome = OutcomeRefused
		reply.Message = "the tool reported an error"
	case reply.Outcome == OutcomeUnknown, reply.Outcome == OutcomeProcessing:
		reply.Outcome = OutcomeRetry
	}
	if reply.Outcome != OutcomeRefused {
		reply.Body = nil
		reply.Said = ""
	}
	return reply
}

// keepForCaller notes what of a reply the caller is to get, beside the intent's result.
func (c *Change) keepForCaller(reply Reply) {
	in := &c.Intent
	in.TargetSaid = reply.Words()
	in.LostSession = reply.LostSession
	if reply.Outcome != OutcomeSucceeded {
		return
	}
	in.PassesThrough = c.rules.Passthrough
	if reply.Whole != nil {
		c.putAside(reply.Whole)
	}
}

func (c *Change) putAside(body []byte) {
	c.Intent.AsideBytes = len(body)
	c.PutAside = &Aside{Body: body, Once: c.rules.ReadOnly}
}

func (c *Change) applyReply(a *Attempt, reply Reply) {
	in := &c.Intent
	switch reply.Outcome {
	case OutcomeSucceeded, OutcomeProcessing:
		a.ClosedBy = ""
		in.Result = reply.Body
		if reply.Outcome == OutcomeSucceeded && !c.rules.Confirm {
			c.move(Succeeded)
		} else {
			in.Poll = cmp.Or(reply.Poll, in.Poll)
			c.markAccepted()
		}
	case OutcomeFailed:
		a.ClosedBy = ByReply
		in.Result = reply.Body
		in.NoRetryReasons = []Reason{Because(TargetFailed, "the target reports that it failed: %s", reply.Message)}
		in.TargetAccepted = in.TargetAccepted || in.anyOpen()
	case OutcomeRefused:
		a.ClosedBy = ByReply
		in.Result = reply.Body
		in.NoRetryReasons = []Reason{Because(TargetRefused, "attempt %d was refused: %s", a.Number, reply.Message)}
	case OutcomeRetry:
		a.ClosedBy = ByReply
		if a == in.latest() {
			in.RetryAt = c.now.Add(c.attemptBackoff(reply.RetryAfter))
		}
		if a == in.latest() && !in.anyOpen() && !in.TargetAccepted {
			in.Reasons = []Reason{Because(NotActed, "attempt %d did not act: %s", a.Number, reply.Message)}
		}
	default:
		if a.ClosedBy == BySettle && !c.canSettle(*a) {
			a.ClosedBy = ""
		}
		if a == in.latest() && in.State == Executing && a.open() {
			c.move(Unknown, notKnown(reply.Message))
		}
	}
}

// markAccepted notes that the target has the request and is not done with it.
func (c *Change) markAccepted() {
	c.Intent.TargetAccepted = true
	if c.Intent.State != Escalated {
		c.move(Processing, Because(TargetWorking, "the target has it and has not finished; do not repeat it"))
	}
}

func notKnown(cause string) Reason {
	return Because(OutcomeNotKnown, "%s; it may or may not have happened, so do not repeat it", cause)
}

// checkLateReply opens a break if a reply contradicts what was concluded without it.
func (c *Change) checkLateReply(a Attempt) {
	in := &c.Intent
	acted := a.Outcome == OutcomeSucceeded || a.Outcome == OutcomeProcessing
	switch {
	case c.rules.ReadOnly:
	case acted && in.State == Failed && (a.Outcome == OutcomeSucceeded || !in.failedOnRecord()):
		c.openBreak(BreakContradiction, "the intent is FAILED, but the target then answered attempt %d as %s", a.Number, a.Outcome)
	case acted && !a.open() && a.Number < in.LatestAttempt() && c.rules.Dedupe == 0:
		c.openBreak(BreakDouble, "attempt %d acted after it was closed by %s and another was begun", a.Number, a.ClosedBy)
	case in.State == Succeeded && len(in.Attempts) == 1 && !acted && a.Outcome != OutcomeUnknown:
		c.openBreak(BreakContradiction, "the intent is SUCCEEDED, but its only attempt then turned out as %s", a.Outcome)
	}
}

// failedOnRecord reports whether the target was known to have a record of a FAILED intent. If so, a
// late report that the target is working on it is only out of date, and contradicts nothing.
func (in *Intent) failedOnRecord() bool { return in.TargetAccepted || in.answered(OutcomeFailed) }

func (in *Intent) answered(outcome Outcome) bool {
	return slices.ContainsFunc(in.Attempts, func(a Attempt) bool { return a.Outcome == outcome })
}

func (c *Change) openBreak(kind, format string, args ...any) {
	c.Breaks = append(c.Breaks, Break{Kind: kind, Message: fmt.Sprintf(format, args...)})
}

// The wait before a new attempt doubles from firstRetry up to maxRetry. A target may ask for longer.
const (
	firstRetry    = 250 * time.Millisecond
	maxRetry      = time.Minute
	maxRetryAfter = time.Hour
)

func (c *Change) attemptBackoff(asked time.Duration) time.Duration {
	return max(doubled(firstRetry, len(c.Intent.Attempts), maxRetry), min(asked, maxRetryAfter))
}

func doubled(first time.Duration, times int, limit time.Duration) time.Duration {
	return min(first<<min(times, 20), limit)
}
