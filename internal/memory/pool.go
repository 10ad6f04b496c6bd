// Package memory keeps a replica within its memory, whatever callers and targets send.
//
// Work says what it will cost before it allocates, and takes that much room from a Pool. The cost of
// JSON is what it takes once parsed, which can be a hundred times its length. Where there is no room,
// work that can be refused is refused with ErrFull, and work that has been promised waits.
//
// Each kind of work has a pool of its own, so that a flood of one kind stops no other. Within a pool,
// an owner (a team, or else a principal with its sub-agents, or a target) gets only a share of what the
// others leave free. A pool can as well count places as bytes.
//
// Whoever waits for room in a pool holds none in that pool. Pools are entered in this order, so waits
// cannot form a ring: a call's or a turn's own room, then bundles, then replies, then Parsing.
// One wait is out of that order, and so has a time limit: an answer's, for earlier ones to be read.
//
// docs/memory.md lists the pools and their sizes.
package memory

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"
)

// ErrFull says that there is no room now. There will be when other work has ended.
var ErrFull = errors.New("this replica has no memory free for it")

// Owner is whose share a principal or a target uses: its team's, which may declare any number of them, or
// its own if it is the root's.
func Owner(team, name string) string {
	if team == "" {
		return name
	}
	return team + ".*"
}

// Pool is a fixed amount of room.
type Pool struct {
	size  int
	share float64

	mu      sync.Mutex
	used    int
	byOwner map[string]int
	waiting []*waiter
}

type waiter struct {
	owner   string
	amount  int
	granted chan struct{}
}

// NewPool returns a pool in which one owner may hold this share of what the other owners leave free.
// Work that costs more than a whole share takes a whole share, so that it is slow but not impossible.
func NewPool(size int, share float64) *Pool {
	return &Pool{size: size, share: share, byOwner: map[string]int{}}
}

// Try takes room if it is free now, and otherwise returns ErrFull.
func (p *Pool) Try(owner string, amount int) (*Hold, error) {
	amount = min(amount, p.shareOf(p.size))
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.admits(owner, amount) {
		return nil, ErrFull
	}
	p.add(owner, amount)
	return &Hold{pool: p, owner: owner, amount: amount}, nil
}

// Take waits for room. If ctx ends first, the error is both ErrFull and the context's.
func (p *Pool) Take(ctx context.Context, owner string, amount int) (*Hold, error) {
	amount = min(amount, p.shareOf(p.size))
	hold := &Hold{pool: p, owner: owner, amount: amount}
	w := p.takeOrQueue(owner, amount)
	if w == nil {
		return hold, nil
	}
	select {
	case <-w.granted:
		return hold, nil
	case <-ctx.Done():
	}
	if !p.leaveQueue(w) {
		return hold, nil
	}
	return nil, fmt.Errorf("%w (%w)", ErrFull, ctx.Err())
}

// TakeWithin is Take for work that would rather be refused than wait long.
func (p *Pool) TakeWithin(ctx context.Context, patience time.Duration, owner string, amount int) (*Hold, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return p.Take(ctx, owner, amount)
}

// Force counts memory that is in use already, room or no room. Later work makes up for it.
func (p *Pool) Force(owner string, amount int) *Hold {
	hold := &Hold{pool: p, owner: owner}
	hold.Resize(amount)
	return hold
}

// Used is how much room is held.
func (p *Pool) Used() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.used
}

func (p *Pool) overdrawn(owner string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.byOwner[owner] > p.size
}

func (p *Pool) shareOf(free int) int { return int(math.Ceil(p.share * float64(free))) }

// fits lets an owner that holds nothing have all that is free, or a share of little might never be enough.
func (p *Pool) fits(owner string, amount int) bool {
	own := p.byOwner[owner]
	free := p.size - p.used
	if own == 0 {
		return amount <= free
	}
	return own+amount <= p.shareOf(free+own)
}

// admits says whether a newcomer fits and passes nobody whom it must not pass.
func (p *Pool) admits(owner string, amount int) bool {
	return p.fits(owner, amount) && !slices.ContainsFunc(p.waiting, func(w *waiter) bool {
		return w.owner == owner || p.byOwner[w.owner] == 0
	})
}

func (p *Pool) add(owner string, amount int) {
	p.used += amount
	p.byOwner[owner] += amount
	if p.byOwner[owner] == 0 {
		delete(p.byOwner, owner)
	}
}

// takeOrQueue returns nil if it has taken the room.
func (p *Pool) takeOrQueue(owner string, amount int) *waiter {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.admits(owner, amount) {
		p.add(owner, amount)
		return nil
	}
	w := &waiter{owner: owner, amount: amount, granted: make(chan struct{})}
	p.waiting = append(p.waiting, w)
	p.grant()
	return w
}

// leaveQueue returns false if the waiter has been given its room meanwhile.
func (p *Pool) leaveQueue(w *waiter) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.waiting, w)
	if i < 0 {
		return false
	}
	p.waiting = slices.Delete(p.waiting, i, i+1)
	p.grant()
	return true
}

// grant serves waiters in the order of their coming. One whose owner has used up its share is passed by
// other owners. One whose owner holds nothing is passed by nobody, so large work does not starve.
func (p *Pool) grant() {
	if len(p.waiting) == 0 {
		return
	}
	stopped := false
	passed := map[string]bool{}
	p.waiting = slices.DeleteFunc(p.waiting, func(w *waiter) bool {
		if stopped || passed[w.owner] {
			return false
		}
		if !p.fits(w.owner, w.amount) {
			passed[w.owner] = true
			stopped = p.byOwner[w.owner] == 0
			return false
		}
		p.add(w.owner, w.amount)
		close(w.granted)
		return true
	})
}

// Hold is room that has been taken. The nil Hold holds nothing, and may be released.
type Hold struct {
	pool  *Pool
	owner string
	// amount is guarded by the pool's lock.
	amount int
}

// Grow makes the hold at least this large if there is room now, and otherwise returns ErrFull.
func (h *Hold) Grow(amount int) error {
	p := h.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	more := min(amount, p.shareOf(p.size)) - h.amount
	if more <= 0 {
		return nil
	}
	alone := p.byOwner[h.owner] == h.amount && more <= p.size-p.used
	if !alone && !p.fits(h.owner, more) {
		return ErrFull
	}
	p.add(h.owner, more)
	h.amount += more
	return nil
}

// Resize sets the hold to what is really in use, room or no room.
func (h *Hold) Resize(amount int) {
	if h == nil {
		return
	}
	p := h.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	p.add(h.owner, amount-h.amount)
	h.amount = amount
	p.grant()
}

// Release gives the room back. A second call does nothing.
func (h *Hold) Release() { h.Resize(0) }
