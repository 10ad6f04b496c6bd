// Package pace keeps the calls to a target within what it takes.
//
// Every call needs a place, which a target's Pacer hands out no faster than three things allow: the rate
// that the bundle declares, which all replicas share; a Retry-After that the target has sent; and the
// rate that this replica has learnt from the target's refusals. Until one of them applies, a place is free.
//
// Those who wait stand in lines, which take turns, and new work gets every other place. So a backlog
// cannot starve new payments, nor the reverse. A Job is the calls that belong together, such as a fence
// and the pages of a readback. Once it has had one place it goes to the front of its line, so that it does
// not wait out the whole line again with what it has read going stale.
//
// Targets also limit single endpoints, users and objects, and a 429 does not say which limit it met.
// So a line that is refused again and again slows only itself. lines.go has those rules.
package pace

import (
	"context"
	"sync"
	"time"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
)

// Job is one goroutine's calls for one purpose.
type Job struct {
	Line Line
	// Patience is the longest wait for a place. Zero leaves that to the context.
	Patience time.Duration

	begun bool
	// holdsAt is where a place has been reserved for its next call, or nil. A fact may come from another target.
	holdsAt *Pacer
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
	// joined wakes handOut, which may be asleep for the sake of a slower line.
	joined chan struct{}

	mu    sync.Mutex
	lines lines
	// handingOut says that handOut is running. It alone touches booked.
	handingOut bool
	booked     booking
}

// New returns the pacer of a target that has refused nothing yet.
func New(shared Shared) *Pacer { return &Pacer{shared: shared, joined: make(chan struct{}, 1)} }

// Restricted reports whether a call might have to wait.
func (p *Pacer) Restricted() bool {
	if p.shared.Rate() != (connector.Rate{}) {
		return true
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.handingOut || !p.lines.rest(time.Now())
}

// interval is the present time between two places.
func (p *Pacer) interval() time.Duration {
	rate := p.shared.Rate()
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(rate.Interval(), p.lines.target.interval())
}

// Reserve waits for a place, and keeps it for the job's next call. When the job's patience runs out, or it
// is sent away from a line that stands still, the error is a throttled *connector.ReplyError.
func (p *Pacer) Reserve(ctx context.Context, job *Job) error {
	if job.holdsAt == p {
		return nil
	}
	if err := p.await(ctx, job); err != nil {
		return err
	}
	job.begun = true
	job.holdsAt = p
	return nil
}

// placesAhead is how many places may go to other lines and replicas while a job is at the front of its own.
const placesAhead = 20

func (p *Pacer) await(ctx context.Context, job *Job) error {
	if !p.Restricted() {
		return nil
	}
	var giveUp <-chan time.Time
	switch {
	case job.Patience > 0 && job.begun:
		// To give up would waste its earlier calls, and at a slow pace it would do so every time.
		giveUp = time.After(max(job.Patience, placesAhead*p.interval()))
	case job.Patience > 0:
		giveUp = time.After(job.Patience)
	}
	told, leave := p.join(job)
	defer leave()
	select {
	case err := <-told:
		return err
	case <-giveUp:
		return busy(p.interval())
	case <-ctx.Done():
		return ctx.Err()
	}
}

func busy(wait time.Duration) error {
	return &connector.ReplyError{Reply: intent.Reply{
		Busy:       true,
		RetryAfter: max(wait, time.Second),
		Message:    "the target takes no more calls for now",
	}}
}

func (p *Pacer) join(job *Job) (told chan error, leave func()) {
	told = make(chan error, 1)
	p.mu.Lock()
	defer p.mu.Unlock()
	remove := p.lines.join(job.Line, job.begun, told, time.Now())
	if !p.handingOut {
		p.handingOut = true
		go p.handOut()
	}
	select {
	case p.joined <- struct{}{}:
	default:
	}
	return told, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		remove()
	}
}

// observe learns from the answer to a call.
func (p *Pacer) observe(job *Job, sent time.Time, reply intent.Reply) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lines.answered(job.Line, reply, sent, time.Now())
}
