package authority

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// Passkey is the public half of a person's WebAuthn credential. Whoever holds their bearer token can
// enrol one, so it counts only once somebody else has confirmed its fingerprint.
type Passkey struct {
	// Fingerprint is a hash of the next three fields, and is the passkey's id.
	Fingerprint string `json:"fingerprint"`
	Principal   string `json:"principal"`
	// Site is the host name that the authenticator binds it to.
	Site string `json:"site"`
	// PublicKey is a SubjectPublicKeyInfo.
	PublicKey []byte `json:"public_key"`
	// CredentialID is the authenticator's own name for it.
	CredentialID []byte `json:"credential_id"`

	Enrolled  time.Time `json:"-"`
	Confirmed bool      `json:"-"`
	// ConfirmedBy is the administrator who vouched for it.
	ConfirmedBy string `json:"-"`
	Revoked     bool   `json:"-"`
}

// Signs reports whether the passkey's signatures count.
func (k Passkey) Signs() bool { return k.Confirmed && !k.Revoked }

// Confirmation is an administrator's word that a passkey is its principal's own.
type Confirmation struct{ Fingerprint, By string }

func (g *Graph) applyPasskeys(u Update) {
	if k := u.Enrolled; k != nil {
		g.passkeys[k.Fingerprint] = *k
	}
	if c := u.Confirmed; c != nil {
		k := g.passkeys[c.Fingerprint]
		k.Confirmed = true
		k.ConfirmedBy = c.By
		g.passkeys[c.Fingerprint] = k
	}
	if fingerprint := u.RevokedPasskey; fingerprint != "" {
		k := g.passkeys[fingerprint]
		k.Revoked = true
		g.passkeys[fingerprint] = k
	}
}

// Passkey finds a passkey by its fingerprint, and gives its principal's present id.
func (g *Graph) Passkey(fingerprint string) (Passkey, bool) {
	k, known := g.passkeys[fingerprint]
	k.Principal = g.Canonical(k.Principal)
	return k, known
}

// Passkeys lists those that have not been revoked, oldest first: one principal's, or with no id everyone's.
func (g *Graph) Passkeys(id string) (list []Passkey) {
	for fingerprint := range maps.Keys(g.passkeys) {
		if k, _ := g.Passkey(fingerprint); !k.Revoked && (id == "" || k.Principal == id) {
			list = append(list, k)
		}
	}
	slices.SortFunc(list, func(a, b Passkey) int {
		return cmp.Or(a.Enrolled.Compare(b.Enrolled), cmp.Compare(a.Fingerprint, b.Fingerprint))
	})
	return list
}

// Approver is Principal for an actor who has approved something. Revoking a passkey takes away the
// approvals that it signed, as revoking a token does.
func (g *Graph) Approver(a Actor, now time.Time) (Principal, *Reason) {
	p, gone := g.Principal(a, now)
	if gone != nil || a.Passkey == "" {
		return p, gone
	}
	if k, _ := g.Passkey(a.Passkey); !k.Signs() || k.Principal != p.ID {
		return Principal{}, reason(PasskeyRevoked, "the passkey that %s signed with no longer counts", p.ID)
	}
	p.Signed = true
	return p, nil
}

// passkeyOwners makes a passkey's owner a party to its confirmation. Whoever had stolen their token could
// otherwise both enrol a key and approve it.
func (g *Graph) passkeyOwners(req Request) (owners []string) {
	if req.Action != ConfirmPasskey {
		return nil
	}
	for _, resource := range req.Resources {
		if k, known := g.Passkey(strings.TrimPrefix(resource, "passkey/")); known {
			owners = append(owners, k.Principal)
		}
	}
	return owners
}
