package identity

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/oauth2"
)

// usualScopes are asked for, as far as the provider lists them, when an issuer names none.
var usualScopes = []string{"email", "profile", "groups", "offline_access"}

// OAuth is Remit as a client of one issuer, for whatever signs people in.
type OAuth struct {
	issuer     Issuer
	config     oauth2.Config
	revocation string
	// renewable holds the parameters without which the provider gives no refresh token.
	renewable []oauth2.AuthCodeOption
}

// Credential is the outcome of signing in.
type Credential struct {
	// Bearer is what Remit is shown: the ID token if the audience is the client id, and otherwise the access token.
	Bearer  string    `json:"bearer"`
	Expires time.Time `json:"expires"`
	// Refresh is empty if the provider gave no way to renew it.
	Refresh string `json:"refresh,omitempty"`
}

// OAuth asks the provider for its endpoints.
func (i Issuer) OAuth(ctx context.Context) (*OAuth, error) {
	d, err := discover(ctx, i.URL)
	if err != nil {
		return nil, err
	}
	scopes := i.Scopes
	if len(scopes) == 0 {
		scopes = slices.DeleteFunc(slices.Clone(usualScopes), func(scope string) bool { return !slices.Contains(d.Scopes, scope) })
	}
	if !slices.Contains(scopes, "openid") {
		scopes = append([]string{"openid"}, scopes...)
	}
	return &OAuth{issuer: i, revocation: d.Revocation, renewable: i.askForRenewal(d, scopes), config: oauth2.Config{
		ClientID: i.ClientID, ClientSecret: i.ClientSecret, Scopes: scopes,
		Endpoint: oauth2.Endpoint{AuthURL: d.Authorization, TokenURL: d.Token, DeviceAuthURL: d.Device, AuthStyle: oauth2.AuthStyleInParams},
	}}, nil
}

// Flow is one sign-in by authorization code, between Begin and Finish. Only State leaves in the clear.
type Flow struct{ RedirectURL, State, Verifier, Nonce string }

// Begin starts a sign-in with PKCE, and returns the page to send the person to.
func (o *OAuth) Begin(redirectURL string) (flow Flow, page string) {
	flow = Flow{RedirectURL: redirectURL, State: rand.Text(), Verifier: oauth2.GenerateVerifier(), Nonce: rand.Text()}
	options := append(o.audience(), flow.redirect(), oauth2.S256ChallengeOption(flow.Verifier), oauth2.SetAuthURLParam("nonce", flow.Nonce))
	return flow, o.config.AuthCodeURL(flow.State, append(options, o.renewable...)...)
}

func (f Flow) redirect() oauth2.AuthCodeOption {
	return oauth2.SetAuthURLParam("redirect_uri", f.RedirectURL)
}

// Finish takes the query with which the provider sent the person back.
func (o *OAuth) Finish(ctx context.Context, flow Flow, query url.Values) (Credential, error) {
	switch {
	case flow.State == "" || query.Get("state") != flow.State:
		return Credential{}, errors.New("the answer belongs to another sign-in")
	case query.Has("iss") && query.Get("iss") != o.issuer.URL:
		return Credential{}, errors.New("the answer comes from another issuer")
	case query.Has("error"):
		return Credential{}, fmt.Errorf("the provider refused: %.100s %.500s", query.Get("error"), query.Get("error_description"))
	}
	reply, err := o.config.Exchange(withClient(ctx), query.Get("code"), flow.redirect(), oauth2.VerifierOption(flow.Verifier))
	if err != nil {
		return Credential{}, err
	}
	var nonce string
	if id, err := parseToken(idToken(reply)); err != nil || id.all.read("nonce", &nonce) != nil || nonce != flow.Nonce {
		return Credential{}, errors.New("the provider gave no ID token for this sign-in")
	}
	return o.credential(reply, nil)
}

// Device signs in by the device flow. It calls show with where to go and what to type, and waits.
func (o *OAuth) Device(ctx context.Context, show func(page, code string)) (Credential, error) {
	if o.config.Endpoint.DeviceAuthURL == "" {
		return Credential{}, fmt.Errorf("issuer %s has no device flow; sign in with a browser", o.issuer.Name)
	}
	request, err := o.config.DeviceAuth(withClient(ctx), o.audience()...)
	if err != nil {
		return Credential{}, err
	}
	show(request.VerificationURI, request.UserCode)
	return o.credential(o.config.DeviceAccessToken(withClient(ctx), request))
}

// Renew trades a refresh token for a new credential.
func (o *OAuth) Renew(ctx context.Context, refresh string) (Credential, error) {
	return o.credential(o.config.TokenSource(withClient(ctx), &oauth2.Token{RefreshToken: refresh}).Token())
}

// ErrNoRevocation means that a refresh token stays good at its provider until it expires there.
var ErrNoRevocation = errors.New("the provider has no way to revoke a refresh token")

// Revoke ends a refresh token, or returns ErrNoRevocation.
func (o *OAuth) Revoke(ctx context.Context, refresh string) error {
	if o.revocation == "" {
		return ErrNoRevocation
	}
	form := url.Values{"token": {refresh}, "token_type_hint": {"refresh_token"}, "client_id": {o.config.ClientID}}
	if o.config.ClientSecret != "" {
		form.Set("client_secret", o.config.ClientSecret)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, o.revocation, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	resp, err := providerClient.Do(req)
	if err != nil {
		return err
	}
	if resp.Body.Close(); resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered with status %d", o.revocation, resp.StatusCode)
	}
	return nil
}

func (o *OAuth) usesIDToken() bool { return o.issuer.Audience == o.issuer.ClientID }

// audience is how some providers learn which API an access token is for. Others ignore it.
func (o *OAuth) audience() []oauth2.AuthCodeOption {
	if o.usesIDToken() {
		return nil
	}
	return []oauth2.AuthCodeOption{oauth2.SetAuthURLParam("audience", o.issuer.Audience)}
}

// credential only reads the token. Remit verifies it on every call.
func (o *OAuth) credential(reply *oauth2.Token, err error) (Credential, error) {
	if err != nil {
		return Credential{}, err
	}
	bearer := reply.AccessToken
	if o.usesIDToken() {
		bearer = idToken(reply)
	}
	t, err := parseToken(bearer)
	if err != nil {
		return Credential{}, fmt.Errorf("the provider's token is of no use to Remit: %w; %s", err, o.tokenAdvice())
	}
	return Credential{Bearer: bearer, Expires: t.Expiry.Time(), Refresh: reply.RefreshToken}, nil
}

func (o *OAuth) tokenAdvice() string {
	if o.usesIDToken() {
		return "the provider must send an ID token, also when it renews one"
	}
	return "an operator must have the provider make its access tokens JWTs, or set the issuer's audience to its client_id"
}

func idToken(reply *oauth2.Token) string {
	id, _ := reply.Extra("id_token").(string)
	return id
}

func withClient(ctx context.Context) context.Context {
	return context.WithValue(ctx, oauth2.HTTPClient, providerClient)
}
