package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// system makes payments, each durably and at most once.
type system interface {
	// pay returns once the outcome is durable.
	pay(ctx context.Context, p payment) error
	close() error
}

// sample is what some runs measured.
type sample struct {
	latencies []time.Duration
	elapsed   time.Duration
}

func (s *sample) add(o sample) {
	s.latencies = append(s.latencies, o.latencies...)
	s.elapsed += o.elapsed
}

func (s sample) result(system string, clients int) result {
	sorted := slices.Sorted(slices.Values(s.latencies))
	percentile := func(p int) float64 { return float64(sorted[(len(sorted)-1)*p/100].Microseconds()) / 1000 }
	return result{System: system, Clients: clients, PerSecond: float64(len(sorted)) / s.elapsed.Seconds(), P50: percentile(50), P99: percentile(99)}
}

// load has each client pay, one payment after another, for that long. It fails unless the target was
// called exactly once for each.
func (r *rig) load(ctx context.Context, s system, clients int, length time.Duration) (sample, error) {
	callsBefore := r.calls.Load()
	began := time.Now()
	latencies := make([][]time.Duration, clients)
	group, ctx := errgroup.WithContext(ctx)
	for i := range clients {
		group.Go(func() error {
			for start := began; start.Sub(began) < length; start = time.Now() {
				if err := s.pay(ctx, r.nextPayment()); err != nil {
					return err
				}
				latencies[i] = append(latencies[i], time.Since(start))
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return sample{}, err
	}
	got := sample{latencies: slices.Concat(latencies...), elapsed: time.Since(began)}
	if calls := r.calls.Load() - callsBefore; calls != int64(len(got.latencies)) {
		return sample{}, fmt.Errorf("the target was called %d times for %d actions", calls, len(got.latencies))
	}
	return got, nil
}
