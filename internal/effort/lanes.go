package effort

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"
)

// lane is where jobs up to one size run.
type lane struct {
	number int
	// steps and bytes are the allowance of each place.
	steps  int64
	bytes  int64
	places chan struct{}
}

// lanes is for the whole process, as its memory is. Long jobs get no more places than there are cores:
// more would finish no sooner, and would keep everything else from the cores.
var lanes = [...]lane{
	{0, 4_000, 512 << 10, make(chan struct{}, 16)},
	{1, 400_000, 4 << 20, make(chan struct{}, min(runtime.GOMAXPROCS(0), 5))},
	{2, MaxSteps, 4 << 20, make(chan struct{}, min((runtime.GOMAXPROCS(0)+1)/2, 3))},
	{3, MaxSteps, MaxBytes, make(chan struct{}, 1)},
}

func (l *lane) tryEnter() bool {
	select {
	case l.places <- struct{}{}:
		return true
	default:
		return false
	}
}

func (l *lane) leave() { <-l.places }

// Queue is where the jobs of one kind wait, such as those of one policy. Queues take turns at a lane, so
// a flood of one kind delays another by one job. The zero Queue is ready for use.
type Queue struct {
	// Team, if set, has the jobs wait in that team's one queue instead.
	Team string

	once sync.Once
	// fronts lets one job at a time wait at each lane.
	fronts [len(lanes)]chan struct{}
}

// Run runs a job, perhaps more than once. The error is the meter's if that stopped the job, and else the job's.
func (q *Queue) Run(ctx context.Context, job func(*Meter) error) error {
	var waited time.Duration
	for at := &lanes[0]; ; {
		if !at.tryEnter() {
			began := time.Now()
			if err := q.orTeams(ctx).wait(ctx, at, patience-waited); err != nil {
				return err
			}
			waited += time.Since(began)
		}
		meter := &Meter{ctx: ctx, lane: at, began: time.Now()}
		err := meter.run(job)
		if !errors.Is(err, errOutgrown) {
			return err
		}
		at = meter.outgrewTo
	}
}

func (m *Meter) run(job func(*Meter) error) error {
	defer func() { m.lane.leave() }()
	err := job(m)
	if m.err != nil {
		return m.err
	}
	return err
}

// wait takes a place in a lane that was full.
func (q *Queue) wait(ctx context.Context, at *lane, patience time.Duration) error {
	q.once.Do(func() {
		for i := range q.fronts {
			q.fronts[i] = make(chan struct{}, 1)
		}
	})
	timer := time.AfterFunc(patience, func() { giveUp(ctx) })
	defer timer.Stop()
	front := q.fronts[at.number]
	if err := take(ctx, front); err != nil {
		return err
	}
	defer func() { <-front }()
	return take(ctx, at.places)
}

func take(ctx context.Context, places chan<- struct{}) error {
	select {
	case places <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
