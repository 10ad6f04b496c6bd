package auth_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/remit/remit/internal/connector"
	"github.com/remit/remit/internal/connector/auth"
	"github.com/remit/remit/internal/tests/conntest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func serve(t *testing.T, handle http.HandlerFunc) string {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		handle(w, r)
	}))
	t.Cleanup(s.Close)
	return s.URL
}

// authorization is the header that a session adds for a target at a URL, or else its error.
func authorization(t *testing.T, session *auth.Session, config auth.Config, target, secret string) string {
	use := conntest.Env(map[string]string{"SECRET": secret}).Use()
	pass, err := session.Pass(t.Context(), use, &config, auth.Route{URL: must(url.Parse(target))})
	if err != nil {
		return use.Error(err).Error()
	}
	request := httptest.NewRequest(http.MethodGet, target, nil)
	conntest.Must(t, pass.Sign(request, ""))
	return request.Header.Get("Authorization")
}

func claimsOf(token string, algorithm jose.SignatureAlgorithm, key any) (claims jwt.Claims, err error) {
	parsed, err := jwt.ParseSigned(token, []jose.SignatureAlgorithm{algorithm})
	if err != nil {
		return claims, err
	}
	err = parsed.Claims(key, &claims)
	return claims, err
}

func TestAGitHubAppGetsItsInstallationsToken(t *testing.T) {
	key := must(rsa.GenerateKey(rand.Reader, 2048))
	github := serve(t, func(w http.ResponseWriter, r *http.Request) {
		claims, err := claimsOf(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), jose.RS256, &key.PublicKey)
		if err != nil || claims.Issuer != "12" || r.Method != http.MethodPost || r.URL.Path != "/api/v3/app/installations/34/access_tokens" {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.WriteHeader(http.StatusCreated)
		fmt.Fprintf(w, `{"token": "installation-token", "expires_at": %q}`, time.Now().Add(time.Hour).Format(time.RFC3339))
	})
	text := string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))
	session := &auth.Session{}
	for installation, want := range map[string]string{"34": "Bearer installation-token", "35": "getting a token: the issuer answered 404 Not Found"} {
		config := auth.Config{GitHubApp: &auth.GitHubApp{AppID: "12", InstallationID: installation, PrivateKey: "${SECRET}"}}
		if got := authorization(t, session, config, github+"/api/v3/repos/acme/site", text); got != want {
			t.Errorf("got %q", got)
		}
	}
}

func TestAClientSignsAnAssertionWithItsKey(t *testing.T) {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	issuer := serve(t, func(w http.ResponseWriter, r *http.Request) {
		claims, err := claimsOf(r.FormValue("client_assertion"), jose.ES256, &key.PublicKey)
		if err != nil || claims.Validate(jwt.Expected{Issuer: "remit", Subject: "remit", AnyAudience: []string{"http://" + r.Host + "/token"}}) != nil {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		fmt.Fprintf(w, `{"access_token": "for %s at %s"}`, r.FormValue("scope"), r.FormValue("audience"))
	})
	text := pem.EncodeToMemory(&pem.Block{Type: "EC PARAMETERS", Bytes: []byte{1}})
	text = append(text, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: must(x509.MarshalECPrivateKey(key))})...)
	config := auth.Config{OAuth2: &auth.OAuth2{
		TokenURL: issuer + "/token", ClientID: "remit", PrivateKey: "${SECRET}", Scopes: []string{"read", "write"}, Params: map[string]string{"audience": "api"},
	}}
	if got := authorization(t, &auth.Session{}, config, issuer, string(text)); got != "Bearer for read write at api" {
		t.Errorf("got %q", got)
	}
}

func TestATokenIsRenewedBeforeItExpiresAndWhenItsSecretChanges(t *testing.T) {
	var issued atomic.Int64
	issuer := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"access_token": "t%d", "expires_in": %s}`, issued.Add(1), r.URL.Query().Get("life"))
	})
	session := &auth.Session{}
	ask := func(life, secret string) string {
		config := auth.Config{OAuth2: &auth.OAuth2{TokenURL: issuer + "?life=" + life, ClientID: "remit", ClientSecret: "${SECRET}"}}
		return strings.TrimPrefix(authorization(t, session, config, issuer, secret), "Bearer ")
	}
	got := []string{ask("3600", "old"), ask("3600", "old"), ask("3600", "new"), ask("1", "new")}
	time.Sleep(600 * time.Millisecond)
	if got = append(got, ask("1", "new")); fmt.Sprint(got) != "[t1 t1 t2 t3 t4]" {
		t.Errorf("got %s", got)
	}
}

func TestAReplacedTokenIsStillRedacted(t *testing.T) {
	var issued atomic.Int64
	issuer := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"access_token": "long-token-%d", "expires_in": 3600}`, issued.Add(1))
	})
	session := &auth.Session{}
	var use *connector.Use
	for _, secret := range []string{"old", "new"} {
		use = connector.Secrets{}.Use()
		config := &auth.Config{OAuth2: &auth.OAuth2{TokenURL: issuer, ClientID: "remit", ClientSecret: secret}}
		must(session.Pass(t.Context(), use, config, auth.Route{URL: must(url.Parse(issuer))}))
	}
	if got := use.Redact("long-token-1 long-token-2"); got != "[redacted] [redacted]" {
		t.Errorf("got %s", got)
	}
}

func TestASecretFollowsNoRedirectAndIsNotQuoted(t *testing.T) {
	const secret = "the-clients-secret"
	elsewhere := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") })
	issuer := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Location", elsewhere)
		w.WriteHeader(http.StatusTemporaryRedirect)
		fmt.Fprintf(w, `{"error": %q}`, r.Header.Get("Authorization")+r.FormValue("client_secret"))
	})
	config := auth.Config{OAuth2: &auth.OAuth2{TokenURL: issuer, ClientID: "remit", ClientSecret: "${SECRET}"}}
	if got := authorization(t, &auth.Session{}, config, issuer, secret); got != "getting a token: the issuer answered 307 Temporary Redirect" {
		t.Errorf("got %q", got)
	}
}
