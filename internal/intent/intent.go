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
	Progress
}

// Progress is the part of an intent that no query looks into. The ledger stores its JSON form.
type Progress struct {
	// Digest is the hash of Content.
	Digest   string           `json:"digest"`
	Bundle   string           `json:"bundle"`
	Proposer authority.Actor  `json:"proposer"`
	Executor *authority.Actor `json:"executor,omitempty"`
	// BusinessKeys are hashed. The first attempt claims them.
	BusinessKeys []string `json:"keys,omitempty"`
	Compensates  string   `json:"compensates,omitempty"`
	DuplicateOf  string   `json:"duplicate_of,omitempty"`
	Reasons      []Reason `json:"reasons,omitempty"`

	// Deadline ends the wait for approval, and after approval the time in which attempts may begin.
	Deadline  time.Time        `json:"deadline,omitzero"`
	Quorum    authority.Quorum `json:"quorum,omitempty"`
	Approvals []Approval       `json:"approvals,omitempty"`
	// Held is why the latest decision could only say "wait".
	Held *Reason `json:"held,omitempty"`

	// Paid, Charges and Over are set by the first attempt. Over is what budgets then asked for.
	Over     []authority.Requirement `json:"over,omitempty"`
	Paid     *authority.Payers       `json:"paid,omitempty"`
	Charges  []authority.Charge      `json:"charges,omitempty"`
	Attempts []Attempt               `json:"attempts,omitempty"`
	// NotBefore is the backoff for the next attempt.
	NotBefore time.Time `json:"not_before,omitzero"`
	// Halted says why there will be no further attempt.
	Halted []Reason `json:"halted,omitempty"`
	// Taken is set once the target has said that it took the request, or has shown a matching record.
	Taken bool `json:"taken,omitempty"`
	// Fenced is the highest attempt that the target has promised to refuse.
	Fenced int `json:"fenced,omitempty"`
	// Found is the result of the latest readback since the latest attempt began.
	Found Found `json:"found,omitempty"`
	// Clear says that such a readback was empty, and has not yet been acted on.
	Clear bool `json:"clear,omitempty"`
	// Polls counts readbacks and holds since the latest attempt began, for backoff.
	Polls int `json:"polls,omitempty"`

	// RestoredAt is when a restore last put the intent in doubt. If it had had no attempt by then,
	// Resume is the state that it goes back to should it turn out never to have been sent.
	RestoredAt time.Time `json:"restored_at,omitzero"`
	Resume     State     `json:"resume,omitempty"`
	// Recovered marks an intent that was made again from the target's record. It has no params.
	Recovered bool `json:"recovered,omitempty"`
	// AlsoOf names other actions whose inventories list that same record.
	AlsoOf []string `json:"also_of,omitempty"`
	// ErasedTo is the length of the chain after the latest erasure.
	ErasedTo int64 `json:"erased_to,omitempty"`

	// Receipts and Head are the length of the intent's chain and the hash of its last receipt.
	Receipts int64  `json:"receipts"`
	Head     string `json:"head"`
}

// Approval is one principal's yes.
type Approval struct {
	By authority.Actor `json:"by"`
	At time.Time       `json:"at"`
}

// Attempt is one try at sending the call.
type Attempt struct {
	Number int `json:"number"`
	// Token is known only to the process that committed the attempt, until it records the outcome.
	Token    string    `json:"token,omitempty"`
	Deadline time.Time `json:"deadline"`
	// Outcome is empty until the token's holder records one.
	Outcome     Outcome `json:"outcome,omitempty"`
	ServerError bool    `json:"server_error,omitempty"`
	// ClosedBy is empty while the attempt is open.
	ClosedBy Basis `json:"closed_by,omitempty"`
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
		return !in.confirming() || in.Found != ""
	}
	return in.State.Final() || in.State == AwaitingApproval || in.State == Escalated
}

// confirming is true of a PROCESSING intent whose reply was a success that readback must bear out.
func (in *Intent) confirming() bool {
	return slices.ContainsFunc(in.Attempts, func(a Attempt) bool { return a.Outcome == OutcomeSucceeded })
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
func (in *Intent) NeedsFence(rules Rules) bool { return rules.Fence && !in.Taken && in.anyOpen() }
