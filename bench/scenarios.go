package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

type scenario struct {
	// postgres adds settings, and delay is how long the target takes.
	postgres map[string]string
	delay    time.Duration
	run      func(context.Context, *rig, options) ([]result, error)
}

var scenarios = map[string]scenario{
	"peers": {run: compare(nil, 1, 64)},
	// commit_delay makes Postgres sleep before every flush of its log, as a slower disk would.
	"slow-wal":    {run: compare(nil, 1, 64), postgres: map[string]string{"commit_delay": "1000", "commit_siblings": "0"}},
	"approval":    {run: compare([]string{"remit-approval"}, 1, 64)},
	"slow-target": {run: slowTarget, delay: 200 * time.Millisecond},
	"replicas":    {run: compare([]string{"remit", "remit-two-replicas"}, 64)},
	"soak":        {run: soak},
}

var systems = map[string]func(context.Context, *rig) (system, error){
	"remit":              func(ctx context.Context, r *rig) (system, error) { return openRemit(ctx, r, 1) },
	"remit-approval":     func(ctx context.Context, r *rig) (system, error) { return openApproving(ctx, r) },
	"remit-two-replicas": func(ctx context.Context, r *rig) (system, error) { return openRemit(ctx, r, 2) },
	"dbos":               openDBOS,
	"river":              openRiver,
	"floor":              openFloor,
}

// compare runs the systems in turn, round after round, so that a slow minute of the machine hits all.
func compare(names []string, clientCounts ...int) func(context.Context, *rig, options) ([]result, error) {
	return func(ctx context.Context, r *rig, o options) ([]result, error) {
		if names != nil {
			o.systems = names
		}
		var results []result
		for _, clients := range clientCounts {
			samples := make([]sample, len(o.systems))
			for range o.rounds {
				for i, name := range o.systems {
					got, err := r.measure(ctx, name, clients, o)
					if err != nil {
						return nil, fmt.Errorf("%s with %d clients: %w", name, clients, err)
					}
					samples[i].add(got)
				}
			}
			for i, name := range o.systems {
				results = append(results, samples[i].result(name, clients))
			}
		}
		return results, nil
	}
}

// measure runs a system only while it is measured, so that its polling costs the others nothing.
func (r *rig) measure(ctx context.Context, name string, clients int, o options) (_ sample, err error) {
	open, ok := systems[name]
	if !ok {
		return sample{}, errors.New("no such system")
	}
	s, err := open(ctx, r)
	if err != nil {
		return sample{}, err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	if _, err := r.load(ctx, s, clients, o.warm); err != nil {
		return sample{}, err
	}
	return r.load(ctx, s, clients, o.length)
}

// slowTarget also reports the most calls that the target held at once, and the server's peak memory.
func slowTarget(ctx context.Context, r *rig, o options) (_ []result, err error) {
	const clients = 2000
	// With so many clients a request waits for the CPU, and that wait counts towards an attempt's time.
	r.edits = []string{"timeout: 2s", "timeout: 30s"}
	s, err := openRemit(ctx, r, 1)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	got, err := r.load(ctx, s, clients, time.Duration(o.rounds)*o.length)
	if err != nil {
		return nil, err
	}
	row := got.result("remit", clients)
	row.AtTarget = r.mostHeld.Load()
	row.MemoryMB, err = s.memoryMB("VmHWM")
	return []result{row}, err
}

const (
	soakClients = 64
	soakStep    = 10 * time.Second
	soakSteps   = 3 // in each of the two stretches that are compared
	soakLeast   = 5 * time.Minute
	soakMost    = time.Hour
)

// soak runs one replica without a pause for five minutes or more. It reports the stretch that begins at
// a tenth of the intents, the one that begins at all of them, and the whole.
func soak(ctx context.Context, r *rig, o options) (_ []result, err error) {
	s, err := openRemit(ctx, r, 1)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, s.close()) }()
	marks := []int64{o.intents / 10, o.intents}
	var results []result
	var whole, stretch sample
	for len(marks) > 0 || whole.elapsed < soakLeast {
		if whole.elapsed > soakMost {
			return nil, fmt.Errorf("only %d intents were stored in %s", len(whole.latencies), soakMost)
		}
		counts := len(marks) > 0 && int64(len(whole.latencies)) >= marks[0]
		got, err := r.load(ctx, s, soakClients, soakStep)
		if err != nil {
			return nil, err
		}
		if whole.add(got); counts {
			stretch.add(got)
		}
		if stretch.elapsed >= soakSteps*soakStep {
			row := stretch.result(fmt.Sprintf("remit from %d intents", marks[0]), soakClients)
			row.MemoryMB, err = s.memoryMB("VmRSS")
			if err != nil {
				return nil, err
			}
			results = append(results, row)
			marks = marks[1:]
			stretch = sample{}
		}
	}
	row := whole.result("remit over "+whole.elapsed.Round(time.Second).String(), soakClients)
	row.MemoryMB, err = s.memoryMB("VmHWM")
	if err != nil {
		return nil, err
	}
	row.BytesPerAction, err = r.bytesPerAction(ctx)
	return append(results, row), err
}

func (r *rig) bytesPerAction(ctx context.Context) (size float64, err error) {
	pool, err := r.pool(ctx, "remit", 1, nil)
	if err != nil {
		return 0, err
	}
	defer pool.Close()
	err = pool.QueryRow(ctx, `SELECT sum(pg_total_relation_size(relid)) / (SELECT count(*) FROM intents) FROM pg_stat_user_tables`).Scan(&size)
	return size, err
}
