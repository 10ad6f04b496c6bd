package exchange

import (
	"context"
	"maps"
	"slices"

	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

// maxCached is about how many bytes of runs that nobody is using are kept in memory.
const maxCached = 32 << 20

// replica is this process's copy of one run.
type replica struct {
	id string
	// lock guards the fields down to tip. It is a channel so that a caller can give up on it.
	lock   chan struct{}
	run    *run.Run
	bundle string
	// team is worked out from the plan when it is first needed.
	team *ledger.Team
	tip  ledger.Tip

	// The rest is guarded by Exchange.mu. changed is closed, and replaced, once the chain is longer than length.
	users, waiters, size int
	length               int64
	changed              chan struct{}
}

func (c *replica) forget() {
	c.run = nil
	c.tip = ledger.Tip{}
}

func (c *replica) rollBack() {
	if c.tip.Length == 0 {
		c.run = nil
	} else {
		c.run = run.Replay(c.id, c.run.Plan, c.run.Events()[:c.tip.Length])
	}
}

// use keeps a copy in memory until done is called.
func (x *Exchange) use(id string) (c *replica, done func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	c = x.copies[id]
	if c == nil {
		c = &replica{id: id, lock: make(chan struct{}, 1), changed: make(chan struct{})}
		x.copies[id] = c
	}
	c.users++
	return c, func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		if c.users--; c.users == 0 && c.size == 0 {
			delete(x.copies, id)
		}
	}
}

// hold gives one caller at a time the copy of a run.
func (x *Exchange) hold(ctx context.Context, id string) (c *replica, release func(), err error) {
	c, done := x.use(id)
	select {
	case c.lock <- struct{}{}:
	case <-ctx.Done():
		done()
		return nil, nil, ctx.Err()
	}
	return c, func() {
		// Only a panic leaves events that were neither stored nor taken back.
		if c.run != nil && len(c.run.Events()) != int(c.tip.Length) {
			c.forget()
		}
		<-c.lock
		done()
	}, nil
}

// advance notes that a copy has reached a tip, and makes room for it.
func (x *Exchange) advance(c *replica, tip ledger.Tip) {
	c.tip = tip
	x.mu.Lock()
	defer x.mu.Unlock()
	c.signal(tip.Length)
	x.size = x.size - c.size + c.run.Size()
	c.size = c.run.Size()
	if x.size <= maxCached {
		return
	}
	for id, other := range x.copies {
		if other.users == 0 {
			delete(x.copies, id)
			x.size -= other.size
			if x.size <= maxCached*7/8 {
				return
			}
		}
	}
}

func (c *replica) signal(length int64) {
	if length != c.length {
		close(c.changed)
		c.length = length
		c.changed = make(chan struct{})
	}
}

// Poll wakes the callers that wait for a run which another replica has changed. One query serves them all.
func (x *Exchange) Poll(ctx context.Context) error {
	x.mu.Lock()
	watched := maps.Clone(x.watched)
	x.mu.Unlock()
	if len(watched) == 0 {
		return nil
	}
	lengths, err := x.ledger.Lengths(ctx, slices.Collect(maps.Keys(watched)))
	x.mu.Lock()
	defer x.mu.Unlock()
	for id, length := range lengths {
		watched[id].signal(length)
	}
	return err
}
