package kernel

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/internal/background"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/safely"
	"github.com/remit/remit/ledger"
)

const (
	sweepEvery = 100 * time.Millisecond
	// claimSize is how many due intents one query claims. A target has at most twice that in recovery.
	claimSize     = 64
	maxRecovering = 2048
	// busyWait is the pause of a sweep that has more to claim once there is room.
	busyWait = 5 * time.Millisecond
	// maxSteps ends a turn that never has to wait; the sweep goes on from there.
	maxSteps = 100
)

// sweep takes over whatever is due, whichever replica left it.
func (k *Kernel) sweep(ctx context.Context) error {
	// A claim walks past all that is due for the targets that it passes over. Once one has come back short,
	// the next waits until one of those has room.
	var passedOver []string
	for end := time.Now().Add(sweepEvery); ; {
		fits, busy := k.recovery.Room(claimSize)
		var due []intent.Intent
		if fits && (passedOver == nil || slices.ContainsFunc(passedOver, func(target string) bool { return !slices.Contains(busy, target) })) {
			var err error
			due, err = k.Ledger.ClaimDue(ctx, claimSize, lease, busy)
			if err != nil {
				return err
			}
			passedOver = nil
			if len(due) < claimSize {
				passedOver = busy
			}
		}
		for _, in := range due {
			if in.Unreadable != nil {
				k.setAside(ctx, in)
				continue
			}
			k.resume(&turn{k: k, in: in, next: k.Ledger.Now()})
		}
		if len(due) == claimSize {
			end = time.Now().Add(sweepEvery)
		} else if (fits && busy == nil) || time.Now().After(end) || !background.Sleep(ctx, busyWait) {
			return nil
		}
		if deadline, _ := ctx.Deadline(); time.Until(deadline) < lease {
			return nil
		}
	}
}

// BreakDamagedIntent is the kind of break for an intent whose row cannot be read.
const BreakDamagedIntent = "damaged_intent"

// setAside reports an intent that recovery cannot read. One from a newer replica is left to those.
func (k *Kernel) setAside(ctx context.Context, in intent.Intent) {
	if errors.Is(in.Unreadable, intent.ErrNewer) {
		return
	}
	err := errors.Join(
		k.Ledger.Alarm(ctx, BreakDamagedIntent, fmt.Sprintf("the row of intent %s is damaged, and its recovery has stopped; put the row back from a backup", in.ID)),
		k.Ledger.Postpone(ctx, map[string]int64{in.ID: in.Version}, time.Minute))
	k.Jobs.Log.Error("an intent cannot be recovered", "intent", in.ID, "error", errors.Join(in.Unreadable, err))
}

// resume lets a turn go on in the background. With no room, the sweep does once the lease is over.
func (k *Kernel) resume(t *turn) { k.resumeIn(t.in.Target, t) }

// resumeAfterPerson has a share of its own, so that what was just approved does not wait for a backlog.
func (k *Kernel) resumeAfterPerson(t *turn) {
	if !k.resumeIn(t.in.Target, t) {
		k.resumeIn(t.in.Target+" (approved)", t)
	}
}

func (k *Kernel) resumeIn(share string, t *turn) bool {
	leave, err := k.recovery.Enter(share)
	if err != nil {
		return false
	}
	go func() {
		defer leave()
		t.follow()
	}()
	return true
}

// follow does what the last commit left to this turn, until the intent must wait.
func (t *turn) follow() {
	switch err := safely.Do(t.goOn); {
	case err == nil, errors.Is(err, context.Canceled):
	case errors.Is(err, ledger.ErrUnavailable):
		t.k.Jobs.Log.Warn("an intent is left to recovery", "intent", t.in.ID, "error", err)
	default:
		t.k.Jobs.Log.Error("an intent is left to recovery", "intent", t.in.ID, "error", err)
	}
}

func (t *turn) goOn() (err error) {
	k := t.k
	done, err := t.completeInRoom(k.Jobs.UntilDrain())
	if err != nil {
		return err
	}
	defer done()
	for steps := 0; err == nil; steps++ {
		switch {
		case t.send != nil:
			err = t.attempt()
		case t.next.IsZero() || steps >= maxSteps || !background.Sleep(k.Jobs.UntilDrain(), t.next.Sub(k.Ledger.Now())):
			return nil
		default:
			err = t.step(k.Jobs.UntilDrain())
		}
	}
	return err
}

// step does the one thing that a due intent needs.
func (t *turn) step(ctx context.Context) error {
	if err := t.adopt(ctx, t.in); err != nil {
		return err
	}
	claimed := t.in.Version
	own := step{t.in.ID, claimed}
	if !t.k.leases.take(own) {
		t.next = time.Time{}
		return nil
	}
	defer t.k.leases.release(own)
	if ready, err := t.waitForPace(ctx); !ready {
		return err
	}
	done, err := t.roomToParse(ctx)
	if err != nil {
		return err
	}
	defer done()
	readBack := false
	err = t.run(ctx, func(ctx context.Context) (*intent.Change, error) {
		if t.in.Version != claimed {
			return nil, nil // whoever changed it has also said what comes next
		}
		c := t.beginStep()
		if len(c.Steps) > 0 {
			return c, nil
		}
		switch c.Work() {
		case intent.DecideWork:
			return c, t.decide(ctx, c, true)
		case intent.ReadbackWork:
			readBack = true
			return nil, nil
		default:
			return c, nil // it was early; this puts it back for the right time
		}
	})
	t.offer = nil
	if err != nil || !readBack {
		return err
	}
	return t.readBack(ctx)
}

// beginStep starts a change with what follows from the time, and from its batch's offer.
func (t *turn) beginStep() *intent.Change {
	c := t.begin()
	c.Tick()
	if t.offer != nil {
		c.OfferTurn(t.offer.Executor)
	}
	return c
}
