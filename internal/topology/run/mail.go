package run

import (
	"slices"

	"github.com/remit/remit/internal/topology"
)

// Delivery is a message reaching one principal.
type Delivery struct {
	*Message
	Reader string
	// Contest marks an entry that was sealed until now.
	Contest bool
}

// mail is who has been given what. It only grows, so a position in it is a cursor.
type mail struct {
	deliveries []Delivery
	// given holds a handle and a principal.
	given    map[[2]string]bool
	unsealed map[string]bool
}

func newMail() mail { return mail{given: map[[2]string]bool{}, unsealed: map[string]bool{}} }

// Deliveries lists every delivery, in order.
func (r *Run) Deliveries() []Delivery { return r.deliveries }

// MayRead reports whether a principal is at an end of an edge that a message has travelled.
// The reader of a message may also see which handles its basis lists.
func (r *Run) MayRead(principal, handle string) bool {
	if m := r.messages[handle]; m != nil && m.Author == principal {
		return true
	}
	if g := r.gatherings[handle]; g != nil && r.mayDo(principal, g.Place) {
		return true
	}
	return r.given[[2]string{handle, principal}]
}

// Message finds a message, or returns nil. It checks no right.
func (r *Run) Message(handle string) *Message { return r.messages[handle] }

// Origin finds the event that made a handle, and its position among the events.
func (r *Run) Origin(handle string) (position int, ok bool) {
	position, ok = r.origin[handle]
	return position, ok
}

// Ancestry lists the given handles and those of every gathering and message that they are built on.
func (r *Run) Ancestry(handles ...string) []string {
	var ancestry []string
	seen := map[string]bool{}
	for queue := slices.Clone(handles); len(queue) > 0; queue = queue[1:] {
		handle := queue[0]
		if _, known := r.origin[handle]; !known || seen[handle] {
			continue
		}
		seen[handle] = true
		ancestry = append(ancestry, handle)
		if g := r.gatherings[handle]; g != nil {
			queue = slices.Concat(queue, g.Inputs, g.Revisions)
		} else {
			queue = append(queue, r.messages[handle].Basis)
		}
	}
	return ancestry
}

func (r *Run) post(m *Message) {
	if m.Role != RoleResult {
		r.give(m, r.doers(m.To))
		return
	}
	for _, l := range r.open(r.Plan.Node(m.From.Task).Out) {
		if travels(l) && r.isAwake(l.To) {
			r.give(m, l.To.Owners)
		}
	}
}

// travels reports whether a result goes along the link as soon as it is admitted.
func travels(l *topology.Link) bool {
	return l.Kind != topology.Allocation && l.Kind != topology.Contest
}

// forward gives a task that has just woken the results that came while it slept.
func (r *Run) forward(n *topology.Node) {
	for _, e := range r.events {
		if e.Sent == nil || !slices.ContainsFunc(r.open(n.In), func(l *topology.Link) bool { return travels(l) && l.From.Name == e.Sent.Task }) {
			continue
		}
		for _, m := range e.Sent.Messages {
			if m.Role == RoleResult && !r.superseded[m.Handle] {
				r.give(m, n.Owners)
			}
		}
	}
}

// unseal gives a judge the entries of a contest that has closed.
func (r *Run) unseal(g *Gathering) {
	for _, handle := range g.Inputs {
		if m := r.messages[handle]; r.sealed(m) || r.unsealed[handle] {
			r.unsealed[handle] = true
			r.give(m, r.doers(g.Place))
		}
	}
}

func (r *Run) sealed(m *Message) bool {
	contest := func(l *topology.Link) bool { return l.Kind == topology.Contest }
	return m.Role == RoleResult && !r.unsealed[m.Handle] && slices.ContainsFunc(r.Plan.Node(m.From.Task).Out, contest)
}

func (r *Run) give(m *Message, readers []string) {
	for _, reader := range readers {
		if key := [2]string{m.Handle, reader}; !r.given[key] {
			r.given[key] = true
			r.given[[2]string{m.Basis, reader}] = m.Basis != ""
			r.deliveries = append(r.deliveries, Delivery{m, reader, r.unsealed[m.Handle]})
		}
	}
}

// doers lists who may do the work at a place.
func (r *Run) doers(place Place) []string {
	if slot := r.slot(place); slot != nil && slot.Winner != "" {
		return []string{slot.Winner}
	}
	return r.Plan.Node(place.Task).Owners
}

func (r *Run) mayDo(principal string, place Place) bool {
	return slices.Contains(r.doers(place), principal)
}

func (r *Run) slot(place Place) *Message {
	slots := r.slots[place.Task]
	if i := slices.IndexFunc(slots, func(m *Message) bool { return m.To == place }); i >= 0 {
		return slots[i]
	}
	return nil
}
