package run

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/topology"
)

// State is where a run stands.
type State string

// The states of a run.
const (
	StateOpen      State = "OPEN"
	StateDone      State = "DONE"
	StateFailed    State = "FAILED"
	StateHalted    State = "HALTED"
	StateCancelled State = "CANCELLED"
)

// TaskState is where a task, or one slot of it, stands.
type TaskState string

// The states of a task.
const (
	Dormant TaskState = "dormant"
	// Unused is a task that takes slots and was given none.
	Unused    TaskState = "unused"
	Waiting   TaskState = "waiting"
	Ready     TaskState = "ready"
	Done      TaskState = "done"
	Abstained TaskState = "abstained"
	Failed    TaskState = "failed"
	TimedOut  TaskState = "timed_out"
	// Blocked is a task whose inputs will never be enough.
	Blocked TaskState = "blocked"
)

// View is a run at one moment.
type View struct {
	State State
	// Bound is the limit that halted the run, and Why says in words why it is halted or has failed.
	Bound, Why string
	// Tasks holds each task's statuses, by its index: one, or one for each slot.
	Tasks [][]*Status
	// Next is the first moment at which time alone may change the view.
	Next time.Time

	// Subgraphs holds those that have started, by name.
	Subgraphs map[string]Subgraph

	run *Run
	now time.Time
	// slots holds the statuses of slots once they are worked out. A supervisor needs its workers' before their turn.
	slots map[*topology.Node][]*Status
}

// Status is where one place stands.
type Status struct {
	Place
	State      TaskState
	Round, Try int
	// Waves counts those that a supervisor has handed out in this round.
	Waves int
	// ReadySince is when the inputs of a task that is ready were in.
	ReadySince time.Time
	// Deadline ends the present try of a task that is ready.
	Deadline time.Time
	// Missing is what the task waits for, is blocked by, or went without.
	Missing []Gap
	// Result is nil until there is one, and for a task that only handed out slots.
	Result *Message

	slot   *Message
	inputs inputs
	// misses are the tries that came to nothing. overAt is when the state became final.
	misses []miss
	overAt time.Time
}

type miss struct {
	at  time.Time
	why TaskState
}

func (s *Status) over() bool { return s.State != Waiting && s.State != Ready }

// Deadline is when the limit on time halts the run, if it is open until then.
func (r *Run) Deadline() time.Time { return r.OpenedAt.Add(time.Duration(r.Plan.Limits.Time)) }

// View works out where the run stands.
func (r *Run) View(now time.Time) *View {
	deadline := r.Deadline()
	v := &View{run: r, now: r.clock(now), Next: deadline, Tasks: make([][]*Status, len(r.Plan.Nodes))}
	v.Subgraphs = map[string]Subgraph{}
	v.slots = map[*topology.Node][]*Status{}
	if !r.endedAt.IsZero() {
		v.now = r.endedAt
	} else if v.now.After(deadline) {
		v.now = deadline
	}
	for i, n := range r.Plan.Nodes {
		v.Tasks[i] = v.statuses(n)
	}
	switch output := v.Tasks[r.Plan.Output.Index][0]; {
	case r.cancelledBy != "":
		v.State = StateCancelled
		v.Why = r.cancelledBy + " cancelled it"
	case r.halted != nil:
		v.State = StateHalted
		v.Bound = r.halted.Bound
	case output.State == Done:
		v.State = StateDone
	case output.over():
		v.State, v.Why = StateFailed, v.cause(output)
	case v.now.Equal(deadline):
		v.State = StateHalted
		v.Bound = "time"
	default:
		v.State = StateOpen
	}
	if v.State == StateHalted {
		v.Why = "it reached its limit on " + v.Bound
	}
	return v
}

// cause follows a blocked task back to the input that let it down.
func (v *View) cause(s *Status) string {
	for s.State == Blocked && len(s.Missing) > 0 {
		gap := s.Missing[0]
		source := v.find(gap.Place)
		if gap.Why != Blocked || source == nil {
			return fmt.Sprintf("%s cannot go on without %s", s.Place, describe(s.Missing))
		}
		s = source
	}
	return describe([]Gap{{s.Place, s.State}})
}

func describe(gaps []Gap) string {
	const most = 10
	var parts []string
	for _, gap := range gaps[:min(len(gaps), most)] {
		why := strings.ReplaceAll(string(gap.Why), "_", " ")
		if gap.Why == Ready || gap.Why == Waiting {
			why = "not sent yet"
		}
		parts = append(parts, fmt.Sprintf("%s (%s)", gap.Place, why))
	}
	if len(gaps) > most {
		parts = append(parts, fmt.Sprintf("%d more", len(gaps)-most))
	}
	return strings.Join(parts, ", ")
}

func (v *View) find(place Place) *Status {
	statuses := v.Tasks[v.run.Plan.Node(place.Task).Index]
	if i := slices.IndexFunc(statuses, func(s *Status) bool { return s.Place == place }); i >= 0 {
		return statuses[i]
	}
	return nil
}

