package run

import (
	"cmp"
	"slices"
	"time"

	"github.com/remit/remit/internal/topology"
)

// Run is what a run's events add up to. It is not safe for concurrent use.
type Run struct {
	ID   string
	Plan *topology.Plan
	Opening
	OpenedBy string
	OpenedAt time.Time

	events      []Event
	halted      *Halting
	cancelledBy string
	endedAt     time.Time
	awake       map[string]Event
	places      map[Place]*progress
	// slots lists the live slots of each task, in the order in which they came.
	slots map[string][]*Message
	// rounds counts the revisions asked of a place by each task.
	rounds map[[2]Place]int

	messages   map[string]*Message
	gatherings map[string]*Gathering
	// origin gives the event that made a handle, and builtOn the gatherings that took a message in.
	origin     map[string]int
	builtOn    map[string][]*Gathering
	superseded map[string]bool
	sent       map[[2]string]*Sending

	// without holds the links that a trial leaves out, and subgraphs what each has used.
	without   map[*topology.Link]bool
	subgraphs map[string]*usage

	mail
	tally
}

// progress is the present round of one place.
type progress struct {
	restarts  int
	restartAt time.Time
	gathering *Gathering
	tries     []Event
	revisions []string
	// waves are a supervisor's Sends of slots. Each begins a new turn, with its own gathering and tries.
	waves []Event
	// spent counts an effect's intents that ended without effect, in all rounds.
	spent int
	// keyGiven says that an effect's present key was handed out with inputs that have since been replaced.
	keyGiven bool
}

// Open starts a run. Its first event is the opening.
func Open(id string, plan *topology.Plan, by string, opening Opening, now time.Time) (*Run, error) {
	opening.Rules = Current
	opening.Without = inOrder(opening.Without)
	if err := checkEdges(plan, opening.Without); err != nil {
		return nil, err
	}
	return Replay(id, plan, []Event{{At: now, By: by, Opened: &opening}}), nil
}

// Replay rebuilds a run from its events.
func Replay(id string, plan *topology.Plan, events []Event) *Run {
	r := &Run{
		ID: id, Plan: plan,
		awake: map[string]Event{}, places: map[Place]*progress{}, slots: map[string][]*Message{}, rounds: map[[2]Place]int{},
		messages: map[string]*Message{}, gatherings: map[string]*Gathering{}, origin: map[string]int{},
		builtOn: map[string][]*Gathering{}, superseded: map[string]bool{}, sent: map[[2]string]*Sending{},
		subgraphs: map[string]*usage{}, mail: newMail(),
	}
	for _, e := range events {
		r.Apply(e)
	}
	return r
}

// Events lists all that has happened, in order.
func (r *Run) Events() []Event { return r.events }

// Superseded reports whether a revision or a route has replaced a message or a gathering.
func (r *Run) Superseded(handle string) bool { return r.superseded[handle] }

// Apply adds an event that a command has made, here or on another replica.
func (r *Run) Apply(e Event) {
	r.events = append(r.events, e)
	r.count(e)
	r.countInSubgraphs(e)
	switch {
	case e.Opened != nil:
		r.Opening = *e.Opened
		r.OpenedBy = e.By
		r.OpenedAt = e.At
		r.without = linksOf(r.Plan, r.Without)
	case e.Sent != nil:
		r.applySent(e)
	case e.Gathered != nil:
		r.applyGathered(e.Gathered)
	case e.Woke != nil:
		r.applyWoke(e)
	case e.Halted != nil && e.Halted.Subgraph == "":
		r.halted = e.Halted
		r.endedAt = e.At
	case e.Cancelled != nil:
		r.cancelledBy = e.By
		r.endedAt = cmp.Or(r.endedAt, e.At)
	}
}

func (r *Run) at(place Place) *progress {
	if r.places[place] == nil {
		r.places[place] = &progress{}
	}
	return r.places[place]
}

