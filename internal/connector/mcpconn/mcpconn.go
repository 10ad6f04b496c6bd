// Package mcpconn is the connector for the tools of an MCP server, at a URL or behind a command.
// Package mcpclient speaks the protocol. This one finds each call its session, and says what the answer means.
package mcpconn

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/auth"
	"github.com/remit/remit/internal/connector/httpconn"
	"github.com/remit/remit/internal/connector/lasting"
	"github.com/remit/remit/internal/connector/mcpconn/mcpclient"
	"github.com/remit/remit/internal/intent"
)

type mcpConnector struct {
	target  connector.Target
	config  *Target
	secrets connector.Secrets
	token   auth.Session
	closed  atomic.Bool
	// command keeps one shared process for each environment, which is its variables joined by NUL.
	command connector.Latest[string, *command]

	// The rest is for lasting sessions. name tells this connector from the table's other users.
	sessions    *lasting.Table
	name        string
	connections httpconn.Connections
}

func newConnector(target connector.Target, config *Target, secrets connector.Secrets) *mcpConnector {
	c := &mcpConnector{target: target, config: config, secrets: secrets, sessions: target.Sessions, name: rand.Text()}
	if c.sessions == nil {
		c.sessions = lasting.NewTable(nil)
	}
	return c
}

func (c *mcpConnector) Close() {
	c.closed.Store(true)
	c.command.Close()
	c.sessions.EndThoseOf(c.name)
	c.connections.Close()
}

func (c *mcpConnector) Address() (string, error) {
	if words := c.config.Command; len(words) > 0 {
		return "command:" + strings.Join(words, " "), c.target.Bounds.AllowCommand()
	}
	use := c.secrets.Use()
	to, address, err := use.URL(c.config.URL)
	if err != nil {
		return "", err
	}
	return address, c.config.Auth.AllowWay(use, to, c.config.Proxy)
}

func (c *mcpConnector) Send(ctx context.Context, env connector.Envelope, req connector.Request) connector.Reply {
	env.Attempt = max(env.Attempt, 1)
	reply, err := c.call(ctx, env, req)
	if err != nil {
		return notSent(err)
	}
	return reply
}

func (c *mcpConnector) Read(ctx context.Context, env connector.Envelope, req connector.Request) (connector.Reply, error) {
	env.Attempt = 0
	reply, err := c.call(ctx, env, req)
	if err == nil && reply.Outcome != intent.OutcomeSucceeded {
		err = &connector.ReplyError{Reply: reply.Reply}
	}
	return reply, err
}

func (c *mcpConnector) Fence(context.Context, connector.Envelope, connector.Request) error {
	return fmt.Errorf("%w: an MCP target has no fence", connector.ErrBadRequest)
}

// call makes one tools/call, which is a read if env.Attempt is zero. It returns an error only if no tool can have run.
func (c *mcpConnector) call(ctx context.Context, env connector.Envelope, rendered connector.Request) (connector.Reply, error) {
	req, ok := rendered.(*Request)
	if !ok {
		return connector.Reply{}, fmt.Errorf("%w: it is not an MCP request", connector.ErrBadRequest)
	}
	ctx, cancel := c.target.Bound(ctx)
	defer cancel()
	v, err := c.prepare(ctx, env)
	if err != nil {
		return connector.Reply{}, v.use.Error(err)
	}
	reply, err := v.callOnce(ctx, req)
	if errors.Is(err, errFoundEnded) {
		// Now that the end is known, the call is refused for it or gets a new session.
		reply, err = v.callOnce(ctx, req)
	}
	return reply, v.explain(err)
}

var errFoundEnded = errors.New("the server's process or session ended before the call")

func (v *visit) callOnce(ctx context.Context, req *Request) (connector.Reply, error) {
	session, leave, err := v.enter(ctx)
	if err != nil {
		return connector.Reply{}, err
	}
	defer leave()
	if v.forgotten {
		return connector.Reply{}, errFoundEnded // an attempt is written once, and the next one may use this session
	}
	isAttempt := v.env.Attempt > 0
	call := mcpclient.Call{Tool: req.Tool, Arguments: req.Arguments, Limit: connector.MaxReplyBytes, Notify: v.notify()}
	unlisted := false
	if isAttempt {
		call.Limit = mcpclient.MaxReplyBytes
		unlisted = !session.Knows(req.Tool) && v.isUnlisted(ctx, session, req.Tool)
	}
	answer := session.Call(ctx, v.caller, call)
	switch {
	case answer.Forgotten && v.config.Session == SessionPerPrincipal:
		v.forgotten = isAttempt
		return connector.Reply{}, errFoundEnded
	case !answer.Written && session.Ended() && connector.Expired(ctx) == nil:
		return connector.Reply{}, errFoundEnded
	case !answer.Written:
		return connector.Reply{}, answer.Err
	}
	reply := v.judge(ctx, answer, call.Limit)
	if reply.Outcome == intent.OutcomeSucceeded {
		session.Learn(req.Tool)
	}
	// The list is asked for even if it had the tool before, so that the next call knows.
	if reply.ReportedError && saysNoSuchTool(reply.Said, req.Tool) && v.isUnlisted(ctx, session, req.Tool) && unlisted {
		refuseAsMissing(&reply, req.Tool)
	}
	return reply, nil
}
