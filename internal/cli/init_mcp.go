package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/pflag"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/mcpconn"
	"github.com/remit/remit/internal/mcpdraft"
)

// mcpSource is the flags that name an MCP server to draft a bundle from.
type mcpSource struct {
	server       string
	headers, env []string
	flags        *pflag.FlagSet
}

func (s *mcpSource) addTo(flags *pflag.FlagSet) {
	s.flags = flags
	flags.StringVar(&s.server, "from-mcp", "", "draft the actions from the tools of the MCP `server` at this URL, or that this command starts")
	flags.StringArrayVar(&s.headers, "mcp-header", nil, "send this `header` to the URL, as in 'Authorization: Bearer ${TOKEN}'")
	flags.StringSliceVar(&s.env, "mcp-env", nil, "give the command these `variables`")
}

func (s *mcpSource) given() bool { return s.flags.Changed("from-mcp") || len(s.headers)+len(s.env) > 0 }

func (s *mcpSource) target() (*mcpconn.Target, error) {
	target := &mcpconn.Target{Headers: map[string]string{}, Env: map[string]string{}}
	for _, header := range s.headers {
		name, value, _ := strings.Cut(header, ":")
		if !strings.Contains(value, "${") {
			return nil, usagef("--mcp-header is written into the bundle, so take its value from a variable: 'Authorization: Bearer ${TOKEN}', in single quotes")
		}
		target.Headers[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	for _, name := range s.env {
		target.Env[name] = "${" + name + "}"
	}
	switch server := strings.TrimSpace(s.server); {
	case strings.HasPrefix(server, "http://"), strings.HasPrefix(server, "https://"), strings.HasPrefix(server, "${"):
		target.URL = server
	case server == "" || strings.ContainsAny(server, `"'`):
		return nil, usagef("--from-mcp takes a URL, or a command whose words are split at spaces and have no quotes")
	default:
		target.Command = strings.Fields(server)
	}
	return target, nil
}

// draft asks the server for its tools. It also returns the flags that a server needs for the bundle.
func (s *mcpSource) draft(ctx context.Context) (draft *mcpdraft.Draft, serverFlags string, err error) {
	target, err := s.target()
	if err != nil {
		return nil, "", err
	}
	if err := mcpdraft.CheckTarget(target); err != nil {
		return nil, "", usagef("--from-mcp: %w", err)
	}
	var commands []string
	if target.URL == "" {
		commands = []string{commandOf(target)}
		serverFlags = " --allow-command " + shellWord(commands[0])
	}
	tools, err := askForTools(ctx, target, commands)
	if err != nil {
		return nil, "", err
	}
	draft, err = mcpdraft.New(target, tools)
	if err != nil {
		return nil, "", fmt.Errorf("nothing was written: %w", err)
	}
	return draft, serverFlags, nil
}

// commandOf is what --allow-command takes for a target.
func commandOf(target *mcpconn.Target) string {
	return connector.CommandEntry(target.Command, slices.Sorted(maps.Keys(target.Env)))
}

func askForTools(ctx context.Context, target *mcpconn.Target, commands []string) ([]*mcp.Tool, error) {
	tools, err := target.Tools(ctx, localSecrets(defaultData, "", commands))
	if err != nil {
		return nil, fmt.Errorf("asking the MCP server for its tools: %w", err)
	}
	return tools, nil
}
