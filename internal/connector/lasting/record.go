package lasting

import (
	"context"
	"errors"
	"time"
)

const (
	// taskGap is the pause after which a principal is no longer in mid-task.
	taskGap = 4 * time.Hour
	// lease is how long a claim shows that its replica still runs. Sweep renews it.
	lease = 3 * SweepEvery
	// RecordLife is how long a record is of use after its session's last call. It outlasts most approvals.
	RecordLife = 30 * 24 * time.Hour
)

// ErrLost refuses a call that was meant for a session which is gone.
var ErrLost = errors.New("your session with this target has ended, so whatever earlier calls left in it is gone; " +
	"later calls get a new session, in which you must set that up again")

// LostError is ErrLost for a session whose loss has not been said yet.
type LostError struct{ Session string }

func (*LostError) Error() string { return ErrLost.Error() }
func (*LostError) Unwrap() error { return ErrLost }

// parallelCalls is how much later than a refused call another may be proposed that was sent along with it.
const parallelCalls = 300 * time.Millisecond

// Said is called just before an agent is answered with a LostError's refusal. It holds the first such answer
// back for a moment, so that calls which the agent sent before it knew are refused too.
func Said(ctx context.Context, records Records, session string) error {
	first, err := records.GiveUpSession(ctx, session, records.Now().Add(parallelCalls))
	if first {
		time.Sleep(parallelCalls)
	}
	return err
}

// ErrElsewhere fails a read.
var ErrElsewhere = errors.New("another replica holds the principal's session with this target")

// Key names a principal's place at a target.
type Key struct{ Target, Principal string }

// Record is what all replicas know of one place. The zero Record is that of a place that was never used.
type Record struct {
	// Session names the session that holds the principal's state. It is empty if none does.
	Session string
	// Replica has that session, if it still runs, which it showed for the time up to HeldUntil.
	Replica   string
	HeldUntil time.Time
	UsedAt    time.Time
	// Since is when the last loss was said. Calls proposed earlier were meant for the lost session.
	Since time.Time
}

// Records is where replicas share them.
type Records interface {
	// Now reads the clock that proposals are timed by.
	Now() time.Time
	Session(ctx context.Context, key Key) (Record, error)
	// SwapSession stores a record if the present one names the session old, and reports whether it did.
	SwapSession(ctx context.Context, key Key, old string, record Record) (bool, error)
	// GiveUpSession clears the record that names a session and sets its Since, and reports whether one did.
	GiveUpSession(ctx context.Context, session string, since time.Time) (bool, error)
	// RenewSessions sets HeldUntil and UsedAt in the records that still name these sessions.
	RenewSessions(ctx context.Context, usedAt map[string]time.Time, heldUntil time.Time) error
}

// ruling is what a record means for a call.
type ruling int

const (
	proceed   ruling = iota
	elsewhere        // fail the read
	refuse           // a call that was proposed before the loss was said
	tell             // refuse, and name the session that is lost
	startOver        // give up the claim, and proceed
)

// rule is for a replica whose own session at the place, if it has one, is named own.
func (r Record) rule(call Call, replica, own string, now time.Time) ruling {
	intact := r.Session == "" || r.Session == own
	switch {
	case call.Attempt == 0 && !intact && r.Replica != replica && now.Before(r.HeldUntil):
		return elsewhere
	case call.Attempt == 0:
		return proceed
	case call.ProposedAt.Before(r.Since):
		return refuse
	case intact:
		return proceed
	case call.ProposedAt.Sub(r.UsedAt) > taskGap:
		return startOver
	}
	return tell
}
