package batch

import (
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/money"
	"github.com/remit/remit/receipts"
)

// MaxSize is how many members a batch may have.
const MaxSize = 10_000

// State is where a batch is in its life.
type State string

// The states.
const (
	AwaitingApproval State = "AWAITING_APPROVAL"
	Approved         State = "APPROVED"
	Running          State = "RUNNING"
	Undoing          State = "UNDOING"
	Done             State = "DONE"
	Undone           State = "UNDONE"
	Partial          State = "PARTIAL"
	NothingDone      State = "NOTHING_DONE"
)

// Final reports whether the state is never left.
func (s State) Final() bool { return s == Done || s == Undone || s == Partial || s == NothingDone }

// Batch is a list of intents that is approved as one, without those intents.
type Batch struct {
	ID    string
	State State
	// Version counts the commits of this batch.
	Version               int64
	ProposedAt, UpdatedAt time.Time
	// Content is the detail of the first receipt, with the proposer's note. It is nil once erased.
	Content []byte

	// What was proposed.

	receipts.BatchTerms
	// Digest covers the members' digests, Order and OnFailure.
	Digest string
	// ContentHash is the hash of Content.
	ContentHash string
	// Asked is a hash of the request, by which a repeat is known. An erasure removes it.
	Asked string
	// Units is what the bundle declared of the units of Totals.
	Units    money.Units
	Proposer authority.Actor
	// Executor is who asked for the execution of all members, or nil.
	Executor *authority.Actor
	// Parties may see and cancel the whole batch.
	Parties []string

	// How far it has come.

	// Reasons explain the present state.
	Reasons []intent.Reason
	// Resting says that only a person, or a target that takes its time, can move it on.
	Resting bool
	// Admitted counts the members of a sequence whose turn has come.
	Admitted int
	// Stop is why no further member starts, or nil.
	Stop *intent.Reason
	// Paused says that a restore has found it open, and that nobody has said yet what it is to do.
	Paused bool
	// LeaveStanding says that a person then chose to have nothing more undone.
	LeaveStanding bool
	// ToUndo counts, while it is UNDOING, the members that it has not got back to.
	ToUndo int
	// UndoBy is when it stops trying to propose the next undo.
	UndoBy time.Time
	// Undone counts the members that it has seen undone.
	Undone int
	// Counts has the members' states, once all are final.
	Counts map[intent.State]int

	// Its chain of receipts, as for an intent.

	ReceiptCount      int64
	LastReceiptHash   string
	ReceiptsAtErasure int64
}

// Sequence reports whether the members go one after the other.
func (b *Batch) Sequence() bool { return b.Order == receipts.OrderSequence }

// Has reports whether an intent is a member. It goes by what the intent's MAC covers, and not by the
// columns through which it was found.
func (b *Batch) Has(in *intent.Intent) bool { return in.Batch != nil && in.Batch.ID == b.ID }

// Admits reports whether the member at an index may begin its first attempt.
func (b *Batch) Admits(index int) bool {
	return b.Stop == nil && !b.Paused && (!b.Sequence() || index < b.Admitted)
}

// Current is the index of the member that a sequence is doing or undoing, or -1.
func (b *Batch) Current() int {
	if b.State == Undoing {
		return b.ToUndo - 1
	}
	return b.Admitted - 1
}

// WouldStart reports whether offering a member its turn would change anything.
func (b *Batch) WouldStart(member *intent.Intent) bool {
	if member.State != intent.Approved || !b.Admits(member.Batch.Index) {
		return false
	}
	if member.HasTurn {
		return member.Executor == nil && b.Executor != nil
	}
	// In a sequence, the turn also starts the member's time for execution.
	return b.Sequence() || b.Executor != nil || member.Executor != nil
}

// AtRest reports whether a caller of ExecuteBatch has nothing more to wait for.
func (b *Batch) AtRest() bool { return b.State.Final() || b.Resting }

// Why a batch is where it is. Package intent has the codes that the two share.
const (
	MemberEnded    authority.Code = "MEMBER_ENDED"
	MemberOpen     authority.Code = "MEMBER_OPEN"
	NotExecuted    authority.Code = "NOT_EXECUTED"
	UndoOpen       authority.Code = "UNDO_OPEN"
	UndoFailed     authority.Code = "UNDO_FAILED"
	PausedBatch    authority.Code = "PAUSED"
	MembersDamaged authority.Code = "MEMBERS_DAMAGED"
)

// BreakLeftStanding is the kind of break for effects that a batch should have undone, and could not.
const BreakLeftStanding = "left_standing"

// BreakPaused is the kind of break that asks a person what a batch is to do after a restore.
const BreakPaused = "batch_paused"
