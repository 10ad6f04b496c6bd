package identity

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/remit/remit/internal/authority"
)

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
	case i.Subject == emailClaim && at < 1:
		return "", errors.New("it is not an address")
	case i.Subject == emailClaim && !verified:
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
