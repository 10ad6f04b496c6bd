package batch

import (
	"slices"

	"github.com/remit/remit/internal/intent"
)

// View is what a batch needs to know of its members to take its next step.
type View struct {
	// First has the first member in each state, all as they were at one moment.
	First map[intent.State]*intent.Intent
	// Current is the member at [Batch.Current], if there is one. While the batch is UNDOING, its Undo has
	// been judged by business keys too, and after OwnUndo was read.
	Current *intent.Intent
	// OwnUndo is the intent that the batch has proposed to undo that member, or nil.
	OwnUndo *intent.Intent
	// UndoRefused says why proposing it has just been refused, if it has.
	UndoRefused *UndoRefusal
	// Census is nil until the batch has asked for one.
	Census *Census
}

// UndoRefusal is why an undo could not be proposed. Its code says nothing personal.
type UndoRefusal struct {
	Code string
	// ForGood says that trying again would not help.
	ForGood bool
}

// NewView makes one of the first members in each state, and the current one, in any order.
func NewView(b *Batch, members []intent.Intent) View {
	v := View{First: map[intent.State]*intent.Intent{}}
	for i := range members {
		m := &members[i]
		if m.Unreadable == nil && !b.Has(m) {
			continue
		}
		v.add(m)
		if b.Has(m) && m.Batch.Index == b.Current() {
			v.Current = m
		}
	}
	return v
}

func (v View) add(m *intent.Intent) {
	if first := v.First[m.State]; first == nil || index(m) < index(first) {
		v.First[m.State] = m
	}
}

func index(m *intent.Intent) int {
	if m.Batch == nil { // its row is damaged
		return MaxSize
	}
	return m.Batch.Index
}

// The members' states, by what they mean to a batch.
var (
	waitingStates  = []intent.State{intent.AwaitingApproval, intent.Approved}
	underWayStates = []intent.State{intent.Executing, intent.Unknown, intent.Processing, intent.Escalated}
	// The state CANCELLED is last, since a stop leaves members in it for another's sake.
	noEffectStates = []intent.State{intent.Failed, intent.Denied, intent.Rejected, intent.Expired, intent.Duplicate, intent.Cancelled}
)

// ViewedStates lists the states whose first members a View needs.
func ViewedStates() []intent.State {
	return slices.Concat(waitingStates, underWayStates, noEffectStates)
}

// oneIn gives a member in the first of these states that has one, or nil.
func (v View) oneIn(states ...intent.State) *intent.Intent {
	for _, state := range states {
		if m := v.First[state]; m != nil {
			return m
		}
	}
	return nil
}

// Census is what all of a batch's members add up to.
type Census struct {
	counts map[intent.State]int
	final  int
	// afterLastEffect is the index after that of the last member that SUCCEEDED.
	afterLastEffect int
	// standing counts the effects that are not known to be undone, and firstStanding names some.
	standing      int
	firstStanding []string
}

const maxNamed = 10

// Add takes in the next member.
func (c *Census) Add(b *Batch, m *intent.Intent) {
	if c.counts == nil {
		c.counts = map[intent.State]int{}
	}
	if !b.Has(m) || !m.State.Final() {
		return
	}
	c.counts[m.State]++
	c.final++
	if m.State != intent.Succeeded {
		return
	}
	c.afterLastEffect = max(c.afterLastEffect, m.Batch.Index+1)
	if m.UndoneBy() != "" || (b.State == Undoing && m.Batch.Index >= b.ToUndo) {
		return
	}
	c.standing++
	if c.standing <= maxNamed {
		c.firstStanding = append(c.firstStanding, named(m))
	}
}
