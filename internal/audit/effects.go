package audit

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

// effect is what is kept of an intent that has SUCCEEDED. A log has very many, so its parts are hashes.
type effect struct {
	// worth stands for its amount and unit, and undoes for the intent that it compensates.
	worth, undoes uint32
	undoBegun     bool
}

func (b *books) worth(amount *int64, unit string) uint32 {
	if amount == nil {
		return 0
	}
	return b.short(fmt.Sprint(*amount, " ", unit))
}

func (b *books) short(text string) uint32 { return uint32(b.hash(text)[0]) }

// end keeps what later receipts may ask about an intent that has ended.
func (b *books) end(s *Story) {
	if b != nil && s.State == intent.Succeeded && s.hasKeys {
		b.effects[b.hash(s.ID)[0]] = effect{worth: b.worth(s.Amount, s.Unit), undoes: b.short(s.Compensates)}
	}
}

// followUndo takes in what an intent's chain says of its undo.
func (r *reader) followUndo(e *receipts.Entry) error {
	b := r.books
	if b == nil || !slices.Contains([]string{receipts.OutcomeUndoBegun, receipts.OutcomeUndoFailed, receipts.OutcomeUndone}, e.Outcome) {
		return nil
	}
	id := b.hash(e.Chain)[0]
	if own, kept := b.effects[id]; kept {
		own.undoBegun = e.Outcome != receipts.OutcomeUndoFailed
		b.effects[id] = own
	}
	if e.Returns != nil {
		b.giveBack(e)
	}
	// An undo that release 1 began names no key, and so is not kept.
	undo, kept := b.effects[b.hash(e.Link)[0]]
	if e.Outcome == receipts.OutcomeUndone && r.whole && (kept || r.findings.Unrecorded == 0) && undo.undoes != b.short(e.Chain) {
		return fmt.Errorf("intent %s has not undone it", e.Link)
	}
	return nil
}

// prerequisitesStand holds an attempt to the prerequisites that its bundle declares, and to what became of them.
func (r *reader) prerequisitesStand(s *Story, allowed *receipts.Receipt) error {
	active, err := r.history.bundle()
	if err != nil {
		return err
	}
	var declared []string
	if act := active.Action(s.Action); act != nil {
		declared = slices.Sorted(maps.Keys(act.Spec.Requires))
	}
	if !slices.Equal(declared, slices.Sorted(maps.Keys(allowed.Prerequisites))) {
		return fmt.Errorf("its decision does not name the prerequisites %q", declared)
	}
	for _, name := range declared {
		if err := r.stands(allowed.Prerequisites[name], s); err != nil {
			return fmt.Errorf("it requires %s, and %w", name, err)
		}
	}
	return nil
}

func (r *reader) stands(p receipts.Prerequisite, s *Story) error {
	if p.Promised {
		return errors.New("that was only promised")
	}
	b := r.books
	if b == nil || !r.whole {
		return nil
	}
	id := b.hash(p.Intent)[0]
	key := b.hash(p.Key)
	held, kept := b.effects[id]
	switch {
	case !kept && r.findings.Unrecorded > 0:
		return nil // release 1 recorded no keys
	case !kept || (b.holders[key] != id && !slices.Contains(b.sharers[key], id)):
		return fmt.Errorf("intent %s had not SUCCEEDED under that business key", p.Intent)
	case held.undoBegun && s.Compensates != p.Intent:
		return fmt.Errorf("the undo of intent %s had begun", p.Intent)
	case held.worth != b.worth(p.Amount, p.Unit):
		return fmt.Errorf("intent %s has another amount than the policy was told", p.Intent)
	}
	return nil
}
