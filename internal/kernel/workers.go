package kernel

import "context"

// idleWorkers is how many goroutines wait for attempts to send.
const idleWorkers = 128

// workers runs jobs on goroutines whose stacks have already grown to fit Rego, since growing one is
// a large part of what an attempt costs. When all are busy, a job gets a goroutine of its own.
type workers chan func()

func startWorkers(ctx context.Context) workers {
	w := make(workers)
	for range idleWorkers {
		go func() {
			for {
				select {
				case job := <-w:
					job()
				case <-ctx.Done():
					return
				}
			}
		}()
	}
	return w
}

func (w workers) run(job func()) {
	select {
	case w <- job:
	default:
		go job()
	}
}
