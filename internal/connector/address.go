package connector

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// A substituted path segment this long may be a token, as in a webhook's URL.
const longSegment = 20

// HostPort expands an address of that form, and refuses one that is out of bounds.
func (u *Use) HostPort(scheme, text string) (string, error) {
	address, err := u.Public(text)
	if err == nil {
		err = u.Bounds().Allow(hostPortDestination(scheme, address))
	}
	if err != nil {
		return "", fmt.Errorf("address: %w", err)
	}
	return address, nil
}

// URL expands a target's URL, and refuses one that is out of bounds. It also gives the address: the same
// with no user, password or query, and with a digest in place of whatever in its path may be a credential.
func (u *Use) URL(text string) (parsed *url.URL, address string, err error) {
	parsed, address, err = u.UnboundedURL(text)
	if err != nil {
		return nil, "", err
	}
	if err := u.Bounds().Allow(URLDestination(parsed)); err != nil {
		return nil, "", fmt.Errorf("url: %w", err)
	}
	return parsed, address, nil
}

// UnboundedURL is URL for a kind whose URLs can lead elsewhere than to their host. The caller must pass
// each destination to Bounds.Allow.
func (u *Use) UnboundedURL(text string) (parsed *url.URL, address string, err error) {
	values := map[string]string{}
	expanded, err := u.secrets.expandURL(text, func(reference, value string) { values[reference] = value })
	if err != nil {
		return nil, "", fmt.Errorf("url: %w", err)
	}
	parsed, err = url.Parse(strings.TrimSpace(expanded))
	if err != nil || parsed.Scheme == "" || parsed.Opaque != "" || parsed.Fragment != "" {
		// The parser's error would quote the credentials.
		return nil, "", errors.New("url: not of the form scheme://host/path; percent-encode any special character in a password")
	}
	if password, _ := parsed.User.Password(); strings.HasPrefix(parsed.Scheme, "http") {
		u.hidePair(parsed.User.Username(), password)
	} else {
		u.Hide(password)
	}
	for name, list := range parsed.Query() {
		if soundsSecret(name) {
			u.Hide(list[0])
		}
	}
	segments := strings.Split(strings.TrimRight(parsed.EscapedPath(), "/"), "/")
	masked := make([]bool, len(segments))
	for reference, value := range values {
		u.hideInURL(parsed, segments, masked, value, isPublic(reference))
	}
	for i, segment := range segments {
		if masked[i] {
			sum := sha256.Sum256([]byte(segment))
			segments[i] = "sha256-" + hex.EncodeToString(sum[:8])
		}
	}
	return parsed, parsed.Scheme + "://" + strings.ToLower(parsed.Host) + strings.Join(segments, "/"), nil
}

var withUser = regexp.MustCompile(`^(\w+://)((?:[^/?#$@]|\$\{[^}]*\})*)(@.*)$`)

// withQuery splits a URL at the first ? that is no part of a substitution.
var withQuery = regexp.MustCompile(`^((?:\$\{[^}]*\}|[^?])*)(.*)$`)

// queryValue finds a substitution that is the value of a query parameter.
var queryValue = regexp.MustCompile(`=\$\{([^}]*)\}`)

// expandURL escapes a credential in the query, where a server would read its + as a space and end it
// at an &. What is percent-encoded already stays as it is.
func (s Secrets) expandURL(text string, seen func(reference, value string)) (string, error) {
	if !strings.Contains(text, "?") || !withQuery.MatchString(text) {
		return s.expandLocation(text, seen)
	}
	parts := withQuery.FindStringSubmatch(text)
	location, locationErr := s.expandLocation(parts[1], seen)
	query := queryValue.ReplaceAllStringFunc(parts[2], func(found string) string {
		reference := queryValue.FindStringSubmatch(found)[1]
		value, err := s.read(reference)
		if err != nil || isPublic(reference) {
			return found // the usual expansion deals with it
		}
		if plain, err := url.PathUnescape(value); err == nil {
			value = plain
		}
		escaped := strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
		seen(reference, escaped)
		return "=" + escaped
	})
	query, queryErr := s.expand(query, seen)
	return location + query, errors.Join(locationErr, queryErr)
}

// expandLocation escapes a substituted user and password, where a / or ? would make the rest look like
// a path. What is percent-encoded already stays as it is.
func (s Secrets) expandLocation(text string, seen func(reference, value string)) (string, error) {
	if !strings.Contains(text, "@") || !withUser.MatchString(text) {
		return s.expand(text, seen)
	}
	parts := withUser.FindStringSubmatch(text)
	user, userErr := s.expand(parts[2], seen)
	rest, restErr := s.expand(parts[3], seen)
	if plain, err := url.PathUnescape(user); err == nil {
		user = plain
	}
	return parts[1] + url.PathEscape(user) + rest, errors.Join(userErr, restErr)
}

// hideInURL judges one substituted value by the part of the URL that it became.
func (u *Use) hideInURL(parsed *url.URL, segments []string, masked []bool, value string, public bool) {
	credential := !public && len(value) >= minCredential && !strings.Contains(parsed.Host, value)
	if credential && strings.Contains(parsed.RawQuery, value) {
		plain, _ := url.QueryUnescape(value) // if it is not escaped, there is no more to hide
		u.Hide(value)
		u.Hide(plain)
	}
	if credential && strings.Contains(value, "?"+parsed.RawQuery) {
		for _, list := range parsed.Query() {
			if len(list[0]) >= longSegment {
				u.Hide(list[0])
			}
		}
	}
	// A value with a slash, as base64 may have, lies across segments.
	pieces := []string{value}
	if strings.Contains(parsed.EscapedPath(), value) {
		pieces = strings.FieldsFunc(value, func(r rune) bool { return r == '/' })
	}
	for i, segment := range segments {
		if credential && slices.ContainsFunc(pieces, func(piece string) bool { return strings.Contains(segment, piece) }) {
			masked[i] = true
			u.Hide(value)
		}
		if len(segment) >= longSegment && strings.Contains(value, segment) {
			masked[i] = true
			if credential {
				u.Hide(segment)
			}
		}
	}
}

// Check gives ErrMoved unless the envelope is meant for this address.
func (e Envelope) Check(address string) error {
	if e.Address != "" && e.Address != address {
		return ErrMoved
	}
	return nil
}

// ErrDotSegment is the error of a path for which HasDotSegment holds.
var ErrDotSegment = errors.New(`it has a "." or ".." segment`)

// HasDotSegment reads a decoded path as the laxest servers do: \ separates, and ; ends a segment.
func HasDotSegment(path string) bool {
	for segment := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		if name, _, _ := strings.Cut(segment, ";"); name == "." || name == ".." {
			return true
		}
	}
	return false
}
