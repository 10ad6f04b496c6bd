package run

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/remit/remit/internal/topology"
)

// Gathered is the answer to a Gather.
type Gathered struct {
	// State is Ready once the Gather has closed, and otherwise Waiting, Blocked, Dormant or Unused.
	State TaskState
	Gathering
	Messages   []*Message
	Incomplete bool
	// The rest says what a task that is Ready may send. An effect has only its action and its key.
	Schema            json.RawMessage
	Allowances        []Allowance
	Effect, EffectKey string
	Deadline          time.Time
	Brief             *Brief
}

// Gather gives a task's owner its inputs, and records them the first time that they are all in.
func (r *Run) Gather(by string, place Place, now time.Time) (Gathered, error) {
	g, err := r.gather(by, place, now)
	return g, r.Refuse(by, place.Task, now, err)
}

func (r *Run) gather(by string, place Place, now time.Time) (Gathered, error) {
	v := r.View(now)
	n, s, err := v.locate(by, place)
	if err != nil {
		return Gathered{}, err
	}
	g := r.at(s.Place).gathering
	switch {
	case v.State == StateCancelled:
		return Gathered{}, v.closed()
	case g != nil:
	case s.State == Dormant && v.State != StateOpen:
		return Gathered{State: Unused, Gathering: Gathering{Place: s.Place}}, nil
	case s.State == Blocked || s.State == Dormant || s.State == Unused:
		return Gathered{State: s.State, Gathering: Gathering{Place: s.Place, Missing: s.Missing}}, nil
	case v.State != StateOpen:
		return Gathered{}, v.closed()
	case s.State == Waiting:
		return Gathered{State: Waiting, Gathering: Gathering{Place: s.Place, Missing: s.Missing}}, nil
	default:
		g = r.close(by, n, s, v.now)
	}
	incomplete, _ := r.lineage(g.Handle, now)
	ready := Gathered{
		State: Ready, Gathering: *g, Messages: r.lookUp(slices.Concat(g.Inputs, g.Revisions)), Incomplete: incomplete,
		Schema: r.Plan.Artefacts[n.Makes].Schema, Allowances: r.Allowances(s.Place), Effect: n.Effect, Deadline: s.Deadline,
		Brief: v.brief(n, s),
	}
	if n.Effect != "" {
		ready.Schema = nil
		ready.EffectKey = r.EffectKey(s.Place)
	}
	return ready, nil
}

// CloseContests records the Gather of every contest that is over, which lifts its seal.
// Other Gathers can wait until their owner asks.
func (r *Run) CloseContests(by string, now time.Time) {
	var v *View
	for _, n := range r.Plan.Nodes {
		if !n.Unseals() || !r.isAwake(n) {
			continue
		}
		if v == nil {
			v = r.View(now)
		}
		for _, s := range v.Tasks[n.Index] {
			if v.State == StateOpen && s.State == Ready && r.at(s.Place).gathering == nil {
				r.close(by, n, s, v.now)
			}
		}
	}
}

// locate finds the status of a place where the principal may work.
func (v *View) locate(by string, place Place) (*topology.Node, *Status, error) {
	n := v.run.Plan.Node(place.Task)
	switch {
	case n == nil:
		return nil, nil, refuse(UnknownTask, "the topology %s has no task %.80q", v.run.Topology, place.Task)
	case !n.OwnedBy(by):
		return nil, nil, refuse(NotOwner, "%s does not own the task %s; only its owner may gather for it or send as it", by, n.Name)
	case n.Allocation == nil && place.Slot != "":
		return nil, nil, refuse(UnknownSlot, "the task %s has no slots; leave the slot out", n.Name)
	case v.run.mostSlots(n) > 1 && place.Slot == "":
		return nil, nil, refuse(UnknownSlot, "the task %s works in slots; name one that %s handed out", n.Name, n.Allocation.From.Name)
	}
	statuses := v.Tasks[n.Index]
	s := statuses[0]
	if place.Slot != "" {
		// A slot that is not there stands as the rest of the task does: it may yet come.
		s = cmp.Or(v.find(place), v.find(Place{Task: n.Name}))
		if s == nil {
			return nil, nil, refuse(UnknownSlot, "%s handed out no slot %.80q of %s", n.Allocation.From.Name, place.Slot, n.Name)
		}
	}
	if !v.run.mayDo(by, s.Place) {
		return nil, nil, refuse(NotOwner, "%s was awarded to another owner", s.Place)
	}
	return n, s, nil
}

func (v *View) closed() error {
	if v.State == StateDone {
		return refuse(RunClosed, "the run is done; open another for more work")
	}
	return refuse(RunClosed, "the run is %s: %s", v.State, v.Why)
}

func (r *Run) close(by string, n *topology.Node, s *Status, now time.Time) *Gathering {
	present := slices.SortedFunc(slices.Values(s.inputs.present), func(a, b *Message) int { return comparePlaces(a.From, b.From) })
	g := &Gathering{
		Place: s.Place, ClosedAt: s.inputs.at, Revisions: slices.Clone(r.at(s.Place).revisions),
		Missing: slices.SortedFunc(slices.Values(s.inputs.missing), func(a, b Gap) int { return comparePlaces(a.Place, b.Place) }),
		Skipped: r.skipped(n, s.Place), Ignored: s.inputs.ignored,
	}
	if s.slot != nil {
		g.Inputs = append(g.Inputs, s.slot.Handle)
	}
	for _, m := range present {
		g.Inputs = append(g.Inputs, m.Handle)
	}
	if n.Gather.Merge != nil {
		merges := map[string]bool{}
		for _, l := range n.Hears() {
			merges[l.From.Name] = l.Merges()
		}
		g.Merged, g.Dropped = merge(*n.Gather.Merge, slices.DeleteFunc(present, func(m *Message) bool { return !merges[m.From.Task] }))
	}
	g.Handle = r.handle(g.Place, now, g.Inputs)
	r.Apply(Event{At: now, By: by, Gathered: g})
	return g
}

func comparePlaces(a, b Place) int {
	// Shorter names first, so that slot 2 comes before slot 10.
	return cmp.Or(cmp.Compare(a.Task, b.Task), cmp.Compare(len(a.Slot), len(b.Slot)), cmp.Compare(a.Slot, b.Slot))
}

func (r *Run) lookUp(handles []string) []*Message {
	messages := make([]*Message, len(handles))
	for i, handle := range handles {
		messages[i] = r.messages[handle]
	}
	return messages
}

// lineage says what a message made now on a basis inherits from it.
func (r *Run) lineage(basis string, now time.Time) (incomplete bool, oldest time.Time) {
	g := r.gatherings[basis]
	if g == nil {
		return false, now
	}
	incomplete = len(g.Missing) > 0 || len(g.Skipped) > 0 && r.Rules != Release1
	oldest = now
	for _, m := range r.lookUp(g.Inputs) {
		incomplete = incomplete || m.Incomplete
		if m.Oldest.Before(oldest) {
			oldest = m.Oldest
		}
	}
	return incomplete, oldest
}
