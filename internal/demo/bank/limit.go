package bank

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// limit is the bank's rate limit. It counts requests of every kind, as real APIs do.
type limit struct {
	mu                sync.Mutex
	bucket            *rate.Limiter // nil: no limit
	retryAfter        time.Duration
	served, throttled int
}

// Limit answers 429 beyond so many requests a second, of which a tenth may come at once. Zero ends the
// limit. A retryAfter that is not zero is sent as Retry-After, in whole seconds.
func (b *Bank) Limit(perSecond int, retryAfter time.Duration) {
	b.limit.mu.Lock()
	defer b.limit.mu.Unlock()
	b.limit.retryAfter = retryAfter
	b.limit.bucket = nil
	if perSecond > 0 {
		b.limit.bucket = rate.NewLimiter(rate.Limit(perSecond), max(perSecond/10, 1))
	}
}

// Traffic counts the requests that the limit let through, and those that it answered with 429.
func (b *Bank) Traffic() (served, throttled int) {
	b.limit.mu.Lock()
	defer b.limit.mu.Unlock()
	return b.limit.served, b.limit.throttled
}

func (b *Bank) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	admitted, retryAfter := b.limit.admit()
	if admitted {
		b.routes.ServeHTTP(w, r)
		return
	}
	if retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(retryAfter.Seconds())))
	}
	refusal(http.StatusTooManyRequests, "too many requests").write(w)
}

func (l *limit) admit() (admitted bool, retryAfter time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.bucket != nil && !l.bucket.Allow() {
		l.throttled++
		return false, l.retryAfter
	}
	l.served++
	return true, 0
}
