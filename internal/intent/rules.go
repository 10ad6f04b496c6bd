package intent

import "time"

// Rules are what an action declares about its deadlines and recovery. An intent lives by the
// rules of the bundle that it was proposed under.
type Rules struct {
	// ApproveWithin is how long an intent waits for its approvals.
	ApproveWithin time.Duration
	// ExecuteWithin is how long after its approval attempts may begin.
	ExecuteWithin time.Duration

	// Timeout is how long after its commit an attempt may be sent and answered.
	Timeout time.Duration
	// Attempts is the most that an intent may have, apart from throttled ones.
	Attempts int

	// Readback says that Remit can look for the effect in the target's records.
	Readback bool
	// Fence says that the target can be told to refuse, for good, the attempts up to some number.
	Fence bool
	// Dedupe is how long the target remembers an idempotency key. Zero means that it does not.
	Dedupe time.Duration
	// Settle is how long after its deadline a request may still land. Zero means at any time.
	Settle time.Duration
	// SettleServerErrors lets Settle close an attempt that was answered with a server error.
	SettleServerErrors bool

	// GiveUp and GiveUpProcessing are how long after its first attempt an UNKNOWN or a PROCESSING
	// intent is escalated to a person.
	GiveUp           time.Duration
	GiveUpProcessing time.Duration

	// Confirm says that a reply of success counts only once a readback has borne it out.
	Confirm bool
	// ReadOnly says that the call has no effect, so it is always safe to repeat.
	ReadOnly bool
	// Passthrough says that an agent gets a reply of success as the tool gave it.
	Passthrough bool
	// JoinsOnlyOpen says that an agent's call with no key is new work, once the agent has had the outcome of the last.
	JoinsOnlyOpen bool
}
