// Package mcpconn is the connector for the tools of an MCP server, at a URL or behind a command.
package mcpconn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/auth"
	"github.com/remit/remit/internal/intent"
)

type mcpConnector struct {
	target  connector.Target
	config  *Target
	secrets connector.Secrets
	// command keeps one process for each environment, which is its variables joined by NUL.
	command connector.Latest[string, *command]
	session auth.Session
}

func (c *mcpConnector) Close() { c.command.Close() }

func (c *mcpConnector) Address() (string, error) {
	if words := c.config.Command; len(words) > 0 {
		return "command:" + strings.Join(words, " "), nil
	}
	_, address, err := c.secrets.Use().URL(c.config.URL)
	return address, err
}

func (c *mcpConnector) Send(ctx context.Context, env connector.Envelope, req connector.Request) connector.Reply {
	reply, err := c.callHeeding(ctx, env, req)
	if err != nil {
		return connector.NotSent(err)
	}
	return reply
}

func (c *mcpConnector) Read(ctx context.Context, env connector.Envelope, req connector.Request) (connector.Reply, error) {
	reply, err := c.callHeeding(ctx, env, req)
	if err == nil && reply.Outcome != intent.OutcomeSucceeded {
		err = &connector.ReplyError{Reply: reply.Reply}
	}
	return reply, err
}

func (c *mcpConnector) Fence(context.Context, connector.Envelope, connector.Request) error {
	return fmt.Errorf("%w: an MCP target has no fence", connector.ErrBadRequest)
}

// call makes one tools/call. It returns an error only if none of that request was written.
func (c *mcpConnector) call(ctx context.Context, env connector.Envelope, rendered connector.Request) (connector.Reply, error) {
	req, ok := rendered.(*Request)
	if !ok {
		return connector.Reply{}, fmt.Errorf("%w: it is not an MCP request", connector.ErrBadRequest)
	}
	ctx, cancel := c.target.Bound(ctx)
	defer cancel()
	use := c.secrets.Use()
	session, done, err := c.open(ctx, use, env)
	if err != nil {
		return connector.Reply{}, use.Error(err)
	}
	defer done()
	// From this revision on, a tool's schema may ask for some arguments as headers too. The SDK adds them once it has seen it.
	if c.config.URL != "" && session.InitializeResult().ProtocolVersion >= "2026-07-28" {
		if _, err := listTools(ctx, session); err != nil {
			return connector.Reply{}, use.Error(err)
		}
	}
	x := &exchange{}
	_, err = session.CallTool(context.WithValue(ctx, exchangeKey{}, x), &mcp.CallToolParams{Name: req.Tool, Arguments: json.RawMessage(req.Arguments)})
	// The SDK's error is no guide: it says "rejected" of a timeout after the tool has run.
	if !x.written.Load() {
		return connector.Reply{}, use.Error(errors.Join(errors.New("the call could not be written"), err))
	}
	return x.reply(ctx, use), nil
}

// open gives a session whose handshake is over, and what to call when done with it.
func (c *mcpConnector) open(ctx context.Context, use *connector.Use, env connector.Envelope) (*mcp.ClientSession, func(), error) {
	address, err := c.Address()
	if err == nil {
		err = env.Check(address)
	}
	switch {
	case err != nil:
		return nil, nil, err
	case c.config.URL != "":
		return c.dial(ctx, use, env)
	}
	return c.run(ctx, use)
}

func connect(ctx context.Context, t *tap) (*mcp.ClientSession, error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "remit", Version: "1"}, &mcp.ClientOptions{
		// No roots: an empty list of them would replace the folders that a server was started with.
		Capabilities: &mcp.ClientCapabilities{},
		// Otherwise the SDK calls a tool again when it asks for input.
		MultiRoundTrip: &mcp.MultiRoundTripOptions{Disabled: true},
	})
	return client.Connect(ctx, t, nil)
}

const (
	maxTools     = 2000
	toolsTimeout = 2 * time.Minute
)

// Tools lists what the server says that it offers.
func (t *Target) Tools(ctx context.Context, secrets connector.Secrets) ([]*mcp.Tool, error) {
	c := &mcpConnector{config: t, secrets: secrets}
	defer c.Close()
	use := secrets.Use()
	ctx, cancel := context.WithTimeout(ctx, toolsTimeout)
	defer cancel()
	session, done, err := c.open(ctx, use, connector.Envelope{})
	if err != nil {
		return nil, use.Error(err)
	}
	defer done()
	tools, err := listTools(ctx, session)
	return tools, use.Error(err)
}

func listTools(ctx context.Context, session *mcp.ClientSession) (tools []*mcp.Tool, _ error) {
	for tool, err := range session.Tools(ctx, nil) {
		if err != nil {
			return nil, fmt.Errorf("listing the tools: %w", err)
		}
		tools = append(tools, tool)
		if len(tools) > maxTools {
			return nil, fmt.Errorf("the server lists more than %d tools", maxTools)
		}
	}
	return tools, nil
}
