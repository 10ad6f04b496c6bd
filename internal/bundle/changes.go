package bundle

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/ownconn"
	"github.com/remit/remit/internal/suggest"
	"github.com/remit/remit/policy"
)

// OwnTarget is the target of the built-in actions: Remit's own ledger. No bundle can give a target this name.
const OwnTarget = "(remit)"

const defaultChangeDeadline = 24 * time.Hour

// changesSpec is the section as editors know it. Its keys are loaded one by one, since files are merged.
type changesSpec struct {
	Approvals []requirementSpec `yaml:"approvals"`
	Deadline  time.Duration     `yaml:"deadline"`
}

// Changes is a bundle's rule that others approve its successor, and any new token or passkey.
type Changes struct {
	Quorum   authority.Quorum
	Deadline time.Duration
	// Actions holds the built-in actions, whose policy asks for the quorum.
	Actions map[string]*action.Action
}

// String describes the rule, or with nil the lack of one.
func (c *Changes) String() string {
	if c == nil {
		return "no approval"
	}
	var parts []string
	for _, r := range c.Quorum.Requirements() {
		parts = append(parts, fmt.Sprintf("%d of %s", r.Count, r.Group))
	}
	return fmt.Sprintf("approval by %s within %s", strings.Join(parts, " and "), c.Deadline)
}

// Action finds a declared or a built-in action, or returns nil.
func (b *Bundle) Action(name string) *action.Action {
	if b.Changes != nil && authority.BuiltIn(name) {
		return b.Changes.Actions[name]
	}
	return b.Actions[name]
}

func (l *loader) changes(declarations []*node) {
	rule := &Changes{Deadline: defaultChangeDeadline}
	var approvals *node
	for _, n := range declarations {
		switch n.name {
		case "approvals":
			approvals = n
			rule.Quorum = l.quorum(n)
		case "deadline":
			rule.Deadline = cmp.Or(decode[time.Duration](l, n), rule.Deadline)
		default:
			l.unreadable(n, "unknown key%s", suggest.Hint(n.name, []string{"approvals", "deadline"}))
		}
	}
	switch {
	case len(declarations) == 0:
	case rule.Quorum == nil:
		l.errorf(cmp.Or(approvals, declarations[0]), "the rule needs approvals, such as {group: security, count: 2}")
	case len(l.errors) > 0:
	case !authority.NewGraph().WithBundle(l.bundle.Declared()).CanApprove(rule.Quorum, time.Time{}):
		l.errorf(approvals, "nobody could satisfy this, so the bundle could never be replaced: it needs an administrator and, besides that one, "+
			`enough members of each group who hold a grant with rights: [approve], actions: [remit.*], resources: ["*"]`)
	default:
		rule.Actions = l.builtIns(approvals, rule)
		l.bundle.Changes = rule
	}
}

func (l *loader) quorum(n *node) authority.Quorum {
	var list []authority.Requirement
	for i, spec := range decode[[]requirementSpec](l, n) {
		l.requirement(n.at(strconv.Itoa(i)), spec)
		list = append(list, *spec.requirement())
	}
	return authority.NewQuorum(list)
}

// The built-in actions have a policy of their own, which none of the bundle's Rego can reach.
//
// Among teams, a change that concerns one part rests on that part and the root, and on no other team's folder.
const changesPolicy = `package changes

allow := true

deny contains "another bundle has become active since this was proposed; look at what changed, and propose it again" if outdated

outdated if {
	not input.params.rests_on
	input.params.active != data.active.digest
}

outdated if input.params.rests_on != object.get(data.active.pins, input.params.team, "")

bundle_resource(params) := $"bundle/{params.candidate}" if {
	not params.rests_on
} else := $"bundle/root/{params.files}" if {
	params.team == ""
} else := $"bundle/teams/{params.team}/{params.files}"

bundle_summary(params) := $"Apply bundle {substring(params.candidate, 0, 12)} in place of {substring(params.active, 0, 12)}" if {
	not params.rests_on
} else := "Replace the root's files, and keep the teams' folders" if {
	params.team == ""
} else := $"Replace the folder of the team {params.team}"
`

// activeData tells the built-in actions' policy which bundle is active.
func (b *Bundle) activeData() map[string]any {
	pins := map[string]any{}
	for _, team := range append(b.TeamNames(), "") {
		pins[team] = b.Parts.Pin(team)
	}
	return map[string]any{"active": map[string]any{"digest": b.Digest, "pins": pins}}
}

