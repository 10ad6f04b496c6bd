package mcpconn

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/mcpconn/mcpclient"
)

// command keeps one process running for all calls. It starts another when that one has ended.
type command struct {
	mu      sync.Mutex
	current *mcpclient.Session
	retired bool
}

// sharedProcess gives the session of the process that serves all principals.
func (v *visit) sharedProcess() (*mcpclient.Session, error) {
	cmd, err := v.command.Get(strings.Join(v.environment, "\x00"), func(string) (*command, func(), error) {
		cmd := &command{}
		return cmd, cmd.retire, nil
	})
	if err != nil {
		return nil, err
	}
	cmd.mu.Lock()
	defer cmd.mu.Unlock()
	if cmd.retired {
		return nil, connector.ErrClosed
	}
	if cmd.current == nil || cmd.current.Ended() {
		cmd.current, err = v.start()
	}
	return cmd.current, err
}

// retire lets calls in flight finish.
func (c *command) retire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retired = true
	if c.current != nil {
		c.current.End()
	}
}

// environmentFor is the server's PATH and the target's own variables, and nothing else.
func (c *mcpConnector) environmentFor(use *connector.Use) ([]string, error) {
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
