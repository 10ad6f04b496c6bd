package mcpclient

import (
	"context"
	"time"
)

// LeastPatience is the least time that a process gets to show that it does not hang. Only tests change it.
var LeastPatience = 10 * time.Second

// maxExtensions bounds how often reports of progress win a silent process more time.
const maxExtensions = 10

// doubt is the question whether a process hangs, after a call has timed out.
//
// One that serves a request at a time answers nothing while it works, so only time tells slow from hung.
// Meanwhile it gets no new call, whose outcome could only become unknown too.
type doubt struct {
	// answered is called when any response comes.
	answered context.CancelFunc
	// progressed says that the process has reported progress. The process's lock guards it.
	progressed bool
	settled    chan struct{}
}

// suspect begins a doubt, unless there is one. It outlasts the deadline of every call in flight.
func (p *process) suspect(timeout time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.doubt != nil {
		return
	}
	unanswered, answered := context.WithCancel(p.alive)
	d := &doubt{answered: answered, settled: make(chan struct{})}
	p.doubt = d
	go func() {
		defer answered()
		p.settle(d, p.hangs(unanswered, d, max(timeout, LeastPatience)))
	}()
}

func (p *process) hangs(unanswered context.Context, d *doubt, patience time.Duration) bool {
	for range maxExtensions {
		round, cancel := context.WithTimeout(unanswered, patience)
		// An error is an answer too. The list is for a server that ignores what it does not know.
		for _, method := range []string{"ping", "tools/list"} {
			_, _ = p.write(round, p.session.newRequest(method, nil, nil).text) // only an answer counts
		}
		<-round.Done()
		cancel()
		if unanswered.Err() != nil {
			return false
		}
		if !p.isExcused(d) {
			break
		}
	}
	return true
}

func (p *process) isExcused(d *doubt) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	excused := d.progressed || p.output.waiting.Load()
	d.progressed = false
	return excused
}

func (p *process) settle(d *doubt, hung bool) {
	if hung {
		p.session.End()
		p.kill()
		// Its successor may need a port or a lock that it holds.
		select {
		case <-p.exited:
		case <-time.After(stopLimit):
		}
	}
	p.mu.Lock()
	p.doubt = nil
	p.mu.Unlock()
	close(d.settled)
	if p.session.Ended() {
		time.AfterFunc(LeastPatience, p.killIfIdle)
	}
}

// killIfIdle does what close left undone during a doubt. With a call in flight, close is still to come.
func (p *process) killIfIdle() {
	p.session.mu.Lock()
	defer p.session.mu.Unlock()
	if p.session.inFlight == 0 {
		p.kill()
	}
}

func (p *process) awaitVerdict(ctx context.Context) error {
	p.mu.Lock()
	d := p.doubt
	p.mu.Unlock()
	if d == nil {
		return nil
	}
	ctx, cancel := Optional(ctx)
	defer cancel()
	select {
	case <-d.settled:
		return nil
	case <-ctx.Done():
		return ErrNotAnswering
	}
}
