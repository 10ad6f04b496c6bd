package intent

import (
	"encoding/json"
	"time"
)

// Outcome is what became of one attempt, as far as its sender knows.
type Outcome string

// The outcomes of an attempt.
const (
	OutcomeSucceeded  Outcome = "succeeded"
	OutcomeProcessing Outcome = "processing" // the target has it and is still working
	OutcomeFailed     Outcome = "failed"     // the target took it and reports that it failed
	OutcomeRefused    Outcome = "refused"    // did not act, and would not if asked again
	OutcomeRetry      Outcome = "retry"      // did not act, or was never sent; may be tried again
	OutcomeUnknown    Outcome = "unknown"
)

// Reply is the meaning of a target's answer, or of its silence, for one attempt.
type Reply struct {
	Outcome Outcome
	// ServerError marks an unknown outcome after which the target may finish the work much later.
	ServerError bool
	RetryAfter  time.Duration
	Status      int
	// Busy marks a refusal for load that has no Status to show it.
	Busy bool
	// TokenLapsed marks a refusal of a token that will be renewed before the next call.
	TokenLapsed bool
	// Poll is where the target says how work that is processing goes on, or empty.
	Poll string
	// Message says what happened in Remit's own words. It holds nothing from the target's body.
	Message string
	// Body is valid JSON: the target's body, or a JSON string when that was not JSON. It may be nil.
	Body json.RawMessage
	// Said is the target's own words about an error. Where it is empty, Body stands for them.
	Said string
	// ReportedError marks an unknown outcome that is the tool's own answer, and no fault on the way.
	ReportedError bool
	// LostSession names the session with the target for want of which the call was not sent, if that is why.
	LostSession string
	// Whole, unless nil, is a reply of success that is to be put aside for the intent's caller.
	Whole json.RawMessage
}

// Throttled reports whether the call was turned away because there are too many.
func (r Reply) Throttled() bool {
	const tooManyRequests = 429
	return r.Busy || r.Status == tooManyRequests || (r.Outcome == OutcomeRetry && r.RetryAfter > 0)
}

// Found is what a readback found.
type Found string

// The results of a readback.
const (
	FoundSucceeded  Found = "succeeded" // one record matches and agrees; likewise the next two
	FoundProcessing Found = "processing"
	FoundFailed     Found = "failed"
	FoundUnclear    Found = "unclear"   // a record matches, but its status or the rest of the list could not be read
	FoundDisagrees  Found = "disagrees" // a record matches and disagrees
	FoundSeveral    Found = "several"
	FoundGone       Found = "gone"  // what the call deletes is absent, whoever removed it
	FoundNothing    Found = "empty" // every page was read and no record matches
	FoundError      Found = "error" // nothing was learnt
)

// Finding is the result of one readback.
type Finding struct {
	Found Found
	// Message says what happened in Remit's own words. It holds nothing from the target's body.
	Message string
	// Record is the matching record as JSON, or an array of them when several match.
	Record json.RawMessage
}
