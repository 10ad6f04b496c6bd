package openapi

import (
	"fmt"
	"strings"

	"github.com/remit/remit/internal/yamltext"
)

// writeAction gives the file of one action.
func (d *drafter) writeAction(r *request, target string) []byte {
	var out strings.Builder
	entry := func(indent, key string, value any) { out.WriteString(yamltext.Entry(indent, key, value)) }
	comment := func(line string) { out.WriteString(strings.TrimRight("    # "+line, " ") + "\n") }
	const inAction = "    "
	const inCall = "      "

	out.WriteString("# A draft. Its descriptions are the document's own words, and agents will read them: check them.\n")
	out.WriteString("actions:\n  " + d.actionName(r.op) + ":\n")
	if summary := r.op.summary(); summary != "" {
		entry(inAction, "description", summary)
	}
	entry(inAction, "target", target)
	entry(inAction, "policy", d.policy)
	entry(inAction, "resource", `$"`+d.api+r.resource+`"`)
	if r.op.readOnly() {
		entry(inAction, "read_only", true)
	}
	for _, note := range r.remarks() {
		comment(note)
	}
	entry(inAction, "params", r.params)
	out.WriteString(inAction + "call:\n")
	entry(inCall, "method", r.op.method)
	entry(inCall, "path", r.path)
	if len(r.query) > 0 {
		entry(inCall, "query", r.query)
	}
	if len(r.headers) > 0 {
		entry(inCall, "headers", r.headers)
	}
	for _, key := range keys(r.body) {
		entry(inCall, key, r.body[key])
	}
	for _, line := range d.hints(r) {
		comment(line)
	}
	return []byte(out.String())
}

// remarks says where the action differs from its operation.
func (r *request) remarks() []string {
	lines := r.notes.lines
	if len(r.notes.keywords) > 0 {
		lines = append(lines, fmt.Sprintf("Dropped from its schemas, so that Remit does not enforce them: %+q.", keys(r.notes.keywords)))
	}
	if r.op.spec["deprecated"] == true {
		lines = append(lines, "The document calls it deprecated.")
	}
	return lines
}

const policyText = `package %s

# A call needs a person's approval unless its action is listed here.
unattended := %s

allow := true

approvals contains {"group": %s, "count": 1} if not input.action in unattended
`

func writePolicy(name, group string, unattended []string) []byte {
	set := "set()"
	if len(unattended) > 0 {
		set = "{\n\t\"" + strings.Join(unattended, "\",\n\t\"") + "\",\n}"
	}
	return fmt.Appendf(nil, policyText, name, set, regoString(group))
}

const peopleText = `principals:
  %[1]s: {kind: agent}
  %[2]s: {kind: human, groups: [%[3]s]}
%[8]s
# Narrow these resources to what the agent needs.
grants:
  %[4]s: {to: %[1]s, rights: [propose, execute], actions: %[6]s, resources: ["%[7]s/*"]}
  %[5]s: {to: "group:%[3]s", rights: [approve, resolve], actions: %[6]s, resources: ["%[7]s/*"]}
%[9]s`

// people are those whom a draft declares, and the names of their grants.
type people struct {
	agent        string
	approver     string
	group        string
	useGrant     string
	approveGrant string
	// withOperator is for a new bundle, which needs someone who can change it.
	withOperator bool
}

func (p people) write(api string, actions []string) []byte {
	var operator, operate string
	if p.withOperator {
		operator = "  operator: {kind: human}\n"
		operate = `  oversee-all: {to: operator, rights: [inspect], actions: ["*"], resources: ["*"]}` + "\n" +
			"  operate: {to: operator, rights: [administer, freeze]}\n"
	}
	return fmt.Appendf(nil, peopleText, p.agent, p.approver, p.group, p.useGrant, p.approveGrant, yamltext.Flow(listOf(actions)), api, operator, operate)
}
