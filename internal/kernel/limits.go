package kernel

import (
	"cmp"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Limits bound what one replica takes on. A zero Rate means no limit; any other zero means the default.
type Limits struct {
	// Rate is how many changes a principal and its sub-agents may ask for in a second.
	Rate float64
	// MaxAwaiting is how many of their intents may await approval at once, over all replicas.
	MaxAwaiting int
	// MaxInFlight bounds the requests being decided or sent, and MaxPerTarget one target's share of them.
	MaxInFlight  int
	MaxPerTarget int
}

// DefaultLimits are those of `remit serve`.
var DefaultLimits = Limits{Rate: 200, MaxAwaiting: 1000, MaxInFlight: 8192, MaxPerTarget: 2560}

func (l Limits) orDefaults() Limits {
	l.MaxAwaiting = cmp.Or(l.MaxAwaiting, DefaultLimits.MaxAwaiting)
	l.MaxInFlight = cmp.Or(l.MaxInFlight, DefaultLimits.MaxInFlight)
	l.MaxPerTarget = cmp.Or(l.MaxPerTarget, DefaultLimits.MaxPerTarget)
	return l
}

// gate bounds work in all and for each target. It never queues.
type gate struct {
	most, mostPerTarget int

	mu       sync.Mutex
	closed   bool
	total    int
	byTarget map[string]int
	inside   sync.WaitGroup
}

func newGate(most, mostPerTarget int) *gate {
	return &gate{most: most, mostPerTarget: mostPerTarget, byTarget: map[string]int{}}
}

// enter takes a place and returns the function that gives it back.
func (g *gate) enter(target string) (leave func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.closed:
		return nil, errStopping
	case g.total >= g.most:
		return nil, fail(Exhausted, Overloaded, "this replica is at its limit of %d requests; call again in a second", g.most).after(time.Second)
	case g.byTarget[target] >= g.mostPerTarget:
		return nil, fail(Exhausted, Overloaded, "%d calls to this target are under way, which is the limit; call again in a second", g.mostPerTarget).after(time.Second)
	}
	g.total++
	g.byTarget[target]++
	g.inside.Add(1)
	return func() { g.leave(target) }, nil
}

func (g *gate) leave(target string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.total--
	if g.byTarget[target]--; g.byTarget[target] == 0 {
		delete(g.byTarget, target)
	}
	g.inside.Done()
}

// room says whether n more would fit in all, and lists the targets for which they would not.
func (g *gate) room(n int) (fits bool, busy []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for target, count := range g.byTarget {
		if count+n > g.mostPerTarget {
			busy = append(busy, target)
		}
	}
	return g.total+n <= g.most, busy
}

func (g *gate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
}

func (g *gate) wait() { g.inside.Wait() }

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
	return fail(Exhausted, RateLimited, "%s and its sub-agents may ask for %g changes a second; call again in %s", root, r.perSecond, wait).after(wait)
}

// prune forgets full buckets, which are as good as new ones.
func (r *rates) prune() {
	for root, bucket := range r.buckets.Range {
		if limiter := bucket.(*rate.Limiter); limiter.Tokens() >= float64(limiter.Burst()) {
			r.buckets.Delete(root)
		}
	}
}
