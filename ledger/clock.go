package ledger

import (
	"sync"
	"time"
)

// clockReading is the database's clock, read at some moment between two on this process's monotonic clock.
type clockReading struct {
	at              time.Time
	asked, answered time.Time
}

// earliest and latest bound what the database's clock shows at the local moment now.
func (r clockReading) earliest(now time.Time) time.Time { return r.at.Add(now.Sub(r.answered)) }
func (r clockReading) latest(now time.Time) time.Time   { return r.at.Add(now.Sub(r.asked)) }

// local is a moment on this process's clock that is no later than t on the database's.
func (r clockReading) local(t time.Time) time.Time { return r.asked.Add(t.Sub(r.at)) }

// clock follows the database's clock without a round trip for each look.
type clock struct {
	mu   sync.Mutex
	best clockReading
}

// observe keeps the tighter bound, unless the new reading shows that the database's clock went back.
func (c *clock) observe(r clockReading) {
	c.mu.Lock()
	defer c.mu.Unlock()
	believed := c.best.earliest(r.answered)
	if c.best.at.IsZero() || r.at.After(believed) || r.latest(r.answered).Before(believed) {
		c.best = r
	}
}

// Now is a time that the database's clock has reached, to Postgres's precision. It trails that clock
// by less than a round trip, so whatever has passed by Now has really passed.
func (l *Ledger) Now() time.Time {
	l.clock.mu.Lock()
	defer l.clock.mu.Unlock()
	return l.clock.best.earliest(time.Now()).UTC().Truncate(time.Microsecond)
}
