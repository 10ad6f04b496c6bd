package kernel

import (
	"context"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
)

// Execute has a stored intent's call made, now or once it may be, and waits for it to come to rest.
func (k *Kernel) Execute(ctx context.Context, caller authority.Actor, id string, wait time.Duration) (intent.Intent, error) {
	t, leave, err := k.request(ctx, caller, id, true, func(ctx context.Context, t *turn, who access.Caller) (*intent.Change, error) {
		return t.requestExecution(ctx, caller, who)
	})
	if err != nil {
		return intent.Intent{}, err
	}
	return t.await(ctx, caller, leave, wait), nil
}

func (t *turn) requestExecution(ctx context.Context, caller authority.Actor, who access.Caller) (*intent.Change, error) {
	if !who.May(authority.Execute, t.in.Request) {
		// Whoever asked before may ask again, and so learn the outcome, even if its grant has gone.
		if t.in.Executor != nil && who.IsCalled(t.in.Executor.ID) {
			return nil, nil
		}
		return nil, access.Forbid(&who.WhyNot(authority.Execute, t.in.Request)[0])
	}
	c := t.begin()
	c.Tick()
	if len(c.Steps) > 0 {
		return c, nil
	}
	if !c.RequestExecution(caller) {
		return nil, nil
	}
	return c, t.decide(ctx, c, true)
}

// act is what a request does to an intent that its caller may see.
type act func(ctx context.Context, t *turn, who access.Caller) (*intent.Change, error)

// request loads an intent for a caller and changes it. The turn that it returns holds a place at the
// gate: among those of the intent's target, if it sends.
func (k *Kernel) request(ctx context.Context, caller authority.Actor, id string, sends bool, do act) (t *turn, leave func(), err error) {
	reader, err := k.Authority.Identify(ctx, caller)
	if err != nil {
		return nil, nil, err
	}
	in, err := reader.IntentToAnswer(ctx, id)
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
		leave, err = k.Requests.Admit(caller, in.Target)
	} else {
		leave, err = k.Requests.AdmitWithoutPlace(caller)
	}
	if err != nil {
		return nil, nil, err
	}
	if err := t.runAs(ctx, caller, do); err != nil {
		leave()
		return nil, nil, err
	}
	return t, leave, nil
}

func (t *turn) runAs(ctx context.Context, caller authority.Actor, do act) error {
	return t.run(ctx, func(ctx context.Context) (*intent.Change, error) {
		who, err := t.k.Authority.Caller(caller)
		if err != nil {
			return nil, err
		}
		c, err := do(ctx, t, who)
		if c != nil {
			c.CheckAuthority = true // the caller's right is a decision too
			c.NameCredential(who.ID, caller)
		}
		return c, err
	})
}

// await lets the turn go on by itself, so that a caller who hangs up changes nothing, and returns the
// intent once it is at rest or the wait is over.
func (t *turn) await(ctx context.Context, caller authority.Actor, leave func(), wait time.Duration) intent.Intent {
	k := t.k
	in := t.in
	w := k.Watchers.One(&in)
	own := t.newWaiter(ctx, caller.ID)
	defer own.leave()
	t.waiter = own
	t.outliveCall(ctx)
	go func() {
		defer leave()
		defer t.held.tab.Close()
		t.follow()
	}()
	defer w.Stop()
	timeout := time.NewTimer(wait)
	defer timeout.Stop()
	draining := k.Jobs.UntilDrain().Done()
	for overtime := false; !in.AtRest(); {
		select {
		case <-w.Changed():
			in = *w.Take()[0]
		case <-draining:
			// An attempt that is out is worth a short wait: its outcome is the best answer.
			draining = nil
			timeout.Reset(shortWait)
		case <-timeout.C:
			if overtime || own.leave() {
				return in
			}
			// The reply is here, and only its commit is not.
			overtime = true
			timeout.Reset(shortWait)
		case <-ctx.Done():
			return in
		}
	}
	return in
}

const shortWait = 2 * time.Second
