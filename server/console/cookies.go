package console

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/keyring"
)

// A sealed value is kept by the browser, and only a replica can read or make one.
type sealed[Value any] struct {
	// name is that of its cookie, and what it is sealed for.
	name string
}

type envelope[Value any] struct {
	Value Value     `json:"v"`
	Until time.Time `json:"until"`
}

func (s sealed[Value]) seal(keys *keyring.Keyring, value Value, until time.Time) string {
	message, _ := json.Marshal(envelope[Value]{value, until.Truncate(time.Second).UTC()}) // strings and times
	return base64.RawURLEncoding.EncodeToString(keys.Seal(s.name, message))
}

func (s sealed[Value]) open(keys *keyring.Keyring, text string) (e envelope[Value], ok bool) {
	raw, err := base64.RawURLEncoding.DecodeString(text)
	message, ours := keys.Unseal(s.name, raw)
	ok = err == nil && ours && json.Unmarshal(message, &e) == nil && time.Now().Before(e.Until)
	return e, ok
}

// A browser keeps 4,096 bytes in one cookie, and an ID token with many groups is longer.
const (
	cookieBytes = 3800
	maxCookies  = 4
)

// cookie is the nth part of a value. Over HTTPS its prefix keeps other hosts from setting it.
func (s sealed[Value]) cookie(c *console, r *http.Request, n int) *http.Cookie {
	// Lax, so that a link in a chat message and a provider's redirect arrive signed in.
	cookie := &http.Cookie{Name: s.name + strconv.Itoa(n), Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if r.TLS != nil || strings.HasPrefix(c.publicURL, "https:") {
		cookie.Name = "__Host-" + cookie.Name
		cookie.Secure = true
	}
	return cookie
}

func (s sealed[Value]) get(c *console, r *http.Request) (envelope[Value], bool) {
	var text string
	for n := range maxCookies {
		if part, err := r.Cookie(s.cookie(c, r, n).Name); err == nil {
			text += part.Value
		}
	}
	return s.open(c.keys, text)
}

func (s sealed[Value]) set(c *console, w http.ResponseWriter, r *http.Request, value Value, until time.Time) error {
	text := s.seal(c.keys, value, until)
	if len(text) > maxCookies*cookieBytes {
		return invalid("this sign-in needs %d bytes of cookies and the limit is %d; have the provider send fewer groups", len(text), maxCookies*cookieBytes)
	}
	s.store(c, w, r, text, until)
	return nil
}

func (s sealed[Value]) clear(c *console, w http.ResponseWriter, r *http.Request) {
	s.store(c, w, r, "", time.Time{})
}

func (s sealed[Value]) store(c *console, w http.ResponseWriter, r *http.Request, text string, until time.Time) {
	for n := range maxCookies {
		cookie := s.cookie(c, r, n)
		size := min(len(text), cookieBytes)
		cookie.Value = text[:size]
		cookie.MaxAge = int(time.Until(until).Seconds())
		text = text[size:]
		if size == 0 {
			cookie.MaxAge = -1
		}
		http.SetCookie(w, cookie)
	}
}
