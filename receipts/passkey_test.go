package receipts_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"slices"
	"testing"

	"github.com/remit/remit/receipts"
)

func TestEachKindOfPasskeySignsItsChallengeAndNoOther(t *testing.T) {
	t.Parallel()
	approved := receipts.Approved{Intent: "in_a", Digest: "00"}
	challenge := receipts.Challenge("here", "ann", approved)
	site := sha256.Sum256([]byte("localhost"))
	for _, key := range []crypto.Signer{
		must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), ed25519.NewKeyFromSeed(site[:]), must(rsa.GenerateKey(rand.Reader, 2048)),
	} {
		a := receipts.Assertion{
			AuthenticatorData: append(site[:], 0b101, 0, 0, 0, 0),
			ClientData:        fmt.Appendf(nil, `{"type":"webauthn.get","challenge":%q,"origin":"http://localhost:7401"}`, base64.RawURLEncoding.EncodeToString(challenge)),
		}
		client, hash := sha256.Sum256(a.ClientData), crypto.SHA256
		if _, pure := key.(ed25519.PrivateKey); pure {
			hash = 0
		}
		a.Signature = must(crypto.SignMessage(key, rand.Reader, slices.Concat(a.AuthenticatorData, client[:]), hash))
		public := must(x509.MarshalPKIXPublicKey(key.Public()))
		if err := a.Check(challenge, public, "localhost"); err != nil {
			t.Errorf("%T: %v", key, err)
		}
		if a.Check(receipts.Challenge("elsewhere", "ann", approved), public, "localhost") == nil {
			t.Errorf("%T signs for another installation", key)
		}
		if a.AuthenticatorData[36]++; a.Check(challenge, public, "localhost") == nil {
			t.Errorf("%T passes with altered data", key)
		}
	}
}

func TestAKeyThatAnyoneCouldSignForIsRefused(t *testing.T) {
	t.Parallel()
	identity, orderFour := append([]byte{1}, make([]byte, 31)...), make([]byte, 32)
	for _, key := range []crypto.PublicKey{ed25519.PublicKey(identity), ed25519.PublicKey(orderFour), must(rsa.GenerateKey(rand.Reader, 1024)).Public()} {
		if receipts.CheckPublicKey(must(x509.MarshalPKIXPublicKey(key))) == nil {
			t.Errorf("%v is accepted", key)
		}
	}
}
