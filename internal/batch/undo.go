package batch

import (
	"fmt"
	"strings"
	"time"

	"github.com/remit/remit/internal/intent"
)

// proposeUndoWithin is how long a batch goes on trying to propose an undo, as through a freeze.
const proposeUndoWithin = time.Hour

// UndoKey is the idempotency key of the intent with which a batch undoes a member.
func UndoKey(member string) string { return "remit/batch-undo/" + member }

// undo takes the next step back through a sequence whose members are all final.
func (c *Change) undo(v View) Work {
	m := v.Current
	own := v.OwnUndo
	switch {
	case m == nil || !m.State.Final():
		c.show(Undoing, true, damaged())
	case m.State != intent.Succeeded:
		return c.stepBack() // only a restore leaves such a member before one that succeeded
	case undoneBy(m, own) != "":
		r := &c.record("member_undone", nil).Receipt
		r.Subject = m.ID
		r.Link = undoneBy(m, own)
		c.Batch.Undone++
		return c.stepBack()
	case own != nil && !own.State.Final() && !own.State.Waiting():
		c.showUndoOpen(m, own.ID, slow(own))
	case m.Undo != nil && m.Undo.Outcome == intent.UndoOpen:
		c.showUndoOpen(m, m.Undo.By, false)
	case c.Batch.LeaveStanding:
		c.show(Partial, true)
	case own == nil:
		return c.proposeUndo(v)
	case own.Compensates != m.ID && !own.Recovered:
		return c.giveUp(v, m, "intent %s has the idempotency key that was kept for the undo of %s", own.ID, named(m))
	case own.State.Final():
		return c.giveUp(v, m, "intent %s, which was to undo %s, is %s", own.ID, named(m), own.State)
	default:
		c.showUndoOpen(m, own.ID, slow(own))
		if own.Executor == nil { // a restore has forgotten that the batch asked
			return RunUndo
		}
	}
	return NoWork
}

// undoneBy knows the batch's own undo by its id, even where a restore has forgotten all else about it.
func undoneBy(m, own *intent.Intent) string {
	if own != nil && own.State == intent.Succeeded && (own.Compensates == m.ID || own.Recovered) {
		return own.ID
	}
	return m.UndoneBy()
}

func (c *Change) stepBack() Work {
	b := &c.Batch
	b.ToUndo--
	b.UndoBy = c.now.Add(proposeUndoWithin)
	c.unrecorded = true
	if b.ToUndo > 0 {
		c.show(Undoing, false)
		return LookAgain
	}
	c.show(Undone, true)
	return NoWork
}

func (c *Change) showUndoOpen(m *intent.Intent, undo string, resting bool) {
	c.show(Undoing, resting, intent.Because(UndoOpen, "it waits for intent %s, which undoes %s", undo, named(m)))
}

func (c *Change) proposeUndo(v View) Work {
	refused := v.UndoRefused
	switch {
	case refused == nil:
		return RunUndo
	case refused.ForGood || !c.now.Before(c.Batch.UndoBy):
		return c.giveUp(v, v.Current, "the undo of %s could not be proposed (%s)", named(v.Current), refused.Code)
	}
	c.show(Undoing, false, intent.Because(UndoOpen, "the undo of %s cannot be proposed just now (%s); Remit tries again until %s",
		named(v.Current), refused.Code, c.Batch.UndoBy.UTC().Format(time.RFC3339)))
	return NoWork
}

// giveUp ends a batch that cannot be undone, and tells a person what still stands.
func (c *Change) giveUp(v View, cause *intent.Intent, format string, args ...any) Work {
	if v.Census == nil {
		return TakeCensus
	}
	standing := strings.Join(v.Census.firstStanding, ", ")
	if more := v.Census.standing - len(v.Census.firstStanding); more > 0 {
		standing += fmt.Sprintf(", and %d more", more)
	}
	obstacle := fmt.Sprintf(format, args...)
	why := intent.Because(UndoFailed, "%s; nothing more is undone, and these still stand: %s", obstacle, standing)
	c.show(Partial, true, why)
	message := why.Message
	if c.Batch.Teams != nil {
		// The break goes to the people and hooks of one member's team, so it names no other member.
		message = obstacle + "; nothing more is undone, and the batch shows what still stands"
	}
	c.openBreak(BreakLeftStanding, cause, fmt.Sprintf("batch %s is PARTIAL: %s", c.Batch.ID, message))
	return NoWork
}
