package console

import (
	"context"
	"net/http"
	"slices"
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

var flows = sealed[flow]{"remit-signin"}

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
	// The Host header is the caller's word, so it cannot say where a provider sends its code.
	if c.publicURL == "" {
		c.offerSignIn(w, r, status.Error(codes.FailedPrecondition, "single sign-on needs the server's address; an operator must set --public-url"))
		return
	}
	provider, err := c.provider(r.Context(), r.PathValue("issuer"))
	if err != nil {
		c.offerSignIn(w, r, err)
		return
	}
	begun, address := provider.Begin(c.publicURL + callbackPath)
	if err := flows.set(c, w, r, flow{begun, r.PathValue("issuer"), localPath(r.FormValue("next"))}, time.Now().Add(flowLife)); err != nil {
		c.offerSignIn(w, r, err)
		return
	}
	http.Redirect(w, r, address, http.StatusSeeOther)
}

func (c *console) finishOIDC(w http.ResponseWriter, r *http.Request) {
	e, ok := flows.get(c, r)
	if !ok {
		c.offerSignIn(w, r, invalid("this sign-in took too long, or did not begin in this browser at %s; try again there", c.publicURL))
		return
	}
	flows.clear(c, w, r)
	provider, err := c.provider(r.Context(), e.Value.Issuer)
	if err != nil {
		c.offerSignIn(w, r, err)
		return
	}
	credential, err := provider.Finish(r.Context(), e.Value.Flow, r.URL.Query())
	if err != nil {
		c.offerSignIn(w, r, status.Error(codes.Unauthenticated, err.Error()))
		return
	}
	c.begin(w, r, session{credential, e.Value.Issuer}, e.Value.Next)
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
		return session{credential, s.Issuer}, err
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