func (r *Run) applySent(e Event) {
	s := e.Sent
	if s.Key != "" {
		r.sent[[2]string{e.By, s.Key}] = s
	}
	p := r.at(s.Place)
	if s.Outcome != "" {
		p.tries = append(p.tries, e)
	}
	if s.Wave > 0 {
		p.waves = append(p.waves, e)
		p.gathering = nil
		p.tries = nil
	}
	if s.Intent != "" && s.Outcome != OutcomeDone {
		p.spent++
		p.keyGiven = false
	}
	if s.Outcome == OutcomeDone && s.Task == r.Plan.Output.Name {
		r.endedAt = e.At
	}
	for _, m := range s.Messages {
		r.messages[m.Handle] = m
		r.origin[m.Handle] = len(r.events) - 1
		switch m.Role {
		case RoleSlot:
			r.slots[m.To.Task] = append(r.slots[m.To.Task], m)
		case RoleRevision:
			r.rounds[[2]Place{{Task: m.From.Task}, m.To}]++
			r.at(m.To).revisions = append(r.at(m.To).revisions, m.Handle)
			r.restart(m.To, e.At)
		}
		r.post(m)
	}
}

func (r *Run) applyGathered(g *Gathering) {
	r.at(g.Place).gathering = g
	r.gatherings[g.Handle] = g
	r.origin[g.Handle] = len(r.events) - 1
	for _, handle := range g.Inputs {
		r.builtOn[handle] = append(r.builtOn[handle], g)
	}
	r.unseal(g)
}

// applyWoke also restarts whatever went ahead without the woken tasks, so that nobody outruns a review.
func (r *Run) applyWoke(e Event) {
	asleep := slices.DeleteFunc(slices.Clone(r.Plan.Nodes), r.isAwake)
	r.awake[e.Woke.Route] = e
	woken := func(task string) bool { return r.isAwake(r.Plan.Node(task)) }
	for _, past := range r.events {
		if g := past.Gathered; g != nil && !r.superseded[g.Handle] && slices.ContainsFunc(g.Ignored, woken) {
			r.restart(g.Place, e.At)
		}
	}
	for _, n := range asleep {
		if r.isAwake(n) {
			r.forward(n)
		}
	}
}

// restart supersedes a place's work and all that is built on it.
func (r *Run) restart(place Place, at time.Time) {
	p := r.at(place)
	old := *p
	*p = progress{restarts: old.restarts + 1, restartAt: at, revisions: old.revisions, spent: old.spent}
	p.keyGiven = old.keyGiven || old.gathering != nil
	if old.gathering != nil {
		r.superseded[old.gathering.Handle] = true
	}
	for _, wave := range old.waves {
		if wave.Sent.Basis != "" {
			r.superseded[wave.Sent.Basis] = true
		}
	}
	for _, try := range slices.Concat(old.waves, old.tries) {
		for _, m := range try.Sent.Messages {
			r.supersede(m, at)
		}
	}
}

func (r *Run) supersede(m *Message, at time.Time) {
	r.superseded[m.Handle] = true
	for _, g := range r.builtOn[m.Handle] {
		if !r.superseded[g.Handle] {
			r.restart(g.Place, at)
		}
	}
	if m.Role == RoleSlot {
		r.slots[m.To.Task] = slices.DeleteFunc(r.slots[m.To.Task], func(slot *Message) bool { return slot == m })
		r.at(m.To).revisions = nil
	}
}

func (r *Run) isAwake(n *topology.Node) bool {
	_, awake := r.awakeSince(n)
	return awake
}

func (r *Run) awakeSince(n *topology.Node) (since time.Time, awake bool) {
	if !n.Dormant() {
		return r.OpenedAt, true
	}
	if n.Allocation != nil && !r.isAwake(n.Allocation.From) {
		return time.Time{}, false
	}
	for _, route := range n.Routes {
		if e, ok := r.awake[route]; ok && (!awake || e.At.Before(since)) {
			since = e.At
			awake = true
		}
	}
	return since, awake
}

// Woken gives the event that woke a route, if one has.
func (r *Run) Woken(route string) (Event, bool) {
	e, ok := r.awake[route]
	return e, ok
}

// clock keeps a run's time from going back, whatever the caller's does.
func (r *Run) clock(now time.Time) time.Time { return later(now, r.events[len(r.events)-1].At) }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
