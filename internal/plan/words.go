package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/authority"
)

// Lines puts a report in words, as an operator and an approver read it.
func (r Report) Lines() []string {
	lines := slices.Clone(r.Edits)
	for _, change := range r.Rights {
		lines = append(lines, change.String())
	}
	if r.Omitted > 0 {
		lines = append(lines, fmt.Sprintf("%d more changes are not shown; `remit bundle diff` has them all", r.Omitted))
	}
	lines = append(lines, Outcomes(r.Since, r.Coverage, r.Totals)...)
	if r.Open > 0 {
		lines = append(lines, "applying it now would affect "+counted(r.Open, "open intent"))
	}
	return lines
}

// Outcomes says how much was replayed, and what would change.
func Outcomes(since time.Time, coverage Coverage, totals Totals) []string {
	lines := []string{"replayed " + counted(coverage.Replayed, "decision")}
	if !since.IsZero() {
		lines[0] += " since " + since.UTC().Format(time.RFC3339)
	}
	for _, gap := range slices.Sorted(maps.Keys(coverage.Skipped)) {
		lines = append(lines, fmt.Sprintf("could not replay %s: %s", counted(coverage.Skipped[gap], "decision"), gap))
	}
	for _, total := range totals {
		lines = append(lines, total.String())
	}
	if slices.ContainsFunc(totals, func(t Total) bool { return t.AsActive }) {
		lines = append(lines, "the candidate derives other amounts for some intents; they are withheld, and the totals have the active bundle's")
	}
	if len(totals) == 0 {
		lines = append(lines, "no outcome changes")
	}
	return lines
}

var effectWords = map[Effect]string{
	Blocked: "newly blocked", Released: "newly released", MoreApproval: "needing more approval", LessApproval: "needing less approval",
}

func (t Total) String() string {
	text := effectWords[t.Effect] + ": " + counted(t.Intents, "intent")
	if t.Unit == "" {
		return text + ", with no money at stake"
	}
	return text + ", " + t.Units.Format(t.Amount, t.Unit)
}

func (c RightChange) String() string {
	rights := make([]string, len(c.Rights))
	for i, right := range c.Rights {
		rights[i] = string(right)
	}
	list := strings.Join(rights, ", ")
	switch {
	case len(c.Before) == 0 && slices.Contains(c.Rights, authority.Plan):
		return fmt.Sprintf("%s gains %s by grant %s (%s); plan shows how any candidate would decide past intents, and applies nothing", c.Principal, list, c.Grant, c.After)
	case len(c.Before) == 0:
		return fmt.Sprintf("%s gains %s by grant %s (%s)", c.Principal, list, c.Grant, c.After)
	case len(c.After) == 0:
		return fmt.Sprintf("%s loses %s by grant %s (%s)", c.Principal, list, c.Grant, c.Before)
	}
	return fmt.Sprintf("%s keeps %s by grant %s, with (%s) in place of (%s)", c.Principal, list, c.Grant, only(c.After, c.Before), only(c.Before, c.After))
}

// only keeps the terms that the other side lacks.
func only(terms, other Terms) string {
	own := slices.DeleteFunc(slices.Clone(terms), func(term string) bool { return slices.Contains(other, term) })
	if len(own) == 0 {
		return "no such limit"
	}
	return own.String()
}

func counted(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
