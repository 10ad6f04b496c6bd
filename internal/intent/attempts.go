package intent

import "time"

// maxThrottled is how many throttled attempts an intent may have before they count against Rules.Attempts.
const maxThrottled = 1000

// countedAttempts is how many of its action's attempts the intent has used up.
func (in *Intent) countedAttempts() int {
	throttled := 0
	for _, a := range in.Attempts {
		if a.Throttled {
			throttled++
		}
	}
	return len(in.Attempts) - min(throttled, maxThrottled)
}

// Untried reports whether the intent has had no attempt, or only throttled ones.
func (in *Intent) Untried() bool { return in.countedAttempts() == 0 }

// ThrottledInARow counts the latest attempts, back to the last one that was not throttled.
func (in *Intent) ThrottledInARow() int {
	n := 0
	for n < len(in.Attempts) && in.Attempts[len(in.Attempts)-1-n].Throttled {
		n++
	}
	return n
}

// nextNumber is above any fence, which after a restore can be above every attempt on record.
func (c *Change) nextNumber() int { return max(c.Intent.LatestAttempt(), c.Intent.FencedThrough) + 1 }

// highestNumber is a number that no attempt so far can have exceeded, whatever the ledger has forgotten.
// A restore fences up to it, and later attempts are numbered from there. It grows by one each second,
// so that a second restore of the same backup fences those later attempts too.
func (c *Change) highestNumber() int {
	return c.rules.Attempts + maxThrottled + int(c.now.Sub(c.Intent.ProposedAt)/time.Second)
}

// nextAttemptAt is when the next attempt may begin. The backoff must have ended, and highestNumber
// must have grown to the attempt's number.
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

// firstUnthrottledAt is when the first attempt began that was not throttled.
func (c *Change) firstUnthrottledAt() time.Time {
	for _, a := range c.Intent.Attempts {
		if !a.Throttled {
			return a.Deadline.Add(-c.rules.Timeout)
		}
	}
	return c.firstAttemptAt()
}
