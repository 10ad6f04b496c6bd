// Package intent is the state machine of an intent. It is pure: no I/O, and time is an input.
package intent

import "time"

// Rules are what an action declares about its deadlines and recovery. An intent lives by the
// rules of the bundle that it was proposed under.
type Rules struct {
	ApproveWithin time.Duration
	ExecuteWithin time.Duration

	// Timeout is how long after its commit an attempt may be sent and answered.
	Timeout  time.Duration
	Attempts int

	Readback bool
	Fence    bool
	Dedupe   time.Duration // zero: the target does not dedupe
	Settle   time.Duration // zero: a request may land at any time
	// SettleServerErrors lets Settle close an attempt that was answered with a server error.
	SettleServerErrors bool

	GiveUp           time.Duration // for UNKNOWN, from the first attempt
	GiveUpProcessing time.Duration // for PROCESSING, from the first attempt

	Confirm  bool
	ReadOnly bool
}
