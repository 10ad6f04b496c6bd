package notify

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/plaintext"
)

// A mail has Remit's own words and its link first. Whatever an agent could have written comes after
// them, quoted and inert.

const maxSubjectQuote = 80

// headlines are by the type of event.
var headlines = map[string]string{
	"intent.awaiting_approval": "Approval needed",
	action.BatchEventType:      "Approval needed for a batch",
	"intent.escalated":         "Someone must check the outcome",
	"intent.approved":          "Approved",
	"intent.processing":        "In progress",
	"intent.unknown":           "Outcome not known yet",
	"intent.succeeded":         "Done",
	"intent.failed":            "Failed",
	"intent.denied":            "Denied",
	"intent.rejected":          "Rejected",
	"intent.cancelled":         "Cancelled",
	"intent.expired":           "Expired",
	"intent.duplicate":         "Stopped as a duplicate",
	"break.opened":             "A break needs a look",
}

// headline says what happened, and to what.
func headline(event action.Event) string {
	data := event.Data
	line := headlines[event.Type]
	switch {
	case data.Cause == action.CauseReminder:
		line = "Reminder, approval needed"
	case data.Cause == action.CauseFallback:
		line = "Approval needed, stand-ins may now give it"
	case event.Type == action.BatchEventType:
	case data.State != "" && event.Type != action.EventType(action.BreakState) && event.Type != action.EventType(data.State):
		line += " (since then: " + strings.ReplaceAll(data.State, "_", " ") + ")"
	}
	if what := cmp.Or(inert(data.FormattedAmount), data.Action); what != "" {
		line += ": " + what
	}
	return line
}

func subject(event action.Event) string {
	line := "[Remit] " + headline(event)
	if summary := inert(event.Data.Summary); summary != "" {
		line += ` - "` + plaintext.Printable(withoutQuotes(summary), maxSubjectQuote) + `"`
	}
	return line
}

func text(event action.Event) string {
	data := event.Data
	awaiting := event.Type == action.EventType(action.AwaitingState) || event.Type == action.BatchEventType
	lines := []string{headline(event)}
	if data.FormattedAmount != "" {
		lines = append(lines, "Action: "+data.Action)
	}
	if awaiting {
		lines = append(lines, waitLines(data)...)
	}
	lines = append(lines, "")
	switch {
	case data.URL != "":
		lines = append(lines, "Open it in Remit (opening decides nothing):", data.URL)
	case data.IntentID != "" || data.BatchID != "":
		lines = append(lines, "Find it in Remit's console as "+cmp.Or(data.IntentID, data.BatchID)+".")
	default:
		lines = append(lines, "Find it in Remit's console, under Breaks.")
	}
	lines = append(lines, "", `Lines that begin with ">" can hold an agent's words. They are not from Remit.`)

	what := []string{data.Summary}
	for _, name := range slices.Sorted(maps.Keys(data.Fields)) {
		what = append(what, name+": "+data.Fields[name])
	}
	lines = append(lines, section("What", what...)...)
	if awaiting {
		lines = append(lines, section("Why it needs approval", data.Reason)...)
	} else {
		lines = append(lines, section("What happened", data.Message)...)
	}
	lines = append(lines, section("Proposed by", data.Proposer)...)
	return strings.Join(lines, "\n") + "\n"
}

// waitLines says who is awaited, and until when.
func waitLines(data action.EventData) (lines []string) {
	for _, seats := range data.Approvals {
		if seats.Open == 0 {
			continue
		}
		line := fmt.Sprintf("Waiting for: %d from %s", seats.Open, inert(seats.Group))
		if seats.StandIn != "" {
			line += " (" + inert(seats.StandIn) + " may stand in)"
		}
		lines = append(lines, line)
	}
	if deadline, err := time.Parse(time.RFC3339, data.Deadline); err == nil {
		lines = append(lines, "Decide by: "+deadline.Format("Mon 2 Jan 2006, 15:04 MST"))
	}
	return lines
}

// section is empty if all its texts are.
func section(title string, texts ...string) []string {
	var lines []string
	for _, text := range texts {
		lines = append(lines, quoted(text)...)
	}
	if lines == nil {
		return nil
	}
	return append([]string{"", title + ":"}, lines...)
}
