package kernel

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
)

// readbackTimeout bounds a fence and all the pages of a readback.
const readbackTimeout = 5 * time.Minute

// readBack asks the target's records. The order is the proof: fence, then note the time, then read.
func (t *turn) readBack(ctx context.Context) error {
	if err := t.open(); err != nil {
		return err
	}
	asking, cancel := context.WithTimeout(t.paced(ctx), readbackTimeout)
	defer cancel()
	asking, end := t.span(asking, "readback")
	defer end()
	rb := intent.Readback{Attempt: t.in.LatestAttempt()}
	var fenceErr error
	if t.in.NeedsFence(t.def.Rules) {
		fenceErr = t.instance.Fence(asking, t.def.Connector, t.envelope(rb.Attempt))
		rb.Fenced = fenceErr == nil
	}
	rb.Began = t.k.Ledger.Now()
	finding, err := t.instance.Follow(asking, t.def.Connector, t.envelope(0), t.content.Call, t.in.Poll)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	moved := errors.Is(err, connector.ErrMoved)
	if err != nil && !moved {
		return err
	}
	rb.Finding = finding
	rb.Record = action.Keepable(finding.Record)
	if fenceErr != nil && rb.Found == intent.FoundNothing {
		rb.Message = "the fence was not acknowledged: " + fenceErr.Error()
	}
	return t.run(ctx, func(context.Context) (*intent.Change, error) {
		c := t.begin()
		if moved {
			c.TargetHasMoved()
		} else {
			c.ReadBack(rb)
		}
		if t.in.State.Final() {
			return ifChanged(c, nil)
		}
		return c, nil
	})
}

// LookUp reads an intent back for someone who only wants to know, and stores nothing. It reports whether
// the target was asked: an action may have no readback, and an erased intent has no params for one.
func (k *Kernel) LookUp(ctx context.Context, in intent.Intent) (finding intent.Finding, asked bool, err error) {
	t := &turn{k: k}
	if err := t.adopt(ctx, in); err != nil {
		return finding, false, err
	}
	done, err := t.completeInRoom(ctx)
	if err != nil {
		return finding, false, err
	}
	defer done()
	asked = t.def.Rules.Readback && t.open() == nil
	if !asked {
		return finding, false, nil
	}
	finding, failure := t.instance.ReadBack(ctx, t.def.Connector, t.envelope(0))
	if failure != nil {
		finding.Found = intent.FoundError
	}
	return finding, true, nil
}