func (l *loader) builtIns(at *node, rule *Changes) map[string]*action.Action {
	source := changesPolicy
	for _, r := range rule.Quorum.Requirements() {
		source += fmt.Sprintf("\napprovals contains {\"group\": %q, \"count\": %d}\n", r.Group, r.Count)
	}
	program, problems := policy.Compile(map[string][]byte{"changes.rego": []byte(source)}, l.bundle.activeData())
	if l.addRego(problems); program == nil {
		return nil
	}
	target := connector.Target{Name: OwnTarget, Timeout: 30 * time.Second, Kind: ownconn.Kind()}
	actions := map[string]*action.Action{}
	for name, spec := range builtInSpecs() {
		spec.Target = OwnTarget
		spec.Policy = "changes"
		spec.Deadlines.Approve = rule.Deadline
		spec.Readback = &action.ReadbackSpec{Match: "true", Agrees: "true"}
		spec.Recovery = action.RecoverySpec{Fence: &action.FenceSpec{}, Attempts: new(10)}
		compiled, problems := action.Compile(name, spec, map[string]connector.Target{spec.Target: target}, program)
		// The warnings are about a readback that compares nothing, which is right for a marker.
		l.addProblems(at, slices.DeleteFunc(problems, func(p action.Problem) bool { return p.Warning }))
		actions[name] = compiled
	}
	return actions
}

func builtInSpecs() map[string]action.Spec {
	return map[string]action.Spec{
		authority.ApplyBundle: {
			Description: "Replace the active bundle.",
			Params:      textsSchema("plan", "active", "candidate"),
			Summary:     `data.changes.bundle_summary(params)`,
			Resource:    `data.changes.bundle_resource(params)`,
			Call:        action.CallSpec{Request: ownconn.Call(`object.remove(params, ["plan"])`)},
		},
		authority.CreateToken: {
			Description: "Let a new token sign a principal in.",
			Params:      textsSchema("", "active", "principal", "holder", "hash", "ttl"),
			Summary:     `$"Let {params.holder} hold a token that signs in {params.principal}, with all of that principal's rights"`,
			Resource:    `$"principal/{params.principal}"`,
			Call:        action.CallSpec{Request: ownconn.Call("params")},
		},
		authority.ConfirmPasskey: {
			Description: "Let a passkey sign a person's approvals.",
			Params:      textsSchema("", "active", "principal", "fingerprint", "site"),
			Summary:     `$"Let the passkey {params.fingerprint} sign approvals as {params.principal}"`,
			Resource:    `$"passkey/{params.fingerprint}"`,
			Call:        action.CallSpec{Request: ownconn.Call("params")},
		},
	}
}

// textsSchema requires some strings and, unless its name is empty, a list of lines. It also takes what a
// change of one part has: its team, what it rests on, and the digest of its new files.
func textsSchema(lines string, names ...string) map[string]any {
	text := func() map[string]any { return map[string]any{"type": "string"} }
	properties := map[string]any{"team": text(), "rests_on": text(), "files": text()}
	required := []any{}
	for _, name := range names {
		properties[name] = text()
		required = append(required, name)
	}
	if lines != "" {
		properties[lines] = map[string]any{"type": "array", "items": text()}
		required = append(required, lines)
	}
	return map[string]any{"type": "object", "required": required, "properties": properties}
}

// namesBuiltIn reports whether a grant's pattern is meant for the built-in actions.
func namesBuiltIn(pattern string) bool {
	names := []string{authority.ApplyBundle, authority.CreateToken, authority.ConfirmPasskey}
	return authority.BuiltIn(pattern) && slices.ContainsFunc(names, func(name string) bool { return authority.Match(pattern, name) })
}

// reviewSignatures warns of signed approvals that would prove less than they seem to.
func (l *loader) reviewSignatures() {
	if l.bundle.Changes != nil || l.inTeam() || len(l.errors) > 0 || l.graphs.program == nil {
		return
	}
	if file, line, found := l.graphs.program.AsksForSignatures(); found {
		l.warnings = append(l.warnings, Problem{File: file, Line: line, Message: "approvals are signed, but one administrator could sign as anyone, " +
			"by making their token and confirming a passkey for them; add a `changes` rule, so that others must approve both"})
	}
}
