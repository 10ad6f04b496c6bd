package run

import (
	"encoding/json"

	"github.com/remit/remit/internal/topology"
)

// Brief tells a task's owner where the task stands now. Unlike the inputs, it changes as the run goes on.
type Brief struct {
	Topology, Subject string
	RunState          State
	TaskState         TaskState
	// Turn is as in Work.
	Turn string
	// MaxBytes and MaxBody bound the result.
	MaxBytes, MaxBody int
	Revisable         []Revisable
}

// Revisable is a task whose result may be sent back.
type Revisable struct {
	Task string
	// Slots is empty if the task has none. Otherwise Rounds is the most that any of them has left.
	Slots  []string
	Rounds int
	// Schema is that of the request.
	Schema json.RawMessage
}

func (v *View) brief(n *topology.Node, s *Status) *Brief {
	result := v.run.Plan.Artefacts[n.Makes]
	return &Brief{
		Topology:  v.run.Topology,
		Subject:   v.run.Subject,
		RunState:  v.State,
		TaskState: s.State,
		Turn:      v.workAt(s, 0).Turn,
		MaxBytes:  result.MaxBytes,
		MaxBody:   result.MaxBody,
		Revisable: v.revisableBy(n, s),
	}
}

func (v *View) revisableBy(n *topology.Node, s *Status) []Revisable {
	if v.State != StateOpen || s.State == Failed || s.State == TimedOut {
		return nil
	}
	var list []Revisable
	for _, l := range v.run.open(n.Revises) {
		if v.run.refuseRestart(l.To) != nil {
			continue
		}
		revisable := Revisable{Task: l.To.Name, Schema: v.run.Plan.Artefacts[l.Artefact].Schema}
		for _, target := range v.Tasks[l.To.Index] {
			left := l.Rounds - v.run.rounds[[2]Place{{Task: n.Name}, target.Place}]
			if left <= 0 || target.State != Done && target.State != Abstained {
				continue
			}
			revisable.Rounds = max(revisable.Rounds, left)
			if target.Slot != "" {
				revisable.Slots = append(revisable.Slots, target.Slot)
			}
		}
		if revisable.Rounds > 0 {
			list = append(list, revisable)
		}
	}
	return list
}
