package console

import (
	"net/http"
	"regexp"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/internal/identity"
	"github.com/remit/remit/internal/keyring"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var links = sealed[string]{"remit-link"}

// Link is an address that signs its holder in with a token, for as long as a session lasts. Only a
// holder of the keys can make one, so no other site can sign a person in as somebody else.
func Link(keys *keyring.Keyring, publicURL, token string) string {
	return strings.TrimSuffix(publicURL, "/") + "/signin/link?ticket=" + links.seal(keys, token, time.Now().Add(sessionLife))
}

// unrecordedKey marks a visit to the sign-in page that began with a form.
const unrecordedKey = "unrecorded"

type signInData struct {
	Issuers []*remitv1.Issuer
	Return  string
}

func (c *console) signInPage(w http.ResponseWriter, r *http.Request) {
	p := c.signInForm(r, r.FormValue("next"))
	if r.URL.Query().Has(unrecordedKey) {
		p.Lead = "Nothing was recorded."
		p.Problem = "your session had ended; sign in, and you will be taken back with your text"
	}
	render(w, p)
}

func (c *console) signInForm(r *http.Request, next string) page {
	found, err := c.identity.ListIssuers(r.Context(), &remitv1.ListIssuersRequest{})
	p := page{template: "signin", Title: "Sign in", Data: signInData{found.GetIssuers(), localPath(next)}}
	if err != nil {
		p.status, p.Cause = explain(err)
		p.Problem = notAnswering
	}
	return p
}

const notAnswering = "Remit cannot sign anyone in just now; try again in a moment"

// refuseSignIn says in plain words what went wrong. The cause, which may be nil, is for an operator.
func (c *console) refuseSignIn(w http.ResponseWriter, r *http.Request, next, problem string, cause error) {
	p := c.signInForm(r, next)
	p.status = http.StatusBadRequest
	p.Problem = problem
	if cause != nil {
		p.status, p.Cause = explain(cause)
	}
	render(w, p)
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
		c.refuseSignIn(w, r, r.PostFormValue("next"), "that is not a token; paste the token alone, with nothing around it", nil)
		return
	}
	c.begin(w, r, session{Credential: identity.Credential{Bearer: match[1]}}, r.PostFormValue("next"))
}

func (c *console) signInByLink(w http.ResponseWriter, r *http.Request) {
	e, ok := links.open(c.keys, r.FormValue("ticket"))
	if !ok {
		c.refuseSignIn(w, r, "/", "this link has expired, is cut short, or belongs to another server; start `remit dev` again for a new one", nil)
		return
	}
	c.begin(w, r, session{Credential: identity.Credential{Bearer: e.Value}}, "/")
}

// begin keeps a credential once the API has accepted it.
func (c *console) begin(w http.ResponseWriter, r *http.Request, s session, next string) {
	_, err := c.identity.GetCaller(withBearer(r.Context(), s.Bearer), &remitv1.GetCallerRequest{})
	if err == nil {
		err = c.beginSession(w, r, s)
	}
	switch code := status.Code(err); {
	case err == nil:
		http.Redirect(w, r, localPath(next), http.StatusSeeOther)
	case code == codes.Unauthenticated && s.Issuer == "":
		c.refuseSignIn(w, r, next, "that token does not work; it may be cut short, expired or revoked, so check it or ask for a new one", err)
	case code == codes.Unauthenticated || code == codes.InvalidArgument:
		c.refuseSignIn(w, r, next, "you signed in at "+s.Issuer+", but Remit does not accept that account; ask whoever runs Remit", err)
	default:
		c.refuseSignIn(w, r, next, notAnswering, err)
	}
}
