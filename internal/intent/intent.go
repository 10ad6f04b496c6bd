package intent

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
)

// Intent is one request for one effect, with its whole life.
type Intent struct {
	ID    string
	State State
	// Version counts the commits of this intent.
	Version int64
	authority.Request
	ProposedAt time.Time
	UpdatedAt  time.Time
	// Parties are the proposer, the executor, and all who created or delegated to them.
	Parties []string
	// Content is the detail of the first receipt: the params and the pinned call. It is nil once erased.
	Content []byte
	Result  json.RawMessage
	// Unreadable says why Progress is incomplete. Such an intent can be shown, and must not be changed.
	Unreadable error
	Progress
}

// Progress is the part of an intent that no query looks into. The ledger stores it under the numbers
// of its fields, which must never change.
type Progress struct {
	// Digest is the hash of Content.
	Digest   string
	Bundle   string
	Proposer authority.Actor
	Executor *authority.Actor
	// BusinessKeys are hashed. The first attempt claims them.
	BusinessKeys []string
	Compensates  string
	DuplicateOf  string
	Reasons      []Reason

	// Deadline ends the wait for approval, and after approval the time in which attempts may begin.
	Deadline  time.Time
	Quorum    authority.Quorum
	Approvals []Approval
	// HoldReason is why the latest decision could only say "wait".
	HoldReason *Reason

	// Paid, Charges and Over are set by the first attempt. Over is what budgets then asked for.
	BudgetApprovals []authority.Requirement
	ChargedGrants   *authority.GrantPair
	Charges         []authority.Charge
	Attempts        []Attempt
	// RetryAt is the backoff for the next attempt.
	RetryAt time.Time
	// NoRetryReasons says why there will be no further attempt.
	NoRetryReasons []Reason
	// TargetAccepted is set once the target has said that it took the request, or has shown a matching record.
	TargetAccepted bool
	// FencedThrough is the highest attempt that the target has promised to refuse.
	FencedThrough int
	// LastReadback is the result of the latest readback since the latest attempt began.
	LastReadback Found
	// LastReadbackEmpty says that such a readback was empty, and has not yet been acted on.
	LastReadbackEmpty bool
	// Polls counts readbacks and holds since the latest attempt began, for backoff.
	Polls int

	// RestoredAt is when a restore last put the intent in doubt. If it had had no attempt by then,
	// Resume is the state that it goes back to should it turn out never to have been sent.
	RestoredAt  time.Time
	ResumeState State
	// Recovered marks an intent that was made again from the target's record. It has no params.
	Recovered bool
	// OtherActions names other actions whose inventories list that same record.
	OtherActions []string
	// ReceiptsAtErasure is the length of the chain after the latest erasure.
	ReceiptsAtErasure int64

	// ReceiptCount and Head are the length of the intent's chain and the hash of its last receipt.
	ReceiptCount    int64
	LastReceiptHash string
}

// Approval is one principal's yes.
type Approval struct {
	By authority.Actor
	At time.Time
}

// Attempt is one try at sending the call.
type Attempt struct {
	Number int
	// Token is known only to the process that committed the attempt, until it records the outcome.
	Token    string
	Deadline time.Time
	// Outcome is empty until the token's holder records one.
	Outcome     Outcome
	ServerError bool
	// ClosedBy is empty while the attempt is open.
	ClosedBy Basis
	// Throttled says that load kept it from acting.
	Throttled bool
}

// Basis is the ground for saying that an attempt did not act and never will.
type Basis string

// The bases.
const (
	ByReply  Basis = "reply"
	ByFence  Basis = "fence"
	BySettle Basis = "settle"
	ByPerson Basis = "person"
)

func (a Attempt) open() bool { return a.ClosedBy == "" }

// Approvers lists who has approved.
func (in *Intent) Approvers() []authority.Actor {
	var actors []authority.Actor
	for _, a := range in.Approvals {
		actors = append(actors, a.By)
	}
	return actors
}

// AtRest reports whether a caller of Execute has nothing more to wait for.
func (in *Intent) AtRest() bool {
	if in.State == Processing {
		return !in.awaitsConfirmation() || in.LastReadback != ""
	}
	return in.State.Final() || in.State == AwaitingApproval || in.State == Escalated
}

// awaitsConfirmation is true of a PROCESSING intent whose reply was a success that readback must bear out.
func (in *Intent) awaitsConfirmation() bool {
	return slices.ContainsFunc(in.Attempts, func(a Attempt) bool { return a.Outcome == OutcomeSucceeded })
}

// recordsConflict is true of an intent that awaits a person because its records disagree with it, or are several.
func (in *Intent) recordsConflict() bool {
	return slices.ContainsFunc(in.Reasons, func(r Reason) bool { return r.Code == RecordsConflict })
}

func (in *Intent) anyOpen() bool { return slices.ContainsFunc(in.Attempts, Attempt.open) }

func (in *Intent) latest() *Attempt { return &in.Attempts[len(in.Attempts)-1] }

// LatestAttempt is the number of the latest attempt, or zero.
func (in *Intent) LatestAttempt() int {
	if len(in.Attempts) == 0 {
		return 0
	}
	return in.latest().Number
}

// NeedsFence reports whether a fence would let an empty readback close something.
func (in *Intent) NeedsFence(rules Rules) bool {
	return rules.Fence && !in.TargetAccepted && in.anyOpen()
}
