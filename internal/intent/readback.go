package intent

import (
	"slices"
	"time"

	"github.com/remit/remit/receipts"
)

// Readback is one look at the target's records, with what was so when it began.
type Readback struct {
	Finding
	// Began is no later than the moment at which the first page was asked for.
	Began time.Time
	// Attempt is the number of the intent's latest attempt at that moment.
	Attempt int
	// Fenced says that the target had by then acknowledged a fence over that attempt.
	Fenced bool
}

// ReadBack applies a readback. The intent may have changed since the readback began.
func (c *Change) ReadBack(rb Readback) {
	in := &c.Intent
	if in.State.Final() {
		c.lateReadback(rb)
		return
	}
	if in.State.Waiting() {
		// It began before another readback showed that a restored intent was never sent.
		if rb.Found == FoundNothing || rb.Found == FoundError || rb.Found == FoundGone {
			return
		}
		c.openBreak(BreakContradiction, "the intent was taken for never sent, but a readback then found a record: %s", rb.Found)
		c.Restore(in.Charges)
	}
	if in.recordsConflict() && rb.Began.Before(in.UpdatedAt) {
		// It may have read the list before the record that conflicts was on it.
		return
	}
	raised := rb.Fenced && rb.Attempt > in.FencedThrough
	if raised {
		in.FencedThrough = rb.Attempt
	}
	closes, basis := c.closeByReadback(rb)
	// Polling that learns nothing new leaves no receipt, so that an outage cannot fill the ledger.
	if rb.Found != in.LastReadback || closes != nil || raised {
		r := c.readbackReceipt(rb)
		r.Closes = closes
		r.RestsOn = string(basis)
	}
	if rb.Attempt == in.LatestAttempt() {
		in.LastReadback = rb.Found
		in.LastReadbackEmpty = rb.Found == FoundNothing
		in.Polls++
	}
	c.applyFinding(rb.Finding)
	c.advance()
}

func (c *Change) readbackReceipt(rb Readback) *receipts.Receipt {
	step := c.record(receipts.KindReadback, string(rb.Found), "")
	step.Receipt.Attempt = rb.Attempt
	step.Notes.Message = rb.Message
	step.Notes.Record = rb.Record
	return &step.Receipt
}

// closeByReadback closes the attempts that an empty readback proves harmless: those that could no longer
// land when it began.
func (c *Change) closeByReadback(rb Readback) (closes []int, basis Basis) {
	in := &c.Intent
	if rb.Found != FoundNothing || in.TargetAccepted {
		return nil, ""
	}
	for i := range in.Attempts {
		a := &in.Attempts[i]
		switch {
		case !a.open() || a.Number > rb.Attempt:
			continue
		case rb.Fenced:
			a.ClosedBy = ByFence
		case c.canSettle(*a) && rb.Began.After(a.Deadline.Add(c.rules.Settle)):
			a.ClosedBy = BySettle
		default:
			continue
		}
		closes = append(closes, a.Number)
		basis = a.ClosedBy
	}
	return closes, basis
}

// canSettle reports whether time alone can close the attempt.
func (c *Change) canSettle(a Attempt) bool {
	return c.rules.Settle > 0 && (!a.ServerError || c.rules.SettleServerErrors)
}

func (c *Change) applyFinding(f Finding) {
	in := &c.Intent
	in.Reasons = slices.DeleteFunc(slices.Clone(in.Reasons), func(r Reason) bool { return r.Code == ReadbackFailed })
	switch f.Found {
	case FoundSucceeded:
		in.TargetAccepted = true
		in.Result = f.Record
		c.move(Succeeded)
	case FoundGone:
		c.applyAbsence()
	case FoundFailed:
		in.TargetAccepted = true
		in.Result = f.Record
		if !c.awaitingReply() {
			c.move(Failed, Because(TargetFailed, "the target's record says that it failed"))
		}
	case FoundProcessing:
		in.Result = f.Record
		c.markAccepted()
	case FoundUnclear:
		in.TargetAccepted = true
		c.noteReadbackFailure(f.Message)
	case FoundDisagrees, FoundSeveral:
		in.TargetAccepted = true
		c.escalate(Because(RecordsConflict, "%s; a person must look at the target", f.Message))
	case FoundError:
		c.noteReadbackFailure(f.Message)
	}
}

// applyAbsence ends a deletion whose thing is gone. Absence does not show who removed it, so it counts
// only if an attempt is on record that may have.
func (c *Change) applyAbsence() {
	in := &c.Intent
	switch {
	case !in.anyOpen() && !in.TargetAccepted:
		// Every attempt has turned out not to act, since this readback began.
	case in.ResumeState != "":
		in.TargetAccepted = true
		c.escalate(Because(CannotFindOut, "the thing is gone, but the restored ledger has no attempt of this intent; a person must find out what removed it"))
	default:
		in.TargetAccepted = true
		c.move(Succeeded, Because(RestsOnAbsence, "the thing is gone; the target does not say whether this call removed it"))
		c.Steps[len(c.Steps)-1].Receipt.RestsOn = "absence"
	}
}

// noteReadbackFailure tells whoever looks at the intent why readback is not getting anywhere.
func (c *Change) noteReadbackFailure(message string) {
	c.Intent.Reasons = append(c.Intent.Reasons, Because(ReadbackFailed, "%s", message))
}

// TargetHasMoved escalates an intent whose target is no longer at the pinned address: another system's
// records say nothing about it.
func (c *Change) TargetHasMoved() {
	if !c.Intent.State.Final() && !c.Intent.State.Waiting() {
		c.Intent.Polls++
		c.escalate(Because(TargetMoved, "the target's address is no longer the one that the call was sent to; a person must look there"))
	}
}

// lateReadback records what a readback learnt after the end, and opens a break if it contradicts it.
func (c *Change) lateReadback(rb Readback) {
	in := &c.Intent
	if rb.Found == in.LastReadback || rb.Found == FoundError || rb.Found == FoundNothing || rb.Found == FoundGone {
		return
	}
	c.readbackReceipt(rb)
	switch {
	case rb.Found == FoundSeveral:
		c.openBreak(BreakDouble, "the intent is %s, and a readback found several matching records", in.State)
	case rb.Found == FoundDisagrees,
		rb.Found == FoundSucceeded && in.State != Succeeded,
		rb.Found == FoundFailed && in.State == Succeeded,
		rb.Found == FoundProcessing && in.State == Failed && !in.failedOnRecord(),
		// A refusal may leave a record too.
		rb.Found == FoundUnclear && in.State == Failed && !in.failedOnRecord() && !in.answered(OutcomeRefused):
		c.openBreak(BreakContradiction, "the intent is %s, but a readback then found a record: %s", in.State, rb.Found)
	}
}
