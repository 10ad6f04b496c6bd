package lasting

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
)

// Enter gives the ready session for a call, and what to call when done with it. After an error, the
// call must not be sent.
func (t *Table) Enter(ctx context.Context, call Call) (_ Session, leave func(), err error) {
	if call.ProposedAt.IsZero() {
		call.ProposedAt = t.now()
	}
	p := t.join(call)
	leave = func() { t.leave(call.Key, p) }
	var h *held
	select {
	case p.turn <- struct{}{}:
		h, err = t.find(ctx, call, p)
		<-p.turn
	case <-ctx.Done():
		err = fmt.Errorf("%w: %w", ErrBusy, ctx.Err())
	}
	if err != nil {
		leave()
		return nil, nil, err
	}
	return h.Session, leave, nil
}

func (t *Table) find(ctx context.Context, call Call, p *place) (*held, error) {
	h, err := t.usable(ctx, call, p)
	if err != nil {
		return nil, err
	}
	recorded := t.records != nil && call.Principal != ""
	if recorded && (h == nil || h.Stateful()) {
		return t.findByRecord(ctx, call, p, h)
	}
	if h == nil {
		return t.open(ctx, call, p)
	}
	return h, nil
}

// usable gives the place's session, or nil if it has none that could serve the call.
func (t *Table) usable(ctx context.Context, call Call, p *place) (*held, error) {
	t.mu.Lock()
	h := p.held
	t.mu.Unlock()
	if h == nil {
		return nil, nil
	}
	if h.settings == call.Settings && !h.Ended() {
		if err := h.Ready(ctx); err != nil || !h.Ended() {
			return h, err
		}
	}
	t.drop(call.Key, p)
	return nil, nil
}

func (t *Table) drop(key Key, p *place) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.vacate(key, p)
}

// findByRecord holds the place's session, h or none, against what all replicas know.
func (t *Table) findByRecord(ctx context.Context, call Call, p *place, h *held) (*held, error) {
	record, err := t.records.Session(ctx, call.Key)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBusy, err)
	}
	own := ""
	if h != nil {
		own = h.name
	}
	if h != nil && h.claimed && record.Session != own && record != (Record{}) {
		// Its principal has been told elsewhere that it is gone.
		t.drop(call.Key, p)
		h = nil
	}
	if err := t.obey(ctx, call, &record, own); err != nil {
		return nil, err
	}
	if h == nil {
		h, err = t.open(ctx, call, p)
	}
	if err != nil || call.Attempt == 0 || !h.Stateful() {
		return h, err
	}
	return h, t.claim(ctx, call, record, h)
}

// obey returns nil if the call may proceed under the record, which it keeps up to date.
func (t *Table) obey(ctx context.Context, call Call, record *Record, own string) error {
	now := t.now()
	switch record.rule(call, t.replica, own, now) {
	case elsewhere:
		return ErrElsewhere
	case refuse:
		return ErrLost
	case tell:
		return &LostError{Session: record.Session}
	case startOver:
		// Calls that come in parallel with this one belong to the new task.
		return t.swap(ctx, call.Key, record, Record{UsedAt: now, Since: record.UsedAt.Add(taskGap)})
	}
	return nil
}

// claim records the session before it gets any state, so that no crash can hide its loss.
func (t *Table) claim(ctx context.Context, call Call, record Record, h *held) error {
	if record.Session != h.name {
		now := t.now()
		next := Record{Session: h.name, Replica: t.replica, HeldUntil: now.Add(lease), UsedAt: now, Since: record.Since}
		if err := t.swap(ctx, call.Key, &record, next); err != nil {
			return err
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	h.claimed = true
	return nil
}

func (t *Table) swap(ctx context.Context, key Key, record *Record, next Record) error {
	swapped, err := t.records.SwapSession(ctx, key, record.Session, next)
	if err == nil && !swapped {
		err = ErrElsewhere
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrBusy, err)
	}
	*record = next
	return nil
}

// open gives the place a session. One that is slow to start stays there for a later call.
func (t *Table) open(ctx context.Context, call Call, p *place) (*held, error) {
	if err := t.reserve(call, p); err != nil {
		return nil, err
	}
	session, err := call.Open(ctx)
	if err != nil {
		t.drop(call.Key, p)
		return nil, err
	}
	h := &held{Session: session, name: rand.Text(), settings: call.Settings}
	t.mu.Lock()
	p.held = h
	closed := t.closed
	taken := p.limits != call.Limits
	t.mu.Unlock()
	if taken {
		t.drop(call.Key, p)
		return nil, fmt.Errorf("%w: its place went to a team that had fewer", ErrBusy)
	}
	if closed {
		t.drop(call.Key, p)
		return nil, errors.New("the replica is stopping")
	}
	return h, h.Ready(ctx)
}
