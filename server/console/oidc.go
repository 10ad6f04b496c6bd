package console

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/internal/identity"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

const (
	callbackPath = "/signin/callback"

	flowLife      = 10 * time.Minute
	renewBefore   = 30 * time.Second
	renewalShared = 10 * time.Second
	revokeTimeout = 3 * time.Second
)

// flow is a sign-in whose person is at the provider.
type flow struct {
	identity.Flow
	Issuer, Next string
}

const (
	flowPrefix = "remit-signin-"
	// maxFlows bounds the sign-ins that one browser has under way, since each takes a cookie.
	maxFlows = 8
)

// flowOf gives each sign-in a cookie of its own, so that those of two tabs do not replace each other.
func flowOf(state string) sealed[flow] {
	hash := sha256.Sum256([]byte(state))
	return sealed[flow]{flowPrefix + hex.EncodeToString(hash[:6]) + "-"}
}

// forgetOldFlows makes room for one more. A browser sends its oldest cookies first.
func forgetOldFlows(w http.ResponseWriter, r *http.Request) {
	begun := slices.DeleteFunc(r.Cookies(), func(cookie *http.Cookie) bool { return !strings.Contains(cookie.Name, flowPrefix) })
	for _, cookie := range begun[:max(0, len(begun)-maxFlows+1)] {
		http.SetCookie(w, &http.Cookie{Name: cookie.Name, Path: "/", MaxAge: -1, Secure: strings.HasPrefix(cookie.Name, "__Host-")})
	}
}

func (c *console) provider(ctx context.Context, name string) (*identity.OAuth, error) {
	found, err := c.identity.ListIssuers(ctx, &remitv1.ListIssuersRequest{})
	if err != nil {
		return nil, err
	}
	for _, i := range found.GetIssuers() {
		if i.GetName() == name {
			return identity.Issuer{
				Name: name, URL: i.GetUrl(), Audience: i.GetAudience(), ClientID: i.GetClientId(), ClientSecret: i.GetPublicClientSecret(), Scopes: i.GetScopes(),
			}.OAuth(ctx)
		}
	}
	return nil, status.Errorf(codes.NotFound, "the active bundle has no issuer %.64q", name)
}

func (c *console) beginOIDC(w http.ResponseWriter, r *http.Request) {
	next := localPath(r.FormValue("next"))
	// The Host header is the caller's word, so it cannot say where a provider sends its code.
	if c.publicURL == "" {
		cause := status.Error(codes.FailedPrecondition, "single sign-on needs the server's address; an operator must set --public-url")
		c.refuseSignIn(w, r, next, "this way of signing in has not been set up; ask whoever runs Remit", cause)
		return
	}
	provider, err := c.provider(r.Context(), r.PathValue("issuer"))
	if err != nil {
		c.refuseSignIn(w, r, next, noProvider, err)
		return
	}
	begun, address := provider.Begin(c.publicURL + callbackPath)
	forgetOldFlows(w, r)
	if err := flowOf(begun.State).set(c, w, r, flow{begun, r.PathValue("issuer"), next}, time.Now().Add(flowLife)); err != nil {
		c.refuseSignIn(w, r, "/", "the address that you came from is too long to return to; sign in here", err)
		return
	}
	http.Redirect(w, r, address, http.StatusSeeOther)
}

const noProvider = "your sign-in provider cannot be reached just now; try again, or ask whoever runs Remit"

func (c *console) finishOIDC(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	cookie := flowOf(query.Get("state"))
	e, ok := cookie.get(c, r)
	if !ok {
		c.refuseSignIn(w, r, "/", "this sign-in took too long, is over, or did not begin in this browser at "+c.publicURL+"; try again there", nil)
		return
	}
	cookie.clear(c, w, r)
	provider, err := c.provider(r.Context(), e.Value.Issuer)
	if err != nil {
		c.refuseSignIn(w, r, e.Value.Next, noProvider, err)
		return
	}
	credential, err := provider.Finish(r.Context(), e.Value.Flow, query)
	if err != nil {
		problem := "the sign-in at " + e.Value.Issuer + " could not be finished; try again, or ask whoever runs Remit"
		if query.Get("error") == "access_denied" {
			problem = "the sign-in was cancelled, or " + e.Value.Issuer + " did not let you in; try again, or ask for access there"
		}
		c.refuseSignIn(w, r, e.Value.Next, problem, status.Error(codes.Unauthenticated, err.Error()))
		return
	}
	c.begin(w, r, session{Credential: credential, Issuer: e.Value.Issuer}, e.Value.Next)
}

// renew gives the requests that come with one credential, as from several tabs, the same renewal. Many
// providers take a refresh token that comes twice for stolen, so no request can cancel it either.
func (c *console) renew(ctx context.Context, s session) (session, error) {
	renewal, _ := c.renewals.LoadOrStore(s.renewalKey(), sync.OnceValues(func() (session, error) {
		defer time.AfterFunc(renewalShared, func() { c.renewals.Delete(s.renewalKey()) })
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), renewBefore)
		defer cancel()
		provider, err := c.provider(ctx, s.Issuer)
		if err != nil {
			return s, err
		}
		credential, err := provider.Renew(ctx, s.Refresh)
		return session{Credential: credential, Issuer: s.Issuer, ID: s.ID}, err
	}))
	return renewal.(func() (session, error))()
}

// renewalKey has both tokens, since a provider may renew either one without changing it.
func (s session) renewalKey() [2]string { return [2]string{s.Bearer, s.Refresh} }

// revoke ends a session's refresh token at the provider. If another tab has just renewed the session,
// it ends the successor too, and stops handing that out.
func (c *console) revoke(ctx context.Context, s session) {
	tokens := []string{s.Refresh}
	if renewal, ok := c.renewals.LoadAndDelete(s.renewalKey()); ok {
		if renewed, err := renewal.(func() (session, error))(); err == nil {
			tokens = append(tokens, renewed.Refresh)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, revokeTimeout)
	defer cancel()
	provider, err := c.provider(ctx, s.Issuer)
	if err != nil {
		return
	}
	for _, token := range slices.Compact(tokens) {
		_ = provider.Revoke(ctx, token) // the browser forgets it either way
	}
}
