package batch

import (
	"fmt"
	"reflect"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

// Execute remembers who wants all the members executed.
func (c *Change) Execute(by authority.Actor) {
	b := &c.Batch
	if b.State.Final() || b.Stop != nil || reflect.DeepEqual(b.Executor, &by) {
		return
	}
	b.Executor = &by
	b.Resting = b.Paused
	c.addParty(by)
	c.record("executed", &by)
}

// Cancel lets no further member start. What has been sent runs to its end.
func (c *Change) Cancel(by authority.Actor, note string) error {
	b := &c.Batch
	switch {
	case b.Stop != nil:
	case b.State.Final():
		return wrongState("the batch is %s; it can be cancelled only while it is open", b.State)
	default:
		c.stop(&by, intent.Because(intent.CancelledBy, "%s cancelled the batch", by.ID)).Notes.Note = note
	}
	return nil
}

func (c *Change) stop(by *authority.Actor, why intent.Reason) *intent.Step {
	c.Batch.Stop = &why
	c.Batch.Resting = c.Batch.Paused
	step := c.record("stopped", by)
	step.Receipt.Reasons = []string{string(why.Code)}
	return step
}

// Pause holds an open batch after a restore. first is its first member.
func (c *Change) Pause(first *intent.Intent) {
	b := &c.Batch
	if b.State.Final() || b.Paused {
		return
	}
	b.Paused = true
	c.record("restored", nil)
	why := paused(b.ID)
	c.show(b.State, true, why)
	c.openBreak(BreakPaused, first, fmt.Sprintf("batch %s: %s", b.ID, why.Message))
}

func paused(id string) intent.Reason {
	return intent.Because(PausedBatch, "the ledger was restored, and may have forgotten that the batch had stopped; "+
		"it neither goes on nor undoes until a person has said which, with `remit batch resume %s`", id)
}

// Choice is what a person has a batch do after a restore.
type Choice string

// The choices.
const (
	// GoOn has it do what it was doing when the backup was taken.
	GoOn Choice = "go_on"
	// UndoAll stops it, and undoes what has happened.
	UndoAll Choice = "undo"
	// LeaveAll stops it, and undoes nothing more.
	LeaveAll Choice = "stop"
)

// Resume ends a pause. undone is a member whose undo has begun, or nil if there is none.
func (c *Change) Resume(by authority.Actor, choice Choice, note string, undone *intent.Intent) error {
	b := &c.Batch
	switch {
	case !b.Paused:
		return wrongState("the batch is %s and not paused; only a restore pauses one", b.State)
	case choice == UndoAll && b.OnFailure != receipts.OnFailureUndo:
		return wrongState("the batch was not proposed to be undone; it can go on or stop")
	case choice == GoOn && b.Sequence() && b.Stop == nil && undone != nil:
		return wrongState("%s has been undone, or is being, so the sequence cannot go on; undo it or stop it", named(undone))
	}
	b.Paused = false
	b.Resting = false
	b.Reasons = nil
	b.LeaveStanding = b.LeaveStanding || choice == LeaveAll
	b.UndoBy = c.now.Add(proposeUndoWithin)
	step := c.record("resumed", &by)
	step.Receipt.Subject = string(choice)
	step.Notes.Note = note
	if choice != GoOn && b.Stop == nil {
		c.stop(&by, intent.Because(intent.CancelledBy, "%s stopped the batch after a restore", by.ID))
	}
	return nil
}

// Erase removes the notes of a final batch. Its members are erased one by one.
func (c *Change) Erase(by authority.Actor, note string) error {
	b := &c.Batch
	if !b.State.Final() {
		return wrongState("the batch is %s; only a final one can be erased", b.State)
	}
	if b.ReceiptsAtErasure == b.ReceiptCount {
		return nil
	}
	c.record(receipts.OutcomeErased, &by).Notes.Note = note
	b.Content = nil
	b.Asked = ""
	b.ReceiptsAtErasure = b.ReceiptCount + 1
	c.EraseDetails = true
	return nil
}

func wrongState(format string, args ...any) error {
	return &intent.Refusal{Reason: intent.Because(intent.WrongState, format, args...)}
}
