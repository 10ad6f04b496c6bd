package kernel

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
	"github.com/remit/remit/ledger"
)

// Execute has a stored intent's call made, now or once it may be, and waits for it to come to rest.
func (k *Kernel) Execute(ctx context.Context, caller authority.Actor, id string, wait time.Duration) (intent.Intent, error) {
	t, leave, err := k.request(ctx, caller, id, true, func(ctx context.Context, t *turn, p authority.Principal) (*intent.Change, error) {
		return t.requestExecution(ctx, caller, p)
	})
	if err != nil {
		return intent.Intent{}, err
	}
	return t.await(ctx, leave, wait), nil
}

func (t *turn) requestExecution(ctx context.Context, caller authority.Actor, p authority.Principal) (*intent.Change, error) {
	if !t.k.may(p, authority.Execute, &t.in) {
		// Whoever asked before may ask again, and so learn the outcome, even if its grant has gone.
		if t.in.Executor != nil && t.k.isCalled(p, t.in.Executor.ID) {
			return nil, nil
		}
		return nil, forbidden(ask(t.k, func(g *authority.Graph, now time.Time) authority.Reason {
			return g.WhyNot(p, authority.Execute, t.in.Request, now)[0]
		}))
	}
	c := t.begin()
	if c.Tick(); len(c.Steps) > 0 {
		return c, nil
	}
	if !c.RequestExecution(caller) {
		return nil, nil
	}
	return c, t.decide(ctx, c, true)
}

// act is what a request does to an intent that its caller may see.
type act func(ctx context.Context, t *turn, p authority.Principal) (*intent.Change, error)

// request loads an intent for a caller and changes it. The turn that it returns holds a place at the
// gate: among those of the intent's target, if it sends.
func (k *Kernel) request(ctx context.Context, caller authority.Actor, id string, sends bool, do act) (t *turn, leave func(), err error) {
	in, err := k.Intent(ctx, caller, id)
	if err != nil {
		return nil, nil, err
	}
	t = &turn{k: k, synced: true}
	if err := t.adopt(ctx, in); err != nil {
		return nil, nil, err
	}
	if err := memory.TabOf(ctx).Parse(ctx, t.parsedCost()); err != nil {
		return nil, nil, err
	}
	if sends {
		leave, err = k.admit(caller, in.Target)
	} else {
		leave, err = k.admitPersonal(caller)
	}
	if err != nil {
		return nil, nil, err
	}
	err = t.run(ctx, func(ctx context.Context) (*intent.Change, error) {
		p, err := k.principal(caller)
		if err != nil {
			return nil, err
		}
		c, err := do(ctx, t, p)
		if c != nil {
			c.CheckAuthority = true // the caller's right is a decision too
		}
		return c, err
	})
	if err != nil {
		leave()
		return nil, nil, err
	}
	return t, leave, nil
}

// Intent reads an intent that the caller may see.
func (k *Kernel) Intent(ctx context.Context, caller authority.Actor, id string) (intent.Intent, error) {
	p, err := k.identify(ctx, caller)
	if err != nil {
		return intent.Intent{}, err
	}
	in, err := k.visible(ctx, p, id)
	if err != nil {
		return in, err
	}
	return in, memory.TabOf(ctx).Keep(answerCopies * sizeOf(&in))
}

func (k *Kernel) visible(ctx context.Context, p authority.Principal, id string) (intent.Intent, error) {
	return k.find(ctx, p, id, func(in *intent.Intent) bool { return k.maySee(p, in) })
}

// find gives the same answer for an intent that is hidden as for one that does not exist.
func (k *Kernel) find(ctx context.Context, p authority.Principal, id string, shown func(*intent.Intent) bool) (intent.Intent, error) {
	if id == "" {
		return intent.Intent{}, InvalidField("intent_id", "it is required")
	}
	if idPattern.MatchString(id) {
		in, err := k.ledger.Intent(ctx, id)
		if err == nil && shown(&in) {
			return in, nil
		}
		if err != nil && !errors.Is(err, ledger.ErrNotFound) {
			return intent.Intent{}, err
		}
	}
	return intent.Intent{}, fail(NotFound, IntentNotFound, "there is no intent %.64q that %s may see", id, p.ID)
}

func (k *Kernel) may(p authority.Principal, right authority.Right, in *intent.Intent) bool {
	return ask(k, func(g *authority.Graph, now time.Time) bool { return g.May(p, right, in.Request, now) })
}

func (k *Kernel) maySee(p authority.Principal, in *intent.Intent) bool {
	return ask(k, func(g *authority.Graph, now time.Time) bool { return g.MaySee(p, in.Parties, in.Request, now) })
}

// await lets the turn go on by itself, so that a caller who hangs up changes nothing, and returns the
// intent once it is at rest or the wait is over.
func (t *turn) await(ctx context.Context, leave func(), wait time.Duration) intent.Intent {
	k, in := t.k, t.in
	w := k.watchers.watch(&in)
	t.outliveCall(ctx)
	go func() {
		defer leave()
		defer t.held.tab.Close()
		t.follow()
	}()
	defer w.stop()
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	draining := k.draining.Done()
	for !in.AtRest() {
		select {
		case <-w.changed:
			in = *w.take()[0]
		case <-draining:
			// An attempt that is out is worth a short wait: its outcome is the best answer.
			draining = nil
			timeout.Reset(drainWait)
		case <-timeout.C:
			return in
		case <-ctx.Done():
			return in
		}
	}
	return in
}

const drainWait = 2 * time.Second
