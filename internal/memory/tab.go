package memory

import (
	"context"
	"sync"
	"time"
)

// Patience is how long a call waits for room before it is refused. It lets a short burst through.
const Patience = 2 * time.Second

// Calls is the room for the calls that a port is serving.
type Calls struct {
	// Open counts each call with its small things. Bytes counts large things as they are sent and
	// stored, and Parsed counts them while they are parsed.
	Open, Bytes, Parsed *Pool
}

// Tab is all the room that one call holds. It travels in the call's context, so that whatever learns
// of a cost can add it. The nil Tab, which background work has, allows everything.
type Tab struct {
	calls *Calls
	owner string

	mu                  sync.Mutex
	users               int
	open, bytes, parsed *Hold
	openCost            int
	bytesCost           int
	parsedCost          int
	adopted             []*Hold
}

// Begin opens a tab with one user, for a call that costs this much before it has read anything.
func (c *Calls) Begin(owner string, cost int) (*Tab, error) {
	// Its callers are not reading their answers.
	if c.Bytes.overdrawn(owner) {
		return nil, ErrFull
	}
	open, err := c.Open.Try(owner, cost)
	if err != nil {
		return nil, err
	}
	return &Tab{calls: c, owner: owner, users: 1, open: open, openCost: cost}, nil
}

// Free opens a tab that costs nothing until something is added to it.
func (c *Calls) Free(owner string) *Tab {
	return &Tab{calls: c, owner: owner, users: 1, open: c.Open.Force(owner, 0)}
}

// Prepaid opens a tab for a call that holds all the room that it could need. It allows everything.
func Prepaid(hold *Hold) *Tab { return &Tab{owner: hold.owner, users: 1, open: hold} }

// IsPrepaid reports whether the call must not be refused for memory.
func (t *Tab) IsPrepaid() bool { return t != nil && t.calls == nil }

func (t *Tab) counts() bool { return t != nil && t.calls != nil }

// Owner is whose share the tab uses.
func (t *Tab) Owner() string {
	if t == nil {
		return ""
	}
	return t.owner
}

type tabKey struct{}

// WithTab returns a context that carries the tab.
func WithTab(ctx context.Context, t *Tab) context.Context { return context.WithValue(ctx, tabKey{}, t) }

// TabOf is the tab that ctx carries, or nil.
func TabOf(ctx context.Context) *Tab {
	t, _ := ctx.Value(tabKey{}).(*Tab)
	return t
}

// Keep adds bytes that stay until the tab is closed, or returns ErrFull.
func (t *Tab) Keep(size int) error {
	if !t.counts() {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if size <= Small {
		return t.addSmall(size)
	}
	if t.bytes == nil {
		t.bytes = t.calls.Bytes.Force(t.owner, 0)
	}
	if err := t.bytes.Grow(t.bytesCost + size); err != nil {
		return err
	}
	t.bytesCost += size
	return nil
}

func (t *Tab) addSmall(cost int) error {
	if err := t.open.Grow(t.openCost + cost); err != nil {
		return err
	}
	t.openCost += cost
	return nil
}

// Parse adds the cost of something that is about to be parsed, or returns ErrFull. Only the call's own
// goroutine may call it.
func (t *Tab) Parse(ctx context.Context, cost int) error {
	if !t.counts() {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	var err error
	switch {
	case cost <= Small:
		return t.addSmall(cost)
	case t.parsed == nil:
		t.parsed, err = t.calls.Parsed.TakeWithin(ctx, Patience, t.owner, cost)
	default:
		err = t.parsed.Grow(t.parsedCost + cost)
	}
	if err == nil {
		t.parsedCost += cost
	}
	return err
}

// Parsed is Parse for a caller that holds other room, and so must not wait.
func (t *Tab) Parsed(cost int) error {
	over, cancel := context.WithCancel(context.Background())
	cancel()
	if t.Parse(over, cost) != nil {
		return ErrFull
	}
	return nil
}

// ParseInstead is Parse for a call that has dropped what it parsed before. It waits as long as ctx lasts.
func (t *Tab) ParseInstead(ctx context.Context, cost int) error {
	t.Settle(0)
	if !t.counts() || cost <= Small {
		return nil
	}
	parsed, err := t.calls.Parsed.Take(ctx, t.owner, cost)
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.parsed.Release()
	t.parsed = parsed
	t.parsedCost = cost
	return nil
}

// Settle says that the call has dropped the large things that it parsed, and keeps at least this many
// bytes. It cannot fail, because the call may have stored something by now.
func (t *Tab) Settle(size int) {
	if !t.counts() {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.parsed.Release()
	t.parsed = nil
	t.parsedCost = 0
	for _, h := range t.adopted {
		h.Release()
	}
	t.adopted = nil
	if size <= max(Small, t.bytesCost) {
		return
	}
	if t.bytes == nil {
		t.bytes = t.calls.Bytes.Force(t.owner, 0)
	}
	t.bytes.Resize(size)
	t.bytesCost = size
}

// Adopt has a hold released when the tab is next settled, or closed. Only a user of the tab may call it.
func (t *Tab) Adopt(h *Hold) {
	if t == nil {
		h.Release()
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.adopted = append(t.adopted, h)
}

// HasAdopted reports whether the tab keeps room that other work took.
func (t *Tab) HasAdopted() bool {
	if t == nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.adopted) > 0
}

// Share adds a user, such as work that goes on after the caller has been answered.
func (t *Tab) Share() *Tab {
	if t != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.users++
	}
	return t
}

// Close ends one user's use. The last gives all the room back.
func (t *Tab) Close() {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.users--
	if t.users > 0 {
		return
	}
	t.open.Release()
	t.bytes.Release()
	t.parsed.Release()
	for _, h := range t.adopted {
		h.Release()
	}
}
