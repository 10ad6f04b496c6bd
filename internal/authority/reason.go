package authority

import (
	"fmt"
	"strings"
)

// Code is the stable name of a reason.
type Code string

// Why the graph says no.
const (
	NoGrant            Code = "NO_GRANT"
	RightNotGranted    Code = "RIGHT_NOT_GRANTED"
	ActionNotCovered   Code = "ACTION_NOT_COVERED"
	ResourceNotCovered Code = "RESOURCE_NOT_COVERED"
	PurposeNotCovered  Code = "PURPOSE_NOT_COVERED"
	AmountNotCovered   Code = "AMOUNT_NOT_COVERED"
	GrantExpired       Code = "GRANT_EXPIRED"
	GrantRevoked       Code = "GRANT_REVOKED"
	ChainBroken        Code = "CHAIN_BROKEN"
	NothingLeft        Code = "NOTHING_LEFT"
	NoCredential       Code = "NO_CREDENTIAL"
	BudgetExceeded     Code = "BUDGET_EXCEEDED"
	PasskeyRevoked     Code = "PASSKEY_REVOKED"
	NotSigned          Code = "SIGNATURE_REQUIRED"
	TokenRevoked       Code = "TOKEN_REVOKED"
	UnknownPrincipal   Code = "UNKNOWN_PRINCIPAL"
	GroupsLapsed       Code = "GROUPS_LAPSED"
	SignInTooOld       Code = "SIGN_IN_TOO_OLD"
	Frozen             Code = "FROZEN"
	Restoring          Code = "RESTORING"
	OwnIntent          Code = "OWN_INTENT"
	NoSeat             Code = "NO_SEAT"
	WiderThanParent    Code = "WIDER_THAN_PARENT"
)

// Reason explains an answer to a program and to a reader.
type Reason struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

// Join gives the messages of some reasons as one text.
func Join(reasons []Reason) string {
	messages := make([]string, len(reasons))
	for i, r := range reasons {
		messages[i] = r.Message
	}
	return strings.Join(messages, "; ")
}

func reason(code Code, format string, args ...any) *Reason {
	return &Reason{Code: code, Message: fmt.Sprintf(format, args...)}
}
