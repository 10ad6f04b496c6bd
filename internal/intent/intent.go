package intent

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/money"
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
	// EffectAt is the time of the receipt that made it SUCCEEDED, or zero. The ledger sets it.
	EffectAt time.Time
	// Fields are the declared fields in Content, for the ledger to index. They are set only until the first commit.
	Fields map[string]string
	// Parties are the proposer, the executor, and all who created or delegated to them.
	Parties []string
	// Content is the detail of the first receipt: the params and the pinned call. It is nil once erased.
	Content []byte
	// UnreadBytes is the length of a large Content that a read of many intents has left out. Content is
	// then empty, and the ledger's Complete fills it in.
	UnreadBytes int
	// Result is the reply or the record in which the target said what became of the call.
	Result json.RawMessage
	// Reply is the whole reply of success, where Result is not. It is set only on the way to a caller.
	Reply json.RawMessage
	// HolderUndoneBy is, for a DUPLICATE, the intent that has undone the one that it duplicates. It is set
	// only on the way to a caller.
	HolderUndoneBy string
	// Unreadable says why Progress is incomplete. Such an intent can be shown, and must not be changed.
	Unreadable error
	Progress
}

// Progress is the part of an intent that no query looks into, so the ledger stores it as one value.
// [Intent.CheckInvariants] states how its fields depend on each other and on the state.
type Progress struct {
	// What was proposed.

	// Digest is the hash of Content. An approval names it, and it outlives an erasure.
	Digest string
	// Bundle is the digest of the bundle that the intent was proposed under, which gives it its Rules.
	Bundle string
	// Units is what that bundle declared of the intent's unit, so that no later bundle changes how its amount reads.
	Units money.Units
	// Proposer is who proposed it, with the proof that they showed.
	Proposer authority.Actor
	// Executor is who asked for its execution. Nothing is sent while it is nil.
	Executor *authority.Actor
	// BusinessKeys are hashes that name the effect, whatever the idempotency key. The first attempt
	// claims them, and FAILED gives them back.
	BusinessKeys []string
	// Compensates is the id of the intent that this one undoes, if any.
	Compensates string
	// Releases says that its success frees the business keys of that intent, and its own.
	Releases bool
	// Batch is nil unless it is a member of one.
	Batch *Membership

	// What was decided.

	// Reasons explain the present state, the most important first.
	Reasons []Reason
	// DuplicateOf is the id of the intent that held one of the business keys of a DUPLICATE.
	DuplicateOf string
	// Deadline ends the wait for approval, and after approval the time in which attempts may begin.
	Deadline time.Time
	// Quorum is the approvals that policy and budgets asked for when they last allowed the intent.
	Quorum authority.Quorum
	// Terms are the reasons and the fallbacks that came with the quorum, by group.
	Terms map[string]authority.Terms
	// Approvals are those that were given. Each decision works out again which of them still count.
	Approvals []Approval
	// HoldReason is why the latest decision could neither allow nor deny, as under a freeze. While it
	// is set, the intent is decided again from time to time.
	HoldReason *Reason
	// HasTurn says that a waiting member's batch has let it go, so that it goes on by itself.
	HasTurn bool

	// What the first attempt reserved. Later attempts reserve nothing more.

	// ChargedGrants are the grants whose budgets were charged. Later attempts must rest on the same ones.
	ChargedGrants *authority.GrantPair
	// Charges are the amounts that were reserved, and that FAILED gives back.
	Charges []authority.Charge
	// BudgetApprovals are what budgets past their limit asked for. Later attempts need them too.
	BudgetApprovals []authority.Requirement

	// What was sent, and what is known of it.

	// Attempts are the tries at sending the call, oldest first.
	Attempts []Attempt
	// RetryAt is the end of the backoff before the next attempt, or zero.
	RetryAt time.Time
	// NoRetryReasons says why there will be no further attempt. They become the reasons of FAILED if
	// every attempt is closed.
	NoRetryReasons []Reason
	// TargetAccepted is set for good once the target has said that it took the request, or has shown a
	// matching record. From then on nothing is sent, and an empty readback proves nothing.
	TargetAccepted bool
	// Poll is where the target reports on the work that it accepted, until the intent is final.
	Poll string
	// FencedThrough is the highest attempt that the target has promised to refuse.
	FencedThrough int
	// LastReadback is the result of the latest readback since the latest attempt began, or empty.
	LastReadback Found
	// LastReadbackEmpty says that this readback found nothing, and that no attempt or hold has followed it.
	// A retry that relies on Dedupe waits for it. It never makes a retry safe by itself.
	LastReadbackEmpty bool
	// Polls counts readbacks and holds since the latest attempt began, for backoff.
	Polls int
	// TargetSaid is the target's own words about the error with which it answered the latest attempt.
	TargetSaid string
	// LostSession is that of the latest reply. Whoever is answered with the ended intent has been told of the loss.
	LostSession string
	// AsideBytes is the length of a reply that was put aside for the caller, who may have taken it since.
	AsideBytes int
	// PassesThrough says that the call was answered with success, and that agents get that reply as it is.
	PassesThrough bool

	// What followed its success.

	// Undo is nil unless an intent that Compensate made of this one has begun, and has not failed.
	Undo *Undo
	// ExpectedUndos and ParamsHash are set when its params are erased, so that it is still known what undid
	// what. Only an intent that could be another's undo keeps the hash of its own params.
	ExpectedUndos []ExpectedUndo
	ParamsHash    string
	// RestsOn gives, by business key, the prerequisites that it was first decided on.
	RestsOn map[string]string
	// FreedKeys are those of its business keys that an undo's success has freed.
	FreedKeys []string

	// What a restore from a backup did.

	// RestoredAt is when a restore last put the intent in doubt, or zero.
	RestoredAt time.Time
	// ResumeState is set if the backup showed no attempt. It is the state that the intent goes back to
	// if it turns out never to have been sent.
	ResumeState State
	// Recovered marks an intent that the backup lacked, and that was made again from the target's
	// record. It has no params, so it can be neither sent nor read back.
	Recovered bool
	// OtherActions names further actions whose inventories list that same record.
	OtherActions []string

	// Its chain of receipts.

	// ReceiptCount is the length of the chain. The ledger sets it when it commits.
	ReceiptCount int64
	// LastReceiptHash is the hash that the next receipt must name. The ledger sets it too.
	LastReceiptHash string
	// ReceiptsAtErasure is the length of the chain after the latest erasure, or zero. While it equals
	// ReceiptCount, there is nothing more to erase.
	ReceiptsAtErasure int64
}

