package mcpconn

import (
	"context"
	"encoding/json"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/lasting"
	"github.com/remit/remit/internal/connector/mcpconn/mcpclient"
	"github.com/remit/remit/internal/memory"
)

var (
	processLimits = lasting.Limits{Target: 32, Replica: 64}
	remoteLimits  = lasting.Limits{Target: 1024, Replica: 4096}
)

// visit is one call's way to the server: its reading of the secrets, and what follows from that.
type visit struct {
	*mcpConnector
	env     connector.Envelope
	use     *connector.Use
	address string
	caller  mcpclient.Caller
	// wire is for a URL, and environment for a command.
	wire        *wire
	environment []string
	// forgotten says that the attempt was written to a server which had forgotten its session.
	forgotten bool
}

// prepare reads the secrets. It returns the visit with an error too, for what must be redacted.
func (c *mcpConnector) prepare(ctx context.Context, env connector.Envelope) (v *visit, err error) {
	v = &visit{mcpConnector: c, env: env, use: c.secrets.Use(), caller: mcpclient.Caller{Timeout: c.target.Timeout}}
	if c.closed.Load() {
		return v, connector.ErrClosed
	}
	v.address, err = c.Address()
	if err != nil {
		return v, err
	}
	if err := env.Check(v.address); err != nil {
		return v, err
	}
	if c.config.URL == "" {
		v.environment, err = c.environmentFor(v.use)
		return v, err
	}
	v.wire, err = c.newWire(ctx, v.use, env)
	v.caller.Post = v.wire.post
	return v, err
}

// enter gives a ready session, and what to call when done with it.
func (v *visit) enter(ctx context.Context) (*mcpclient.Session, func(), error) {
	if v.config.Session == SessionPerPrincipal {
		return v.enterLasting(ctx)
	}
	if v.wire != nil {
		// A session for one call cannot have expired at the server.
		session, err := v.dial(ctx)
		return session, session.End, err
	}
	session, err := v.sharedProcess()
	if err != nil {
		return nil, nil, err
	}
	return session, func() {}, session.Ready(ctx)
}

func (v *visit) enterLasting(ctx context.Context) (*mcpclient.Session, func(), error) {
	team := ""
	if v.target.Bounds != nil {
		team = v.target.Bounds.Team
	}
	settings, _ := json.Marshal([]any{team, v.config, v.address, v.environment}) // what was read from YAML always encodes
	call := lasting.Call{
		Key:     lasting.Key{Target: v.target.Name, Principal: v.env.Principal},
		Attempt: v.env.Attempt, ProposedAt: v.env.ProposedAt,
		Settings: string(settings), Connector: v.name, Team: team, Limits: processLimits,
		Open: func(context.Context) (lasting.Session, error) { return v.start() },
	}
	if v.wire != nil {
		call.Limits = remoteLimits
		call.Open = func(ctx context.Context) (lasting.Session, error) { return v.dial(ctx) }
	}
	session, leave, err := v.sessions.Enter(ctx, call)
	if err != nil {
		return nil, nil, err
	}
	return session.(*mcpclient.Session), leave, nil
}

func (v *visit) options() mcpclient.Options {
	owner := v.target.Name
	if v.target.Bounds != nil {
		owner = memory.Owner(v.target.Bounds.Team, owner)
	}
	return mcpclient.Options{Owner: owner, Lasting: v.config.Session == SessionPerPrincipal}
}

func (v *visit) dial(ctx context.Context) (*mcpclient.Session, error) {
	return mcpclient.Dial(ctx, v.caller, v.options())
}

func (v *visit) start() (*mcpclient.Session, error) {
	return mcpclient.Start(v.config.Command, v.environment, v.options())
}

// notify gives what passes a call's notices on without credentials, or nil if nobody listens.
func (v *visit) notify() func(mcpclient.Notice) {
	if v.env.Notify == nil {
		return nil
	}
	return func(notice mcpclient.Notice) {
		passed := connector.Notice{Kind: connector.NoticeProgress, Params: v.use.Body(notice.Params)}
		if notice.Log {
			passed.Kind = connector.NoticeLog
		}
		v.env.Notify(passed)
	}
}
