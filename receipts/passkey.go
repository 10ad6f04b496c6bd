package receipts

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"filippo.io/edwards25519"
)

// Assertion is what a WebAuthn authenticator answered when it was asked to sign a Challenge.
type Assertion struct {
	// Passkey is the fingerprint of the key that signed.
	Passkey           string `json:"passkey"`
	AuthenticatorData []byte `json:"authenticator_data"`
	ClientData        []byte `json:"client_data"`
	Signature         []byte `json:"signature"`
	// Among is set if it approves several members of a batch.
	Among *Among `json:"among,omitempty"`
}

// Approved is an intent as its approver saw it.
type Approved struct{ Intent, Digest string }

// Challenge is what an approver signs to approve exactly these intents, in this installation.
func Challenge(installation, approver string, intents ...Approved) []byte {
	parts := []string{"remit approval", installation, approver}
	for _, approved := range intents {
		parts = append(parts, approved.Intent, approved.Digest)
	}
	sum := sha256.Sum256(framed(parts...))
	return sum[:]
}

// Approves is Check for one approver's approval of one intent, alone or among the members of a batch.
func (a *Assertion) Approves(installation, approver string, approved Approved, publicKey []byte, site string) error {
	if a.Among != nil {
		if err := a.Among.check(approved); err != nil {
			return err
		}
		approved = a.Among.signed()
	}
	return a.Check(Challenge(installation, approver, approved), publicKey, site)
}

// Authenticator data begins with the hash of the site's name, a byte of flags and a counter.
const (
	leastAuthenticatorData = sha256.Size + 1 + 4
	userPresent            = 1 << 0
	userVerified           = 1 << 2
)

// Check returns an error unless the assertion signs the challenge under a public key, was made on a
// page of the site, and says that the authenticator verified its user.
func (a *Assertion) Check(challenge, publicKey []byte, site string) error {
	var client struct {
		Type, Challenge, Origin string
		CrossOrigin             bool
	}
	if json.Unmarshal(a.ClientData, &client) != nil || client.Type != "webauthn.get" || len(a.AuthenticatorData) < leastAuthenticatorData {
		return errors.New("it is not a WebAuthn assertion")
	}
	siteHash := sha256.Sum256([]byte(site))
	origin, err := url.Parse(client.Origin)
	flags := a.AuthenticatorData[sha256.Size]
	switch {
	case client.Challenge != base64.RawURLEncoding.EncodeToString(challenge):
		return errors.New("it signs another approver, intent or digest")
	case err != nil || origin.Hostname() != site || client.CrossOrigin || !bytes.HasPrefix(a.AuthenticatorData, siteHash[:]):
		return fmt.Errorf("it was not made on a page of %s", site)
	case flags&userPresent == 0 || flags&userVerified == 0:
		return errors.New("the authenticator did not verify its user, with a PIN, a fingerprint or the like")
	}
	verify, err := verifierOf(publicKey)
	if err != nil {
		return err
	}
	clientHash := sha256.Sum256(a.ClientData)
	if !verify(slices.Concat(a.AuthenticatorData, clientHash[:]), a.Signature) {
		return errors.New("this passkey did not make the signature")
	}
	return nil
}

// CheckPublicKey returns an error unless an assertion can be checked with this SubjectPublicKeyInfo.
func CheckPublicKey(publicKey []byte) error {
	_, err := verifierOf(publicKey)
	return err
}

const leastRSABits, mostRSABits = 2048, 4096

// verifierOf knows the three algorithms that authenticators use: ES256, EdDSA and RS256.
func verifierOf(publicKey []byte) (func(message, signature []byte) bool, error) {
	parsed, _ := x509.ParsePKIXPublicKey(publicKey) // nil is no known kind of key
	switch key := parsed.(type) {
	case ed25519.PublicKey:
		// Anyone can sign for a point of small order.
		point, err := new(edwards25519.Point).SetBytes(key)
		if err == nil && point.MultByCofactor(point).Equal(edwards25519.NewIdentityPoint()) == 0 {
			return func(message, signature []byte) bool { return ed25519.Verify(key, message, signature) }, nil
		}
	case *ecdsa.PublicKey:
		if key.Curve == elliptic.P256() {
			return func(message, signature []byte) bool {
				hash := sha256.Sum256(message)
				return ecdsa.VerifyASN1(key, hash[:], signature)
			}, nil
		}
	case *rsa.PublicKey:
		if bits := key.N.BitLen(); bits >= leastRSABits && bits <= mostRSABits {
			return func(message, signature []byte) bool {
				hash := sha256.Sum256(message)
				return rsa.VerifyPKCS1v15(key, crypto.SHA256, hash[:], signature) == nil
			}, nil
		}
	}
	return nil, errors.New("a passkey's public key is a SubjectPublicKeyInfo of P-256, Ed25519, or RSA with 2,048 to 4,096 bits")
}
