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
	sent, err := c.usePlace(ctx)
	if err != nil {
		return connector.NotSent(err)
	}
	reply := c.Connector.Send(ctx, env, req)
	c.pacer.observe(sent, reply.Reply)
	return reply
}

func (c paced) Read(ctx context.Context, env connector.Envelope, req connector.Request) (connector.Reply, error) {
	sent, err := c.usePlace(ctx)
	if err != nil {
		return connector.Reply{}, err
	}
	reply, err := c.Connector.Read(ctx, env, req)
	c.pacer.observe(sent, replyIn(err))
	return reply, err
}

func (c paced) Fence(ctx context.Context, env connector.Envelope, req connector.Request) error {
	sent, err := c.usePlace(ctx)
	if err != nil {
		return err
	}
	err = c.Connector.Fence(ctx, env, req)
	c.pacer.observe(sent, replyIn(err))
	return err
}

func (c paced) usePlace(ctx context.Context) (time.Time, error) {
	job := jobOf(ctx)
	err := c.pacer.Reserve(ctx, job, job.Patience)
	job.holding = false
	return time.Now(), err
}

func replyIn(err error) intent.Reply {
	if refusal, ok := errors.AsType[*connector.ReplyError](err); ok {
		return refusal.Reply
	}
	return intent.Reply{}
}
