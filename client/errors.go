package client

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// The outcomes other than success, for errors.Is. An error matches at most one of these, ErrPartial
// and ErrUndone. One that matches none means that the call was refused or never left, and changed nothing.
var (
	// ErrDenied is final: grants, policy or an approver said no. Nothing was sent.
	ErrDenied = errors.New("denied")
	// ErrWaiting means that the intent waits for approvers, for a thaw, or for the target to finish.
	ErrWaiting = errors.New("waiting")
	// ErrUnknown means that the effect may or may not have happened. Ask again with the same key,
	// and never with another.
	ErrUnknown = errors.New("outcome unknown")
	// ErrDuplicate is final: another intent holds the business key, and Intent.DuplicateOf names it.
	// If that one's effect has been undone since, Intent.DuplicateOfUndoneBy names the undo.
	ErrDuplicate = errors.New("duplicate")
	// ErrFailed is final: the intent failed, expired or was cancelled. The effect did not happen.
	ErrFailed = errors.New("failed")
)

// IntentError is an intent that has not succeeded.
type IntentError struct {
	Intent *Intent
}

// Outcome is nil for an intent that has succeeded, and otherwise an *IntentError.
func Outcome(intent *Intent) error {
	if intent.GetState() == remitv1.State_STATE_SUCCEEDED {
		return nil
	}
	return &IntentError{Intent: intent}
}

func (e *IntentError) Error() string {
	parts := []string{fmt.Sprintf("intent %s is %s", e.Intent.GetId(), strings.TrimPrefix(e.Intent.GetState().String(), "STATE_"))}
	for _, reason := range e.Intent.GetReasons() {
		parts = append(parts, reason.GetMessage())
	}
	text := strings.Join(parts, ": ")
	if undo := e.Intent.GetDuplicateOfUndoneBy(); undo != "" && !strings.Contains(text, undo) {
		text += fmt.Sprintf("; intent %s has since been undone by %s", e.Intent.GetDuplicateOf(), undo)
	}
	return text
}

// Unwrap returns the outcome. A state that this client has never heard of is ErrUnknown.
func (e *IntentError) Unwrap() error {
	switch e.Intent.GetState() {
	case remitv1.State_STATE_DENIED, remitv1.State_STATE_REJECTED:
		return ErrDenied
	case remitv1.State_STATE_AWAITING_APPROVAL, remitv1.State_STATE_APPROVED, remitv1.State_STATE_PROCESSING:
		return ErrWaiting
	case remitv1.State_STATE_DUPLICATE:
		return ErrDuplicate
	case remitv1.State_STATE_FAILED, remitv1.State_STATE_CANCELLED, remitv1.State_STATE_EXPIRED:
		return ErrFailed
	default:
		return ErrUnknown
	}
}

// AsksRevision reports whether an approver rejected the intent, and asked that it be proposed again with
// the changes that its reason gives.
func AsksRevision(intent *Intent) bool {
	return slices.ContainsFunc(intent.GetReasons(), func(r *remitv1.Reason) bool { return r.GetCode() == "REVISION_REQUESTED" })
}

// Final reports whether an intent will never change again.
func Final(intent *Intent) bool {
	err := Outcome(intent)
	return !errors.Is(err, ErrWaiting) && !errors.Is(err, ErrUnknown)
}

// CallError is a call that returned no intent. status.Code works on it.
type CallError struct {
	Code    codes.Code
	Message string
	// Reason is Remit's stable code. It is empty if the error came from anything but Remit.
	Reason string
	// Field is the part of the request that is wrong, if one is.
	Field string
	// RetryAfter is when to come back, if Remit said.
	RetryAfter time.Duration

	status *status.Status
}

// AsCallError reads the details of an error from one of the service clients.
func AsCallError(err error) *CallError {
	if known, ok := errors.AsType[*CallError](err); ok {
		return known
	}
	s := status.Convert(err)
	e := &CallError{Code: s.Code(), Message: s.Message(), status: s}
	for _, detail := range s.Details() {
		switch d := detail.(type) {
		case *errdetails.ErrorInfo:
			if d.GetDomain() == "remit" {
				e.Reason = d.GetReason()
				e.Field = d.GetMetadata()["field"]
			}
		case *errdetails.RetryInfo:
			e.RetryAfter = d.GetRetryDelay().AsDuration()
		}
	}
	return e
}

func (e *CallError) Error() string { return e.Message }

// GRPCStatus returns the status as it arrived.
func (e *CallError) GRPCStatus() *status.Status { return e.status }

// Refused reports whether Remit itself turned the request down. A code alone does not show that:
// gRPC and proxies use the same codes for what went wrong on the way back.
func (e *CallError) Refused() bool {
	switch e.Code {
	case codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.PermissionDenied,
		codes.Unauthenticated, codes.FailedPrecondition, codes.ResourceExhausted:
		return e.Reason != ""
	default:
		return false
	}
}
