package identity

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/remit/remit/internal/authority"
)

// maxName is the longest id, in bytes. OIDC allows a subject 255.
const maxName = 256

// Name is the id under which an issuer's subject is known, with one of the prefixes or none. Two
// subjects share a name only if they are one mail address in different case.
func Name(subject string, prefixes ...string) (string, error) {
	if authority.IsAddress(subject, prefixes...) {
		return addressName(subject)
	}
	return encode(subject)
}

func addressName(address string) (string, error) {
	// Beyond ASCII, folding case can join two people and not folding can split one.
	if strings.ContainsFunc(address, func(r rune) bool { return r > unicode.MaxASCII }) {
		return "", errors.New("it is an address with characters outside ASCII")
	}
	return encode(authority.FoldCase(address))
}

// encode percent-encodes the bytes that mean something in an id, or that could hide in one, so that
// no subject reads as a sub-agent, a group or a SPIFFE id.
func encode(subject string) (string, error) {
	var name strings.Builder
	for _, b := range []byte(subject) {
		if b <= ' ' || b > '~' || strings.IndexByte("%/*", b) >= 0 || b == ':' && name.Len() == len(authority.GroupPrefix)-1 && strings.HasPrefix(subject, authority.GroupPrefix) {
			fmt.Fprintf(&name, "%%%02x", b)
		} else {
			name.WriteByte(b)
		}
	}
	if name.Len() == 0 || name.Len() > maxName {
		return "", fmt.Errorf("it has %d bytes once encoded, and must have 1 to %d", name.Len(), maxName)
	}
	return name.String(), nil
}

// Alias is the name that an alias in a bundle stands for: a SPIFFE id, or an issuer's subject.
func Alias(written string, issuers []Issuer) (string, error) {
	if strings.HasPrefix(strings.ToLower(written), "spiffe:") {
		return written, checkSPIFFE(written)
	}
	return Name(written, Prefixes(issuers)...)
}

// Prefixes lists those that the issuers put before their subjects.
func Prefixes(issuers []Issuer) (prefixes []string) {
	for _, i := range issuers {
		if i.Prefix != "" {
			prefixes = append(prefixes, i.Prefix)
		}
	}
	return prefixes
}
