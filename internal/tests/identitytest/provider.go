// Package identitytest runs an OIDC provider on loopback and a certificate authority, for tests.
package identitytest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
)

// Claims are those of a token. A nil value leaves the claim out.
type Claims = map[string]any

// Provider is mockoidc, with a device flow and revocation added. It signs in whoever is queued.
type Provider struct {
	*mockoidc.MockOIDC
	t testing.TB

	mu        sync.Mutex // mockoidc is not safe for concurrent use
	requests  map[string]int
	intercept http.HandlerFunc
	polled    bool
}

// The paths that mockoidc lacks.
const (
	DevicePath = "/oidc/device"
	RevokePath = "/oidc/revoke"
)

// NewProvider starts a provider that stops with the test.
func NewProvider(t testing.TB) *Provider {
	t.Helper()
	m, err := mockoidc.NewServer(nil)
	check(t, err)
	m.ClientID = "remit"
	m.ClientSecret = "not-a-secret"
	p := &Provider{MockOIDC: m, t: t, requests: map[string]int{}}
	server := httptest.NewUnstartedServer(p)
	m.Server = &http.Server{Addr: server.Listener.Addr().String()} // only for its address
	server.Start()
	t.Cleanup(server.Close)
	return p
}

// YAML declares the provider as the issuer corp, of people by their address, with more keys if given.
func (p *Provider) YAML(more string) string {
	return fmt.Sprintf("issuers:\n  corp: {url: %q, audience: remit, kind: human, subject: email, groups: groups, client_id: remit, public_client_secret: not-a-secret, %s}\n", p.Issuer(), more)
}

// Token signs an hour's token for a verified address, with these claims changed.
func (p *Provider) Token(email string, changes Claims) string {
	now := time.Now().Unix()
	claims := jwt.MapClaims{"iss": p.Issuer(), "aud": "remit", "iat": now, "exp": now + 3600, "sub": rand.Text(), "email": email, "email_verified": true}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	p.mu.Lock()
	defer p.mu.Unlock()
	token, err := p.Keypair.SignJWT(claims)
	check(p.t, err)
	return token
}

// Change alters the provider between requests.
func (p *Provider) Change(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

// Rotate replaces the signing key, and withdraws the old one.
func (p *Provider) Rotate() {
	pair, err := mockoidc.RandomKeypair(2048)
	check(p.t, err)
	p.Change(func() { p.Keypair = pair })
}

// Intercept answers every request with handler, until it is called with nil.
func (p *Provider) Intercept(handler http.HandlerFunc) { p.Change(func() { p.intercept = handler }) }

// Requests counts those made to a path.
func (p *Provider) Requests(path string) (n int) {
	p.Change(func() { n = p.requests[path] })
	return n
}

func (p *Provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var intercept http.HandlerFunc
	p.Change(func() {
		p.requests[r.URL.Path]++
		intercept = p.intercept
	})
	if intercept != nil {
		intercept(w, r)
		return
	}
	mux := http.NewServeMux()
	mux.HandleFunc(mockoidc.DiscoveryEndpoint, p.discovery)
	mux.HandleFunc(mockoidc.JWKSEndpoint, p.JWKS)
	mux.HandleFunc(mockoidc.AuthorizationEndpoint, p.Authorize)
	mux.HandleFunc(mockoidc.TokenEndpoint, p.token)
	mux.HandleFunc(DevicePath, p.device)
	mux.HandleFunc(RevokePath, func(http.ResponseWriter, *http.Request) {})
	w.Header().Set("Content-Type", "application/json")
	p.Change(func() { mux.ServeHTTP(w, r) })
}

func (p *Provider) discovery(w http.ResponseWriter, r *http.Request) {
	recorded := httptest.NewRecorder()
	document := Claims{}
	p.Discovery(recorded, r)
	_ = json.Unmarshal(recorded.Body.Bytes(), &document)
	document["device_authorization_endpoint"] = p.Addr() + DevicePath
	document["revocation_endpoint"] = p.Addr() + RevokePath
	_ = json.NewEncoder(w).Encode(document)
}

func (p *Provider) device(w http.ResponseWriter, r *http.Request) {
	session, _ := p.SessionStore.NewSession(r.FormValue("scope"), "", p.UserQueue.Pop(), "", "")
	_ = json.NewEncoder(w).Encode(Claims{
		"device_code": session.SessionID, "user_code": "WXYZ-1234", "verification_uri": p.Addr() + "/activate", "expires_in": 600, "interval": 1,
	})
}

// token makes the device flow wait once, and then treats its code as an authorization code.
func (p *Provider) token(w http.ResponseWriter, r *http.Request) {
	if code := r.FormValue("device_code"); code != "" {
		p.polled = !p.polled
		if p.polled {
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"error": "authorization_pending"}`)
			return
		}
		r.Form.Set("grant_type", "authorization_code")
		r.Form.Set("code", code)
	}
	p.MockOIDC.Token(w, r)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
