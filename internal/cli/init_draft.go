package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector/mcpconn"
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

// mcpDraft is a bundle with an action for each tool of a server. Whatever the server said goes in as
// JSON, which YAML reads as it is, so none of it can become a key or a comment.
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
	line("\n  %s:", flow(name))
	line("    description: %s", flow(strings.ReplaceAll(tool.Description, "${", "$ {")))
	line("    target: tools\n    policy: tools\n    resource: '\"tool/%s\"'", name)
	if tool.Annotations != nil && tool.Annotations.ReadOnlyHint {
		line("    # read_only: true  # The server claims so. Check first: Remit repeats such a call freely.")
	}
	line("    call: {tool: %s, arguments: params}", flow(tool.Name))
	schema, _ := tool.InputSchema.(map[string]any)
	if dropped := action.Adapt(schema); len(dropped) > 0 {
		line("    # Dropped from the tool's schema: %+q", dropped)
	}
	line("    params:%s", keyLines(schema, "      ", "properties"))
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
	for _, key := range [][2]string{{"url", flow(d.target.URL)}, {"command", flow(d.target.Command)}, {"headers", flow(d.target.Headers)}, {"env", flow(d.target.Env)}} {
		if !slices.Contains([]string{`""`, "null", "{}"}, key[1]) {
			fmt.Fprintf(&target, "      %s: %s\n", key[0], key[1])
		}
	}
	if actions != "" {
		actions = "\nactions:" + actions
	}
	return map[string][]byte{"remit.yaml": fmt.Appendf(nil, draftYAML, target.String(), actions), "tools.rego": []byte(draftRego)}
}

// keyLines writes an object with a line for each key, and the same for the object under the key open.
func keyLines(object map[string]any, indent, open string) string {
	if len(object) == 0 {
		return " {}"
	}
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(object)) {
		value := " " + flow(object[key])
		if inner, ok := object[key].(map[string]any); ok && key == open {
			value = keyLines(inner, indent+"  ", "")
		}
		fmt.Fprintf(&text, "\n%s%s:%s", indent, flow(key), value)
	}
	return text.String()
}

func flow(value any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was read from JSON or from flags
	return strings.TrimSpace(text.String())
}
