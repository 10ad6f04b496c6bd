package kernel

import (
	"fmt"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/remit/remit/internal/authority"
)

// Kind sorts errors by what the caller should do about them.
type Kind int

// The kinds of error.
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
	Kind Kind
	authority.Reason
	// Field names the part of the request that is wrong.
	Field      string
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Message }

// The codes of errors that do not come from the core.
const (
	InvalidRequest    authority.Code = "INVALID_REQUEST"
	InvalidParams     authority.Code = "INVALID_PARAMS"
	InvalidBundle     authority.Code = "INVALID_BUNDLE"
	InvalidToken      authority.Code = "INVALID_TOKEN"
	UnknownAction     authority.Code = "UNKNOWN_ACTION"
	IntentNotFound    authority.Code = "INTENT_NOT_FOUND"
	GrantNotFound     authority.Code = "GRANT_NOT_FOUND"
	TokenNotFound     authority.Code = "TOKEN_NOT_FOUND"
	BundleNotFound    authority.Code = "BUNDLE_NOT_FOUND"
	FreezeNotFound    authority.Code = "FREEZE_NOT_FOUND"
	BreakNotFound     authority.Code = "BREAK_NOT_FOUND"
	NoInventory       authority.Code = "NO_INVENTORY"
	KeyReused         authority.Code = "IDEMPOTENCY_KEY_REUSED"
	PrincipalExists   authority.Code = "PRINCIPAL_EXISTS"
	BundleChanged     authority.Code = "BUNDLE_CHANGED"
	NoAdministrator   authority.Code = "NO_ADMINISTRATOR"
	NoUndo            authority.Code = "NO_UNDO"
	TargetUnavailable authority.Code = "TARGET_UNAVAILABLE"
	RateLimited       authority.Code = "RATE_LIMITED"
	TooManyAwaiting   authority.Code = "TOO_MANY_AWAITING"
	Overloaded        authority.Code = "OVERLOADED"
	Contended         authority.Code = "CONTENDED"
	ReplicaOutdated   authority.Code = "REPLICA_OUTDATED"
	Stopping          authority.Code = "STOPPING"
)

var errStopping = fail(Unavailable, Stopping, "this replica is stopping; call again")

func fail(kind Kind, code authority.Code, format string, args ...any) *Error {
	return &Error{Kind: kind, Reason: authority.Reason{Code: code, Message: fmt.Sprintf(format, args...)}}
}

// InvalidField refuses a request for one of its fields.
func InvalidField(field, format string, args ...any) *Error {
	err := fail(Invalid, InvalidRequest, "%s: %s", field, fmt.Sprintf(format, args...))
	err.Field = field
	return err
}

func (e *Error) after(d time.Duration) *Error {
	e.RetryAfter = d
	return e
}

func forbidden(why authority.Reason) *Error { return &Error{Kind: Forbidden, Reason: why} }

func lacks(p authority.Principal, right authority.Right) *Error {
	return fail(Forbidden, authority.NoGrant, "no live grant gives %s the right to %s here", p.ID, right)
}

// The limits on text in a request, in bytes.
const (
	maxName = 256
	maxNote = 4096
)

// checkName refuses what could not be one line in a table or a log.
func checkName(field, text string) error { return checkText(field, text, maxName, "") }

func checkNote(field, text string) error { return checkText(field, text, maxNote, "\t\r\n") }

func checkText(field, text string, limit int, allowed string) error {
	if len(text) > limit {
		return InvalidField(field, "it has %d bytes and the limit is %d", len(text), limit)
	}
	if !utf8.ValidString(text) {
		return InvalidField(field, "it is not valid UTF-8")
	}
	for _, r := range text {
		if unicode.IsControl(r) && !strings.ContainsRune(allowed, r) {
			return InvalidField(field, "it holds the control character %U", r)
		}
	}
	return nil
}
