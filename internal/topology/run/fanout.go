package run

import (
	"cmp"

	"github.com/remit/remit/internal/topology"
)

// fit keeps the slots that fit, in the order given, and names the rest.
// A slot counts for two messages, because it is of no use without room for its result.
func (d *draft) fit() {
	limits := d.run.Plan.Limits
	tokens := cmp.Or(limits.Tokens, topology.MaxTokens) - d.tokensSpent()
	messages := limits.Messages - d.run.Messages()
	for _, statuses := range d.Tasks {
		for _, s := range statuses {
			if s.slot != nil && !s.over() && s != d.status {
				tokens = tokens - s.slot.Estimate
				messages = messages - 1
			}
		}
	}
	for _, m := range d.Messages {
		if m.Role != RoleSlot {
			messages--
		}
	}
	var kept []*Message
	added := map[string]int{}
	for i, m := range d.Messages {
		reason := ""
		switch task := m.To.Task; {
		case m.Role != RoleSlot:
		case len(d.run.slots[task])+added[task] >= d.run.Plan.Node(task).Slots():
			reason = "max"
		case m.Estimate > tokens:
			reason = "tokens"
		case messages < 2:
			reason = "messages"
		default:
			tokens = tokens - m.Estimate
			messages = messages - 2
			added[task]++
		}
		if reason == "" {
			kept = append(kept, m)
		} else {
			d.Skipped = append(d.Skipped, Skip{m.To, i, reason})
		}
	}
	d.Messages = kept
}
