package pace

import "time"

const (
	// maxPause bounds how long one Retry-After stops calls.
	maxPause = time.Hour
	// slack is how late a place may be handed out without slowing those after it. Timers are not exact.
	slack = 25 * time.Millisecond
)

// limit spaces the calls to a target, or those of one line, by what its refusals have taught.
type limit struct {
	estimate
	pausedUntil time.Time
	// dueAt is when the latest place was due, and takenAt when it was handed out.
	dueAt   time.Time
	takenAt time.Time
}

// wait is how long it is until the next place.
func (l *limit) wait(now time.Time) time.Duration {
	return max(l.pausedUntil.Sub(now), l.dueAt.Add(l.interval()).Sub(now))
}

func (l *limit) take(now time.Time) {
	l.takenAt = now
	l.dueAt = l.dueAt.Add(l.interval())
	if now.Sub(l.dueAt) > slack {
		l.dueAt = now
	}
}

func (l *limit) pause(asked time.Duration, from time.Time) {
	until := from.Add(min(asked, maxPause))
	if until.After(l.pausedUntil) {
		l.pausedUntil = until
	}
}

// rest is for a time when nobody waits. It reports whether the limit has been forgotten.
func (l *limit) rest(now time.Time) bool {
	if now.Before(l.pausedUntil) {
		return false
	}
	l.estimate.rest(now)
	return l.rate == 0
}
