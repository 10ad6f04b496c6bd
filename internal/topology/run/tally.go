package run

import (
	"cmp"
	"slices"
)

// Spend is the cost that one principal has claimed for one task with one model.
type Spend struct {
	Task, Principal string
	Cost
}

// tally is what a run has used of its limits.
type tally struct {
	tokens   int64
	bytes    int
	spends   []Spend
	refusals []Event
}

func (t *tally) count(e Event) {
	switch {
	case e.Sent != nil:
		t.spend(e.Sent.Task, e.By, e.Sent.Costs)
		for _, m := range e.Sent.Messages {
			t.bytes += len(m.Summary)
		}
	case e.Gathered != nil:
		t.bytes += len(e.Gathered.Merged)
	case e.Halted != nil:
		t.spend(e.Halted.Task, e.By, e.Halted.Costs)
	case e.Refused != nil:
		t.refusals = append(t.refusals, e)
	}
}

func (t *tally) spend(task, principal string, costs []Cost) {
	for _, cost := range costs {
		t.tokens += cost.TokensIn + cost.TokensOut
		spend := Spend{task, principal, Cost{Model: cost.Model}}
		i, found := slices.BinarySearchFunc(t.spends, spend, func(a, b Spend) int {
			return cmp.Or(cmp.Compare(a.Task, b.Task), cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Model, b.Model))
		})
		if !found {
			t.spends = slices.Insert(t.spends, i, spend)
		}
		t.spends[i].TokensIn += cost.TokensIn
		t.spends[i].TokensOut += cost.TokensOut
	}
}

// Spends lists the claimed cost by task, principal and model.
func (r *Run) Spends() []Spend { return r.spends }

// Refusals lists the recorded refusals, in order.
func (r *Run) Refusals() []Event { return r.refusals }

// Messages counts the admitted messages.
func (r *Run) Messages() int { return len(r.messages) }

// Size is about how many bytes the run takes up in memory.
func (r *Run) Size() int { return r.bytes + 1024*len(r.events) + 128*len(r.deliveries) }
