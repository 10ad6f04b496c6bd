package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/receipts"
)

// claims are what a verification has shown, and what it has not.
type claims struct{ proved, unproved []string }

func (c *claims) provef(format string, args ...any) {
	c.proved = append(c.proved, fmt.Sprintf(format, args...))
}

func (c *claims) doubtf(format string, args ...any) {
	c.unproved = append(c.unproved, fmt.Sprintf(format, args...))
}

// verified says what was proved, and then just as plainly what was not.
func (p *printer) verified(f audit.Findings, check audit.Check) {
	var c claims
	c.completeness(f)
	c.authority(f)
	c.batches(f)
	c.anchors(f, check)
	c.decisions(f, check)
	c.details(f)
	if len(f.Acknowledged) == 0 {
		p.linef("Verified %s of %s.", counted(f.Receipts, "receipt"), f.Checkpoint.Origin)
		p.points("Proved:", c.proved)
	} else {
		p.linef("Verified %s of %s, EXCEPT for %s.", counted(f.Receipts, "receipt"), f.Checkpoint.Origin, counted(len(f.Acknowledged), "acknowledged fault"))
		p.acknowledged(f.Acknowledged)
		p.points("Proved, apart from those:", c.proved)
	}
	p.points("Not proved:", append(c.unproved, exceptions(f)...))
}

func (c *claims) completeness(f audit.Findings) {
	times := ""
	if f.From < f.To {
		times = fmt.Sprintf(", from %s to %s", second(f.Earliest), second(f.Latest))
	}
	if f.Lost > 0 {
		c.provef("Each receipt that is there is in the signed log of %d, unaltered.", f.Checkpoint.Size)
		c.doubtf("Completeness: it has lost %s, which may have recorded anything.", counted(f.Lost, "receipt"))
		return
	}
	if f.Complete {
		c.provef("This is the whole log under its signed checkpoint%s: no receipt is missing, altered or out of order.", times)
		return
	}
	c.provef("Each receipt is in the signed log of %d, unaltered, and each chain is whole as far as it goes.", f.Checkpoint.Size)
	if f.From < f.To {
		c.provef("No receipt is missing from position %d to %d%s.", f.From, f.To-1, times)
	}
	if f.Period != nil {
		c.provef("It holds every receipt that the log has so far of %s: the signed log itself says where they lie.", periodText(f))
		c.doubtf("Anything outside that period, such as an earlier use of a business key or a budget, or how an open intent went on. Export the whole log to rule that out.")
		return
	}
	c.doubtf("Completeness: this is a part of the log. The rest may hold other intents of the same period, later receipts of these, " +
		"or a change of authority after the last that is shown. Export the whole log to rule that out.")
}

func periodText(f audit.Findings) string {
	return "the period" + optional(second(f.Period.Since), " from %s") + " until " + cmp.Or(second(f.Period.Until), "the export")
}

func (c *claims) batches(f audit.Findings) {
	switch {
	case f.Batches == 1:
		c.provef("The order and the outcome of 1 batch agree with its members' receipts.")
	case f.Batches > 1:
		c.provef("The order and the outcome of %d batches agree with their members' receipts.", f.Batches)
	}
}

func (c *claims) authority(f audit.Findings) {
	counts := fmt.Sprintf("(%s, %s, %s; %d still open)", counted(f.Intents, "intent"), counted(f.Attempts, "attempt"), counted(f.Approvals, "approval"), f.Open)
	if slices.Contains(f.Withheld, receipts.PartAuthority) {
		c.provef("Each attempt had an allowing decision %s.", counts)
		c.doubtf("Anybody's authority: the authority chain and the bundles are withheld, so grants, tokens, approvers, signatures and budgets were not checked.")
		return
	}
	c.provef("Each attempt had an allowing decision, live grants and the approvals that it asked for %s.", counts)
	if f.Signed > 0 {
		c.provef("The approver's own confirmed passkey signed %s.", counted(f.Signed, "approval"))
	}
	if f.Approvals > f.Signed {
		c.doubtf("That %s came from the approver: no passkey signed, so that is the server's word.", counted(f.Approvals-f.Signed, "approval"))
	}
	c.books(f)
	if f.Evidence > 0 {
		c.provef("The evidence of %s holds, judged again against its run.", counted(f.Evidence, "attempt"))
	}
	if f.UncheckedEvidence > 0 {
		c.doubtf("The evidence of %s, whose run or params are erased or not in this export.", counted(f.UncheckedEvidence, "attempt"))
	}
}

