package intent

import (
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/receipts"
)

// Undo is an intent that has undone a SUCCEEDED one, or may have.
type Undo struct {
	By      string
	BegunAt time.Time
	Outcome UndoOutcome
}

// UndoOutcome says what is known of an undo.
type UndoOutcome string

// The outcomes. An undo that ends without effect is forgotten.
const (
	UndoOpen UndoOutcome = "open"
	UndoDone UndoOutcome = "done"
	// UndoUnclear has SUCCEEDED, but may have undone only a part, or another effect, or come before this one.
	UndoUnclear UndoOutcome = "unclear"
)

// CompensateKey is the idempotency key of an intent's undo, if its proposer gives none.
func CompensateKey(original string) string { return "compensate:" + original }

// UndoneBy is the id of the intent that is known to have undone this one, or empty.
func (in *Intent) UndoneBy() string {
	if in.Undo == nil || in.Undo.Outcome != UndoDone {
		return ""
	}
	return in.Undo.By
}

// HeldKeys are the business keys that no other intent can take, as things stand.
func (in *Intent) HeldKeys() []string {
	if !in.State.Holds() {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(in.BusinessKeys), func(key string) bool { return slices.Contains(in.FreedKeys, key) })
}

// ConcernsOriginal reports whether a change from this state must be shown on the intent that it undoes.
func (c *Change) ConcernsOriginal(from State) bool {
	to := c.Intent.State
	return c.Intent.Compensates != "" && (from.Holds() != to.Holds() || (to == Succeeded && from != Succeeded))
}

// TellOriginal has an undo's change commit together with one to the intent that it undoes. So whatever
// rests on that intent need only check its row.
func (c *Change) TellOriginal(original Intent) {
	undo := &c.Intent
	along := Begin(original, Rules{}, c.now)
	known := original.Undo
	var outcome string
	switch {
	case original.UndoneBy() != "":
		return
	case undo.State == Succeeded:
		outcome = receipts.OutcomeUndone
		along.Intent.Undo = &Undo{By: undo.ID, BegunAt: c.now, Outcome: UndoDone}
		if known != nil {
			along.Intent.Undo.BegunAt = known.BegunAt
		}
	case undo.State.Holds() && known == nil:
		outcome = receipts.OutcomeUndoBegun
		along.Intent.Undo = &Undo{By: undo.ID, BegunAt: c.now, Outcome: UndoOpen}
	case !undo.State.Holds() && known != nil && known.By == undo.ID:
		outcome = receipts.OutcomeUndoFailed
		along.Intent.Undo = nil
	default:
		return
	}
	along.record(receipts.KindResolution, outcome, "").Receipt.Link = undo.ID
	if undo.State == Succeeded && undo.Releases {
		c.freeKeys()
		along.freeKeys()
	}
	c.Along = along
}

// freeKeys keeps only the key by which an intent is undone once.
func (c *Change) freeKeys() {
	in := &c.Intent
	c.FreeKeys = slices.DeleteFunc(in.HeldKeys(), func(key string) bool { return key == ids.UndoKey(in.Compensates) })
	in.FreedKeys = slices.Concat(in.FreedKeys, c.FreeKeys)
}

// ExpectedUndo is what an intent's undo would be, in hashes.
type ExpectedUndo struct{ Key, Params string }

// KeyHolder is an intent that holds a business key which the undo of another, the original, would hold.
type KeyHolder struct {
	*Intent
	// SameParams says that it is known to have just that undo's params.
	SameParams bool
	// ByBatch and ByDefault say that it has the id which that undo would get from a batch, or from a
	// Compensate with no key by the original's proposer.
	ByBatch, ByDefault bool
}

// FindUndo judges by business keys whether a SUCCEEDED intent has been undone, since a restore forgets
// links and an agent may call the undoing action by itself. It returns nil if no undo has begun.
func (in *Intent) FindUndo(holders []KeyHolder) *Undo {
	found := in.Undo
	for _, holder := range holders {
		other := in.undoThat(holder)
		if other != nil && (found == nil || (other.Outcome == UndoDone && found.Outcome != UndoDone)) {
			found = other
		}
	}
	return found
}

// undoThat says what one holder amounts to. A key can be coarser than the intent, so it may be held for another.
func (in *Intent) undoThat(holder KeyHolder) *Undo {
	linked := holder.Compensates == in.ID || (holder.Recovered && holder.ByBatch)
	overBefore := holder.State == Succeeded && !in.Recovered && holder.EffectAt.Before(in.ProposedAt)
	undo := &Undo{By: holder.ID, BegunAt: holder.ProposedAt, Outcome: UndoUnclear}
	switch {
	case !holder.State.Holds(), !linked && (holder.Compensates != "" || overBefore):
		return nil
	case holder.State != Succeeded:
		undo.Outcome = UndoOpen
	case linked, holder.isUndoOf(in):
		undo.Outcome = UndoDone
	}
	return undo
}

// isUndoOf tells the undo from one of a part, of another effect, or from before the effect.
func (h KeyHolder) isUndoOf(original *Intent) bool {
	if !h.Recovered {
		return h.SameParams && !h.ProposedAt.Before(original.EffectAt)
	}
	// Its params and its time are lost. It is sure to be later only than what had SUCCEEDED in the backup.
	later := !original.Recovered && original.RestoredAt.IsZero()
	sameAmount := h.Unit == original.Unit && authority.SameAmount(h.Amount, original.Amount)
	return sameAmount && (h.ByDefault || (later && h.Amount != nil))
}

// NoteHolderUndone tells a DUPLICATE, on its way to a caller, that what it duplicates no longer stands.
func (in *Intent) NoteHolderUndone(by string) {
	in.HolderUndoneBy = by
	in.Reasons = []Reason{Because(BusinessKeyHeld, "intent %s did this, and intent %s has undone it; nothing was sent for this one, "+
		"because that undo did not release the business key", in.DuplicateOf, by)}
}
