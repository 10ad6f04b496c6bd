package admission

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/refusal"
)

// burstSeconds is how many seconds of its rate a principal may use at once.
const burstSeconds = 5

// rates holds a token bucket for each root principal.
type rates struct {
	perSecond float64
	// leastBurst is what a full bucket holds, however slow the rate.
	leastBurst int
	buckets    sync.Map
}

func (r *rates) bucket(root string) *rate.Limiter {
	bucket, ok := r.buckets.Load(root)
	if !ok {
		bucket, _ = r.buckets.LoadOrStore(root, rate.NewLimiter(rate.Limit(r.perSecond), max(r.leastBurst, int(r.perSecond*burstSeconds))))
	}
	return bucket.(*rate.Limiter)
}

// until is how long a bucket takes to hold so many tokens.
func (r *rates) until(limiter *rate.Limiter, tokens float64) time.Duration {
	return time.Duration((tokens-limiter.Tokens())/r.perSecond*float64(time.Second)).Truncate(time.Millisecond) + time.Millisecond
}

func (r *rates) take(root string, n int) error {
	if r.perSecond <= 0 {
		return nil
	}
	limiter := r.bucket(root)
	if limiter.AllowN(time.Now(), n) {
		return nil
	}
	wait := r.until(limiter, float64(n))
	return refusal.New(refusal.Exhausted, refusal.RateLimited, "%s and its sub-agents may ask for %g changes a second; call again in %s", root, r.perSecond, wait).After(wait)
}

// takeSpare waits for a token from the upper half of the bucket.
func (r *rates) takeSpare(ctx context.Context, root string) error {
	for r.perSecond > 0 {
		limiter := r.bucket(root)
		enough := float64(limiter.Burst()+1) / 2
		if limiter.Tokens() >= enough && limiter.Allow() {
			return nil
		}
		if !background.Sleep(ctx, r.until(limiter, enough)) {
			return ctx.Err()
		}
	}
	return nil
}

// prune forgets full buckets, which are as good as new ones.
func (r *rates) prune() {
	for root, bucket := range r.buckets.Range {
		if limiter := bucket.(*rate.Limiter); limiter.Tokens() >= float64(limiter.Burst()) {
			r.buckets.Delete(root)
		}
	}
}
