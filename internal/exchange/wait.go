package exchange

import (
	"context"
	"time"

	"github.com/remit/remit/internal/topology/run"
)

// Wait says how long a call may wait for something to happen.
type Wait struct {
	For time.Duration
	// Stop ends the wait early, with the answer as it stands.
	Stop <-chan struct{}
}

// await calls act again whenever the run may have changed, until it is content, the run is over or the wait is.
func (x *Exchange) await(ctx context.Context, id string, wait Wait, act func(*Held) (content bool, err error)) error {
	c, done := x.use(id)
	defer done()
	timeout := time.NewTimer(wait.For)
	defer timeout.Stop()
	for {
		var content bool
		var seen int64
		var untilNext time.Duration
		err := x.with(ctx, id, func(h *Held) (err error) {
			content, err = act(h)
			if !content && wait.For > 0 {
				v := h.View(h.Now)
				content = v.State != run.StateOpen
				seen = int64(len(h.Events()))
				untilNext = v.Next.Sub(h.Now)
			}
			return err
		})
		if err != nil || content || wait.For <= 0 {
			return err
		}
		changed, unwatch := x.watch(c, seen)
		select {
		case <-changed:
		case <-time.After(untilNext):
		case <-timeout.C:
			wait.For = 0
		case <-wait.Stop:
			wait.For = 0
		case <-ctx.Done():
		}
		unwatch()
		if err := ctx.Err(); err != nil {
			return err
		}
	}
}

// watch gives a channel that is closed once the run has other events than those seen.
func (x *Exchange) watch(c *replica, seen int64) (changed <-chan struct{}, unwatch func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	// If they differ, something has happened since: this closes the channel at once, and the next look sets length right.
	changed = c.changed
	c.signal(seen)
	c.waiters++
	x.watched[c.id] = c
	return changed, func() {
		x.mu.Lock()
		defer x.mu.Unlock()
		if c.waiters--; c.waiters == 0 {
			delete(x.watched, c.id)
		}
	}
}
