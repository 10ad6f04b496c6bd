// Package reconcile compares a target's records with the intents that should explain them. It is pure.
package reconcile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/money"
)

// The kinds of break that only reconciling finds. It also finds those of package intent.
const (
	Stray       = "stray"
	Missing     = "missing"
	WrongAmount = "wrong_amount"
	// WrongResource is an effect on something other than what authority was asked about.
	WrongResource = "wrong_resource"
)

// Break is one disagreement.
type Break struct {
	Kind   string
	Intent string
	// Record is the id of the record at fault, if there is one.
	Record  string
	Message string
	// Stray is the record itself, if no intent accounts for it.
	Stray *action.Record
}

// Effects groups records by the intent id that they carry, and leaves out those that failed.
func Effects(records []action.Record) map[string][]action.Record {
	effects := map[string][]action.Record{}
	for i, r := range records {
		switch {
		case r.Outcome == intent.OutcomeFailed:
		case effects[r.Intent] == nil:
			effects[r.Intent] = records[i : i+1 : i+1] // nearly all have one, which is not copied
		default:
			effects[r.Intent] = append(effects[r.Intent], r)
		}
	}
	return effects
}

// Unexplained is the break for a record that no intent accounts for. The units are those of the bundle that read it.
func Unexplained(r action.Record, units money.Units) Break {
	return Break{Kind: Stray, Record: r.ID, Stray: &r, Message: fmt.Sprintf("record %s%s has no intent, so someone went around Remit", r.ID, over(r.Amount, r.Unit, units))}
}

// Unrecorded is the break for a SUCCEEDED intent that the target does not show.
func Unrecorded(in *intent.Intent) Break {
	return Break{Kind: Missing, Intent: in.ID, Message: fmt.Sprintf("the intent%s is SUCCEEDED, but the target has no record of it, or only a failed one", over(in.Amount, in.Unit, in.Units))}
}

// AtRest reports whether a list that reflects the target as of asOf must agree with the intent.
// Work in flight is no break.
func AtRest(in *intent.Intent, asOf time.Time) bool {
	return (in.State.Final() || in.State.Waiting()) && in.UpdatedAt.Before(asOf)
}

// Compare finds where the effects that carry an intent's id disagree with it. The units are those of the
// bundle that read the effects; the intent has its own.
func Compare(in *intent.Intent, effects []action.Record, units money.Units) []Break {
	var breaks []Break
	add := func(kind string, r action.Record, format string, args ...any) {
		breaks = append(breaks, Break{Kind: kind, Intent: in.ID, Record: r.ID, Message: fmt.Sprintf(format, args...)})
	}
	// In a fixed order, so that the same record is the double however the list is sorted.
	effects = slices.SortedFunc(slices.Values(effects), func(a, b action.Record) int { return strings.Compare(a.ID, b.ID) })
	for i, r := range effects {
		// A record that names no unit is compared as if it had the intent's.
		recorded := over(r.Amount, cmp.Or(r.Unit, in.Unit), units)
		switch {
		case in.State != intent.Succeeded:
			add(intent.BreakContradiction, r, "the intent is %s, but the target has record %s%s for it", in.State, r.ID, recorded)
			continue
		case i > 0:
			add(intent.BreakDouble, r, "records %s and %s both carry the intent's id", effects[0].ID, r.ID)
		}
		if r.Amount != nil && (in.Amount == nil || *r.Amount != *in.Amount || (r.Unit != "" && r.Unit != in.Unit)) {
			add(WrongAmount, r, "record %s is%s, but the intent is%s", r.ID, recorded, over(in.Amount, in.Unit, in.Units))
		}
		if r.Resources != nil && !slices.Equal(r.Resources, in.Resources) {
			add(WrongResource, r, "record %s is on %q, but the intent is on %q", r.ID, r.Resources, in.Resources)
		}
	}
	return breaks
}

func over(amount *int64, unit string, units money.Units) string {
	if amount == nil {
		return ""
	}
	return " for " + units.Format(*amount, unit)
}
