package identity

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/remit/remit/internal/authority"
)

const (
	maxToken  = 16 << 10
	maxGroups = 256
	// clockSkew is how far a provider's clock may be ahead. Expiry gets no such allowance.
	clockSkew = 2 * time.Minute
)

// algorithms are those with a public key. With any other, whoever can check a token can make one.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// Proof is who a token says that its bearer is.
type Proof struct {
	// Name may be a principal's id or an alias.
	Name    string
	Claim   *authority.Claim
	Expires time.Time
	// Vouched is when what the bearer delegates ends.
	Vouched time.Time
}

// IsJWT tells an issuer's token from one of Remit's own by its form.
func IsJWT(bearer string) bool { return strings.Count(bearer, ".") == 2 }

// token is a JWT whose signature is yet to be checked.
type token struct {
	signature *jose.JSONWebSignature
	jwt.Claims
	all claims
}

func parseToken(bearer string) (t token, err error) {
	if len(bearer) > maxToken {
		return t, fmt.Errorf("it has %d bytes and the limit is %d", len(bearer), maxToken)
	}
	t.signature, err = jose.ParseSignedCompact(bearer, algorithms)
	if err != nil {
		return t, errors.New("it is not a JWT signed with RSA, ECDSA or Ed25519")
	}
	if json.Unmarshal(t.signature.UnsafePayloadWithoutVerification(), &t.all) == nil {
		// Claims are picked by their exact names, which decoding into a struct would not do.
		err = errors.Join(t.all.read("iss", &t.Issuer), t.all.read("aud", &t.Audience),
			t.all.read("exp", &t.Expiry), t.all.read("iat", &t.IssuedAt), t.all.read("nbf", &t.NotBefore))
	}
	if err != nil || t.Expiry == nil || t.IssuedAt == nil {
		return t, errors.New("it needs well-formed iss, aud, exp and iat claims")
	}
	return t, nil
}

func (t token) checkTime(now time.Time) error {
	if !now.Before(t.Expiry.Time()) {
		return fmt.Errorf("it expired at %s; sign in again", t.Expiry.Time().UTC().Format(time.RFC3339))
	}
	if soon := now.Add(clockSkew); t.IssuedAt.Time().After(soon) || t.NotBefore.Time().After(soon) {
		return errors.New("it is not valid yet; check the provider's clock and the database's")
	}
	return nil
}

// issuer finds the one issuer that the token claims to be from.
func (t token) issuer(issuers []Issuer) (Issuer, error) {
	var found []Issuer
	for _, i := range issuers {
		if i.URL == t.Issuer && t.Audience.Contains(i.Audience) {
			found = append(found, i)
		}
	}
	switch len(found) {
	case 0:
		return Issuer{}, fmt.Errorf("the active bundle has no issuer with url %.256q and an audience in %.256q", t.Issuer, strings.Join(t.Audience, ", "))
	case 1:
		return found[0], nil
	}
	return Issuer{}, fmt.Errorf("it is for the audiences of both %s and %s; ask for a token with one", found[0].Name, found[1].Name)
}
