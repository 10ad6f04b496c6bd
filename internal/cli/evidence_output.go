package cli

import (
	"fmt"

	"github.com/remit/remit/client"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// evidenceRows shows an approver what each slot says, who said so, how old that is, and what it went without.
func evidenceRows(evidence []*remitv1.Evidence) (rows [][]string) {
	for _, e := range evidence {
		switch {
		case e.GetDormant():
			rows = append(rows, []string{"Evidence", e.GetSlot() + ": not required, because no route had woken it"})
		case e.GetAuthor() == "":
			rows = append(rows, []string{"Evidence", fmt.Sprintf("%s: %q, which was not checked or not accepted", e.GetSlot(), e.GetHandle())})
		default:
			rows = append(rows,
				[]string{"Evidence", fmt.Sprintf("%s: %s", e.GetSlot(), summaryText(e.GetSummary()))},
				[]string{"", fmt.Sprintf("  by %s, on inputs from %s; %s", e.GetAuthor(), stamp(e.GetOldest()), e.GetHandle())})
		}
		for _, gap := range e.GetGaps() {
			rows = append(rows, []string{"", "  INCOMPLETE: " + gap.GetMessage()})
		}
	}
	return rows
}

// incompleteMark follows the summary of an intent in a list, if some of its evidence went without something.
func incompleteMark(in *client.Intent) string {
	for _, e := range in.GetEvidence() {
		if len(e.GetGaps()) > 0 {
			return " (on incomplete evidence)"
		}
	}
	return ""
}
