package effort

import (
	"context"
	"errors"
	"time"
)

// ErrBusy says that work was given up because of load. The same work may succeed later.
var ErrBusy = errors.New("this replica has too much to evaluate")

// Under Promptly, a job waits for places for no longer than patience, and keeps one no longer than longestStay.
const (
	patience    = 5 * time.Second
	longestStay = 30 * time.Second
)

type cancelKey struct{}

// Promptly calls do, and returns ErrBusy if one of its jobs had to wait too long. It cancels do's context
// then, and drops do's own error, so that nothing in between can take the load for a fault of the input.
// The caller must drop whatever else do made.
func Promptly(ctx context.Context, do func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	err := do(context.WithValue(ctx, cancelKey{}, cancel))
	if errors.Is(context.Cause(ctx), ErrBusy) {
		return ErrBusy
	}
	return err
}

// giveUp cancels the work that ctx belongs to, if that asked to be done promptly.
func giveUp(ctx context.Context) bool {
	cancel, prompt := ctx.Value(cancelKey{}).(context.CancelCauseFunc)
	if prompt {
		cancel(ErrBusy)
	}
	return prompt
}
