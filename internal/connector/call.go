package connector

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/remit/remit/internal/intent"
)

// MaxRetryAfter bounds how long a target can ask Remit to wait.
const MaxRetryAfter = 24 * time.Hour

// Errors that every connector gives.
var (
	// ErrBadRequest marks a request that can never be sent to this target.
	ErrBadRequest = errors.New("the request cannot be sent")
	ErrClosed     = errors.New("the connector is closed")
	ErrTooLarge   = fmt.Errorf("the reply is larger than %d MiB", MaxReplyBytes>>20)
)

// NotSent is the reply for an attempt of which nothing reached the target, because of err.
func NotSent(err error) Reply {
	outcome := intent.OutcomeRetry
	if errors.Is(err, ErrMoved) || errors.Is(err, ErrBadRequest) || errors.Is(err, ErrOutOfBounds) {
		outcome = intent.OutcomeRefused
	}
	reply := Reply{Reply: intent.Reply{Outcome: outcome, Message: "not sent: " + err.Error()}}
	if refusal, ok := errors.AsType[*ReplyError](err); ok {
		reply.Busy = refusal.Throttled()
		reply.TokenLapsed = refusal.TokenLapsed
		reply.RetryAfter = refusal.RetryAfter
		reply.Said = refusal.Said
	}
	return reply
}

// ReplyError is an answer that is of no use to whoever asked. It may still say how fast to go on.
type ReplyError struct{ intent.Reply }

func (e *ReplyError) Error() string { return e.Message }

// Unknown is the reply for an attempt that may have acted.
func Unknown(message string) Reply {
	return Reply{Reply: intent.Reply{Outcome: intent.OutcomeUnknown, Message: message}}
}

// Bound limits ctx to the target's timeout, if it has one.
func (t Target) Bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if t.Timeout <= 0 {
		return context.WithCancel(ctx)
	}
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= t.Timeout {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, t.Timeout)
}

// Expired is ctx.Err, but also reads the clock: a process that wakes from a pause runs on for a
// moment before its timers fire.
func Expired(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}
