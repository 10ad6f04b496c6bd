package run

import (
	"cmp"
	"slices"

	"github.com/remit/remit/internal/topology"
)

// fit keeps the slots that fit, in the order given, and names the rest.
// A slot counts for two messages, because it is of no use without room for its result.
func (d *draft) fit() {
	rooms := d.rooms()
	for _, left := range rooms {
		d.reserve(left)
	}
	var kept []*Message
	held := d.run.slotsHeld(d.Place)
	for i, m := range d.Messages {
		reason := ""
		switch task := m.To.Task; {
		case m.Role != RoleSlot:
		case held[task] >= d.run.Plan.Node(task).Allocation.Max:
			reason = "max"
		case slices.ContainsFunc(rooms, func(left *room) bool { return m.Estimate > left.tokens }):
			reason = "tokens"
		case slices.ContainsFunc(rooms, func(left *room) bool { return left.messages < 2 }):
			reason = "messages"
		default:
			held[task]++
			for _, left := range rooms {
				left.tokens -= m.Estimate
				left.messages -= 2
			}
		}
		if reason == "" {
			kept = append(kept, m)
		} else {
			d.Skipped = append(d.Skipped, Skip{m.To, i, reason})
		}
	}
	d.Messages = kept
}

// reserve sets aside what open slots are expected to use, and the sender's own result.
func (d *draft) reserve(left *room) {
	for i, statuses := range d.Tasks {
		if left.subgraph != "" && !slices.Contains(d.run.Plan.Nodes[i].Inside, left.subgraph) {
			continue
		}
		for _, s := range statuses {
			if s.slot != nil && !s.over() && s != d.status {
				left.tokens -= s.slot.Estimate
				left.messages--
			}
		}
	}
	// A supervisor sends its result after its last wave.
	if d.Wave > 0 || slices.ContainsFunc(d.Messages, func(m *Message) bool { return m.Role == RoleResult }) {
		left.messages--
	}
}

// slotsHeld counts, by task, the slots that count against an allocator's max.
func (r *Run) slotsHeld(place Place) map[string]int {
	held := map[string]int{}
	for _, l := range r.Plan.Node(place.Task).Out {
		if l.Kind != topology.Allocation {
			continue
		}
		for _, slot := range r.slots[l.To.Name] {
			if slot.From == place || r.Rules == Release1 {
				held[l.To.Name]++
			}
		}
	}
	return held
}

// mostSlots is how many slots a task can have at one time.
func (r *Run) mostSlots(n *topology.Node) int {
	if n.Allocation != nil && r.Rules == Release1 {
		return n.Allocation.Max
	}
	return n.Slots()
}

// skipped lists the slots that were asked for and not admitted, and whose results would have been inputs of
// a place or have led to some.
func (r *Run) skipped(n *topology.Node, place Place) []Skip {
	tasks := map[string]bool{}
	for _, l := range r.open(n.In) {
		for source := l.From; l.Kind != topology.Allocation && source.Allocation != nil; source = source.Allocation.From {
			tasks[source.Name] = true
			if r.Rules == Release1 {
				break
			}
		}
	}
	var skipped []Skip
	for from, p := range r.places {
		for _, e := range slices.Concat(p.waves, p.tries) {
			for _, skip := range e.Sent.Skipped {
				if tasks[skip.Task] || from == place {
					skipped = append(skipped, skip)
				}
			}
		}
	}
	slices.SortFunc(skipped, compareSkips)
	return skipped
}

func compareSkips(a, b Skip) int {
	return cmp.Or(comparePlaces(a.Place, b.Place), cmp.Compare(a.Index, b.Index), cmp.Compare(a.Reason, b.Reason))
}
