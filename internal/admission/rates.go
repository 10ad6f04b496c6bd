package admission

import (
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/remit/remit/internal/refusal"
)

// burstSeconds is how many seconds of its rate a principal may use at once.
const burstSeconds = 5

// rates holds a token bucket for each root principal.
type rates struct {
	perSecond float64
	buckets   sync.Map
}

func (r *rates) take(root string) error {
	if r.perSecond <= 0 {
		return nil
	}
	bucket, ok := r.buckets.Load(root)
	if !ok {
		bucket, _ = r.buckets.LoadOrStore(root, rate.NewLimiter(rate.Limit(r.perSecond), max(1, int(r.perSecond*burstSeconds))))
	}
	limiter := bucket.(*rate.Limiter)
	if limiter.Allow() {
		return nil
	}
	wait := time.Duration((1-limiter.Tokens())/r.perSecond*float64(time.Second)).Truncate(time.Millisecond) + time.Millisecond
	return refusal.New(refusal.Exhausted, refusal.RateLimited, "%s and its sub-agents may ask for %g changes a second; call again in %s", root, r.perSecond, wait).After(wait)
}

// prune forgets full buckets, which are as good as new ones.
func (r *rates) prune() {
	for root, bucket := range r.buckets.Range {
		if limiter := bucket.(*rate.Limiter); limiter.Tokens() >= float64(limiter.Burst()) {
			r.buckets.Delete(root)
		}
	}
}
