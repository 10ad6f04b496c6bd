package intent

import (
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/receipts"
)

// Membership is an intent's place in a batch. It never changes.
type Membership struct {
	ID string
	receipts.Member
	Sequence bool
	// Promised holds, by business key, the earlier members of a sequence that are its prerequisites.
	Promised map[string]receipts.Prerequisite
}

// Told is what a policy sees of the batch. It is nil for an intent that is in none.
func (m *Membership) Told() *receipts.Member {
	if m == nil {
		return nil
	}
	return &m.Member
}

// Turn is a batch's answer to whether a member may begin its first attempt.
type Turn int

// The answers. A decision that could not begin an attempt anyway does not ask.
const (
	TurnNotAsked Turn = iota
	TurnNotCome
	TurnCome
)

// OfferTurn has an approved member decided again, for whoever has asked for its batch's execution. If
// nobody has, executor is nil. Until it is offered its turn a member is never due, so a batch of any size
// is at work only on the few members that it has let go.
func (c *Change) OfferTurn(executor *authority.Actor) {
	if c.Intent.State != Approved {
		return
	}
	c.offered = true
	if executor != nil {
		c.RequestExecution(*executor)
	}
}

// Promise gives the earlier member that stands in for a prerequisite. It does so only in a decision that
// cannot begin an attempt.
func (in *Intent) Promise(key string, turn Turn) (promise receipts.Prerequisite, stands bool) {
	if in.Batch == nil || !in.State.Waiting() || turn == TurnCome {
		return promise, false
	}
	promise, stands = in.Batch.Promised[key]
	return promise, stands
}

func (in *Intent) awaitsTurn() bool { return in.Batch != nil && !in.HasTurn }

// awaitsEarlierSteps is true of a member whose time for execution has not begun to run.
func (in *Intent) awaitsEarlierSteps() bool { return in.awaitsTurn() && in.Batch.Sequence }

// takeTurn applies the batch's answer, and gives the decision as far as that lets it go.
func (c *Change) takeTurn(d Decision) Decision {
	in := &c.Intent
	if d.Turn != TurnNotAsked {
		in.HasTurn = d.Turn == TurnCome
	}
	if in.HasTurn && in.State == Approved && in.Deadline.IsZero() {
		in.Deadline = c.now.Add(c.rules.ExecuteWithin)
	}
	if d.Turn != TurnCome {
		d.Token = ""
		d.TargetBusy = false
	}
	return d
}

func (in *Intent) waitsForBatch() Reason {
	return Because(WaitsForBatch, "it waits for its turn in batch %s; do not propose it again", in.Batch.ID)
}

// Withdraw cancels a member that has had no attempt, because its batch has stopped.
func (c *Change) Withdraw() {
	if c.Intent.State.Waiting() {
		c.record(receipts.KindIntent, "cancelled", "")
		c.move(Cancelled, Because(BatchStopped, "batch %s stopped before its turn; nothing was sent", c.Intent.Batch.ID))
	}
}
