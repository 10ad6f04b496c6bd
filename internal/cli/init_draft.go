package cli

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector/mcpconn"
	"github.com/remit/remit/internal/yamltext"
)

const draftYAML = `# A draft. The descriptions and schemas are the MCP server's own words, and agents will read them: check them.
# Remove the actions that no agent needs. For the rest, narrow the resource, and add once_per and a readback.
principals:
  agent: {kind: agent}
  approver: {kind: human, groups: [approvers]}
  operator: {kind: human}

targets:
  tools:
    timeout: 30s
    mcp:
%s
grants:
  use-tools: {to: agent, rights: [propose, execute], actions: ["*"], resources: ["*"]}
  approve-tools: {to: "group:approvers", rights: [approve, resolve], actions: ["*"], resources: ["*"]}
  operate: {to: operator, rights: [administer, freeze]}
%s`

const draftRego = `package tools

# Every call needs a person's approval until its action is listed here.
unattended := set()

allow := true

approvals contains {"group": "approvers", "count": 1} if not input.action in unattended
`

// mcpDraft is a bundle with an action for each tool of a server. Whatever the server said goes in through
// yamltext, so none of it can become a key or a comment.
type mcpDraft struct {
	target  *mcpconn.Target
	actions strings.Builder
	names   []string
}

var notInActionName = regexp.MustCompile(`[^A-Za-z0-9_.-]`)

func (d *mcpDraft) add(tool *mcp.Tool) error {
	name := strings.TrimLeft(notInActionName.ReplaceAllString(tool.Name, "_"), "_.-")
	if slices.Contains(d.names, name) {
		return errors.New("another tool has the same name")
	}
	var text strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	line("\n  %s:", yamltext.Flow(name))
	line("    description: %s", yamltext.Flow(strings.ReplaceAll(tool.Description, "${", "$ {")))
	line("    target: tools\n    policy: tools\n    resource: '\"tool/%s\"'", name)
	if tool.Annotations != nil && tool.Annotations.ReadOnlyHint {
		line("    # read_only: true  # The server claims so. Check first: Remit repeats such a call freely.")
	}
	line("    call: {tool: %s, arguments: params}", yamltext.Flow(tool.Name))
	schema, _ := tool.InputSchema.(map[string]any)
	if dropped := action.Adapt(schema); len(dropped) > 0 {
		line("    # Dropped from the tool's schema: %+q", dropped)
	}
	text.WriteString(yamltext.Entry("    ", "params", schema))
	if err := d.check(text.String()); err != nil {
		return err
	}
	d.names = append(d.names, name)
	d.actions.WriteString(text.String())
	return nil
}

func (d *mcpDraft) check(actions string) error {
	_, err := bundle.Load(d.files(actions))
	return err
}

func (d *mcpDraft) files(actions string) map[string][]byte {
	var target strings.Builder
	for _, key := range [][2]string{{"url", yamltext.Flow(d.target.URL)}, {"command", yamltext.Flow(d.target.Command)}, {"headers", yamltext.Flow(d.target.Headers)}, {"env", yamltext.Flow(d.target.Env)}} {
		if !slices.Contains([]string{`""`, "null", "{}"}, key[1]) {
			fmt.Fprintf(&target, "      %s: %s\n", key[0], key[1])
		}
	}
	if actions != "" {
		actions = "\nactions:" + actions
	}
	return map[string][]byte{"remit.yaml": fmt.Appendf(nil, draftYAML, target.String(), actions), "tools.rego": []byte(draftRego)}
}
