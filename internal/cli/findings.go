package cli

import (
	"fmt"
	"time"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/receipts"
)

// verified says what was proved, and then just as plainly what was not.
func (p *printer) verified(f audit.Findings, check audit.Check) {
	p.linef("Verified %s of %s.", counted(f.Receipts, "receipt"), f.Checkpoint.Origin)
	proved, unproved := completeness(f)
	proved = append(proved, fmt.Sprintf("Each attempt had an allowing decision, live grants and the approvals that it asked for (%s, %s, %s; %d still open).",
		counted(f.Intents, "intent"), counted(f.Attempts, "attempt"), counted(f.Approvals, "approval"), f.Open))
	switch kept := check.Kept; {
	case kept == nil:
		unproved = append(unproved, "That the holder of the key has not rewritten the log or left off its end. Keep a checkpoint, and give it with --checkpoint.")
	case kept.Origin != f.Checkpoint.Origin:
		proved = append(proved, fmt.Sprintf("The log has been restored since your checkpoint of %s, and still begins with its %s.", kept.Origin, counted(kept.Size, "receipt")))
	default:
		proved = append(proved, fmt.Sprintf("The log begins with the %s of your checkpoint.", counted(kept.Size, "receipt")))
	}
	if check.Decisions {
		proved = append(proved, fmt.Sprintf("The policy gives the same answer again for %s.", counted(f.Replayed, "decision")))
	} else {
		unproved = append(unproved, "That the policy decided as the receipts say. Add --decisions.")
	}
	if f.NotReplayed > 0 {
		unproved = append(unproved, fmt.Sprintf("That the policy gave %s whose input has been erased.", counted(f.NotReplayed, "decision")))
	}
	if f.Erased > 0 {
		proved = append(proved, fmt.Sprintf("A receipt records the erasure of each detail that is gone (%d).", f.Erased))
	}
	if f.Recovered > 0 {
		unproved = append(unproved, fmt.Sprintf("The authority for %s recovered after a restore, which lost the receipts of the attempt.", counted(f.Recovered, "intent")))
	}
	p.points("Proved:", proved)
	p.points("Not proved:", append(unproved, exceptions(f)...))
}

func exceptions(f audit.Findings) (unproved []string) {
	for _, r := range f.Restores {
		text := fmt.Sprintf("What happened from %s until the restore of %s, which may have lost receipts.", second(r.Since), second(r.At))
		if !r.Finished {
			text += " The export does not show it finished."
		} else if len(r.Unproven) > 0 {
			text += fmt.Sprintf(" Nobody looked for forgotten effects of %q.", r.Unproven)
		}
		unproved = append(unproved, text)
	}
	for _, c := range f.ByOwner {
		unproved = append(unproved, fmt.Sprintf("That anyone approved %s %q at %s. The owner of the database did it while changes needed approval.", c.Outcome, c.Subject, second(c.At)))
	}
	if f.UncheckedChanges > 0 {
		unproved = append(unproved, fmt.Sprintf("The approvals for %s to the bundle or to tokens, which are not in this part of the log.", counted(f.UncheckedChanges, "change")))
	}
	if f.AfterLapse > 0 {
		unproved = append(unproved, fmt.Sprintf("That rules by group would have allowed %s, which came after claimed groups had lapsed. Release 1 decided without those groups.", counted(f.AfterLapse, "attempt")))
	}
	if f.Evidenced > 0 {
		unproved = append(unproved, fmt.Sprintf("The evidence of %s. It is not checked against the cited runs, nor that the export holds them.", counted(f.Evidenced, "intent")))
	}
	return unproved
}

func completeness(f audit.Findings) (proved, unproved []string) {
	times := ""
	if f.From < f.To {
		times = fmt.Sprintf(", from %s to %s", second(f.Earliest), second(f.Latest))
	}
	if f.Complete {
		return []string{fmt.Sprintf("This is the whole log under its signed checkpoint%s: no receipt is missing, altered or out of order.", times)}, nil
	}
	proved = []string{fmt.Sprintf("Each receipt is in the signed log of %d, unaltered, and each chain is whole as far as it goes.", f.Checkpoint.Size)}
	if f.From < f.To {
		proved = append(proved, fmt.Sprintf("No receipt is missing from position %d to %d%s.", f.From, f.To-1, times))
	}
	return proved, []string{"Completeness: this is a part of the log. The rest may hold other intents of the same period, later receipts of these, " +
		"or a change of authority after the last that is shown. Export the whole log to rule that out."}
}

func (p *printer) points(title string, points []string) {
	if len(points) > 0 {
		p.linef("%s", title)
	}
	for _, point := range points {
		p.linef("  - %s", point)
	}
}

type verifiedJSON struct {
	Verified    bool      `json:"verified"`
	Complete    bool      `json:"complete"`
	Origin      string    `json:"origin"`
	Size        int64     `json:"size"`
	Root        string    `json:"root"`
	KeptSize    *int64    `json:"keptSize,omitempty"`
	From        int64     `json:"from"`
	To          int64     `json:"to"`
	Earliest    time.Time `json:"earliest,omitzero"`
	Latest      time.Time `json:"latest,omitzero"`
	Receipts    int64     `json:"receipts"`
	Erased      int64     `json:"erased"`
	Intents     int64     `json:"intents"`
	Open        int64     `json:"open"`
	Recovered   int64     `json:"recovered"`
	Attempts    int64     `json:"attempts"`
	Approvals   int64     `json:"approvals"`
	Replayed    int64     `json:"replayed"`
	NotReplayed int64     `json:"notReplayed"`

	Restores          []audit.Restore     `json:"restores,omitempty"`
	ByOwner           []audit.OwnerChange `json:"byOwner,omitempty"`
	UncheckedChanges  int64               `json:"uncheckedChanges,omitempty"`
	UncheckedEvidence int64               `json:"uncheckedEvidence,omitempty"`
	AfterLapse        int64               `json:"afterLapse,omitempty"`
}

func findingsJSON(f audit.Findings, check audit.Check) verifiedJSON {
	out := verifiedJSON{
		Verified: true, Complete: f.Complete, Origin: f.Checkpoint.Origin, Size: f.Checkpoint.Size, Root: f.Checkpoint.Root.String(),
		From: f.From, To: f.To, Earliest: f.Earliest, Latest: f.Latest, Receipts: f.Receipts, Erased: f.Erased,
		Intents: f.Intents, Open: f.Open, Recovered: f.Recovered, Attempts: f.Attempts, Approvals: f.Approvals,
		Replayed: f.Replayed, NotReplayed: f.NotReplayed,
		Restores: f.Restores, ByOwner: f.ByOwner, UncheckedChanges: f.UncheckedChanges, UncheckedEvidence: f.Evidenced,
		AfterLapse: f.AfterLapse,
	}
	if check.Kept != nil {
		out.KeptSize = &check.Kept.Size
	}
	return out
}

type notVerifiedJSON struct {
	Verified bool   `json:"verified"`
	Line     int64  `json:"line"`
	Position *int64 `json:"position,omitempty"`
	Problem  string `json:"problem"`
}

func failureJSON(f *receipts.Failure) notVerifiedJSON {
	out := notVerifiedJSON{Line: f.Line, Problem: f.Err.Error()}
	if f.Position >= 0 {
		out.Position = &f.Position
	}
	return out
}
