package intent

import "slices"

// State is where an intent is in its life.
type State string

// The states. An intent has none until its first decision.
const (
	AwaitingApproval State = "AWAITING_APPROVAL"
	Approved         State = "APPROVED"
	Executing        State = "EXECUTING"
	Processing       State = "PROCESSING"
	Unknown          State = "UNKNOWN"
	Escalated        State = "ESCALATED"
	Succeeded        State = "SUCCEEDED"
	Failed           State = "FAILED"
	Denied           State = "DENIED"
	Rejected         State = "REJECTED"
	Cancelled        State = "CANCELLED"
	Expired          State = "EXPIRED"
	Duplicate        State = "DUPLICATE"

	undecided State = ""
)

// edges is the whole state table. A state that it lacks is final.
var edges = map[State][]State{
	undecided:        {AwaitingApproval, Approved, Denied, Duplicate},
	AwaitingApproval: {Approved, Rejected, Cancelled, Expired, Denied},
	Approved:         {Executing, AwaitingApproval, Cancelled, Expired, Denied, Duplicate},
	Executing:        {Succeeded, Failed, Processing, Unknown},
	Processing:       {Succeeded, Failed, Escalated},
	Unknown:          {Executing, Succeeded, Failed, Processing, Escalated},
	Escalated:        {Succeeded, Failed},
}

// Final reports whether the state is never left.
func (s State) Final() bool { return edges[s] == nil }

// Waiting reports whether the intent is open and has had no attempt.
func (s State) Waiting() bool { return s == undecided || s == AwaitingApproval || s == Approved }

func (s State) leadsTo(next State) bool { return slices.Contains(edges[s], next) }
