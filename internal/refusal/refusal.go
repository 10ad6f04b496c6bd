// Package refusal is the error with which Remit turns a request down. It imports nothing else of Remit's,
// so every package can use it.
//
// A refusal is meant for the caller, who gets its code and its message. Any other error goes to the log.
package refusal

import (
	"errors"
	"fmt"
	"time"
)

// Kind sorts refusals by what the caller should do about them. Each is one gRPC status.
type Kind int

// The kinds of refusal.
const (
	Invalid Kind = iota + 1
	Unauthenticated
	Forbidden
	NotFound
	Exists
	Precondition
	Exhausted
	Unavailable
)

// Error is a refusal of a request. Nothing was stored or sent.
type Error struct {
	Kind    Kind
	Code    Code
	Message string
	// Field names the part of the request that is wrong.
	Field      string
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Message }

// New makes a refusal. Its code is one of this package's, or one that the core gave as its reason.
func New[AnyCode ~string](kind Kind, code AnyCode, format string, args ...any) *Error {
	return &Error{Kind: kind, Code: Code(code), Message: fmt.Sprintf(format, args...)}
}

// InvalidField refuses a request for one of its fields.
func InvalidField(field, format string, args ...any) *Error {
	return New(Invalid, InvalidRequest, "%s: %s", field, fmt.Sprintf(format, args...)).At(field)
}

// Overload refuses a request that may well work a second later.
func Overload(format string, args ...any) *Error {
	return New(Exhausted, Overloaded, format, args...).After(time.Second)
}

// At names the field that is wrong.
func (e *Error) At(field string) *Error {
	e.Field = field
	return e
}

// After says how long the caller should wait before it calls again.
func (e *Error) After(wait time.Duration) *Error {
	e.RetryAfter = wait
	return e
}

// Of gives the refusal that err is or wraps, or nil.
func Of(err error) *Error {
	refused, _ := errors.AsType[*Error](err)
	return refused
}

// The refusals that any call can meet.
var (
	ErrStopping = New(Unavailable, Stopping, "this replica is stopping; call again")
	ErrNoMemory = Overload("this replica has no memory free for this request, or its caller has its share; call again in a second")
)
