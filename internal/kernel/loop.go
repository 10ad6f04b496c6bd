package kernel

import (
	"context"
	"time"

	"github.com/remit/remit/internal/safely"
)

const (
	sweepEvery = 100 * time.Millisecond
	watchEvery = 100 * time.Millisecond
	syncEvery  = 500 * time.Millisecond
	pruneEvery = 10 * time.Minute

	// loopTimeout keeps a connection that has gone silent from stopping a loop for good.
	loopTimeout = 30 * time.Second
)

// every repeats a job until the kernel drains. It logs when the job starts and stops failing.
func (k *Kernel) every(period time.Duration, name string, job func(context.Context) error) {
	k.loops.Go(func() {
		failing := false
		for sleep(k.draining, period) {
			ctx, cancel := context.WithTimeout(k.draining, loopTimeout)
			err := safely.Do(func() error { return job(ctx) })
			cancel()
			switch {
			case k.draining.Err() != nil:
			case err != nil && !failing:
				k.log.Error(name+" fails", "error", err)
			case err == nil && failing:
				k.log.Info(name + " works again")
			}
			failing = err != nil
		}
	})
}

// spawn runs a job in the background, which Close waits for.
func (k *Kernel) spawn(name string, job func()) {
	k.loops.Go(func() {
		err := safely.Do(func() error {
			job()
			return nil
		})
		if err != nil {
			k.log.Error(name+" fails", "error", err)
		}
	})
}

// sleep reports whether d passed before ctx was done.
func sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

func (k *Kernel) prune(context.Context) error {
	k.rates.prune()
	k.targets.prune(k.edition().bundle)
	k.authority.mu.Lock()
	defer k.authority.mu.Unlock()
	k.authority.graph.Prune(k.ledger.Now())
	return nil
}
