package mcpclient

import (
	"context"
	"errors"
	"os"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/memory"
)

// waiter is a request that waits for its response.
type waiter struct {
	request *request
	arrived chan arrival // holds one
}

// arrival is a response, with the room that it takes. One that was too long to keep has only a size.
type arrival struct {
	sized
	room *memory.Gathering
}

func (p *process) exchange(ctx context.Context, by Caller, r *request) Answer {
	answer := p.writeAndWait(ctx, r)
	if r.method != methodCall || answer.Err == nil || errors.Is(answer.Err, ErrTooLarge) {
		return answer
	}
	expired := connector.Expired(ctx)
	if expired != nil && answer.Written {
		go p.session.sendAside(by, p.session.cancellation(r))
	}
	if errors.Is(expired, context.DeadlineExceeded) {
		p.suspect(by.Timeout)
	}
	return answer
}

func (p *process) writeAndWait(ctx context.Context, r *request) Answer {
	w := p.expect(r)
	defer p.forget(w)
	written, err := p.write(ctx, r.text)
	if err != nil || r.id == 0 {
		return Answer{Written: written, Err: err}
	}
	var got arrival
	select {
	case got = <-w.arrived:
	case <-p.silent:
		err = ErrEnded
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		select {
		case got = <-w.arrived:
		default:
			return Answer{Written: true, Err: err}
		}
	}
	defer got.room.Release()
	return answered(ctx, r, got.message, got.size)
}

// write sends one message within ctx's deadline, and says whether the process may be able to read it.
func (p *process) write(ctx context.Context, text []byte) (written bool, err error) {
	select {
	case p.writing <- struct{}{}:
		defer func() { <-p.writing }()
	case <-ctx.Done():
		return false, ctx.Err()
	}
	if err := connector.Expired(ctx); err != nil {
		return false, err
	}
	deadline, _ := ctx.Deadline()
	_ = p.stdin.SetWriteDeadline(deadline) // a closed pipe fails the write too
	n, err := p.stdin.Write(append(text, '\n'))
	switch {
	case err == nil:
		return true, nil
	case n == 0 && errors.Is(err, os.ErrDeadlineExceeded):
		return false, ErrNotAnswering
	}
	// Nothing may follow half a message. Without its last brace it is not JSON, so no tool can have run.
	p.stdin.Close()
	p.session.End()
	return n >= len(text), ErrEnded
}

func (p *process) expect(r *request) *waiter {
	w := &waiter{request: r, arrived: make(chan arrival, 1)}
	p.mu.Lock()
	defer p.mu.Unlock()
	if r.id != 0 {
		p.waiting[r.id] = w
	}
	return w
}

func (p *process) forget(w *waiter) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.waiting, w.request.id)
	select {
	case late := <-w.arrived:
		late.room.Release()
	default:
	}
}

// listen hands each message to whoever waits for it, until the output ends.
func (p *process) listen() {
	defer close(p.silent)
	defer p.session.End()
	for {
		l, err := p.output.next(p.alive)
		if err != nil {
			return
		}
		for _, m := range messagesIn(l.text) {
			if m.isResponse() && p.deliver(number(m.ID), arrival{m, l.room}) {
				l.room = &memory.Gathering{}
			} else if m.Method != "" {
				p.hear(m.message)
			}
		}
		if l.head != nil {
			for _, id := range idsIn(l.ends()) {
				p.deliver(id, arrival{sized{size: MaxReplyBytes + 1}, &memory.Gathering{}})
			}
		}
		l.room.Release()
	}
}

// deliver reports whether a request took the response, and with it the room.
func (p *process) deliver(id int64, response arrival) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.doubt != nil && p.session.isOurs(id) {
		p.doubt.answered()
	}
	w := p.waiting[id]
	if w == nil {
		return false
	}
	delete(p.waiting, id)
	w.arrived <- response
	return true
}

func (p *process) hear(m message) {
	if notice, token, ok := noticeIn(m); ok {
		p.passOn(notice, token)
	}
	reply := p.session.handle(m)
	if reply == nil {
		return
	}
	select {
	case p.replying <- struct{}{}:
		go func() {
			p.session.sendAside(Caller{}, reply)
			<-p.replying
		}()
	default: // it asks faster than it reads
	}
}

// passOn gives a notice to its call. A log names none, so it is passed on only if all calls are one principal's.
func (p *process) passOn(notice Notice, token int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if notice.Log {
		token = p.oldestListener()
	} else if p.doubt != nil && p.session.isOurs(token) {
		p.doubt.progressed = true
	}
	if w := p.waiting[token]; w != nil && w.request.notify != nil {
		w.request.notify(notice)
	}
}

func (p *process) oldestListener() (oldest int64) {
	if !p.session.options.Lasting {
		return 0
	}
	for id, w := range p.waiting {
		if w.request.notify != nil && (oldest == 0 || id < oldest) {
			oldest = id
		}
	}
	return oldest
}
