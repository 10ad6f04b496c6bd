package connector

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
)

// Use is one reading of a target's secrets, for one call. It remembers the credentials among them,
// so that it can take them out of whatever comes back.
type Use struct {
	secrets     Secrets
	credentials []string // longest first
}

// Use begins a reading.
func (s Secrets) Use() *Use { return &Use{secrets: s} }

// Bounds are those of the target that is being called.
func (u *Use) Bounds() *Bounds { return u.secrets.bounds }

// A value that a target's records rightly hold should be there to read in results and facts, so
// a name that ends in one of publicEndings marks a value as no credential, unless it has a secret word.
var (
	publicEndings = []string{"url", "uri", "host", "addr", "address", "port", "id", "account", "tenant", "org", "project", "region", "version", "name", "user"}
	secretWords   = []string{"auth", "token", "secret", "key", "pass", "credential", "cookie", "session", "hook"}
)

func soundsSecret(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(secretWords, func(word string) bool { return strings.Contains(name, word) })
}

func isPublic(reference string) bool {
	name := reference[strings.LastIndex(reference, "/")+1:]
	ending := strings.ToLower(name[strings.LastIndexAny(name, "_-.")+1:])
	return slices.Contains(publicEndings, ending) && !soundsSecret(name)
}

// Expand is Secrets.Expand. Each value is a credential unless its name marks it as public.
func (u *Use) Expand(text string) (string, error) { return u.expand(text, false) }

// Public is Expand for a value that is known to be no credential, or that is never sent.
func (u *Use) Public(text string) (string, error) { return u.secrets.Expand(text) }

func (u *Use) expand(text string, publicPlace bool) (string, error) {
	return u.secrets.expand(text, func(reference, value string) {
		if !isPublic(reference) && (!publicPlace || soundsSecret(reference)) {
			u.Hide(value)
		}
	})
}

// Header expands the value of a header or of gRPC metadata. In one such as Authorization, the value
// is a credential wherever it came from.
func (u *Use) Header(name, text string) (string, error) {
	if err := u.Bounds().AllowHeader(name); err != nil {
		return "", err
	}
	value, err := u.expand(text, isPublic(name))
	if err != nil {
		return "", fmt.Errorf("header %s: %w", name, err)
	}
	if !soundsSecret(name) {
		return value, nil
	}
	token := strings.TrimSpace(value)
	token = token[strings.LastIndex(token, " ")+1:]
	u.Hide(token)
	if strings.HasPrefix(value, "Basic ") {
		pair, _ := base64.StdEncoding.DecodeString(token) // if it is not base64 there is no more to hide
		user, password, _ := strings.Cut(string(pair), ":")
		u.hidePair(user, password)
	}
	return value, nil
}

// hidePair hides a password, or a user name that stands alone, as an API key does.
func (u *Use) hidePair(user, password string) {
	if password == "" {
		password = user
	}
	u.Hide(password)
}
