package pace

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/intent"
)

// Connector makes each of c's calls wait for a place, unless its job has reserved one, and learns from the answers.
func (p *Pacer) Connector(c connector.Connector) connector.Connector { return paced{c, p} }

type paced struct {
	connector.Connector
	pacer *Pacer
}

func (c paced) Send(ctx context.Context, env connector.Envelope, req connector.Request) connector.Reply {
	job := jobOf(ctx)
	sent, err := c.usePlace(ctx, job)
	if err != nil {
		return connector.NotSent(err)
	}
	reply := c.Connector.Send(ctx, env, req)
	c.pacer.observe(job, sent, reply.Reply)
	return reply
}

func (c paced) Read(ctx context.Context, env connector.Envelope, req connector.Request) (reply connector.Reply, err error) {
	err = c.repeat(ctx, func() (err error) {
		reply, err = c.Connector.Read(ctx, env, req)
		return err
	})
	return reply, err
}

func (c paced) Fence(ctx context.Context, env connector.Envelope, req connector.Request) error {
	return c.repeat(ctx, func() error { return c.Connector.Fence(ctx, env, req) })
}

// A job that has its own patience can come back later, so it gets fewer tries.
const (
	mostTries  = 10
	briefTries = 2
)

// repeat makes a harmless call again if it met the rate limit. Finding that limit takes a refusal now
// and then, so a list of many pages would otherwise never be read to its end. It also repeats one
// whose token had lapsed, once.
func (c paced) repeat(ctx context.Context, call func() error) error {
	job := jobOf(ctx)
	tries := mostTries
	if job.Patience > 0 {
		tries = briefTries
	}
	for renewed := false; ; {
		sent, err := c.usePlace(ctx, job)
		if err != nil {
			return err
		}
		err = call()
		reply := replyIn(err)
		c.pacer.observe(job, sent, reply)
		if reply.TokenLapsed && !renewed {
			renewed = true
			continue
		}
		tries--
		if !reply.Throttled() || tries == 0 || ctx.Err() != nil {
			return err
		}
	}
}

func (c paced) usePlace(ctx context.Context, job *Job) (time.Time, error) {
	err := c.pacer.Reserve(ctx, job)
	job.holdsAt = nil
	return time.Now(), err
}

func replyIn(err error) intent.Reply {
	if refusal, ok := errors.AsType[*connector.ReplyError](err); ok {
		return refusal.Reply
	}
	if err != nil {
		return intent.Reply{Outcome: intent.OutcomeUnknown}
	}
	return intent.Reply{Outcome: intent.OutcomeSucceeded}
}