// statuses gives one for a task with no slots. Any other has one for each slot, and one with no slot for
// what the allocator still owes or never gave.
func (v *View) statuses(n *topology.Node) []*Status {
	if !v.run.isAwake(n) {
		return []*Status{{Place: Place{Task: n.Name}, State: Dormant}}
	}
	if n.Allocation == nil {
		return []*Status{v.status(n, Place{Task: n.Name}, v.inputsOf(n))}
	}
	statuses := v.slotsOf(n)
	if rest := v.unallocated(n); rest.State != Unused || len(statuses) == 0 {
		return append(slices.Clip(statuses), rest)
	}
	return statuses
}

func (v *View) inputsOf(n *topology.Node) inputs {
	since, _ := v.run.awakeSince(n)
	in := v.collector(n).close()
	in.at = later(in.at, since)
	return in
}

func (v *View) slotsOf(n *topology.Node) []*Status {
	statuses, known := v.slots[n]
	if known || len(v.run.slots[n.Name]) == 0 {
		return statuses
	}
	shared := v.inputsOf(n)
	// lanes holds when each of max_open places came free. A slot that is still open keeps its lane out of it.
	lanes := make([]time.Time, n.Allocation.MaxOpen)
	for _, slot := range v.run.slots[n.Name] {
		in := shared
		in.at = later(in.at, slot.At)
		if len(lanes) > 0 {
			in.at = later(in.at, lanes[0])
			lanes = lanes[1:]
		} else if n.Allocation.MaxOpen > 0 && in.state == Ready {
			in.state = Waiting
		}
		s := v.status(n, slot.To, in)
		s.slot = slot
		if n.Allocation.MaxOpen > 0 && s.over() {
			i, _ := slices.BinarySearchFunc(lanes, s.overAt, time.Time.Compare)
			lanes = slices.Insert(lanes, i, s.overAt)
		}
		statuses = append(statuses, s)
	}
	v.slots[n] = statuses
	return statuses
}

func (v *View) unallocated(n *topology.Node) *Status {
	rest := &Status{Place: Place{Task: n.Name}, State: Unused}
	if v.run.without[n.Allocation] {
		return rest
	}
	for _, source := range v.Tasks[n.Allocation.From.Index] {
		rest.overAt = later(rest.overAt, source.overAt)
		if source.State == Done || source.State == Unused {
			continue
		}
		rest.Missing = append(rest.Missing, Gap{source.Place, source.State})
		if !source.over() {
			rest.State = Waiting
		} else if rest.State != Waiting {
			rest.State = Blocked
		}
	}
	return rest
}

func (v *View) status(n *topology.Node, place Place, in inputs) *Status {
	var p progress
	if known := v.run.places[place]; known != nil {
		p = *known
	}
	var end cutoff
	if in.state == Ready || p.gathering != nil {
		end = v.cutoffOf(n)
	}
	if len(p.waves) > 0 {
		in = v.afterWaves(n, place, p.waves)
	}
	s := &Status{Place: place, State: in.state, Round: p.restarts + 1, Waves: len(p.waves), Missing: in.missing, inputs: in}
	s.inputs.at = later(in.at, p.restartAt)
	if g := p.gathering; g != nil {
		s.State = Ready
		s.Missing = g.Missing
		s.inputs.at = g.ClosedAt
	}
	s.overAt = s.inputs.at
	if s.State == Ready {
		s.ReadySince = s.inputs.at
		v.play(s, p.tries, time.Duration(n.Within), n.Retries(), end)
	}
	return s
}

// play runs a place's tries against the clock, from the moment when its inputs were in.
func (v *View) play(s *Status, tries []Event, within time.Duration, retries int, last cutoff) {
	start := s.inputs.at
	for len(s.misses) <= retries {
		s.Try = len(s.misses) + 1
		end := endOfTry(start, within, last)
		switch {
		case len(tries) > 0 && (within == 0 || tries[0].At.Before(start.Add(within))):
			try := tries[0]
			start = try.At
			tries = tries[1:]
			if try.Sent.Outcome != OutcomeFailed {
				s.finish(try)
				return
			}
			s.misses = append(s.misses, miss{start, Failed})
		case end.at.IsZero():
			return
		case v.now.Before(end.at):
			s.Deadline = end.at
			if end.at.Before(v.Next) {
				v.Next = end.at
			}
			return
		default:
			start = later(start, end.at)
			s.misses = append(s.misses, miss{start, end.why})
		}
	}
	s.State = s.misses[retries].why
	s.overAt = start
}

// endOfTry has a zero time if nothing but the run's own limit ends the try.
func endOfTry(start time.Time, within time.Duration, last cutoff) cutoff {
	if own := start.Add(within); within > 0 && (last.at.IsZero() || own.Before(last.at)) {
		return cutoff{own, TimedOut}
	}
	return last
}

func (s *Status) finish(try Event) {
	s.State = Done
	s.overAt = try.At
	if try.Sent.Outcome == OutcomeAbstain {
		s.State = Abstained
	}
	if i := slices.IndexFunc(try.Sent.Messages, func(m *Message) bool { return m.Role == RoleResult }); i >= 0 {
		s.Result = try.Sent.Messages[i]
	}
}