func (c *claims) books(f audit.Findings) {
	recorded := f.Attempts - f.Unrecorded
	switch {
	case recorded == 0:
	case f.Complete && f.Lost == 0:
		c.provef("No revoked token was used, no budget overspent and no business key taken twice (%s).", counted(recorded, "attempt"))
	default:
		c.provef("No revoked token was used (%s).", counted(recorded, "attempt"))
		c.doubtf("Budgets and business keys: they hold among these intents, but the rest of the log counts too.")
	}
	if f.Unrecorded > 0 {
		c.doubtf("The tokens, budgets and business keys of %s from release 1, which did not record them.", counted(f.Unrecorded, "attempt"))
	}
}

// anchors are what ties the log to something that its operator does not control.
func (c *claims) anchors(f audit.Findings, check audit.Check) {
	for _, kept := range check.Kept {
		if kept.Origin != f.Checkpoint.Origin {
			c.provef("The log has been restored since your checkpoint of %s, and still begins with its %s.", kept.Origin, counted(kept.Size, "receipt"))
		} else {
			c.provef("The log begins with the %s of your checkpoint.", counted(kept.Size, "receipt"))
		}
	}
	for i, witness := range check.Witnesses {
		c.provef("The witness %s cosigned this checkpoint at %s, so it has cosigned no fork of %s.", witness.Name(), second(f.Cosigned[i]), f.Checkpoint.Origin)
	}
	if check.Kept == nil && check.Witnesses == nil {
		c.doubtf("That the holder of the key has not rewritten the log or left off its end. Keep a checkpoint and give it with --checkpoint, or use --witness.")
	}
}

func (c *claims) decisions(f audit.Findings, check audit.Check) {
	if check.Decisions {
		c.provef("The policy gives the same answer again for %s.", counted(f.Replayed, "decision"))
	} else {
		c.doubtf("That the policy decided as the receipts say. Add --decisions.")
	}
	if f.NotReplayed > 0 {
		c.doubtf("That the policy gave %s whose input has been erased or is withheld.", counted(f.NotReplayed, "decision"))
	}
}

func (c *claims) details(f audit.Findings) {
	if f.Erased > 0 {
		c.provef("A receipt records the erasure of each detail that is gone (%d).", f.Erased)
	}
	if slices.Contains(f.Withheld, receipts.PartDetails) {
		c.doubtf("What was asked for, sent or answered: all details are withheld, and only their hashes are here.")
	} else if slices.Contains(f.Withheld, receipts.PartNotes) && !slices.Contains(f.Withheld, receipts.PartAuthority) {
		c.doubtf("What the notes on the authority chain say: they are withheld, and only their hashes are here.")
	}
	if f.Recovered > 0 {
		c.doubtf("The authority for %s recovered after a restore, which lost the receipts of the attempt.", counted(f.Recovered, "intent"))
	}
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
		unproved = append(unproved, fmt.Sprintf("The approvals for %s to the bundle, tokens or passkeys, which are not in this part of the log.", counted(f.UncheckedChanges, "change")))
	}
	if f.AfterLapse > 0 {
		unproved = append(unproved, fmt.Sprintf("That rules by group would have allowed %s, which came after claimed groups had lapsed. Release 1 decided without those groups.", counted(f.AfterLapse, "attempt")))
	}
	if f.Unmatched != nil && f.Complete {
		unproved = append(unproved, fmt.Sprintf("Why the positions %s are acknowledged: this export has no such fault. Keep it, since a later one could lose those receipts and still verify.", commas(f.Unmatched)))
	}
	for _, at := range f.Adopted {
		unproved = append(unproved, fmt.Sprintf("That the tables were sound before %s, when they were adopted from release 1 as they stood.", second(at)))
	}
	for _, at := range f.Tampered {
		unproved = append(unproved, fmt.Sprintf("That the tables were sound: at %s the server found that they had been tampered with, and opened a break.", second(at)))
	}
	return unproved
}

// faults lists all that is wrong. The command's error repeats the first.
func (p *printer) faults(f audit.Faults) {
	if len(f.Found) > 1 {
		p.linef("%s:", counted(int64(len(f.Found))+f.Unlisted, "finding"))
		for _, fault := range f.Found {
			p.linef("  - %v", fault)
		}
	}
	if f.Unlisted > 0 {
		p.linef("  - and %d more, which are too many to list", f.Unlisted)
	}
	if f.Stopped && len(f.Found) > 1 {
		p.linef("The last of those kept the rest of the file from being read.")
	}
	p.acknowledged(f.Acknowledged)
}

func (p *printer) acknowledged(faults []audit.Acknowledged) {
	lines := make([]string, len(faults))
	for i, a := range faults {
		lines[i] = fmt.Sprintf("%v. %s acknowledged it at %s, in receipt %d%s", a.Fault, a.By, second(a.At), a.Position, optional(a.Note, ": %q"))
	}
	p.points("Acknowledged faults:", lines)
}

func (p *printer) points(title string, points []string) {
	if len(points) > 0 {
		p.linef("%s", title)
	}
	for _, point := range points {
		p.linef("  - %s", point)
	}
}
