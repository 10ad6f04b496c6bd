package identity

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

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
	if t.signature, err = jose.ParseSignedCompact(bearer, algorithms); err != nil {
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

func (t token) proof(i Issuer) (Proof, error) {
	name, err := t.name(i)
	if err != nil {
		return Proof{}, fmt.Errorf("its %s claim: %w", i.Subject, err)
	}
	groups, err := t.groups(i.Groups)
	if err != nil {
		return Proof{}, fmt.Errorf("its %s claim: %w", i.Groups, err)
	}
	claim := &authority.Claim{Issuer: i.ID(), Groups: groups}
	if len(groups) > 0 {
		claim.GroupsUntil = t.IssuedAt.Time().Add(i.GroupsValid).UTC()
	}
	return Proof{Name: name, Claim: claim, Expires: t.Expiry.Time()}, nil
}

func (t token) name(i Issuer) (string, error) {
	var subject string
	if t.all.read(i.Subject, &subject) != nil || subject == "" {
		return "", errors.New("it is missing, or is not text; the provider may need a scope to give it")
	}
	at := strings.LastIndexByte(subject, '@')
	// Some providers put the flag in quotes.
	verified := strings.Trim(string(t.all["email_verified"]), `"`) == "true"
	switch {
	case i.Subject == EmailClaim && at < 1:
		return "", errors.New("it is not an address")
	case i.Subject == EmailClaim && !verified:
		return "", errors.New("the provider has not verified the address")
	case len(i.Domains) > 0 && (at < 1 || !slices.Contains(i.Domains, strings.ToLower(subject[at+1:]))):
		return "", fmt.Errorf("it is not an address in one of the domains of issuer %s", i.Name)
	}
	return Name(i.Prefix + subject)
}

// groups refuses a list that it cannot take whole, because a policy may deny by group.
func (t token) groups(claim string) ([]string, error) {
	if claim == "" {
		return nil, nil
	}
	var groups jwt.Audience // which reads a list, or a lone string
	if t.all.read(claim, &groups) != nil {
		return nil, errors.New("it is not a list of names")
	}
	if t.all.find("_claim_names."+claim) != nil || len(groups) > maxGroups {
		return nil, fmt.Errorf("there are more groups than the provider sends, or than %d; have it send only those that Remit needs", maxGroups)
	}
	for _, group := range groups {
		if err := CheckGroup(group); err != nil {
			return nil, err
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(groups))), nil
}

// CheckGroup says why a name cannot be that of an issuer's group.
func CheckGroup(name string) error {
	if name == "" || len(name) > maxName || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("a group's name has 1 to %d bytes and no control character", maxName)
	}
	return nil
}

type claims map[string]json.RawMessage

// find takes a name as it stands or, failing that, as a path such as realm_access.roles.
func (c claims) find(name string) json.RawMessage {
	if value, ok := c[name]; ok {
		return value
	}
	var inner claims
	if first, rest, ok := strings.Cut(name, "."); ok && json.Unmarshal(c[first], &inner) == nil {
		return inner.find(rest)
	}
	return nil
}

// read leaves into alone if the claim is absent or null.
func (c claims) read(name string, into any) error {
	if value := c.find(name); value != nil && string(value) != "null" {
		return json.Unmarshal(value, into)
	}
	return nil
}
