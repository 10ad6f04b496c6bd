package plan

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/remit/remit/internal/safely"
	"github.com/remit/remit/receipts"
)

const (
	// maxSlow is how many evaluations in one page may run past their limits before a replay gives up.
	maxSlow = 3
	// runLength is how many records a worker takes at once.
	runLength = 32
)

// stream has workers parse and read the decisions among the records, while step takes all the records in order.
func (r *Replay) stream(ctx context.Context, records []Record, read func(context.Context, *decision) error, step func(*decision) error) error {
	runs := make([]chan []decision, (len(records)+runLength-1)/runLength)
	for i := range runs {
		runs[i] = make(chan []decision, 1)
	}
	var taken, slow atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for range max(r.config.Workers, 1) {
		safely.Go(group, func() error {
			for i := int(taken.Add(1) - 1); i < len(runs); i = int(taken.Add(1) - 1) {
				run, err := readRun(ctx, records[i*runLength:min((i+1)*runLength, len(records))], read, &slow)
				if err != nil {
					return err
				}
				runs[i] <- run
			}
			return nil
		})
	}
	safely.Go(group, func() error {
		for _, ready := range runs {
			select {
			case run := <-ready:
				for i := range run {
					if err := step(&run[i]); err != nil {
						return err
					}
				}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
	return group.Wait()
}

func readRun(ctx context.Context, records []Record, read func(context.Context, *decision) error, slow *atomic.Int64) ([]decision, error) {
	run := make([]decision, len(records))
	for i := range run {
		d := &run[i]
		d.Record = records[i]
		if d.Intent == nil {
			continue
		}
		receipt, err := receipts.Parse(d.Body)
		if err != nil {
			return nil, err
		}
		d.receipt = receipt
		if err := read(ctx, d); err != nil {
			return nil, err
		}
		// An evaluation that was cut short reads as a denial.
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if (d.readings[0].slow || d.readings[1].slow) && slow.Add(1) >= maxSlow {
			return nil, ErrTooSlow
		}
	}
	return run, nil
}
