package console

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"
	"time"

	"github.com/remit/remit/internal/identity"
	"github.com/remit/remit/internal/keyring"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// session is a credential. The API checks it on every call, so a revocation ends the session at once.
type session struct {
	identity.Credential
	// Issuer is empty for one of Remit's own tokens.
	Issuer string `json:"issuer,omitempty"`
}

var (
	sessions = sealed[session]{"remit-session"}
	links    = sealed[string]{"remit-link"}
)

const sessionLife = 12 * time.Hour

// Link is an address that signs its holder in with a token, for as long as a session lasts. Only a
// holder of the keys can make one, so no other site can sign a person in as somebody else.
func Link(keys *keyring.Keyring, publicURL, token string) string {
	return strings.TrimSuffix(publicURL, "/") + "/signin/link?ticket=" + links.seal(keys, token, time.Now().Add(sessionLife))
}

func (c *console) session(w http.ResponseWriter, r *http.Request) (session, bool) {
	e, ok := sessions.get(c, r)
	if s := e.Value; ok && s.Refresh != "" && time.Until(s.Expires) < renewBefore {
		// If this fails, the old credential serves until the API refuses it.
		if renewed, err := c.renew(r.Context(), s); err == nil && sessions.set(c, w, r, renewed, e.Until) == nil {
			return renewed, true
		}
	}
	return e.Value, ok
}

type signInData struct {
	Issuers []*remitv1.Issuer
	Return  string
}

func (c *console) signInPage(w http.ResponseWriter, r *http.Request) { c.offerSignIn(w, r, nil) }

func (c *console) offerSignIn(w http.ResponseWriter, r *http.Request, problem error) {
	found, err := c.identity.ListIssuers(r.Context(), &remitv1.ListIssuersRequest{})
	p := page{template: "signin", Title: "Sign in", status: http.StatusOK, Data: signInData{found.GetIssuers(), localPath(r.FormValue("next"))}}
	err = cmp.Or(problem, err)
	if err != nil {
		p.status, p.Problem = explain(err)
	}
	render(w, p.status, frame{page: p})
}

// Browsers read a backslash as a slash and drop control characters, so "/\host" would leave the site.
var pathPattern = regexp.MustCompile(`^/\w[\w/.?&=%+*:~-]*$`)

func localPath(next string) string {
	if pathPattern.MatchString(next) {
		return next
	}
	return "/"
}

// tokenPattern also takes the quotes, comma or scheme that come along when a token is copied.
var tokenPattern = regexp.MustCompile(`^\s*(?i:bearer\s+)?["']?([\w.~+/=-]+)["']?,?\s*$`)

func (c *console) signInByToken(w http.ResponseWriter, r *http.Request) {
	match := tokenPattern.FindStringSubmatch(r.PostFormValue("token"))
	if match == nil {
		c.offerSignIn(w, r, invalid("that is not a token; paste the token alone, with nothing around it"))
		return
	}
	c.begin(w, r, session{Credential: identity.Credential{Bearer: match[1]}}, r.PostFormValue("next"))
}

func (c *console) signInByLink(w http.ResponseWriter, r *http.Request) {
	e, ok := links.open(c.keys, r.FormValue("ticket"))
	if !ok {
		c.offerSignIn(w, r, invalid("this link has expired, is cut short, or belongs to another server; start `remit dev` again for a new one"))
		return
	}
	c.begin(w, r, session{Credential: identity.Credential{Bearer: e.Value}}, "/")
}

// begin keeps a credential once the API has accepted it.
func (c *console) begin(w http.ResponseWriter, r *http.Request, s session, next string) {
	_, err := c.identity.GetCaller(withBearer(r.Context(), s.Bearer), &remitv1.GetCallerRequest{})
	if err == nil {
		err = sessions.set(c, w, r, s, time.Now().Add(sessionLife))
	}
	if err != nil {
		c.offerSignIn(w, r, err)
		return
	}
	http.Redirect(w, r, localPath(next), http.StatusSeeOther)
}

func (c *console) signOut(w http.ResponseWriter, r *http.Request) {
	if e, ok := sessions.get(c, r); ok && e.Value.Refresh != "" {
		c.revoke(r.Context(), e.Value)
	}
	sessions.clear(c, w, r)
	http.Redirect(w, r, "/signin", http.StatusSeeOther)
}
