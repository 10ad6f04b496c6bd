package intent

import "time"

// maxThrottled is how many attempts that load kept from acting do not count against an action's attempts.
const maxThrottled = 1000

// countedAttempts is how many of its action's attempts the intent has used up.
func (in *Intent) countedAttempts() int {
	excused := 0
	for _, a := range in.Attempts {
		if a.Throttled {
			excused++
		}
	}
	return len(in.Attempts) - min(excused, maxThrottled)
}

// Untried reports whether load alone has kept the intent from its target so far.
func (in *Intent) Untried() bool { return in.countedAttempts() == 0 }

// nextNumber is above any fence, which after a restore can be above every attempt on record.
func (c *Change) nextNumber() int { return max(c.Intent.LatestAttempt(), c.Intent.FencedThrough) + 1 }

// highestNumber is a number that no attempt so far can have exceeded, whatever the ledger has forgotten.
// A restore fences up to it, and later attempts go on from there. So it grows by one a second, and a
// second restore of the same backup covers those too.
func (c *Change) highestNumber() int {
	return c.rules.Attempts + maxThrottled + int(c.now.Sub(c.Intent.ProposedAt)/time.Second)
}

// nextAttemptAt is the end of the backoff, and no earlier than highestNumber reaches the next number.
func (c *Change) nextAttemptAt() time.Time {
	numbered := c.now.Add(time.Duration(c.nextNumber()-c.highestNumber()) * time.Second)
	if numbered.After(c.now) && numbered.After(c.Intent.RetryAt) {
		return numbered
	}
	return c.Intent.RetryAt
}

// firstAttemptAt is when the first attempt began.
func (c *Change) firstAttemptAt() time.Time {
	return c.Intent.Attempts[0].Deadline.Add(-c.rules.Timeout)
}

// firstUnthrottledAt is when the first attempt began that load did not keep from acting.
func (c *Change) firstUnthrottledAt() time.Time {
	for _, a := range c.Intent.Attempts {
		if !a.Throttled {
			return a.Deadline.Add(-c.rules.Timeout)
		}
	}
	return c.firstAttemptAt()
}
