package run

import (
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/internal/authority"
)

// The ways in which a result can have gone without something.
const (
	SlotsSkipped   authority.Code = "SLOTS_SKIPPED"
	InputMissing   authority.Code = "INPUT_MISSING"
	EffectOutdated authority.Code = "EFFECT_OUTDATED"
	// MoreGaps ends a list that was too long, and counts the rest.
	MoreGaps authority.Code = "MORE_GAPS"
)

// A result lists at most maxGaps, and each names at most maxGapSlots.
const (
	maxGaps     = 20
	maxGapSlots = 5
)

// loss is one thing that befell a task, or some of its slots.
type loss struct {
	code       authority.Code
	task, what string
}

// losses groups what a result went without, so that a thousand skipped slots make one line.
type losses struct {
	order []loss
	slots map[loss][]string
	noted map[lostSlot]bool
}

type lostSlot struct {
	loss
	slot string
}

func newLosses() *losses { return &losses{slots: map[loss][]string{}, noted: map[lostSlot]bool{}} }

func (l *losses) add(code authority.Code, place Place, what string) {
	key := loss{code, place.Task, what}
	if l.noted[lostSlot{key, place.Slot}] {
		return
	}
	l.noted[lostSlot{key, place.Slot}] = true
	if l.slots[key] == nil {
		l.order = append(l.order, key)
	}
	l.slots[key] = append(l.slots[key], place.Slot)
}

func (l *losses) addSkips(skips []Skip) {
	for _, skip := range skips {
		l.add(SlotsSkipped, skip.Place, "asked for, and skipped at the limit on "+skip.Reason)
	}
}

// gapsOf says what a result went without, anywhere in what it is built on. It is nil if there is nothing.
func (r *Run) gapsOf(result *Message) []authority.Reason {
	lost := newLosses()
	lost.addBehind(r, result)
	return lost.reasons()
}

func (l *losses) addBehind(r *Run, results ...*Message) {
	var suspect []string
	for _, m := range results {
		// Release 1 did not mark what went without a skipped slot.
		if m.Incomplete || r.Rules == Release1 {
			suspect = append(suspect, m.Handle)
		}
	}
	bases := map[*Gathering]bool{}
	sendings := map[*Sending]bool{}
	for m := range r.walk(suspect, map[string]bool{}, inputsOnly) {
		if g := r.gatherings[m.Basis]; g != nil && !bases[g] {
			bases[g] = true
			l.addSkips(g.Skipped)
			for _, gap := range g.Missing {
				l.add(InputMissing, gap.Place, "missing ("+spell(gap.Why)+")")
			}
		}
		sending := r.sendingOf(m)
		if m.Role == RoleSlot && r.Rules == Release1 && !sendings[sending] {
			// Its Gathers name only the last of several levels of slots.
			sendings[sending] = true
			l.addSkips(sending.Skipped)
		}
		if sending.Outdated {
			l.add(EffectOutdated, m.From, "perhaps proposed without its present inputs")
		}
	}
}

func (l *losses) reasons() []authority.Reason {
	var reasons []authority.Reason
	for _, key := range l.order[:min(len(l.order), maxGaps)] {
		reasons = append(reasons, authority.Reason{Code: key.code, Message: key.describe(l.slots[key])})
	}
	if more := len(l.order) - maxGaps; more > 0 {
		reasons = append(reasons, authority.Reason{Code: MoreGaps, Message: fmt.Sprintf("there are more gaps than these: %d", more)})
	}
	return reasons
}

func (l loss) describe(slots []string) string {
	if len(slots) == 1 {
		return fmt.Sprintf("%s was %s", Place{l.task, slots[0]}, l.what)
	}
	named := slices.Clone(slots[:min(len(slots), maxGapSlots)])
	if len(slots) > maxGapSlots {
		named = append(named, "...")
	}
	return fmt.Sprintf("%d slots of %s (%s) were %s", len(slots), l.task, strings.Join(named, ", "), l.what)
}

func spell(state TaskState) string { return strings.ReplaceAll(string(state), "_", " ") }
