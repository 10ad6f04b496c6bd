package admission

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/refusal"
)

// burstSeconds is how many seconds of its rate a principal or a team may use at once.
const burstSeconds = 5

// bucket names a token bucket, of a root principal or else of a team. Its rate is part of its name, so a
// new rate takes effect at once.
type bucket struct {
	principal, team string
	// what is the word for the things that it counts.
	what      string
	perSecond float64
	// leastBurst is what it holds when full, however slow the rate.
	leastBurst int
}

func (b bucket) owner() string {
	if b.team != "" {
		return "the team " + b.team
	}
	return b.principal + " and its sub-agents"
}

// until is how long the bucket takes to hold so many tokens.
func (b bucket) until(limiter *rate.Limiter, tokens float64) time.Duration {
	return time.Duration((tokens-limiter.Tokens())/b.perSecond*float64(time.Second)).Truncate(time.Millisecond) + time.Millisecond
}

// rates holds the buckets that are not full.
type rates struct {
	limiters sync.Map
}

func (r *rates) limiter(b bucket) *rate.Limiter {
	limiter, ok := r.limiters.Load(b)
	if !ok {
		limiter, _ = r.limiters.LoadOrStore(b, rate.NewLimiter(rate.Limit(b.perSecond), max(b.leastBurst, int(b.perSecond*burstSeconds))))
	}
	return limiter.(*rate.Limiter)
}

func (r *rates) take(b bucket, n int) error {
	if b.perSecond <= 0 {
		return nil
	}
	limiter := r.limiter(b)
	if limiter.AllowN(time.Now(), n) {
		return nil
	}
	wait := b.until(limiter, float64(n))
	return refusal.New(refusal.Exhausted, refusal.RateLimited, "%s may ask for %g %s a second; call again in %s", b.owner(), b.perSecond, b.what, wait).After(wait)
}

// takeSpare waits for a token from the upper half of the bucket.
func (r *rates) takeSpare(ctx context.Context, b bucket) error {
	for b.perSecond > 0 {
		limiter := r.limiter(b)
		enough := float64(limiter.Burst()+1) / 2
		if limiter.Tokens() >= enough && limiter.Allow() {
			return nil
		}
		if !background.Sleep(ctx, b.until(limiter, enough)) {
			return ctx.Err()
		}
	}
	return nil
}

// prune forgets full buckets, which are as good as new ones.
func (r *rates) prune() {
	for b, held := range r.limiters.Range {
		if limiter := held.(*rate.Limiter); limiter.Tokens() >= float64(limiter.Burst()) {
			r.limiters.Delete(b)
		}
	}
}
