package client

import (
	"context"
	"errors"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
)

const (
	// claimWait is how long Remit holds one claim, after which Work asks again.
	claimWait = 30 * time.Second
	// releasePatience is how long Work tries to release a task, which otherwise waits for its lease to lapse.
	releasePatience = 2 * time.Second
)

// Work claims one task after another and calls do with each, which should Send, or execute the task's effect.
// It keeps the lease alive meanwhile, and cancels do's context if that is lost. Call it in several
// goroutines to work on several tasks at once.
//
// It waits out a restart of Remit and a freeze. It returns when ctx is done, when Remit refuses the claim
// for good, or with an error of do's own, whose task it releases. To use up one of the task's tries and go
// on instead, send an item whose Outcome is "failed".
func (c *Client) Work(ctx context.Context, topology, task string, do func(context.Context, *Task) error) error {
	for ctx.Err() == nil {
		claimed, err := c.ClaimTask(ctx, topology, task, claimWait)
		switch {
		case err == nil:
			if err := claimed.work(ctx, do); err != nil {
				return err
			}
		case errors.Is(err, ErrNoTask):
			sleep(ctx, firstPause)
		case mayPass(err):
			sleep(ctx, longestPause)
		case ctx.Err() == nil:
			return err
		}
	}
	return ctx.Err()
}

// work returns only an error that should end the loop.
func (t *Task) work(ctx context.Context, do func(context.Context, *Task) error) error {
	leased, stop := context.WithCancelCause(ctx)
	var keeper sync.WaitGroup
	keeper.Go(func() { stop(t.keepLease(leased)) })
	defer keeper.Wait()
	defer stop(nil)

	err := do(leased, t)
	if err == nil || t.GetEffect() != nil && isAskedFor(err) {
		return nil // Remit records an effect's outcome by itself
	}
	releasing, cancel := context.WithTimeout(context.WithoutCancel(ctx), releasePatience)
	defer cancel()
	_ = t.Release(releasing) // if it fails, the lease lapses
	switch {
	case leased.Err() != nil, LeaseLost(err):
		return nil
	case mayPass(err):
		sleep(ctx, longestPause)
		return nil
	}
	return err
}

// isAskedFor reports whether an error shows that an intent exists under the key, of this worker or of an earlier one.
func isAskedFor(err error) bool {
	_, isOutcome := errors.AsType[*IntentError](err)
	return isOutcome || AsCallError(err).Reason == "IDEMPOTENCY_KEY_REUSED"
}

// keepLease extends the lease until ctx is done or Remit refuses. While Remit is away the work goes on, since
// a lease that has lapsed is lost only when another claim takes its task.
func (t *Task) keepLease(ctx context.Context) error {
	for sleep(ctx, t.Run.client.lease/3) {
		if err := t.Extend(ctx); err != nil && AsCallError(err).Refused() && AsCallError(err).Code != codes.ResourceExhausted {
			return err
		}
	}
	return ctx.Err()
}

// mayPass reports whether a call to Remit failed for a reason that may go away by itself.
func mayPass(err error) bool {
	failure, ok := errors.AsType[*CallError](err)
	if !ok {
		return false
	}
	return failure.Reason == "FROZEN" || failure.Code == codes.Unavailable || failure.Code == codes.ResourceExhausted || failure.Code == codes.Internal
}

// sleep reports whether d passed before ctx was done.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
