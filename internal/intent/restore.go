package intent

import (
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/receipts"
)

// Restore marks an open intent after the ledger has gone back in time. One open attempt stands for
// all that the ledger may have forgotten, and is numbered above any of them.
//
// An intent that had reserved nothing takes the charges and its business keys now.
func (c *Change) Restore(charges []authority.Charge) {
	in := &c.Intent
	if in.State.Final() {
		return
	}
	if in.State.Waiting() {
		in.ResumeState = in.State
		in.Charges = charges
		c.Reserve = true
		c.ShareKeys = true
	}
	if in.NoRetryReasons == nil {
		// It may have been reported as FAILED, and another intent may have done its work since.
		in.NoRetryReasons = []Reason{Because(NotActed, "no attempt took effect, and the ledger was restored, so none will follow; it can be proposed under a new key")}
	}
	// Release 1 numbered the attempts after a restore from the last on record.
	number := max(c.highestNumber(), c.nextNumber()+c.rules.Attempts-1)
	forgotten := Attempt{Number: number, Deadline: c.now.Add(c.rules.Timeout), Outcome: OutcomeUnknown}
	in.Attempts = append(in.Attempts, forgotten)
	in.RestoredAt = c.now
	in.HoldReason = nil
	in.RetryAt = time.Time{}
	in.resetReadback()
	c.record(receipts.KindResolution, "restored", "").Receipt.Attempt = forgotten.Number
	c.forceState(Unknown, notKnown("the ledger was restored from an earlier state"))
	c.advance()
}

// resume puts back an intent that turns out never to have been sent. It needs its approvals as before,
// and a new Execute, since a cancellation may have been forgotten too.
func (c *Change) resume() {
	in := &c.Intent
	state := in.ResumeState
	in.ResumeState = ""
	in.Executor = nil
	in.HasTurn = false
	in.Attempts = nil
	in.NoRetryReasons = nil
	in.resetReadback()
	c.Release = true
	c.record(receipts.KindResolution, "never_sent", "")
	c.forceState(state, Because(NeverSent, "the ledger was restored, and the target shows that this was never sent; it waits for a new Execute"))
}

// forceState is a move outside the state table, which only a restore makes.
func (c *Change) forceState(to State, why Reason) {
	if c.Intent.State != to {
		c.Steps[len(c.Steps)-1].Receipt.State = string(to)
	}
	c.Intent.State = to
	c.explain(why)
}

// AddMissingCharges adds the charges that an intent lacks, if a restore lost its attempt: the bundle that it was
// sent under may be newer than the backup's.
func (c *Change) AddMissingCharges(charges []authority.Charge) bool {
	in := &c.Intent
	if (in.ResumeState == "" && !in.Recovered) || in.State == Failed {
		return false
	}
	had := map[authority.Meter]bool{}
	for _, old := range in.Charges {
		had[old.Meter] = true
	}
	c.ExtraCharges = slices.DeleteFunc(charges, func(charge authority.Charge) bool { return had[charge.Meter] })
	in.Charges = slices.Concat(in.Charges, c.ExtraCharges)
	if len(c.ExtraCharges) > 0 {
		c.recordPresumption()
	}
	return len(c.ExtraCharges) > 0
}

// recordPresumption gives a change that only takes more keys or budget a receipt to say so on.
func (c *Change) recordPresumption() {
	if len(c.Steps) == 0 {
		c.record(receipts.KindResolution, "presumed", "")
	}
}

// AddOtherAction gives a recovered intent the keys of one more action that could have made its record.
func (c *Change) AddOtherAction(action string, keys []string) bool {
	in := &c.Intent
	if !in.Recovered || action == in.Action || slices.Contains(in.OtherActions, action) {
		return false
	}
	in.OtherActions = append(slices.Clip(in.OtherActions), action)
	in.BusinessKeys = slices.Concat(in.BusinessKeys, keys)
	c.ShareKeys = in.State != Failed
	c.recordPresumption()
	return true
}

// Recover starts the change that makes a forgotten intent again from the target's record of it. The
// intent brings its charges. A record that is not done leaves it to a person: its params are lost, so
// it cannot be read back.
func Recover(in Intent, record Outcome) *Change {
	in.Digest = receipts.Hash(in.Content)
	in.TargetAccepted = true
	in.Recovered = true
	in.Attempts = []Attempt{{Number: 1, Deadline: in.ProposedAt, Outcome: OutcomeUnknown}}
	c := Begin(in, Rules{}, in.ProposedAt)
	c.Reserve = record != OutcomeFailed
	c.ShareKeys = record != OutcomeFailed
	r := &c.record(receipts.KindIntent, "recovered", "").Receipt
	r.Resources = in.Resources
	r.Bundle = in.Bundle
	r.Detail = in.Digest
	const forgot = "the ledger forgot it in a restore, and "
	switch record {
	case OutcomeSucceeded:
		c.forceState(Succeeded, Because(RecoveredRecord, forgot+"the target's record shows that it happened"))
	case OutcomeFailed:
		c.forceState(Failed, Because(RecoveredRecord, forgot+"the target's record says that it failed; it can be proposed again under a new key"))
	default:
		c.forceState(Escalated, Because(RecoveredRecord, forgot+"the target is still working on it; a person must resolve it"))
	}
	return c
}
