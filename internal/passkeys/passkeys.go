// Package passkeys keeps the keys with which people sign approvals. A person enrols one, another who
// administers confirms it, and either may revoke it. Each step is a receipt of the authority chain, so an
// export holds all that is needed to check a signature.
package passkeys

import (
	"context"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/chronicle"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/receipts"
)

const (
	maxPerPerson = 10
	// maxCredentialID is WebAuthn's own limit.
	maxCredentialID = 1023
)

// Service has the requests about passkeys.
type Service struct {
	Authority *access.Authority
	Requests  *admission.Requests
	// Propose asks for approval of a confirmation, where the active bundle has a `changes` rule.
	Propose func(ctx context.Context, caller authority.Actor, active *bundle.Bundle, key authority.Passkey, note string) (*intent.Intent, error)
}

// Enrol records a passkey of the caller, from its site, public key and credential id. Enrolling it again changes nothing.
func (s *Service) Enrol(ctx context.Context, caller authority.Actor, key authority.Passkey) (authority.Passkey, error) {
	if err := checkNew(key); err != nil {
		return key, err
	}
	if err := s.Requests.Charge(caller); err != nil {
		return key, err
	}
	err := s.Authority.Amend(ctx, &caller, func(a *access.Amendment) error {
		key.Principal = a.By.ID
		key.Fingerprint = ids.Passkey(key.Principal, key.Site, key.PublicKey)
		key.Enrolled = a.Now
		switch earlier, known := a.Graph.Passkey(key.Fingerprint); {
		case a.By.Kind != authority.Human:
			return refusal.New(refusal.Forbidden, authority.NoGrant, "only a person can have a passkey, and %s is of the kind %s", a.By.ID, a.By.Kind)
		case earlier.Revoked:
			return errRevoked
		case known:
			key = earlier
			return nil
		case len(a.Graph.Passkeys(a.By.ID)) >= maxPerPerson:
			return refusal.New(refusal.Precondition, intent.WrongState, "you have %d passkeys, which is the limit; revoke one first", maxPerPerson)
		}
		return access.RecordTerms(a, chronicle.PasskeyEnrolled, key.Fingerprint, "", key)
	})
	return key, err
}

var (
	hostName   = regexp.MustCompile(`^[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63}){0,15}$`)
	errRevoked = refusal.New(refusal.Precondition, authority.PasskeyRevoked, "that passkey has been revoked for good; its owner can enrol a new one")
)

func checkNew(key authority.Passkey) error {
	if _, err := netip.ParseAddr(key.Site); err == nil || !hostName.MatchString(key.Site) {
		return refusal.InvalidField("site", "it must be a host name in lower case, such as remit.example.com or localhost; browsers refuse an IP address")
	}
	if len(key.CredentialID) == 0 || len(key.CredentialID) > maxCredentialID {
		return refusal.InvalidField("credential_id", "it must have 1 to %d bytes", maxCredentialID)
	}
	if err := receipts.CheckPublicKey(key.PublicKey); err != nil {
		return refusal.InvalidField("public_key", "%v", err)
	}
	return nil
}

// Confirm lets a passkey sign, or proposes that if the bundle asks for approval.
func (s *Service) Confirm(ctx context.Context, caller authority.Actor, fingerprint, note string) (key authority.Passkey, asked *intent.Intent, err error) {
	if err := refusal.CheckNote("note", note); err != nil {
		return key, nil, err
	}
	var asksApproval *bundle.Bundle
	err = s.Authority.Amend(ctx, &caller, func(a *access.Amendment) (err error) {
		key, err = Confirmable(a, fingerprint)
		switch {
		case err != nil || key.Confirmed:
		case a.Active.Changes != nil:
			asksApproval = a.Active
		default:
			key.ConfirmedBy = a.By.ID
			a.Record(chronicle.PasskeyConfirmed, key.Fingerprint, note)
		}
		return err
	})
	if err == nil && asksApproval != nil {
		asked, err = s.Propose(ctx, caller, asksApproval, key, note)
	}
	return key, asked, err
}

// Confirmable finds a passkey that the maker of an amendment may confirm.
func Confirmable(a *access.Amendment, fingerprint string) (authority.Passkey, error) {
	if err := a.MustAdminister(); err != nil {
		return authority.Passkey{}, err
	}
	switch key, known := a.Graph.Passkey(asStored(fingerprint)); {
	case !known:
		return key, notFound(fingerprint)
	case key.Revoked:
		return key, errRevoked
	case key.Principal == authority.Root(a.By.ID):
		return key, refusal.New(refusal.Forbidden, authority.OwnIntent, "that passkey is your own, so another administrator must confirm it")
	default:
		return key, nil
	}
}

// asStored reads a fingerprint as a person may have taken it down.
func asStored(fingerprint string) string {
	return strings.ToLower(strings.Join(strings.Fields(fingerprint), ""))
}

func notFound(fingerprint string) error {
	return refusal.New(refusal.NotFound, refusal.PasskeyNotFound, "there is no passkey %.64q that you may see", fingerprint)
}

// Revoke ends a passkey. The approvals that it signed stop counting for whatever has not been sent.
func (s *Service) Revoke(ctx context.Context, caller authority.Actor, fingerprint, reason string) error {
	if err := refusal.CheckNote("reason", reason); err != nil {
		return err
	}
	return s.Authority.Amend(ctx, &caller, func(a *access.Amendment) error {
		key, known := a.Graph.Passkey(asStored(fingerprint))
		if !known || (key.Principal != a.By.ID && a.MustAdminister() != nil) {
			return notFound(fingerprint)
		}
		if !key.Revoked {
			a.RevokesPasskey = true
			a.Record(chronicle.PasskeyRevoked, key.Fingerprint, reason)
		}
		return nil
	})
}

// List gives, by fingerprint, the passkeys that the caller may see: of one principal, or of all.
func (s *Service) List(ctx context.Context, caller authority.Actor, principal string) ([]authority.Passkey, error) {
	who, err := s.Authority.Identify(ctx, caller)
	if err != nil {
		return nil, err
	}
	keys := s.Authority.Passkeys(principal)
	if !who.SeesEverything() {
		keys = slices.DeleteFunc(keys, func(k authority.Passkey) bool { return k.Principal != who.ID })
	}
	slices.SortFunc(keys, func(a, b authority.Passkey) int { return strings.Compare(a.Fingerprint, b.Fingerprint) })
	return keys, nil
}
