package kernel

import (
	"cmp"
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/remit/remit/internal/authority"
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

// ErrNoRoom refuses a request for which this replica has no memory free.
var ErrNoRoom = fail(Exhausted, Overloaded, "this replica has no memory free for this request, or its caller has its share; call again in a second").after(time.Second)

// MayAdminister refuses whoever may not send a bundle, before one is read.
func (k *Kernel) MayAdminister(ctx context.Context, caller authority.Actor) error {
	_, err := k.administrator(ctx, caller)
	return err
}

// InTopology reports whether the caller takes part in a topology of the active bundle, and so may send artefacts.
func (k *Kernel) InTopology(caller authority.Actor) bool {
	for _, t := range k.edition().bundle.Topologies {
		if t.TakesPart(caller.ID) {
			return true
		}
	}
	return false
}

// gate bounds work in all and for each target. It never queues.
type gate struct {
	most, mostPerTarget int

	mu       sync.Mutex
	closed   bool
	total    int
	byTarget map[string]int
	// byOwner counts each principal's places in all, and byPair those at each target.
	byOwner map[string]int
	byPair  map[[2]string]int
	inside  sync.WaitGroup
}

func newGate(most, mostPerTarget int) *gate {
	return &gate{most: most, mostPerTarget: mostPerTarget, byTarget: map[string]int{}, byOwner: map[string]int{}, byPair: map[[2]string]int{}}
}

// enter takes a place and returns the function that gives it back.
func (g *gate) enter(target string) (leave func(), err error) { return g.enterFor("", target) }

// enterFor is enter for a principal, who leaves others a sixteenth of the places that it finds.
func (g *gate) enterFor(owner, target string) (leave func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	pair := [2]string{owner, target}
	switch {
	case g.closed:
		return nil, errStopping
	case g.total >= g.most:
		return nil, fail(Exhausted, Overloaded, "this replica is at its limit of %d requests; call again in a second", g.most).after(time.Second)
	case g.byTarget[target] >= g.mostPerTarget:
		return nil, fail(Exhausted, Overloaded, "%d calls to this target are under way, which is the limit; call again in a second", g.mostPerTarget).after(time.Second)
	case owner != "" && (hasShare(g.byOwner[owner], g.most-g.total) || hasShare(g.byPair[pair], g.mostPerTarget-g.byTarget[target])):
		return nil, fail(Exhausted, Overloaded, "%s and its sub-agents have their share of the calls under way; call again in a second", owner).after(time.Second)
	}
	g.count(pair, 1)
	g.inside.Add(1)
	return func() { g.leave(pair) }, nil
}

func hasShare(own, free int) bool { return free <= (own+free)/16 }

// pass lets work through that takes no place, and that wait must still wait for.
func (g *gate) pass() (leave func(), err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return nil, errStopping
	}
	g.inside.Add(1)
	return g.inside.Done, nil
}

func (g *gate) leave(pair [2]string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.count(pair, -1)
	g.inside.Done()
}

func (g *gate) count(pair [2]string, n int) {
	g.total += n
	tally(g.byOwner, pair[0], n)
	tally(g.byTarget, pair[1], n)
	tally(g.byPair, pair, n)
}

func tally[Key comparable](counts map[Key]int, key Key, n int) {
	counts[key] += n
	if counts[key] == 0 {
		delete(counts, key)
	}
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
