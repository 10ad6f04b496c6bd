package access

import (
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/receipts"
)

// maxAssertionPart bounds each part of an assertion, since all of it goes into a receipt.
const maxAssertionPart = 1024

// Passkeys lists those that have not been revoked, oldest first: one principal's, or with no id everyone's.
func (a *Authority) Passkeys(principal string) []authority.Passkey {
	a.lock()
	defer a.unlock()
	return a.graph.Passkeys(a.graph.Canonical(principal))
}

// SigningKeys lists the caller's passkeys whose signatures count.
func (c Caller) SigningKeys() []authority.Passkey {
	return slices.DeleteFunc(c.of.Passkeys(c.ID), func(k authority.Passkey) bool { return !k.Signs() })
}

// Challenge is what the caller signs to approve an intent.
func (c Caller) Challenge(approved receipts.Approved) []byte {
	return receipts.Challenge(c.of.ledger.Installation(), c.ID, approved)
}

// CheckAssertion refuses an assertion unless one of the caller's own passkeys has signed just this approval.
func (c Caller) CheckAssertion(a *receipts.Assertion, approved receipts.Approved) error {
	if max(len(a.AuthenticatorData), len(a.ClientData), len(a.Signature)) > maxAssertionPart {
		return refusal.InvalidField("assertion", "each of its parts may have at most %d bytes", maxAssertionPart)
	}
	keys := c.SigningKeys()
	i := slices.IndexFunc(keys, func(k authority.Passkey) bool { return k.Fingerprint == a.Passkey })
	if i < 0 {
		return refusal.New(refusal.Forbidden, refusal.InvalidSignature, "%.64q is not a confirmed passkey of %s", a.Passkey, c.ID)
	}
	if err := a.Approves(c.of.ledger.Installation(), c.ID, approved, keys[i].PublicKey, keys[i].Site); err != nil {
		return refusal.New(refusal.Forbidden, refusal.InvalidSignature, "the signature is refused: %v", err)
	}
	return nil
}

// HasSigned reports whether the caller has given a signed approval that still counts.
func (c Caller) HasSigned(in *intent.Intent) bool { return c.of.Tally(in).Signed(c.Principal) }
