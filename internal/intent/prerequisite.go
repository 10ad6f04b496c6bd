package intent

import (
	"slices"

	"github.com/remit/remit/receipts"
)

// Prerequisite is an effect that must stand before an intent may be sent, and what was found of it.
type Prerequisite struct {
	Name, Action string
	// Key is the hash of the business key that names the effect.
	Key string
	// Holder is nil if no intent holds that key. Its Undo has been judged by business keys too.
	Holder *Intent
	// UndoUnknowable says that the params or the result from which its undo's key follows are not there.
	UndoUnknowable bool
	// Releasing is what its undo would be, if that releases the keys.
	Releasing []ExpectedUndo
	// UndoingBatch is the holder's batch, if that is undoing its members.
	UndoingBatch string
}

// Unmet says why the prerequisite does not hold for an intent, or returns nil. undo is the action that undoes the holder.
func (p Prerequisite) Unmet(in *Intent, undo string) *Reason {
	because := func(format string, args ...any) *Reason {
		why := Because(PrerequisiteUnmet, format, args...)
		why.Message = "it requires " + p.Name + ", and " + why.Message
		return &why
	}
	holdsKey := func(u ExpectedUndo) bool { return slices.Contains(in.BusinessKeys, u.Key) }
	switch h, first := p.Holder, in.RestsOn[p.Key]; {
	case h == nil:
		return because("no %s of the same thing has succeeded; do that first, and then propose this again under a new key", p.Action)
	case first != "" && first != h.ID:
		return because("intent %s, on which this was decided, has given way to intent %s; propose this again under a new key", first, h.ID)
	case h.State != Succeeded:
		return because("intent %s (%s) is still %s; once that has SUCCEEDED, propose this again under a new key", h.ID, p.Action, h.State)
	case h.Undo != nil && h.Undo.By == in.ID:
		return nil // an undo may require what it undoes, and is not stopped by its own earlier attempt
	case h.UndoneBy() != "":
		return because("intent %s (%s) has been undone by intent %s", h.ID, p.Action, h.Undo.By)
	case h.Undo != nil && h.Undo.Outcome == UndoUnclear:
		return because("intent %s may have undone intent %s (%s), or a part of it", h.Undo.By, h.ID, p.Action)
	case p.UndoingBatch != "" && in.Compensates == "" && in.Action != undo:
		return because("batch %s has begun to undo intent %s (%s)", p.UndoingBatch, h.ID, p.Action)
	case h.Undo != nil:
		return because("intent %s has begun to undo intent %s (%s)", h.Undo.By, h.ID, p.Action)
	case p.UndoUnknowable:
		return because("Remit lacks the params or the result of intent %s (%s), so it cannot tell whether that has been undone", h.ID, p.Action)
	case in.Action == undo && p.Releasing != nil && !slices.ContainsFunc(p.Releasing, holdsKey):
		return because("this would not undo intent %s (%s), but another, which may have been undone already", h.ID, p.Action)
	}
	return nil
}

// restOn keeps an approval or a decision from passing to a later holder of the same business key.
func (c *Change) restOn(met map[string]receipts.Prerequisite) {
	if len(met) == 0 {
		return
	}
	c.Intent.RestsOn = map[string]string{}
	for _, p := range met {
		c.Intent.RestsOn[p.Key] = p.Intent
	}
}

// Met is what a policy and a receipt are told of a prerequisite that holds.
func (p Prerequisite) Met() receipts.Prerequisite {
	return receipts.Prerequisite{Intent: p.Holder.ID, Key: p.Key, Amount: p.Holder.Amount, Unit: p.Holder.Unit}
}

// Reliance is what a decision has read from other rows. An attempt commits only if they are still as they were read.
// The first reading of a row counts, since a part of the decision rests on it whatever a later one shows.
type Reliance struct {
	// Versions are those of intents and batches, by id.
	Versions map[string]int64
	// Holders gives the holder of each business key, which is empty if it has none.
	Holders map[string]string
}

// OnVersion adds an intent or a batch.
func (r *Reliance) OnVersion(id string, version int64) {
	if r.Versions == nil {
		r.Versions = map[string]int64{}
	}
	if _, read := r.Versions[id]; !read {
		r.Versions[id] = version
	}
}

// OnHolder adds a business key.
func (r *Reliance) OnHolder(key, holder string) {
	if r.Holders == nil {
		r.Holders = map[string]string{}
	}
	if _, read := r.Holders[key]; !read {
		r.Holders[key] = holder
	}
}
