// Package chronicle reads the authority chain. Authority is what that chain says, so replicas, plans,
// the verifier and the search for tampering all learn it here, and cannot disagree about what a receipt means.
//
// The package is pure. It believes the receipts that it is given.
package chronicle

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/receipts"
)

// The outcomes on the authority chain, besides the two that package receipts has.
const (
	GrantDelegated   = "grant_delegated"
	GrantRevoked     = "grant_revoked"
	TokenCreated     = "token_created"
	TokenRevoked     = "token_revoked"
	PasskeyEnrolled  = "passkey_enrolled"
	PasskeyConfirmed = "passkey_confirmed"
	PasskeyRevoked   = "passkey_revoked"
	Frozen           = "frozen"
	Thawed           = "thawed"
	Restored         = "restored"
	RestoreFinished  = "restore_finished"

	// These change nobody's authority.
	BreakOpened  = "break_opened"
	BreakClosed  = "break_closed"
	Exported     = "exported"
	Acknowledged = "acknowledged"
	Adopted      = "adopted"
	MACsRenewing = "macs_renewing"
	MACsRenewed  = "macs_renewed"
)

// Reader holds what the chain has said so far that later receipts build on. The zero Reader stands before
// the first receipt, and a copy goes on by itself.
type Reader struct {
	// Bundle is the digest of the active bundle.
	Bundle string
	// Freezes are in force, oldest first.
	Freezes []authority.FreezeOrder
	// Restore is zero unless one is under way.
	Restore Restore
}

// Restore is a time that the ledger went back. It may have forgotten what happened from Since on.
type Restore struct {
	At    time.Time `json:"-"`
	Since time.Time `json:"since"`
}

// Read takes the chain's next receipt, with its detail if that is at hand, and says how the graph
// changes. A new bundle's declarations are left to the caller, who may not need to compile it.
func (r *Reader) Read(receipt *receipts.Receipt, detail []byte) (u authority.Update, err error) {
	switch receipt.Outcome {
	case receipts.OutcomeBundleApplied:
		r.Bundle = receipt.Subject
		u.Activated, err = Terms[authority.Activation](receipt)
	case GrantDelegated:
		u.Delegated, err = delegated(receipt)
	case GrantRevoked:
		u.Revoked = []string{receipt.Subject}
	case TokenCreated, TokenRevoked:
		u.Tokens, err = token(receipt)
		u.RevokedAt = receipt.Time
	case PasskeyEnrolled:
		u.Enrolled, err = Terms[authority.Passkey](receipt)
		u.Enrolled.Enrolled = receipt.Time
	case PasskeyConfirmed:
		u.Confirmed = &authority.Confirmation{Fingerprint: receipt.Subject, By: receipt.Actor}
	case PasskeyRevoked:
		u.RevokedPasskey = receipt.Subject
	case Frozen, Thawed:
		err = r.freeze(receipt, Note(receipt, detail))
	case Restored:
		var restore *Restore
		restore, err = Terms[Restore](receipt)
		r.Restore = Restore{At: receipt.Time, Since: restore.Since}
	case RestoreFinished:
		r.Restore = Restore{}
	}
	u.Freezes = r.Freezes
	u.Restoring = !r.Restore.At.IsZero()
	return u, err
}

// Declare is the update that puts a bundle's declarations into a graph, and changes nothing else.
func (r *Reader) Declare(declared authority.Declared) authority.Update {
	return authority.Update{Declared: &declared, Freezes: r.Freezes, Restoring: !r.Restore.At.IsZero()}
}

// Terms reads a receipt's terms. It never returns nil.
func Terms[T any](receipt *receipts.Receipt) (*T, error) {
	terms := new(T)
	if len(receipt.Terms) == 0 {
		return terms, nil
	}
	if err := json.Unmarshal(receipt.Terms, terms); err != nil {
		return terms, fmt.Errorf("reading its terms: %w", err)
	}
	return terms, nil
}

// Note gives the words that a person left beside a receipt. It is empty if they were erased or altered.
func Note(receipt *receipts.Receipt, detail []byte) string {
	var beside struct{ Data struct{ Note string } }
	if receipts.Hash(detail) != receipt.Detail || json.Unmarshal(detail, &beside) != nil {
		return ""
	}
	return beside.Data.Note
}

func delegated(receipt *receipts.Receipt) ([]authority.Grant, error) {
	grant, err := Terms[authority.Grant](receipt)
	if err != nil {
		return nil, err
	}
	if grant.By == nil || grant.Parent == "" {
		return nil, errors.New("its terms name no parent, or nobody who delegated")
	}
	return []authority.Grant{*grant}, nil
}

func token(receipt *receipts.Receipt) ([]authority.Token, error) {
	t, err := Terms[authority.Token](receipt)
	if err != nil {
		return nil, err
	}
	t.ID = receipt.Subject
	t.Revoked = receipt.Outcome == TokenRevoked
	return []authority.Token{*t}, nil
}

// Remit is who has frozen, where Remit did so by itself.
const Remit = "Remit"

func (r *Reader) freeze(receipt *receipts.Receipt, reason string) error {
	terms, err := Terms[Freeze](receipt)
	if err != nil {
		return err
	}
	by := cmp.Or(receipt.Actor, Remit)
	r.Freezes = slices.Clone(r.Freezes)
	switch i := slices.IndexFunc(r.Freezes, func(f authority.FreezeOrder) bool { return f.Scope == terms.Scope }); {
	case i < 0 && receipt.Outcome == Frozen:
		r.Freezes = append(r.Freezes, authority.FreezeOrder{Scope: terms.Scope, Reason: reason, By: by, At: receipt.Time, Team: terms.Team})
	case i < 0:
	case receipt.Outcome == Frozen:
		r.Freezes[i], _ = r.Freezes[i].Repeated(authority.Repeat{By: by, At: receipt.Time, Reason: reason}, terms.Team)
	default:
		r.Freezes = slices.Delete(r.Freezes, i, i+1)
	}
	return nil
}
