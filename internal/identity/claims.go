package identity

import (
	"cmp"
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
	if err := i.Require.check(t.all); err != nil {
		return Proof{}, fmt.Errorf("issuer %s %w", i.Name, err)
	}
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
	vouched := t.IssuedAt.Time().Add(cmp.Or(i.DelegationsValid, i.GroupsValid))
	return Proof{Name: name, Claim: claim, Expires: t.Expiry.Time(), Vouched: vouched}, nil
}

func (t token) name(i Issuer) (string, error) {
	var subject string
	if t.all.read(i.Subject, &subject) != nil || subject == "" {
		return "", errors.New("it is missing, or is not text; the provider may need a scope to give it")
	}
	at := strings.LastIndexByte(subject, '@')
	// Some providers put the flag in quotes.
	verified := strings.Trim(string(t.all["email_verified"]), `"`) == "true"
	isAddress := i.Subject == emailClaim || authority.IsAddress(subject)
	switch {
	case i.Subject == emailClaim && at < 1:
		return "", errors.New("it is not an address")
	case i.Subject == emailClaim && !verified:
		return "", errors.New("the provider has not verified the address; if it never sends email_verified, an operator must choose another subject")
	case len(i.Domains) > 0 && (!isAddress || !slices.Contains(i.Domains, authority.FoldCase(subject[at+1:]))):
		return "", fmt.Errorf("it is not an address in one of the domains of issuer %s", i.Name)
	case isAddress:
		return addressName(i.Prefix + subject)
	}
	return encode(i.Prefix + subject)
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
	if t.leavesOut(claim) || len(groups) > maxGroups {
		return nil, fmt.Errorf("there are more groups than the provider sends, or than %d; have it send only those that Remit needs", maxGroups)
	}
	for _, group := range groups {
		if err := CheckGroup(group); err != nil {
			return nil, err
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(groups))), nil
}

// leavesOut reports whether the provider says that a list did not fit into the token. Entra has two
// ways to, and names the claim groups in both, even where it is set to send groups as roles.
func (t token) leavesOut(claim string) bool {
	tooManyGroups := t.all.find("_claim_names.groups") != nil || slices.Contains(texts(t.all.find("hasgroups")), "true")
	return t.all.find("_claim_names."+claim) != nil || tooManyGroups && (claim == "groups" || t.all.find(claim) == nil)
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
	// A step may have dots of its own, as in kubernetes.io.namespace.
	for i := range len(name) {
		var inner claims
		if name[i] != '.' || json.Unmarshal(c[name[:i]], &inner) != nil {
			continue
		}
		if value := inner.find(name[i+1:]); value != nil {
			return value
		}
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
