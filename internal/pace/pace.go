// Package pace keeps the calls to a target within what it takes.
//
// Every call needs a place, which a target's Pacer hands out no faster than three things allow: the rate
// that the bundle declares, which all replicas share; a Retry-After that the target has sent; and the
// rate that this replica has learnt from the target's refusals. Until one of them applies, a place is free.
//
// Those who wait stand in two lines, new work and all the rest, which take turns. So a backlog cannot
// starve new payments, nor the reverse. A Job is the calls that belong together, such as a fence and the
// pages of a readback. Once it has had one place it goes to the front, so that it does not wait out the
// whole line again with what it has read going stale.
package pace

import (
	"container/list"
	"context"
	"sync"
	"time"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
)

// maxPause bounds how long one Retry-After stops all calls.
const maxPause = time.Hour

// Job is one goroutine's calls to one target.
type Job struct {
	// New marks work that has not reached the target yet.
	New bool
	// Patience is the longest wait for a place. Zero leaves that to the context.
	Patience time.Duration

	begun bool
	// holding says that a place has been reserved for its next call.
	holding bool
}

type jobKey struct{}

// With makes the calls under a context a part of the job. Any other call is a job of its own.
func With(ctx context.Context, job *Job) context.Context {
	return context.WithValue(ctx, jobKey{}, job)
}

func jobOf(ctx context.Context) *Job {
	if job, ok := ctx.Value(jobKey{}).(*Job); ok {
		return job
	}
	return &Job{}
}

// Shared is a target's declared rate, and the schedule in which all replicas book their calls.
type Shared interface {
	Rate() connector.Rate
	// Book takes the next stretch of the schedule for this rate, and says how soon it begins.
	Book(rate connector.Rate, stretch time.Duration) (wait time.Duration, err error)
}

// Pacer hands out the places of one target on one replica.
type Pacer struct {
	shared Shared

	mu          sync.Mutex
	estimate    estimate
	pausedUntil time.Time
	// lastPlace is when the latest place was due.
	lastPlace time.Time
	// lines holds a chan error for each who waits: those with new work first, then the others.
	lines      [2]list.List
	lineInTurn int
	// handingOut says that handOut is running. It alone touches booked.
	handingOut bool
	booked     booking
}

// New returns the pacer of a target that has refused nothing yet.
func New(shared Shared) *Pacer { return &Pacer{shared: shared} }

// Restricted reports whether a call might have to wait.
func (p *Pacer) Restricted() bool {
	rate := p.shared.Rate()
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.restricted(rate)
}

func (p *Pacer) restricted(rate connector.Rate) bool {
	if rate != (connector.Rate{}) || p.handingOut {
		return true
	}
	if p.estimate.rate == 0 && p.pausedUntil.IsZero() {
		return false
	}
	now := time.Now()
	if now.Before(p.pausedUntil) {
		return true
	}
	p.pausedUntil = time.Time{}
	p.estimate.rest(now)
	return p.estimate.rate > 0
}

// Paused is how much longer the target has asked to be left alone.
func (p *Pacer) Paused() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(time.Until(p.pausedUntil), 0)
}

// Interval is the present time between two places.
func (p *Pacer) Interval() time.Duration {
	rate := p.shared.Rate()
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(rate.Interval(), p.estimate.interval())
}

// Reserve waits for a place, and keeps it for the job's next call. Zero patience leaves the limit to ctx.
// When patience runs out, or a pause will outlast it, the error is a throttled *connector.ReplyError.
func (p *Pacer) Reserve(ctx context.Context, job *Job, patience time.Duration) error {
	if job.holding {
		return nil
	}
	if err := p.await(ctx, job, patience); err != nil {
		return err
	}
	job.begun = true
	job.holding = true
	return nil
}

func (p *Pacer) await(ctx context.Context, job *Job, patience time.Duration) error {
	if !p.Restricted() {
		return nil
	}
	var giveUp <-chan time.Time
	if patience > 0 {
		if p.Paused() > patience {
			return p.busy()
		}
		giveUp = time.After(patience)
	}
	told, leave := p.join(job)
	defer leave()
	select {
	case err := <-told:
		return err
	case <-giveUp:
		return p.busy()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *Pacer) busy() error {
	return &connector.ReplyError{Reply: intent.Reply{
		Busy:       true,
		RetryAfter: max(p.Paused(), time.Second),
		Message:    "the target takes no more calls for now",
	}}
}

func (p *Pacer) join(job *Job) (told chan error, leave func()) {
	told = make(chan error, 1)
	line := &p.lines[1]
	if job.New {
		line = &p.lines[0]
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	entry := line.PushBack(told)
	if job.begun {
		line.MoveToFront(entry)
	}
	if !p.handingOut {
		p.handingOut = true
		go p.handOut()
	}
	return told, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		line.Remove(entry) // it does nothing if the entry has been served
	}
}

// observe learns from the answer to a call.
func (p *Pacer) observe(sent time.Time, reply intent.Reply) {
	accepted := reply.Outcome == intent.OutcomeSucceeded || reply.Outcome == intent.OutcomeProcessing
	now := time.Now()
	p.mu.Lock()
	defer p.mu.Unlock()
	// Beside a success, Retry-After only says when to poll.
	if until := now.Add(min(reply.RetryAfter, maxPause)); !accepted && reply.RetryAfter > 0 && until.After(p.pausedUntil) {
		p.pausedUntil = until
	}
	if reply.Throttled() {
		p.estimate.refused(sent, now)
	} else {
		p.estimate.served(sent, now)
	}
}
