package run

import (
	"encoding/json"
	"slices"

	"github.com/remit/remit/internal/topology"
)

// afterWaves collects a supervisor's inputs for its next turn: those of its first, and the results of all its slots.
func (v *View) afterWaves(n *topology.Node, place Place, waves []Event) inputs {
	c := v.collector(n)
	for _, l := range v.run.open(n.Returns) {
		for _, s := range v.slotsOf(l.From) {
			if s.slot.From == place {
				c.add(l, s)
			}
		}
	}
	if len(v.run.Allowances(place)) > 0 {
		c.partial.Disclose = 0 // another wave can make up for too few results
	}
	in := c.close()
	in.at = later(in.at, waves[len(waves)-1].At)
	return in
}

// asked counts the slots of a task that a place has asked for in its waves, and the waves that had some.
func (r *Run) asked(place Place, task string) (slots, waves int) {
	p := r.places[place]
	if p == nil {
		return 0, 0
	}
	for _, wave := range p.waves {
		before := slots
		for _, m := range wave.Sent.Messages {
			if m.To.Task == task {
				slots++
			}
		}
		for _, skip := range wave.Sent.Skipped {
			if skip.Task == task {
				slots++
			}
		}
		if slots > before {
			waves++
		}
	}
	return slots, waves
}

// Allowance is what a place may still hand out of one task.
type Allowance struct {
	Task   string
	Schema json.RawMessage
	Slots  int
	// Waves is zero unless the place supervises.
	Waves int
}

// Allowances lists the tasks whose slots a place may still hand out.
func (r *Run) Allowances(place Place) []Allowance {
	var allowances []Allowance
	held := r.slotsHeld(place)
	for _, l := range r.open(r.Plan.Node(place.Task).Out) {
		if l.Kind != topology.Allocation || !r.isAwake(l.To) {
			continue
		}
		_, waves := r.asked(place, l.To.Name)
		a := Allowance{Task: l.To.Name, Schema: r.Plan.Artefacts[l.Artefact].Schema, Slots: l.Max - held[l.To.Name], Waves: l.Waves - waves}
		if a.Slots > 0 && (l.Waves == 0 || a.Waves > 0) {
			allowances = append(allowances, a)
		}
	}
	return allowances
}

// checkWave is for a supervisor's Send that has slots.
func (d *draft) checkWave() error {
	if slices.ContainsFunc(d.Messages, func(m *Message) bool { return m.Role == RoleResult }) {
		return refuse(BadItem, "%s works in waves, so its result ends its work; send the slots alone, and Gather again for their results", d.Task)
	}
	for _, l := range d.node.Out {
		if _, waves := d.run.asked(d.Place, l.To.Name); d.asked[l] > 0 && waves >= l.Waves {
			return refuse(WavesExhausted, "%s has used all %d of its waves of %s; send a result on what there is, or fail", d.Place, l.Waves, l.To.Name)
		}
	}
	d.Wave = len(d.run.at(d.Place).waves) + 1
	return nil
}
