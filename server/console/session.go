package console

import (
	"context"
	"crypto/rand"
	"net/http"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/internal/identity"
)

// session is a credential. The API checks it on every call, so a revocation ends the session at once.
type session struct {
	identity.Credential
	// Issuer is empty for one of Remit's own tokens.
	Issuer string `json:"issuer,omitempty"`
	// ID stays the same when the credential is renewed, so signing out ends every copy of the cookie.
	ID string `json:"session"`
}

// SignOuts remembers, for all replicas, the sessions that have been signed out of.
type SignOuts interface {
	SignOut(ctx context.Context, session string, expires time.Time) error
	SignedOut(ctx context.Context, session string) (bool, error)
}

var sessions = sealed[session]{"remit-session"}

const sessionLife = 12 * time.Hour

var errNoSession = status.Error(codes.Unauthenticated, "not signed in")

func (c *console) session(w http.ResponseWriter, r *http.Request) (session, error) {
	e, ok := sessions.get(c, r)
	s := e.Value
	// A cookie of release 1 has no id, so it could not be signed out of.
	if !ok || s.ID == "" {
		return s, errNoSession
	}
	switch ended, err := c.signOuts.SignedOut(r.Context(), s.ID); {
	case err != nil:
		return s, status.Error(codes.Unavailable, "the database is not answering; try again in a moment")
	case ended:
		return s, errNoSession
	}
	if s.Refresh != "" && time.Until(s.Expires) < renewBefore {
		// If this fails, the old credential serves until the API refuses it.
		if renewed, err := c.renew(r.Context(), s); err == nil && sessions.set(c, w, r, renewed, e.Until) == nil {
			return renewed, nil
		}
	}
	return s, nil
}

// beginSession ends the browser's present session, since nobody could sign out of that one afterwards.
func (c *console) beginSession(w http.ResponseWriter, r *http.Request, s session) error {
	if e, ok := sessions.get(c, r); ok && e.Value.ID != "" {
		if err := c.signOuts.SignOut(r.Context(), e.Value.ID, e.Until); err != nil {
			return err
		}
	}
	s.ID = rand.Text()
	return sessions.set(c, w, r, s, time.Now().Add(sessionLife))
}

func (c *console) signOut(w http.ResponseWriter, r *http.Request) {
	drafts.clear(c, w, r)
	if e, ok := sessions.get(c, r); ok {
		// The cookie stays if this fails, so that the person can try again.
		if err := c.signOuts.SignOut(r.Context(), e.Value.ID, e.Until); err != nil {
			render(w, failurePage(http.StatusServiceUnavailable, "You are still signed in, because the database is not answering. Try again in a moment."))
			return
		}
		if e.Value.Refresh != "" {
			c.revoke(r.Context(), e.Value)
		}
	}
	sessions.clear(c, w, r)
	http.Redirect(w, r, "/signin", http.StatusSeeOther)
}
