// Package background runs a replica's loops and jobs, and stops them in two steps. First the replica
// drains: nothing new begins, and loops end. Then it abandons whatever is still under way.
package background

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/remit/remit/internal/safely"
)

// Timeout bounds one pass of a loop, so that a connection that has gone silent cannot stop it for good.
const Timeout = 30 * time.Second

// Jobs is the background work of one replica. A panic in a job is logged, and ends only that job.
type Jobs struct {
	// Log is the replica's log.
	Log *slog.Logger

	untilDrain, untilAbandon context.Context
	drain, abandon           context.CancelFunc
	running                  sync.WaitGroup
}

// New returns jobs whose contexts have the values of ctx, and outlive it.
func New(ctx context.Context, log *slog.Logger) *Jobs {
	j := &Jobs{Log: log}
	j.untilAbandon, j.abandon = context.WithCancel(context.WithoutCancel(ctx))
	j.untilDrain, j.drain = context.WithCancel(j.untilAbandon)
	return j
}

// UntilDrain is the context for work that another replica could as well do.
func (j *Jobs) UntilDrain() context.Context { return j.untilDrain }

// UntilAbandon is the context for work that is worth finishing, such as an attempt that is out.
func (j *Jobs) UntilAbandon() context.Context { return j.untilAbandon }

// Draining reports whether Drain has been called.
func (j *Jobs) Draining() bool { return j.untilDrain.Err() != nil }

// Drain ends UntilDrain.
func (j *Jobs) Drain() { j.drain() }

// Abandon ends both contexts.
func (j *Jobs) Abandon() { j.abandon() }

// Wait returns when every loop and job has ended.
func (j *Jobs) Wait() { j.running.Wait() }

// Every repeats a job until the replica drains. It logs when the job starts and stops failing.
func (j *Jobs) Every(period time.Duration, name string, job func(context.Context) error) {
	j.running.Go(func() {
		failing := false
		for Sleep(j.untilDrain, period) {
			ctx, cancel := context.WithTimeout(j.untilDrain, Timeout)
			err := safely.Do(func() error { return job(ctx) })
			cancel()
			switch {
			case j.Draining():
			case err != nil && !failing:
				j.Log.Error(name+" fails", "error", err)
			case err == nil && failing:
				j.Log.Info(name + " works again")
			}
			failing = err != nil
		}
	})
}

// Go runs a job once.
func (j *Jobs) Go(name string, job func()) {
	j.running.Go(func() {
		err := safely.Do(func() error {
			job()
			return nil
		})
		if err != nil {
			j.Log.Error(name+" fails", "error", err)
		}
	})
}

// Sleep reports whether d passed before ctx was done.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
