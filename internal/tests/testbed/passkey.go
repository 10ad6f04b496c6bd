package testbed

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"slices"

	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// Signed makes the payments policy ask that its approvals be signed.
var Signed = Replace(`"count": 2}`, `"count": 2, "signed": true}`)

// Passkey is an authenticator in software. A test may change its fields to make it misbehave.
type Passkey struct {
	Fingerprint, Site, Origin string
	// Flags has the bits for a user who is present and verified.
	Flags byte

	owner *Caller
	key   *ecdsa.PrivateKey
}

// Enrol makes a passkey for the caller, which nobody has confirmed.
func (c *Caller) Enrol() *Passkey {
	c.bed.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	c.bed.must(err)
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	c.bed.must(err)
	p := &Passkey{Site: "remit.example.com", Origin: "https://remit.example.com", Flags: 0b101, owner: c, key: key}
	enrolled, err := c.Identity.EnrolPasskey(c.bed.t.Context(), &remitv1.EnrolPasskeyRequest{Site: p.Site, PublicKey: public, CredentialId: []byte(rand.Text())})
	c.bed.must(err)
	p.Fingerprint = enrolled.GetPasskey().GetFingerprint()
	return p
}

// Passkey gives a principal a passkey that the operator has confirmed.
func (b *Bed) Passkey(principal string) *Passkey {
	b.t.Helper()
	p := b.As(principal).Enrol()
	_, err := b.As("operator").Identity.ConfirmPasskey(b.t.Context(), &remitv1.ConfirmPasskeyRequest{Fingerprint: p.Fingerprint})
	b.must(err)
	return p
}

// Approval is its owner's approval of an intent, signed.
func (p *Passkey) Approval(in *remitv1.Intent) *remitv1.ApproveRequest {
	bed := p.owner.bed
	bed.t.Helper()
	review, err := p.owner.Review.ReviewIntent(bed.t.Context(), &remitv1.ReviewIntentRequest{IntentId: in.GetId()})
	bed.must(err)
	return &remitv1.ApproveRequest{IntentId: in.GetId(), Digest: in.GetDigest(), Assertion: p.Sign(review.GetSigning().GetChallenge())}
}

// Sign answers a challenge.
func (p *Passkey) Sign(challenge []byte) *remitv1.Assertion {
	bed := p.owner.bed
	bed.t.Helper()
	client := fmt.Appendf(nil, `{"type":"webauthn.get","challenge":%q,"origin":%q}`, base64.RawURLEncoding.EncodeToString(challenge), p.Origin)
	siteHash := sha256.Sum256([]byte(p.Site))
	clientHash := sha256.Sum256(client)
	data := append(siteHash[:], p.Flags, 0, 0, 0, 0)
	signed := sha256.Sum256(slices.Concat(data, clientHash[:]))
	signature, err := ecdsa.SignASN1(rand.Reader, p.key, signed[:])
	bed.must(err)
	return &remitv1.Assertion{Passkey: p.Fingerprint, AuthenticatorData: data, ClientData: client, Signature: signature}
}

// Approve sends that approval.
func (p *Passkey) Approve(in *remitv1.Intent) *remitv1.Intent {
	p.owner.bed.t.Helper()
	return p.owner.intent(p.owner.Intents.Approve(p.owner.bed.t.Context(), p.Approval(in)))
}
