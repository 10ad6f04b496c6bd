package run

import (
	"slices"

	"github.com/remit/remit/internal/topology"
)

// Assignment is a place as one of its owners may see it. It holds nothing that another has sent.
type Assignment struct {
	Status
	// Turn is empty unless the place can be worked on now.
	Turn string
	// Admitted is the owner's Send for this place under the key that was asked about, or nil.
	Admitted *Sending
	// SentLast says that the latest Send for the place was this owner's.
	SentLast bool
	// ResultNeeded says that slots must come with a result.
	ResultNeeded bool
	Revisable    []Revisable
	// HandsOut are the tasks that take their slots from this one.
	HandsOut []*topology.Node
}

// Assignment describes a place to its owner. It records nothing, not even its refusal.
func (v *View) Assignment(by string, place Place, key string) (Assignment, error) {
	n, s, err := v.locate(by, place)
	if err != nil {
		return Assignment{}, err
	}
	d := &draft{View: v, Sending: &Sending{Place: s.Place}, by: by, node: n, status: s}
	a := Assignment{
		Status:   Status{Place: s.Place, State: s.State, Round: s.Round, Try: s.Try, Waves: s.Waves, Missing: s.Missing},
		SentLast: v.run.lastSender(s.Place) == by,
	}
	// A revision further up can take a slot away after its Send was admitted, so only the task is compared.
	if sent := v.run.sent[[2]string{by, key}]; sent != nil && sent.Task == n.Name {
		a.Admitted = sent
	}
	if v.State != StateOpen || s.State != Ready {
		return a, nil
	}
	work := v.workAt(s, 0)
	a.Turn = work.Turn
	a.Deadline = work.Deadline
	a.ResultNeeded = d.resultIsNeeded()
	a.Revisable = v.revisableBy(n, s)
	for _, l := range v.run.open(n.Out) {
		if l.Kind == topology.Allocation {
			a.HandsOut = append(a.HandsOut, l.To)
		}
	}
	return a, nil
}

func (r *Run) lastSender(place Place) string {
	for _, e := range slices.Backward(r.events) {
		if e.Sent != nil && e.Sent.Place == place {
			return e.By
		}
	}
	return ""
}
