package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/remit/remit/internal/money"
)

// unitEdits words each unit whose decimal places change. Nothing that is counted in it is converted, so an
// example shows what becomes of the same count.
func unitEdits(active, candidate money.Units) (lines []string) {
	const example = 100_000
	names := slices.AppendSeq(slices.Collect(maps.Keys(active)), maps.Keys(candidate))
	slices.Sort(names)
	for _, unit := range slices.Compact(names) {
		before := describePlaces(active, unit)
		after := describePlaces(candidate, unit)
		if before != after {
			lines = append(lines, fmt.Sprintf("unit %s has %s, in place of %s: a limit or a spent total of %d means %s, in place of %s",
				unit, after, before, example, candidate.Format(example, unit), active.Format(example, unit)))
		}
	}
	return lines
}

func describePlaces(units money.Units, unit string) string {
	places, known := units.Decimals(unit)
	if !known {
		return "no declared decimal places"
	}
	return counted(int64(places), "decimal place")
}