// Approval is one principal's yes.
type Approval struct {
	By authority.Actor
	At time.Time
	// Uncounted says that it did not count in the decision that allowed the first attempt.
	Uncounted bool
}

// Attempt is one try at sending the call.
type Attempt struct {
	// Number counts from 1. A restore skips numbers.
	Number int
	// Token is known only to the process that committed the attempt, until it records the outcome.
	Token string
	// Deadline is the last moment at which the call may be sent.
	Deadline time.Time
	// Outcome is empty until the token's holder records one.
	Outcome Outcome
	// ServerError marks an unknown outcome after which the target may finish the work much later.
	ServerError bool
	// ClosedBy is how Remit knows that the attempt did not act and never will. While it is empty the
	// attempt is open: it has acted, or still may.
	ClosedBy Basis
	// Throttled says that it was turned away for load or for a lapsed token, so it does not count against Rules.Attempts.
	Throttled bool
	// TokenLapsed says that it was the token.
	TokenLapsed bool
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

// FormatAmount writes the amount for a person. It is empty if there is none.
func (in *Intent) FormatAmount() string {
	if in.Amount == nil {
		return ""
	}
	return in.Units.Format(*in.Amount, in.Unit)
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

// recordsConflict reports whether the intent awaits a person because the target has several records
// of it, or one that disagrees with it.
func (in *Intent) recordsConflict() bool {
	return slices.ContainsFunc(in.Reasons, func(r Reason) bool { return r.Code == RecordsConflict })
}

// resetReadback forgets what readback has found. That says nothing about an attempt which is newer.
func (in *Intent) resetReadback() {
	in.LastReadback = ""
	in.LastReadbackEmpty = false
	in.Polls = 0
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

// NeedsFence reports whether a fence would let an empty readback close an attempt.
func (in *Intent) NeedsFence(rules Rules) bool {
	return rules.Fence && !in.TargetAccepted && in.anyOpen()
}
