package kernel

import (
	"context"
	"sync/atomic"

	"github.com/remit/remit/internal/connector"
)

// waiter is a request that waits for its own turn's outcome. A reply need not be put aside if such a
// request is sure to get it, so the two must agree on whether it is still there. The nil waiter has gone.
type waiter struct {
	// settled is set by whichever comes first, the reply or the request's end.
	settled atomic.Bool
	notify  func(connector.Notice)
}

// promiseReply reports whether the request will stay for the reply that has just come.
func (w *waiter) promiseReply() bool { return w != nil && w.settled.CompareAndSwap(false, true) }

// leave reports whether the request may end now, which it may not once it has been promised a reply.
func (w *waiter) leave() bool { return w == nil || w.settled.CompareAndSwap(false, true) }

type noticesKey struct{}

// WithNotices has an Execute pass on what the target says while it works, for an action whose result
// passes through. notify must not block, and may be called after Execute has returned.
func WithNotices(ctx context.Context, notify func(connector.Notice)) context.Context {
	return context.WithValue(ctx, noticesKey{}, notify)
}

// newWaiter is nil for an executor who is not the proposer, since the proposer is owed the reply too.
func (t *turn) newWaiter(ctx context.Context, callerID string) *waiter {
	if callerID != t.in.Proposer.ID {
		return nil
	}
	w := &waiter{}
	if t.def.Rules.Passthrough {
		w.notify, _ = ctx.Value(noticesKey{}).(func(connector.Notice))
	}
	return w
}
