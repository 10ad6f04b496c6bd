package intent

import (
	"time"

	"github.com/remit/remit/internal/authority"
)

// Work is what the kernel must do for an intent, outside the core.
type Work int

// The kinds of work.
const (
	NoWork Work = iota
	DecideWork
	ReadbackWork
)

// Work says what to do once the intent is due and Tick has changed nothing.
func (c *Change) Work() Work {
	in := &c.Intent
	switch {
	case in.State.Final() || in.Recovered:
		return NoWork
	case in.State.Waiting():
		if in.HoldReason != nil || in.readyToSend() || c.offered || c.fallbackHasOpened() {
			return DecideWork
		}
		return NoWork
	case c.mayAttemptNow():
		return DecideWork
	case c.canLook() && !c.awaitingReply() && (in.anyOpen() || in.TargetAccepted):
		return ReadbackWork
	}
	return NoWork
}

// Due is when the intent next needs attention. Zero means that only a request can move it.
func (c *Change) Due() time.Time {
	in := &c.Intent
	switch {
	case in.State.Final() || in.Recovered:
		return time.Time{}
	case in.State.Waiting() && in.HoldReason != nil:
		return earliest(c.nextPoll(in.ProposedAt), in.Deadline)
	case in.readyToSend():
		return earliest(c.notBeforeNow(c.nextAttemptAt()), in.Deadline)
	case in.State.Waiting():
		return earliest(in.nextFallback(), in.Deadline)
	case c.awaitingReply():
		return in.latest().Deadline.Add(outcomeGrace)
	case c.wantsAttempt() && in.HoldReason != nil && !in.LastReadbackEmpty:
		return earliest(c.nextPoll(c.firstAttemptAt()), in.Deadline)
	case c.wantsAttempt():
		return earliest(c.notBeforeNow(c.nextAttemptAt()), in.Deadline)
	case !c.canLook():
		return time.Time{}
	case in.Polls == 0:
		return c.now
	}
	return earliest(c.nextPoll(c.firstAttemptAt()), c.nextMilestone())
}

func (in *Intent) readyToSend() bool {
	return in.State == Approved && in.Executor != nil && !in.awaitsTurn()
}

func (c *Change) notBeforeNow(t time.Time) time.Time {
	if c.passed(t) {
		return c.now
	}
	return t
}

// Polling doubles from firstPoll to a ceiling that grows with the intent's age. A young intent is
// looked at every few seconds, and an old one does not wear the target out.
const (
	firstPoll        = 50 * time.Millisecond
	youngPoll        = 2 * time.Second
	oldPoll          = time.Minute
	oldEscalatedPoll = 10 * time.Minute
)

func (c *Change) nextPoll(since time.Time) time.Time {
	in := &c.Intent
	ceiling := oldPoll
	if in.State == Escalated {
		ceiling = oldEscalatedPoll
	}
	if in.HoldReason != nil && in.HoldReason.Code == authority.Frozen && !in.anyOpen() {
		// The end of the freeze makes the intent due at once, so there is no need to poll often.
		return c.now.Add(ceiling)
	}
	return c.now.Add(doubled(firstPoll, in.Polls, min(max(youngPoll, c.now.Sub(since)/10), ceiling)))
}

// nextMilestone is the next moment at which the same readback would mean something new.
func (c *Change) nextMilestone() time.Time {
	in := &c.Intent
	times := []time.Time{c.giveUpAt()}
	for _, a := range in.Attempts {
		if a.open() && c.canSettle(a) && !in.TargetAccepted {
			times = append(times, a.Deadline.Add(c.rules.Settle+time.Millisecond))
		}
	}
	var next time.Time
	for _, t := range times {
		if !c.passed(t) {
			next = earliest(next, t)
		}
	}
	return next
}
