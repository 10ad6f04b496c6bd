package intent

import (
	"fmt"

	"github.com/remit/remit/internal/authority"
)

// Reason explains a state to a program and to a reader.
type Reason = authority.Reason

// Why an intent is where it is. The authority package has the reasons that come from grants.
const (
	PolicyDenied      authority.Code = "POLICY_DENIED"
	PolicyNotAllowed  authority.Code = "POLICY_NOT_ALLOWED"
	PolicyError       authority.Code = "POLICY_ERROR"
	ActionChanged     authority.Code = "ACTION_CHANGED"
	FactsChanged      authority.Code = "FACTS_CHANGED"
	FactsUnavailable  authority.Code = "FACTS_UNAVAILABLE"
	ApprovalRequired  authority.Code = "APPROVAL_REQUIRED"
	ApprovalLapsed    authority.Code = "APPROVAL_LAPSED"
	NotCounted        authority.Code = "NOT_COUNTED"
	RejectedBy        authority.Code = "REJECTED"
	RevisionRequested authority.Code = "REVISION_REQUESTED"
	CancelledBy       authority.Code = "CANCELLED"
	DeadlinePassed    authority.Code = "DEADLINE_PASSED"
	BusinessKeyHeld   authority.Code = "BUSINESS_KEY_HELD"
	PrerequisiteUnmet authority.Code = "PREREQUISITE_UNMET"
	WaitsForBatch     authority.Code = "WAITS_FOR_BATCH"
	BatchStopped      authority.Code = "BATCH_STOPPED"
	TargetRefused     authority.Code = "TARGET_REFUSED"
	TargetFailed      authority.Code = "TARGET_FAILED"
	TargetWorking     authority.Code = "TARGET_WORKING"
	TargetBusy        authority.Code = "TARGET_BUSY"
	TargetMoved       authority.Code = "TARGET_MOVED"
	NotActed          authority.Code = "NOT_ACTED"
	AttemptsExhausted authority.Code = "ATTEMPTS_EXHAUSTED"
	OutcomeNotKnown   authority.Code = "OUTCOME_UNKNOWN"
	ReadbackFailed    authority.Code = "READBACK_FAILED"
	RecordsConflict   authority.Code = "RECORDS_CONFLICT"
	CannotFindOut     authority.Code = "CANNOT_FIND_OUT"
	GaveUp            authority.Code = "GAVE_UP"
	RestsOnSettle     authority.Code = "RESTS_ON_SETTLE"
	RestsOnAbsence    authority.Code = "RESTS_ON_ABSENCE"
	NeverSent         authority.Code = "NEVER_SENT"
	RecoveredRecord   authority.Code = "RECOVERED"
	RowDamaged        authority.Code = "ROW_DAMAGED"
	RestsOnPerson     authority.Code = "RESTS_ON_PERSON"
)

// Why a request about an intent is refused.
const (
	WrongState     authority.Code = "WRONG_STATE"
	DigestMismatch authority.Code = "DIGEST_MISMATCH"
	AttemptsDiffer authority.Code = "ATTEMPTS_DIFFER"
	AttemptOpen    authority.Code = "ATTEMPT_STILL_OPEN"
)

// Because makes a reason.
func Because(code authority.Code, format string, args ...any) Reason {
	return Reason{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Refusal says that a request does not fit the intent as it stands. Nothing has changed.
type Refusal struct{ Reason }

func (r *Refusal) Error() string { return r.Message }

func refuse(code authority.Code, format string, args ...any) error {
	return &Refusal{Because(code, format, args...)}
}
