package action

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/kinds"
	"github.com/remit/remit/internal/suggest"
	"github.com/remit/remit/policy"
)

const nameEvent = "event"

// BreakState stands among a hook's states for the opening of a break.
const BreakState = "break"

var (
	hookStates = []string{
		"awaiting_approval", "escalated", BreakState,
		"approved", "processing", "unknown", "succeeded", "failed", "denied", "rejected", "cancelled", "expired", "duplicate",
	}
	// usualStates are those that wait for a person.
	usualStates = hookStates[:3]

	eventShape = objectShape(scope{"type": textShape, "timestamp": textShape, "data": objectShape(scope{
		"intent_id": textShape, "action": textShape, "summary": textShape, "formatted_amount": textShape,
		"proposer": textShape, "message": textShape, "url": textShape,
	})})
)

// HookSpec is an entry of a bundle's notify.
type HookSpec struct {
	Target string   `yaml:"target,required"`
	Path   string   `yaml:"path"`
	States []string `yaml:"states"`
	JSON   Source   `yaml:"json"`
}

// Hook is a compiled webhook.
type Hook struct {
	Name, Target string
	// States are in lower case.
	States  []string
	request *request
}

// Event is what a webhook tells. Every field is always there, so that an expression need not guard it.
type Event struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      struct {
		IntentID string `json:"intent_id"`
		Action   string `json:"action"`
		Summary  string `json:"summary"`
		Amount   string `json:"formatted_amount"`
		Proposer string `json:"proposer"`
		Message  string `json:"message"`
		URL      string `json:"url"`
	} `json:"data"`
}

// CompileHook checks and prepares a webhook.
func CompileHook(name string, spec HookSpec, target connector.Target, program *policy.Program) (*Hook, []Problem) {
	c := newCompiler(target, program)
	hook := &Hook{Name: name, Target: spec.Target, States: usualStates}
	if spec.States != nil {
		hook.States = nil
	}
	for _, written := range spec.States {
		state := strings.TrimPrefix(strings.ToLower(written), "state_")
		if !slices.Contains(hookStates, state) {
			c.Errorf("states", "unknown state %q%s", written, suggest.Hint(state, hookStates))
		}
		hook.States = append(hook.States, state)
	}
	if !c.traits.Webhooks {
		c.Errorf("target", "a webhook goes to %s", webhookReceivers())
		return hook, c.problems
	}
	keys := RequestSpec{"path": spec.Path, "json": cmp.Or(spec.JSON, nameEvent)}
	hook.request = c.request("", keys, scope{nameEvent: eventShape}, connector.Webhook)
	for i := range c.problems {
		c.problems[i].Key = strings.TrimPrefix(c.problems[i].Key, ".")
	}
	return hook, c.problems
}

func webhookReceivers() string {
	var nouns []string
	for _, kind := range kinds.All {
		if traits := kind.Traits(); traits.Webhooks {
			nouns = append(nouns, traits.Noun)
		}
	}
	return strings.Join(nouns, " or ")
}

// Render makes the request that tells of an event.
func (h *Hook) Render(ctx context.Context, event Event) (connector.Request, error) {
	encoded, err := json.Marshal(event)
	if err != nil {
		return nil, err
	}
	decoded, err := Decode(encoded)
	if err != nil {
		return nil, err
	}
	return h.request.render(ctx, emptyScope.With(nameEvent, decoded))
}
