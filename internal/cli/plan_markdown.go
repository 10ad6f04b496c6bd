package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

const (
	// maxComment is in bytes. It leaves room within GitHub's 65,536 characters for what a workflow adds.
	maxComment = 64_000
	// maxSection bounds each list, so that none crowds out the others. The table gets what they leave.
	maxSection = 10_000
	// maxSpan is how many characters of one text are shown.
	maxSpan = 400
	// cutRoom is kept for the line that says what was cut.
	cutRoom = 120
)

// planMarkdown writes a plan as a comment for a pull request. Whatever comes from the server is in a code
// span, where GitHub makes no link, mention or HTML of it.
func planMarkdown(whole *remitv1.PlanBundleResponse, team string, cut bool) string {
	p := whole.GetPlan()
	// The summary has a line for each edit, then for each right, and then the totals.
	summary := p.GetSummary()
	edits := min(len(p.GetEdits()), len(summary))
	outline := min(edits+len(p.GetRights()), len(summary))
	top := planHeadline(p, team) +
		markdownList("Edits", summary[:edits]) +
		markdownList("Rights", summary[edits:outline]) +
		markdownList("Totals", summary[outline:])
	bottom := markdownList("Warnings", p.GetWarnings())
	if cut {
		bottom = "\nThere are more intents; raise `--limit`, or set it to 0 for all.\n" + bottom
	}
	return top + markdownDifferences(whole.GetDifferences(), maxComment-len(top)-len(bottom)) + bottom
}

func planHeadline(p *remitv1.Plan, team string) string {
	title := "## Remit plan"
	if team != "" {
		title += " for the team " + codeSpan(team)
	}
	if p.GetActive() == p.GetCandidate() {
		return fmt.Sprintf("%s: no change\n\nBundle %s is the active one.\n", title, codeSpan(short(p.GetActive())))
	}
	var intents int64
	for _, total := range p.GetReplay().GetTotals() {
		intents += total.GetIntents()
	}
	verdict := "no right or outcome changes"
	switch code := planExitCode(p); {
	case intents == 1:
		verdict = "1 intent would be decided otherwise"
	case intents > 1:
		verdict = fmt.Sprintf("%d intents would be decided otherwise", intents)
	case code == exitChanges:
		verdict = "there are changes to review"
	case code == exitGaps:
		verdict = "some decisions could not be replayed"
	}
	return fmt.Sprintf("%s: %s\n\nBundle %s in place of %s. To apply it only in place of that one, give `remit apply` %s.\n",
		title, verdict, codeSpan(short(p.GetCandidate())), codeSpan(short(p.GetActive())), codeSpan("--if-active "+p.GetActive()))
}

func markdownList(title string, lines []string) string {
	return markdownSection("\n### "+title+"\n\n", lines, maxSection, func(line string) string { return "- " + codeSpan(line) + "\n" })
}

// markdownDifferences puts the open intents first, since applying the candidate would affect those.
func markdownDifferences(differences []*remitv1.Difference, room int) string {
	const head = "\n### Differences\n\n| Intent | Proposed | Action | State | Active | Candidate | Why |\n| --- | --- | --- | --- | --- | --- | --- |\n"
	past := pastDifferences(differences)
	return markdownSection(head, slices.Concat(differences[past:], differences[:past]), room, func(d *remitv1.Difference) string {
		cells := differenceRow(d)
		for i, cell := range cells {
			cells[i] = tableCell(cell)
		}
		if d.GetOpen() {
			cells[0] += " (open)"
		}
		return "| " + strings.Join(cells, " | ") + " |\n"
	})
}

// markdownSection writes as many items as fit into room, and says how many did not.
func markdownSection[T any](head string, items []T, room int, write func(T) string) string {
	if len(items) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString(head)
	for i, item := range items {
		line := write(item)
		if text.Len()+len(line) > room-cutRoom {
			fmt.Fprintf(&text, "\n%d more did not fit into this comment; `remit plan` without `--markdown` has them.\n", len(items)-i)
			break
		}
		text.WriteString(line)
	}
	return text.String()
}

// codeSpan keeps a text on one line, between more backticks than it has in a row.
func codeSpan(text string) string {
	text = plain(text)
	if runes := []rune(text); len(runes) > maxSpan {
		text = string(runes[:maxSpan]) + "… (cut short)"
	}
	if strings.TrimSpace(text) == "" {
		return ""
	}
	fence := "`"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	if fence != "`" {
		text = " " + text + " "
	}
	return fence + text + fence
}

var pipeAfterBackslashes = regexp.MustCompile(`(\\*)\|`)

// tableCell escapes pipes, which end a cell even within a code span. It doubles the backslashes before
// one, so that none can cancel the escape.
func tableCell(text string) string {
	return pipeAfterBackslashes.ReplaceAllString(codeSpan(text), `$1$1\|`)
}
