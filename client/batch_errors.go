package client

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// The outcomes that only a batch has, beside ErrDenied and its neighbours.
var (
	// ErrPartial is final: some members' effects stand, and others did not happen or were undone.
	ErrPartial = errors.New("partly done")
	// ErrUndone is final: some members took effect, and each of those has been undone.
	ErrUndone = errors.New("undone")
)

// BatchError is a batch that is not DONE. It matches exactly one outcome:
//
//	AWAITING_APPROVAL, APPROVED  ErrWaiting; in a parallel batch, some members may have taken effect
//	RUNNING, UNDOING             ErrUnknown
//	PARTIAL                      ErrPartial
//	UNDONE                       ErrUndone
//	NOTHING_DONE                 ErrDuplicate if a member is one, else ErrDenied if one was denied
//	                             or rejected, else ErrFailed
type BatchError struct {
	Batch *Batch
}

// BatchOutcome is nil for a batch that is DONE, and otherwise a *BatchError.
func BatchOutcome(batch *Batch) error {
	if batch.GetState() == remitv1.BatchState_BATCH_STATE_DONE {
		return nil
	}
	return &BatchError{Batch: batch}
}

func (e *BatchError) Error() string {
	parts := []string{fmt.Sprintf("batch %s is %s", e.Batch.GetId(), strings.TrimPrefix(e.Batch.GetState().String(), "BATCH_STATE_"))}
	for _, reason := range e.Batch.GetReasons() {
		parts = append(parts, reason.GetMessage())
	}
	return strings.Join(parts, ": ")
}

// Unwrap returns the outcome. A state that this client has never heard of is ErrUnknown.
func (e *BatchError) Unwrap() error {
	switch e.Batch.GetState() {
	case remitv1.BatchState_BATCH_STATE_AWAITING_APPROVAL, remitv1.BatchState_BATCH_STATE_APPROVED:
		return ErrWaiting
	case remitv1.BatchState_BATCH_STATE_PARTIAL:
		return ErrPartial
	case remitv1.BatchState_BATCH_STATE_UNDONE:
		return ErrUndone
	case remitv1.BatchState_BATCH_STATE_NOTHING_DONE:
		return whyNothingDone(e.Batch)
	default:
		return ErrUnknown
	}
}

// whyNothingDone keeps ErrFailed for work that may be tried again. A duplicate's effect may exist, and a denial stands.
func whyNothingDone(batch *Batch) error {
	switch {
	case CountMembers(batch, remitv1.State_STATE_DUPLICATE) > 0:
		return ErrDuplicate
	case CountMembers(batch, remitv1.State_STATE_DENIED, remitv1.State_STATE_REJECTED) > 0:
		return ErrDenied
	default:
		return ErrFailed
	}
}

// BatchFinal reports whether a batch's state will never change again.
func BatchFinal(batch *Batch) bool {
	err := BatchOutcome(batch)
	return !errors.Is(err, ErrWaiting) && !errors.Is(err, ErrUnknown)
}

// CountMembers says how many of a batch's members are in one of the states, on all its pages.
func CountMembers(batch *Batch, states ...remitv1.State) int {
	members := 0
	for _, count := range batch.GetCounts() {
		if slices.Contains(states, count.GetState()) {
			members += int(count.GetCount())
		}
	}
	return members
}
