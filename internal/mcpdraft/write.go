package mcpdraft

import (
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/connector/mcpconn"
	"github.com/remit/remit/internal/yamltext"
)

const (
	mainFile    = "remit.yaml"
	draftTarget = "tools"
	draftPolicy = "tools"
	// fullFile is the size from which actions go into another file. It leaves room for edits.
	fullFile = bundle.MaxFileBytes / 2
)

const mainYAML = `# A draft. The descriptions and schemas are the MCP server's own words, and agents will read them: check them.
# Remove the actions that no agent needs, and narrow the grants' resources. Add once_per and a readback where you can.
principals:
  agent: {kind: agent}
  approver: {kind: human, groups: [approvers]}
  operator: {kind: human}

targets:
  tools:
    timeout: 30s
    mcp:
%s      session: principal  # Remove this if the server keeps nothing between calls.

grants:
  use-tools: {to: agent, rights: [propose, execute], actions: ["*"], resources: ["*"]}
  approve-tools: {to: "group:approvers", rights: [approve, resolve], actions: ["*"], resources: ["*"]}
  oversee-all: {to: operator, rights: [inspect], actions: ["*"], resources: ["*"]}
  operate: {to: operator, rights: [administer, freeze]}
`

const policyRego = `package tools

# Every call needs a person's approval until its action is listed here.
unattended := set()

allow := true

approvals contains {"group": "approvers", "count": 1} if not input.action in unattended
`

// skeleton is a draft with no actions.
func skeleton(target *mcpconn.Target) bundle.Files {
	var keys strings.Builder
	write := func(key string, value any, given bool) {
		if given {
			keys.WriteString(yamltext.Entry("      ", key, value))
		}
	}
	write("url", target.URL, target.URL != "")
	write("command", target.Command, len(target.Command) > 0)
	write("headers", target.Headers, len(target.Headers) > 0)
	write("env", target.Env, len(target.Env) > 0)
	return bundle.Files{mainFile: fmt.Appendf(nil, mainYAML, keys.String()), "tools.rego": []byte(policyRego)}
}

const readOnlyComment = "# read_only: true  # The server claims so. Check first: Remit repeats such a call freely."

// write gives the tool's action, after an empty line and with no indentation.
func (t *tool) write(name, target, policy string) string {
	const indent = "  "
	var out strings.Builder
	entry := func(key string, value any) { out.WriteString(yamltext.Entry(indent, key, yamltext.Verbatim(value))) }
	out.WriteString("\n" + yamltext.Flow(name) + ":\n")
	if t.Description != "" {
		entry("description", t.Description)
	}
	entry("target", target)
	entry("policy", policy)
	entry("resource", t.Resource)
	fmt.Fprintf(&out, "  call: {tool: %s, arguments: params}\n", yamltext.Flow(yamltext.Verbatim(t.name)))
	out.WriteString("  result: passthrough\n  join: false\n  limits: {params: 1MiB}\n")
	for _, comment := range t.comments() {
		out.WriteString(indent + comment + "\n")
	}
	entry("params", t.Params)
	return out.String()
}

// comments are those that a draft writes above the action's params.
func (d *drafted) comments() (comments []string) {
	if d.claimsReadOnly() {
		comments = append(comments, readOnlyComment)
	}
	for _, note := range d.Loosened {
		comments = append(comments, "# Loosened: "+note)
	}
	return comments
}

func actionsSection(actions string) string { return "actions:" + yamltext.Indent("  ", actions) }

// fillFile takes as many actions as fit into a file that has some bytes already.
func fillFile(actions []string, size int) (taken string, rest []string) {
	count := slices.IndexFunc(actions, func(action string) bool {
		size += len(action)
		return size > fullFile
	})
	if count < 0 {
		count = len(actions)
	}
	return strings.Join(actions[:count], ""), actions[count:]
}

// addFiles puts actions into as few new files as they fit.
func addFiles(files bundle.Files, actions []string) {
	for len(actions) > 0 {
		more, rest := fillFile(actions[1:], len(actions[0]))
		files[unusedFile(files, "more-tools", ".yaml")] = []byte(actionsSection(actions[0] + more))
		actions = rest
	}
}
