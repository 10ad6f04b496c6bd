package mcpconn

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/connector"
)

// command keeps one process running for all calls. It starts another when that one has ended.
type command struct {
	words, environment []string

	mu      sync.Mutex
	current *process
	calls   int
	retired bool
}

// run gives the session of the target's process.
func (c *mcpConnector) run(ctx context.Context, use *connector.Use) (*mcp.ClientSession, func(), error) {
	environment, err := c.environment(use)
	if err != nil {
		return nil, nil, err
	}
	cmd, err := c.command.Get(strings.Join(environment, "\x00"), func(string) (*command, func(), error) {
		cmd := &command{words: c.config.Command, environment: environment}
		return cmd, cmd.retire, nil
	})
	if err != nil {
		return nil, nil, err
	}
	p, err := cmd.enter()
	if err != nil {
		return nil, nil, fmt.Errorf("starting the command: %w", err)
	}
	session, err := p.await(ctx, use)
	if err != nil {
		cmd.leave()
		return nil, nil, err
	}
	return session, cmd.leave, nil
}

// environment is the server's PATH and the target's own variables, and nothing else.
func (c *mcpConnector) environment(use *connector.Use) ([]string, error) {
	target := c.config
	names := slices.Sorted(maps.Keys(target.Env))
	if err := c.secrets.AllowCommand(target.Command, names); err != nil {
		return nil, err
	}
	environment := []string{"PATH=" + os.Getenv("PATH")}
	for _, name := range names {
		value, err := use.Expand(target.Env[name])
		if err != nil {
			return nil, fmt.Errorf("env %s: %w", name, err)
		}
		environment = append(environment, name+"="+value)
	}
	return environment, nil
}

func (c *command) enter() (p *process, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.retired {
		return nil, connector.ErrClosed
	}
	if c.current == nil || c.current.ended() {
		c.current, err = start(c.words, c.environment)
		if err != nil {
			return nil, err
		}
	}
	c.calls++
	return c.current, nil
}

func (c *command) leave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls--
	c.stopIfIdle()
}

// retire lets calls in flight finish.
func (c *command) retire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retired = true
	c.stopIfIdle()
}

func (c *command) stopIfIdle() {
	if c.retired && c.calls == 0 && c.current != nil {
		c.current.stop()
	}
}
