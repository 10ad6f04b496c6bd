package mcpconn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/connector"
)

const toolsTimeout = 2 * time.Minute

// Tools lists what the server says that it offers.
func (t *Target) Tools(ctx context.Context, secrets connector.Secrets) ([]*mcp.Tool, error) {
	c := newConnector(connector.Target{}, t, secrets)
	defer c.Close()
	ctx, cancel := context.WithTimeout(ctx, toolsTimeout)
	defer cancel()
	v, err := c.prepare(ctx, connector.Envelope{})
	if err != nil {
		return nil, v.use.Error(err)
	}
	tools, err := v.list(ctx)
	err = v.explain(err)
	if refusal, ok := errors.AsType[*connector.ReplyError](err); ok && refusal.Said != "" {
		return nil, fmt.Errorf("%w; it said %.300q", err, refusal.Said)
	}
	return tools, err
}

func (v *visit) list(ctx context.Context) ([]*mcp.Tool, error) {
	session, leave, err := v.enter(ctx)
	if err != nil {
		return nil, err
	}
	defer leave()
	listed, err := session.Tools(ctx, v.caller)
	if err != nil {
		return nil, err
	}
	tools := make([]*mcp.Tool, len(listed))
	for i, entry := range listed {
		tools[i] = readTool(entry.Name, entry.JSON)
	}
	return tools, nil
}
