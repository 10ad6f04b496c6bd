package connector

import (
	"bytes"
	"encoding/json"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// A shorter value turns up in honest replies by chance.
	minCredential = 8
	byteOrderMark = "\uFEFF"
)

// Redacted stands where a credential was.
const Redacted = "[redacted]"

// Hide marks a value as a credential.
func (u *Use) Hide(value string) {
	value = strings.TrimSpace(value)
	if len(value) < minCredential || slices.Contains(u.credentials, value) {
		return
	}
	forms := []string{value, url.QueryEscape(value), url.PathEscape(value), strings.ReplaceAll(value, "/", `\/`)}
	u.credentials = append(u.credentials, slices.Compact(forms)...)
	slices.SortFunc(u.credentials, func(a, b string) int { return len(b) - len(a) })
}

// Redact takes the credentials out of text, and makes it valid UTF-8.
func (u *Use) Redact(text string) string {
	for _, credential := range u.credentials {
		text = strings.ReplaceAll(text, credential, Redacted)
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Error is err with no credential in its text. errors.Is still sees through it.
func (u *Use) Error(err error) error {
	if err == nil {
		return nil
	}
	return redactedError{u.Redact(err.Error()), err}
}

type redactedError struct {
	text  string
	cause error
}

func (e redactedError) Error() string { return e.text }
func (e redactedError) Unwrap() error { return e.cause }

// Body turns what a target sent into JSON without credentials.
func (u *Use) Body(raw []byte) json.RawMessage { return u.redactJSON(asJSON(raw)) }

// asJSON is nil if raw is blank, a JSON string if it is not JSON, and otherwise the same bytes apart from invalid UTF-8.
func asJSON(raw []byte) json.RawMessage {
	raw = bytes.TrimPrefix(raw, []byte(byteOrderMark))
	switch {
	case len(bytes.TrimSpace(raw)) == 0:
		return nil
	case !json.Valid(raw):
		return quote(strings.ToValidUTF8(string(raw), "\uFFFD"))
	case utf8.Valid(raw):
		return raw
	}
	return bytes.ToValidUTF8(raw, []byte("\uFFFD"))
}

func (u *Use) redactJSON(valid json.RawMessage) json.RawMessage {
	text := string(valid)
	if !u.mayHold(text) {
		return valid
	}
	out := make([]byte, 0, len(text))
	for text != "" {
		end := tokenEnd(text)
		out = append(out, u.redactToken(text[:end])...)
		text = text[end:]
	}
	if bytes.Equal(out, valid) {
		return valid // so that one copy is kept, not two
	}
	return out
}

// mayHold is true of any JSON with an escape, which could spell a credential.
func (u *Use) mayHold(text string) bool {
	return slices.ContainsFunc(u.credentials, func(c string) bool { return strings.Contains(text, c) || strings.Contains(text, `\`) })
}

// tokenEnd is the length of the string, literal or punctuation mark that begins some valid JSON.
func tokenEnd(text string) int {
	if text[0] != '"' {
		if end := strings.IndexAny(text, "\"{}[]:, \t\r\n"); end >= 0 {
			return max(end, 1)
		}
		return len(text)
	}
	end := 1
	for ; text[end] != '"'; end++ {
		if text[end] == '\\' {
			end++
		}
	}
	return end + 1
}

func (u *Use) redactToken(token string) string {
	if !u.mayHold(token) {
		return token
	}
	plain := token
	if token[0] == '"' {
		_ = json.Unmarshal([]byte(token), &plain) // part of valid JSON
	}
	if clean := u.Redact(plain); clean != plain {
		return string(quote(clean))
	}
	return token
}

func quote(text string) json.RawMessage {
	quoted, _ := json.Marshal(text) // a string always encodes
	return quoted
}
