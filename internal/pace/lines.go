package pace

import (
	"container/list"
	"time"

	"github.com/remit/remit/internal/intent"
)

// Line names the calls that a target is likely to treat alike.
type Line struct {
	Action    string
	Principal string
	Stage     Stage
}

// Stage says how far a job's intent has come.
type Stage int

const (
	// Other is recovery, and any call that is not for an intent.
	Other Stage = iota
	// Fresh work has not reached the target yet.
	Fresh
	// Rebuffed work has been turned away more than once, so it may have met a limit of its own.
	Rebuffed
)

// Whoever waits holds memory and one of the target's places in recovery, which other lines could use.
const (
	// longestPause is the longest Retry-After that is waited out in line.
	longestPause = 10 * time.Second
	// mostSingledOut may wait in a line that the target refuses while it serves others.
	mostSingledOut = 8
)

// lines is who waits for a target, and what its answers have taught. It is pure: time is an input.
//
// A line's first refusal slows the whole target. Further ones in a row slow only that line. A Retry-After
// stops the whole target, unless the line is singled out: others were served between two of its refusals.
type lines struct {
	target limit
	byName map[Line]*line
	// servedAt is when the latest call was sent that the target then served.
	servedAt time.Time
	// freshLast says that the latest place went to fresh work.
	freshLast bool
}

type line struct {
	limit
	fresh bool
	// waiting holds a chan error for each who waits.
	waiting list.List
	// refusedAt is when its present run of refusals began, or zero if there is none.
	refusedAt  time.Time
	singledOut bool
}

func (ls *lines) named(name Line, now time.Time) *line {
	if ls.byName == nil {
		ls.byName = map[Line]*line{}
	}
	if ls.byName[name] == nil {
		ls.byName[name] = &line{fresh: name.Stage == Fresh, limit: limit{takenAt: now}}
	}
	return ls.byName[name]
}

// join puts someone in a line. They are told nil when they have a place, or why they get none.
func (ls *lines) join(name Line, atFront bool, told chan error, now time.Time) (leave func()) {
	l := ls.named(name, now)
	entry := l.waiting.PushBack(told)
	if atFront {
		l.waiting.MoveToFront(entry)
	}
	ls.sendAway(l, now)
	return func() { l.waiting.Remove(entry) } // it does nothing once they have been told
}

// sendAway shortens a line that will not move for a while.
func (ls *lines) sendAway(l *line, now time.Time) {
	pause := max(ls.target.pausedUntil.Sub(now), l.pausedUntil.Sub(now))
	for l.waiting.Len() > 0 && pause > longestPause {
		l.tell(l.waiting.Back(), busy(pause))
	}
	for l.waiting.Len() > mostSingledOut && l.singledOut {
		l.tell(l.waiting.Back(), busy(longestPause))
	}
}

func (l *line) tell(entry *list.Element, err error) { l.waiting.Remove(entry).(chan error) <- err }

// next counts those who wait, and says how soon one of them can have a place.
func (ls *lines) next(now time.Time) (waiting int, wait time.Duration) {
	wait = maxPause
	for name, l := range ls.byName {
		if l.waiting.Len() > 0 {
			waiting += l.waiting.Len()
			wait = min(wait, l.wait(now))
		} else if l.idle(now) {
			delete(ls.byName, name)
		}
	}
	return waiting, max(wait, ls.target.wait(now))
}

// idle reports whether an empty line has nothing left to remember.
func (l *line) idle(now time.Time) bool {
	return l.rest(now) && now.Sub(l.refusedAt) > forgetAfter
}

// serve gives a place, or an error, to the first of the line whose turn it is.
func (ls *lines) serve(err error, now time.Time) {
	var chosen *line
	for _, l := range ls.byName {
		if l.waiting.Len() > 0 && l.wait(now) <= 0 && (chosen == nil || ls.comesBefore(l, chosen)) {
			chosen = l
		}
	}
	if chosen == nil {
		return
	}
	chosen.tell(chosen.waiting.Front(), err)
	chosen.take(now)
	ls.target.take(now)
	ls.freshLast = chosen.fresh
}

func (ls *lines) comesBefore(a, b *line) bool {
	if a.fresh != b.fresh {
		return a.fresh != ls.freshLast
	}
	return a.takenAt.Before(b.takenAt)
}

// answered learns from the answer to one of a line's calls.
func (ls *lines) answered(name Line, reply intent.Reply, sent, now time.Time) {
	accepted := reply.Outcome == intent.OutcomeSucceeded || reply.Outcome == intent.OutcomeProcessing
	switch {
	// Beside a success, Retry-After only says when to poll.
	case reply.Throttled(), reply.RetryAfter > 0 && !accepted:
		ls.refused(ls.named(name, now), reply, sent, now)
	case reply.Outcome == intent.OutcomeUnknown, reply.Outcome == intent.OutcomeRetry:
		// A target in trouble says nothing about its rate.
	default:
		ls.served(ls.byName[name], sent, now)
	}
}

// served notes a call that got through. l is nil if its line has nothing to remember.
func (ls *lines) served(l *line, sent, now time.Time) {
	ls.target.served(sent, now)
	if sent.After(ls.servedAt) {
		ls.servedAt = sent
	}
	if l == nil {
		return
	}
	l.served(sent, now)
	if sent.After(l.refusedAt) {
		l.refusedAt = time.Time{}
		l.singledOut = false
	}
}

func (ls *lines) refused(l *line, reply intent.Reply, sent, now time.Time) {
	if l.refusedAt.IsZero() {
		l.refusedAt = now
	}
	// Calls that were on their way together count as one.
	again := sent.After(l.refusedAt)
	l.singledOut = l.singledOut || (again && ls.servedAt.After(l.refusedAt))
	slowed := &ls.target
	if again {
		slowed = &l.limit
	}
	if reply.Throttled() {
		slowed.refused(sent, now)
	}
	if l.singledOut {
		l.pause(reply.RetryAfter, now)
		ls.sendAway(l, now)
		return
	}
	ls.target.pause(reply.RetryAfter, now)
	if again {
		// The others get a head start. Or this line could begin each new pause as the last one ends.
		l.pause(reply.RetryAfter, now.Add(min(reply.RetryAfter, longestPause)))
	}
	if reply.RetryAfter > longestPause {
		for _, each := range ls.byName {
			ls.sendAway(each, now)
		}
	}
}

// rest is for a time when nobody waits. It reports whether places are free again.
func (ls *lines) rest(now time.Time) bool {
	if !ls.target.rest(now) {
		return false
	}
	for name, l := range ls.byName {
		if !l.idle(now) {
			return false
		}
		delete(ls.byName, name)
	}
	return true
}
