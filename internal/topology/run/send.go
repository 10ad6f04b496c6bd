package run

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/topology"
)

// maxBytes bounds the summaries and merges of one run.
const maxBytes = 16 << 20

// Request is a Send.
type Request struct {
	Task, Basis, Key string
	// Envelope says that the request may name, in place of a task and a basis, the message that it Answers.
	Envelope bool
	Answers  string
	Items    []Item
	// Actor is recorded, and is no part of what an idempotency key must repeat.
	Actor authority.Actor `json:"-"`

	// Only Settle sets these.
	intent   string
	outdated bool
}

// Item is one thing sent: the task's result, a slot for another task, or a request for a revision.
type Item struct {
	// To is empty for a result. Otherwise it names a task, one of its owners, or both as task/owner.
	To   string
	Slot string
	// As, if set, is the role that the sender means it to have.
	As      Role
	Outcome Outcome
	Summary json.RawMessage
	// Unreadable says why there is no Summary although one was sent.
	Unreadable *Refusal
	// Body is the SHA-256 of the body, if there is one.
	Body     string
	BodySize int
	Cost     Cost
	Estimate int64
}

// Judge answers the questions that need the pinned bundle's schemas and expressions.
type Judge interface {
	// Validate checks a summary against an artefact's schema.
	Validate(artefact string, summary json.RawMessage) error
	// Triggers evaluates a route's when.
	Triggers(route string, summary json.RawMessage) (bool, error)
}

// Send admits a request whole, or refuses it. A key that was used before gives the first answer again.
func (r *Run) Send(by string, req Request, now time.Time, judge Judge) (*Sending, error) {
	sending, err := r.send(by, req, r.clock(now), judge)
	return sending, r.Refuse(by, req.Task, now, err)
}

func (r *Run) send(by string, req Request, now time.Time, judge Judge) (*Sending, error) {
	digest := hash(req)
	if first := r.sent[[2]string{by, req.Key}]; first != nil {
		if first.Request != digest {
			return nil, refuse(KeyReused, "this idempotency key was used for another Send in this run; use a new key")
		}
		return first, nil
	}
	if req.Envelope {
		var err error
		req, err = r.resolve(by, req, now)
		if err != nil {
			return nil, err
		}
	}
	d, err := r.View(now).draft(by, req, judge)
	if err != nil {
		return nil, err
	}
	d.Key = req.Key
	d.Request = digest
	if halting := d.overrun(); halting != nil {
		r.Apply(Event{At: now, By: by, Halted: halting})
		if halting.Subgraph != "" {
			return nil, refuse(LimitReached, "this Send would pass the limit on %s of the subgraph %s, so that is halted", halting.Bound, halting.Subgraph)
		}
		return nil, refuse(LimitReached, "this Send would pass the run's limit on %s, so the run is halted", halting.Bound)
	}
	wakings, err := d.wakings(judge)
	if err != nil {
		return nil, err
	}
	r.Apply(Event{At: now, By: by, Sent: d.Sending})
	for _, waking := range wakings {
		r.Apply(Event{At: now, By: by, Woke: waking})
	}
	r.CloseContests(by, now)
	return d.Sending, nil
}

// draft is a Send that is being checked.
type draft struct {
	*View
	*Sending
	by     string
	node   *topology.Node
	status *Status
	// asked counts the slots so far along each link, to number them.
	asked map[*topology.Link]int
}

func (v *View) draft(by string, req Request, judge Judge) (*draft, error) {
	n, s, err := v.locate(by, v.run.placeOf(req))
	if err != nil {
		return nil, err
	}
	if n.Effect != "" && req.intent == "" {
		return nil, refuse(IsEffect, "%s is an effect, whose result Remit records by itself; execute %s under the key that Gather gives", n.Name, n.Effect)
	}
	sending := &Sending{Place: s.Place, Basis: req.Basis, Actor: req.Actor, Intent: req.intent, Outdated: req.outdated}
	d := &draft{View: v, Sending: sending, by: by, node: n, status: s, asked: map[*topology.Link]int{}}
	if err := cmp.Or(d.checkState(), d.checkBasis()); err != nil {
		return nil, err
	}
	if err := d.read(req.Items, judge); err != nil {
		return nil, err
	}
	if (d.Outcome != "" || d.Wave > 0) && s.over() {
		return nil, refuse(AlreadyDone, "%s already has its result; only a revision makes room for another", s.Place)
	}
	d.fit()
	for i, m := range d.Messages {
		m.Incomplete = m.Incomplete || d.Outdated
		m.Handle = v.run.handle(i, m.Author, m.At, m.Digest, m.Basis)
	}
	return d, nil
}

// placeOf takes the slot from the basis, or else from the result.
func (r *Run) placeOf(req Request) Place {
	if g := r.gatherings[req.Basis]; g != nil && g.Task == req.Task && (g.Slot == "" || r.slot(g.Place) != nil) {
		return g.Place
	}
	if i := slices.IndexFunc(req.Items, func(it Item) bool { return it.To == "" }); i >= 0 {
		return Place{req.Task, req.Items[i].Slot}
	}
	return Place{Task: req.Task}
}

func (d *draft) checkState() error {
	switch s := d.status; {
	case d.State == StateCancelled:
		return d.closed()
	case s.State == TimedOut || s.State == Failed:
		return refuse(TooLate, "%s has no tries left: %s", s.Place, describe([]Gap{{s.Place, s.State}}))
	case s.State == Blocked:
		return refuse(MissingInput, "%s cannot go on without %s", s.Place, describe(s.Missing))
	case d.State != StateOpen:
		return d.closed()
	case s.State == Dormant:
		return refuse(TaskDormant, "%s is dormant until a route wakes it", s.Place)
	case s.State == Unused:
		return refuse(UnknownSlot, "%s was given no slot", s.Place)
	case d.run.superseded[d.Basis]:
		return refuse(StaleBasis, "that basis has been superseded; Gather again, and redo the work")
	case s.State == Waiting && len(s.Missing) == 0:
		return refuse(MissingInput, "%s waits for an open slot to finish, because of max_open; Gather until it is ready", s.Place)
	case s.State == Waiting:
		return refuse(MissingInput, "%s still needs %s; Gather until it is ready", s.Place, describe(s.Missing))
	}
	return nil
}

func (d *draft) checkBasis() error {
	p := d.run.at(d.Place)
	switch {
	case d.Basis == "" && len(d.run.open(d.node.In))+len(p.revisions)+len(p.waves) == 0:
		return nil
	case d.Basis == "":
		return refuse(BadBasis, "%s has inputs; Gather them, and send that handle as the basis", d.Place)
	case p.gathering == nil || p.gathering.Handle != d.Basis:
		return refuse(BadBasis, "the basis is not a Gather of %s in this run; Gather, and send the handle that it gives", d.Place)
	}
	return nil
}

func (d *draft) wakings(judge Judge) ([]*Waking, error) {
	var wakings []*Waking
	for _, name := range slices.Sorted(maps.Keys(d.run.Plan.Routes)) {
		route := d.run.Plan.Routes[name]
		if _, awake := d.run.awake[name]; awake || route.When == "" || route.After != d.Task || d.Outcome != OutcomeDone {
			continue
		}
		for _, m := range d.Messages {
			if m.Role != RoleResult {
				continue
			}
			if wake, err := judge.Triggers(name, m.Summary); err != nil {
				return nil, refuse(RouteError, "the route %s cannot be decided on this result: %v", name, err)
			} else if wake {
				wakings = append(wakings, &Waking{Route: name, Trigger: m.Handle})
			}
		}
	}
	return wakings, nil
}
