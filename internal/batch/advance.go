package batch

import (
	"cmp"

	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

// Work is what must be done for a batch outside the core, once the change has committed.
type Work int

// The kinds of work. After any but NoWork that changes something, the caller looks again.
const (
	NoWork Work = iota
	// LookAgain says only that the batch needs a view of another member.
	LookAgain
	// TakeCensus asks for the same view with a census.
	TakeCensus
	// StartMembers offers their turn to the members that the batch WouldStart.
	StartMembers
	// CancelMembers withdraws the members that have had no attempt.
	CancelMembers
	// RunUndo proposes and executes the undo of the current member.
	RunUndo
)

// Advance draws every conclusion from a view, and says what is to be done.
func (c *Change) Advance(v View) Work {
	b := &c.Batch
	if b.State.Final() {
		return NoWork
	}
	if ended := v.oneIn(noEffectStates...); ended != nil && b.Sequence() && b.Stop == nil && !b.Paused {
		c.stop(nil, intent.Because(MemberEnded, "the batch stopped because %s is %s", named(ended), ended.State)).Receipt.Link = ended.ID
	}
	waiting := v.oneIn(waitingStates...)
	underWay := v.oneIn(underWayStates...)
	switch {
	case b.Stop != nil && waiting != nil:
		if !b.Paused {
			c.show(Running, false)
		}
		return CancelMembers
	case b.Paused:
		return NoWork
	case b.State == Undoing:
		return c.undo(v)
	case waiting == nil && underWay == nil:
		return c.conclude(v)
	case b.Stop != nil:
		c.showOpen(Running, underWay)
		return NoWork
	case b.Sequence():
		return c.advanceSequence(v)
	}
	return c.advanceParallel(v)
}

func (c *Change) advanceParallel(v View) Work {
	ready := v.First[intent.Approved]
	underWay := v.oneIn(underWayStates...)
	starting := ready != nil && (c.Batch.Executor != nil || ready.Executor != nil)
	switch {
	case v.First[intent.AwaitingApproval] != nil:
		c.show(AwaitingApproval, !starting && (underWay == nil || slow(underWay)), awaitsApproval())
	case starting:
		c.showReady(ready)
	case underWay != nil:
		c.showOpen(Running, underWay)
	default:
		c.show(Approved, true, notExecuted())
	}
	if ready != nil {
		return StartMembers
	}
	return NoWork
}

func (c *Change) advanceSequence(v View) Work {
	b := &c.Batch
	current := v.Current
	switch {
	case b.Admitted == 0 && v.First[intent.AwaitingApproval] != nil:
		c.show(AwaitingApproval, true, awaitsApproval())
	case b.Admitted == 0:
		c.admit()
		c.showReady(v.First[intent.Approved])
		return LookAgain
	case current == nil:
		c.show(Running, true, damaged())
	case current.State == intent.Succeeded && b.Admitted < b.Size:
		c.admit()
		return LookAgain
	case current.State == intent.AwaitingApproval:
		c.show(AwaitingApproval, true, awaitsApproval())
	case current.State == intent.Approved:
		c.showReady(current)
		return StartMembers
	default:
		c.showOpen(Running, cmp.Or(v.oneIn(underWayStates...), current))
	}
	return NoWork
}

func (c *Change) admit() {
	c.Batch.Admitted++
	c.unrecorded = true
}

func (c *Change) showReady(m *intent.Intent) {
	if c.Batch.Executor == nil && m != nil && m.Executor == nil {
		c.show(Approved, true, notExecuted())
		return
	}
	if m != nil && m.HoldReason != nil {
		c.show(Running, false, intent.Because(m.HoldReason.Code, "%s is held; its own reasons say why", named(m)))
		return
	}
	c.show(Running, false)
}

// showOpen says that the batch waits for a member's outcome.
func (c *Change) showOpen(state State, m *intent.Intent) {
	if m.State == intent.Executing {
		c.show(state, false)
		return
	}
	c.show(state, slow(m), intent.Because(MemberOpen, "%s is %s; nothing that depends on it is done or undone until its outcome is known", named(m), m.State))
}

// slow reports whether an open intent waits for a person, or for a target that takes its time.
func slow(in *intent.Intent) bool { return in.AtRest() }

// conclude ends a batch whose members are all final, or has it begin to undo.
func (c *Change) conclude(v View) Work {
	b := &c.Batch
	switch {
	case v.Census == nil:
		return TakeCensus
	case v.Census.final != b.Size:
		c.show(Running, true, damaged())
		return NoWork
	}
	b.Counts = v.Census.counts
	switch succeeded := b.Counts[intent.Succeeded]; {
	case succeeded == b.Size:
		b.Stop = nil // it came too late to change anything
		c.show(Done, true)
	case succeeded == 0:
		c.show(NothingDone, true)
	case b.OnFailure != receipts.OnFailureUndo || (b.LeaveStanding && v.First[intent.Duplicate] != nil):
		c.show(Partial, true)
	case v.First[intent.Duplicate] != nil:
		duplicate := v.First[intent.Duplicate]
		return c.giveUp(v, duplicate, "intent %s holds the business key of %s, so that effect may exist and rest on the earlier ones", duplicate.DuplicateOf, named(duplicate))
	default:
		b.ToUndo = v.Census.afterLastEffect
		b.UndoBy = c.now.Add(proposeUndoWithin)
		c.show(Undoing, false)
		return LookAgain
	}
	return NoWork
}

func awaitsApproval() intent.Reason {
	return intent.Because(intent.ApprovalRequired, "members await approval; wait, and do not propose them again")
}

func notExecuted() intent.Reason {
	return intent.Because(NotExecuted, "nobody has asked for its execution")
}

func damaged() intent.Reason {
	return intent.Because(MembersDamaged, "the rows of some members are gone or damaged; an operator must put them back from a backup")
}
