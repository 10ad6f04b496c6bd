// Package exchange keeps runs in the ledger: it loads one, lets the pure core decide, and commits the
// events. It is handed no authority graph, so nothing that it does can change a right.
package exchange

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

// ErrContended says that other replicas kept getting to a run first.
var ErrContended = errors.New("the run kept changing")

// Each conflict means that another replica's event got through.
const maxTries = 200

// Pinned gives a bundle that declares a topology as the stored one with this digest did. Its own digest may be another.
type Pinned func(ctx context.Context, digest, topology string) (*bundle.Bundle, error)

// Exchange is one replica's view of all runs. What it keeps in memory is a copy of what the ledger holds.
type Exchange struct {
	ledger *ledger.Runs
	bundle Pinned

	mu     sync.Mutex
	copies map[string]*replica
	// watched holds the copies that a caller waits on.
	watched map[string]*replica
	size    int
}

// New returns an exchange. Its owner calls Poll every so often.
func New(runs *ledger.Runs, bundles Pinned) *Exchange {
	return &Exchange{ledger: runs, bundle: bundles, copies: map[string]*replica{}, watched: map[string]*replica{}}
}

// Held is a run that the caller has to itself for the length of one function. Nothing of it but its
// events and messages, which never change, may be kept.
type Held struct {
	*run.Run
	Now    time.Time
	Bundle string

	// These go with the commit. reindex asks for one even if there are no events.
	bodies  map[string][]byte
	lease   *ledger.Lease
	reindex bool
}

// with calls act on the latest state of a run, and commits the events that it makes, whatever it returns.
// It is called again after a conflict.
func (x *Exchange) with(ctx context.Context, id string, act func(*Held) error) error {
	c, release, err := x.hold(ctx, id)
	if err != nil {
		return err
	}
	defer release()
	return x.decide(ctx, c, act)
}

// decide tries the copy as it stands, and then finds out whether it was the latest: by the commit
// if there are events, and otherwise by a read.
func (x *Exchange) decide(ctx context.Context, c *replica, act func(*Held) error) error {
	for range maxTries {
		now := x.ledger.Now()
		if c.run == nil {
			if _, err := x.refresh(ctx, c, now); err != nil {
				return err
			}
		}
		h := &Held{Run: c.run, Now: now, Bundle: c.bundle}
		before := c.run.Mark(now)
		answer := act(h)
		decided := h.reindex || len(c.run.Events()) > int(c.tip.Length)
		if decided {
			err := x.commit(ctx, c, now, ledger.Append{Bodies: h.bodies, Lease: h.lease, Before: before.Until, Narrows: c.run.NarrowedSince(before, now)})
			if errors.Is(err, ledger.ErrLeaseLost) {
				return ErrLeaseLost
			}
			if _, conflict := errors.AsType[*ledger.Conflict](err); !conflict {
				return cmp.Or(err, answer)
			}
		}
		if changed, err := x.refresh(ctx, c, now); err != nil || !changed && !decided {
			return cmp.Or(err, answer)
		}
	}
	return ErrContended
}

// commit stores the events that the copy has beyond its tip, or else takes them out of it.
func (x *Exchange) commit(ctx context.Context, c *replica, now time.Time, a ledger.Append) error {
	a.Run = c.id
	a.After = c.tip
	a.Delivered = len(c.run.Deliveries())
	a.Index = c.index(now)
	for _, e := range c.run.Events()[c.tip.Length:] {
		a.Events = append(a.Events, ledger.RunEvent{Receipt: receiptOf(ctx, e, c.bundle), Data: encode(e)})
	}
	tip, err := x.ledger.Append(a)
	if err != nil {
		c.rollBack()
		return err
	}
	x.advance(c, tip)
	return nil
}

// refresh brings a copy up to what the ledger holds.
func (x *Exchange) refresh(ctx context.Context, c *replica, now time.Time) (changed bool, err error) {
	// Time alone can end a task, and that must not be reported while a result from just before is being committed.
	news, err := x.ledger.Since(ctx, c.id, c.tip, c.run != nil && c.run.Overdue(now))
	if errors.Is(err, ledger.ErrNotFound) {
		c.forget()
	}
	if err != nil || news.Tip == c.tip {
		return false, err
	}
	events := make([]run.Event, len(news.Events))
	for i, data := range news.Events {
		if err := json.Unmarshal(data, &events[i]); err != nil {
			return false, fmt.Errorf("reading run %s: %w", c.id, err)
		}
	}
	if news.From.Length == 0 {
		topology := events[0].Opened.Topology
		b, err := x.bundle(ctx, news.Bundle, topology)
		if err != nil {
			return false, err
		}
		c.bundle = news.Bundle
		c.team = nil
		c.run = run.Replay(c.id, b.Topologies[topology].Plan, nil)
	}
	for _, e := range events {
		c.run.Apply(e)
	}
	x.advance(c, news.Tip)
	return true, nil
}
