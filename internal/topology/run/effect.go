package run

import (
	"encoding/json"
	"time"

	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/topology"
)

// EffectKey is the idempotency key under which the owner of an effect asks for it. It changes only after an
// intent has ended without effect, so neither a second worker nor a revision can make the effect happen twice.
func (r *Run) EffectKey(place Place) string {
	spent := 0
	if p := r.places[place]; p != nil {
		spent = p.spent
	}
	return ids.EffectKey(r.ID, hash(place, spent))
}

// refuseRestart guards the slots of effects. If a task and all that is built on it started again, they would be handed
// out anew, and nothing could tell which of the new ones had been paid already.
func (r *Run) refuseRestart(task *topology.Node) error {
	for _, n := range r.Plan.Nodes {
		if n.Effect == "" || len(r.slots[n.Name]) == 0 {
			continue
		}
		if allocator := n.Allocation.From; allocator == task || allocator.Follows(task) {
			return refuse(TooLate, "slots of the effect %s have been handed out, so nothing before them can change; cancel the run if they must stop", n.Name)
		}
	}
	return nil
}

// Ending is how the intent under an effect's key has ended. Its JSON is the task's summary.
type Ending struct {
	Intent string `json:"intent_id"`
	Action string `json:"action"`
	State  string `json:"state"`
	Amount *int64 `json:"amount,omitempty"`
	Unit   string `json:"unit,omitempty"`
	// DuplicateOf is the intent that did the same work, whose outcome counts.
	DuplicateOf string `json:"duplicate_of,omitempty"`

	// Happened says that the task's action is known to have taken effect. Otherwise it is known not to have.
	Happened   bool      `json:"-"`
	ProposedAt time.Time `json:"-"`
}

// Settle records an ending as the result of an effect, unless that is no longer waiting for the key.
func (r *Run) Settle(place Place, key string, ending Ending, now time.Time, judge Judge) error {
	n := r.Plan.Node(place.Task)
	if n == nil || n.Effect == "" || key != r.EffectKey(place) {
		return nil
	}
	v := r.View(now)
	s := v.find(place)
	if v.State != StateOpen || s == nil || s.State != Ready {
		return nil
	}
	owner := n.Owners[0]
	p := r.at(place)
	// Nothing shows which inputs a worker had in hand, unless it can have had only the present ones.
	outdated := p.keyGiven || ending.ProposedAt.Before(s.ReadySince)
	if outdated && !ending.Happened {
		// It uses up no try, and only frees the next key.
		r.Apply(Event{At: v.now, By: owner, Sent: &Sending{Place: place, Intent: ending.Intent}})
		return nil
	}
	g := p.gathering
	if g == nil {
		g = r.close(owner, n, s, v.now)
	}
	item := Item{Outcome: OutcomeFailed}
	if ending.Happened {
		item.Outcome = OutcomeDone
	}
	item.Summary, _ = json.Marshal(ending) // strings and a number
	request := Request{Task: place.Task, Basis: g.Handle, Items: []Item{item}, intent: ending.Intent, outdated: outdated}
	_, err := r.Send(owner, request, now, judge)
	return err
}
