package action

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/kinds"
	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/suggest"
	"github.com/remit/remit/policy"
)

const nameEvent = "event"

const (
	// AwaitingState is the state whose notification is repeated.
	AwaitingState = "awaiting_approval"
	// BreakState stands among a hook's states for the opening of a break.
	BreakState = "break"
	// MaxReminders bounds those of one wait for approval.
	MaxReminders = 500
)

var (
	hookStates = []string{
		AwaitingState, "escalated", BreakState,
		"approved", "processing", "unknown", "succeeded", "failed", "denied", "rejected", "cancelled", "expired", "duplicate",
	}
	// usualStates are those that wait for a person.
	usualStates = hookStates[:3]
)

// HookSpec is an entry of a bundle's notify.
type HookSpec struct {
	Target string   `yaml:"target,required"`
	States []string `yaml:"states"`
	When   Source   `yaml:"when"`
	// Path and JSON are for a webhook, and To is for mail.
	Path string `yaml:"path"`
	JSON Source `yaml:"json"`
	To   Source `yaml:"to"`
}

// Hook is a compiled entry of notify: a webhook, or mail.
type Hook struct {
	Name, Target string
	// Team is the one whose events it hears. The root's hooks, whose team is empty, hear all.
	Team string
	// States are in lower case.
	States []string

	// when is nil if the hook wants every event. Exactly one of request and to is set.
	when    *expr.Expr
	request *request
	to      *expr.Expr
	// blankFields has every field that one of the bundle's actions declares.
	blankFields map[string]string
}

// CompileHook checks and prepares a hook.
func CompileHook(name string, spec HookSpec, target connector.Target, subjects Subjects, program *policy.Program) (*Hook, []Problem) {
	c := newCompiler(target, program)
	hook := &Hook{Name: name, Target: spec.Target, Team: subjects.Team, States: c.hookStates(spec.States), blankFields: subjects.blankFields()}
	c.scope = scope{nameEvent: subjects.eventShape(hook.States)}
	hook.when = c.expr("when", spec.When, c.scope, policy.KindBoolean)
	c.checkGroups(hook.when, subjects.Groups)
	switch {
	case c.traits.Mail:
		c.refuse("", "this is for a webhook; Remit writes a mail itself", map[string]bool{"path": spec.Path != "", "json": spec.JSON != ""})
		c.recipients(hook, spec.To)
	case c.traits.Webhooks:
		c.refuse("", "this is for mail, and the target is "+c.traits.Noun, map[string]bool{"to": spec.To != ""})
		hook.request = c.request("", RequestSpec{"path": spec.Path, "json": cmp.Or(spec.JSON, nameEvent)}, c.scope, connector.Webhook)
	default:
		c.Errorf("target", "a notification goes to %s", receivers())
	}
	for i := range c.problems {
		c.problems[i].Key = strings.TrimPrefix(c.problems[i].Key, ".")
	}
	return hook, c.problems
}

func (c *compiler) hookStates(list []string) (states []string) {
	if list == nil {
		return usualStates
	}
	for _, written := range list {
		state := strings.TrimPrefix(strings.ToLower(written), "state_")
		if !slices.Contains(hookStates, state) {
			c.Errorf("states", "unknown state %q%s", written, suggest.Hint(state, hookStates))
		}
		states = append(states, state)
	}
	return states
}

// checkGroups warns of a condition that looks for a group which nobody is in.
func (c *compiler) checkGroups(when *expr.Expr, groups []string) {
	if when == nil || groups == nil {
		return
	}
	for _, group := range slices.Concat(when.SoughtIn("event.data.groups"), when.SoughtIn("event.data.stand_ins")) {
		if !slices.Contains(groups, group) {
			c.Warnf(when.Key, "nobody is in the group %q%s", group, suggest.Hint(group, groups))
		}
	}
}

// Receives reports whether a hook can have a target with these traits.
func Receives(traits connector.Traits) bool { return traits.Webhooks || traits.Mail }

func receivers() string {
	var nouns []string
	for _, kind := range kinds.All {
		if traits := kind.Traits(); Receives(traits) {
			nouns = append(nouns, traits.Noun)
		}
	}
	return strings.Join(nouns, " or ")
}

// Mails reports whether the hook has Recipients, in place of a request to Render.
func (h *Hook) Mails() bool { return h.to != nil }

// Wants evaluates the hook's condition.
func (h *Hook) Wants(ctx context.Context, event Event) (bool, error) {
	if h.when == nil {
		return true, nil
	}
	names, err := h.scope(event)
	if err != nil {
		return false, err
	}
	return h.when.Holds(ctx, names)
}

// Render makes the request that tells a webhook of an event.
func (h *Hook) Render(ctx context.Context, event Event) (connector.Request, error) {
	names, err := h.scope(event)
	if err != nil {
		return nil, err
	}
	return h.request.render(ctx, names)
}

// scope fills in what the event lacks, so that an expression need not guard a field or a list.
func (h *Hook) scope(event Event) (*policy.Scope, error) {
	data := &event.Data
	fields := maps.Clone(h.blankFields)
	maps.Copy(fields, data.Fields)
	data.Fields = fields
	data.Groups = append([]string{}, data.Groups...)
	data.StandIns = append([]string{}, data.StandIns...)
	data.Approvals = append([]Seats{}, data.Approvals...)
	encoded, err := json.Marshal(event)
	if err != nil {
		return nil, err
	}
	decoded, err := Decode(encoded)
	if err != nil {
		return nil, err
	}
	return emptyScope.With(nameEvent, decoded), nil
}
