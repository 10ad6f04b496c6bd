package identity

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/remit/remit/internal/authority"
	idt "github.com/remit/remit/internal/tests/identitytest"
)

const ann = "ann@example.com"

// rig is a verifier that trusts one provider, and reads its keys whenever it has cause to.
type rig struct {
	*idt.Provider
	*Verifier
	t       *testing.T
	issuers []Issuer
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{Provider: idt.NewProvider(t), Verifier: NewVerifier(nil), t: t}
	r.pace = pace{refresh: time.Hour, expire: 2 * time.Hour}
	r.issuers = []Issuer{corp(r.Provider)}
	return r
}

func corp(p *idt.Provider) Issuer {
	return Issuer{
		Name: "corp", URL: p.Issuer(), Audience: "remit", Kind: authority.Human, Subject: "email", Groups: "groups", GroupsValid: time.Hour,
		ClientID: p.ClientID, ClientSecret: p.ClientSecret,
	}
}

func (r *rig) change(change func(*Issuer)) {
	r.issuers = slices.Clone(r.issuers)
	change(&r.issuers[0])
}

func (r *rig) try(token string) (Proof, error) {
	return r.Verify(r.t.Context(), r.issuers, token, time.Now())
}

func (r *rig) accepts(token string) Proof {
	r.t.Helper()
	proof, err := r.try(token)
	if err != nil {
		r.t.Fatal(err)
	}
	return proof
}

func (r *rig) refuses(token, why string) {
	r.t.Helper()
	if _, err := r.try(token); err == nil || errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), why) {
		r.t.Errorf("got %v; want a refusal with %q", err, why)
	}
}

func (r *rig) unavailable(token, why string) {
	r.t.Helper()
	if _, err := r.try(token); !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), why) {
		r.t.Errorf("got %v; want unavailable with %q", err, why)
	}
}

func (r *rig) reads(want int) {
	r.t.Helper()
	if got := r.Requests(mockoidc.DiscoveryEndpoint); got != want {
		r.t.Errorf("the provider was asked %d times, not %d", got, want)
	}
}

func (r *rig) source() *keySource { return r.trusting(r.issuers).sources[r.Issuer()] }

// age moves the last read into the past.
func (r *rig) age(d time.Duration) {
	s := r.source()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readAt, s.triedAt = s.readAt.Add(-d), s.triedAt.Add(-d)
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("still waiting")
		}
	}
}

func down(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }

func TestAGoodToken(t *testing.T) {
	r := newRig(t)
	issued := time.Now().Add(-10 * time.Minute).Truncate(time.Second)
	proof := r.accepts(r.Token("Ann@Example.COM", idt.Claims{"iat": issued.Unix(), "aud": []string{"other", "remit"}, "groups": []string{"b", "a", "b"}}))
	if proof.Name != ann || !slices.Equal(proof.Claim.Groups, []string{"a", "b"}) || !proof.Claim.GroupsUntil.Equal(issued.Add(time.Hour)) {
		t.Errorf("%+v with %+v", proof, proof.Claim)
	}
	r.accepts(r.Token(ann, idt.Claims{"email_verified": "true", "groups": "one"}))
	for _, claim := range []string{"realm.roles", "https://example.com/roles"} {
		r.change(func(i *Issuer) { i.Groups, i.Subject, i.Prefix = claim, "sub", "ci." })
		proof = r.accepts(r.Token("", idt.Claims{"sub": "Repo:a/b", "realm": idt.Claims{"roles": []string{claim}}, "https://example.com/roles": claim}))
		if proof.Name != "ci.Repo:a%2fb" || !slices.Equal(proof.Claim.Groups, []string{claim}) {
			t.Errorf("%+v with %+v", proof, proof.Claim)
		}
	}
	r.reads(1)
}

func TestBadClaims(t *testing.T) {
	r := newRig(t)
	r.change(func(i *Issuer) { i.Domains = []string{"example.com"} })
	second := r.issuers[0]
	second.Name, second.Audience = "robots", "robots"
	r.issuers = append(r.issuers, second)
	hour := time.Now().Add(time.Hour).Unix()
	for _, c := range []struct {
		claims idt.Claims
		why    string
	}{
		{idt.Claims{"iss": r.Issuer() + "/"}, "no issuer"},
		{idt.Claims{"aud": "other"}, "no issuer"},
		{idt.Claims{"aud": nil, "AUD": "remit"}, "no issuer"},
		{idt.Claims{"aud": []string{"remit", "robots"}}, "both corp and robots"},
		{idt.Claims{"exp": time.Now().Unix()}, "expired"},
		{idt.Claims{"exp": nil}, "well-formed"},
		{idt.Claims{"exp": "soon"}, "well-formed"},
		{idt.Claims{"iat": nil}, "well-formed"},
		{idt.Claims{"iat": hour}, "not valid yet"},
		{idt.Claims{"nbf": hour}, "not valid yet"},
		{idt.Claims{"email": nil}, "missing"},
		{idt.Claims{"email": 7}, "not text"},
		{idt.Claims{"email": "operator"}, "not an address"},
		{idt.Claims{"email": "\u212aim@example.com"}, "outside ASCII"},
		{idt.Claims{"email": "ann@example.com@example.org"}, "domains"},
		{idt.Claims{"email": "ann@notexample.com"}, "domains"},
		{idt.Claims{"email": strings.Repeat("a", maxName) + ann}, "must have 1 to"},
		{idt.Claims{"email_verified": false}, "not verified"},
		{idt.Claims{"email_verified": nil}, "not verified"},
		{idt.Claims{"groups": []any{"a", 1}}, "not a list"},
		{idt.Claims{"groups": []string{"a\nb"}}, "control"},
		{idt.Claims{"groups": slices.Repeat([]string{"a"}, maxGroups+1)}, "more groups"},
		{idt.Claims{"_claim_names": idt.Claims{"groups": "src1"}}, "more groups"},
		{idt.Claims{"padding": strings.Repeat("a", maxToken)}, "the limit is"},
	} {
		r.refuses(r.Token(ann, c.claims), c.why)
	}
}

func TestBadSignatures(t *testing.T) {
	r := newRig(t)
	parts := strings.Split(r.Token(ann, nil), ".")
	other := strings.Split(r.Token("bob@example.com", nil), ".")
	header := func(json string) string { return base64.RawURLEncoding.EncodeToString([]byte(json)) }
	r.refuses(parts[0]+"."+other[1]+"."+parts[2], "no key")
	r.refuses(header(`{"alg":"none"}`)+"."+parts[1]+".", "not a JWT signed")
	r.refuses("a.b.c", "not a JWT signed")
	signed := header(`{"alg":"HS256"}`) + "." + parts[1]
	mac, _ := jwt.SigningMethodHS256.Sign(signed, r.Keypair.PublicKey.N.Bytes())
	r.refuses(signed+"."+header(string(mac)), "not a JWT signed")

	partner := idt.NewProvider(t)
	partner.Rotate()
	r.issuers = append(r.issuers, corp(partner))
	r.accepts(partner.Token(ann, nil))
	r.refuses(partner.Token(ann, idt.Claims{"iss": r.Issuer()}), "no key")
}

func TestATokenIsVerifiedOnceAndNotKeptPastItsExpiryOrItsIssuer(t *testing.T) {
	r := newRig(t)
	token := r.Token(ann, nil)
	first := r.accepts(token)
	if r.accepts(token).Claim != first.Claim {
		t.Error("it was verified again")
	}
	if _, err := r.Verify(t.Context(), r.issuers, token, first.Expires); err == nil {
		t.Error("it outlived its expiry")
	}
	r.change(func(i *Issuer) { i.Audience = "other" })
	r.refuses(token, "no issuer")
	r.issuers = nil
	r.refuses(token, "no issuer")
}

func TestTheTokensRememberedAreBounded(t *testing.T) {
	r := newRig(t)
	trust := r.trusting(r.issuers)
	for i := range maxVerified + 10 {
		trust.remember(digest{byte(i), byte(i >> 8)}, verified{})
	}
	if len(trust.verified) != maxVerified {
		t.Errorf("%d are kept", len(trust.verified))
	}
}

func TestRotation(t *testing.T) {
	r := newRig(t)
	old := r.Token(ann, nil)
	r.accepts(old)
	r.Rotate()
	second := r.Token(ann, nil)
	r.accepts(second)
	r.reads(2)
	r.refuses(old, "no key")

	// Nobody shows a token under the third key, and the second still ends.
	r.Rotate()
	r.age(r.pace.refresh)
	eventually(t, func() bool { _, err := r.try(second); return err != nil })
	r.refuses(second, "no key")
}

func TestUnknownKeysShareOneReadAfterThePause(t *testing.T) {
	r := newRig(t)
	r.pace.pause = time.Hour
	good := r.Token(ann, nil)
	r.accepts(good)
	r.Rotate()
	unknown := r.Token(ann, nil)
	ctx, giveUp := context.WithCancel(t.Context())
	var calls sync.WaitGroup
	for range maxWaiting {
		calls.Go(func() {
			if _, err := r.Verify(ctx, r.issuers, unknown, time.Now()); !errors.Is(err, context.Canceled) {
				t.Errorf("a waiting call got %v", err)
			}
		})
	}
	source := r.source()
	eventually(t, func() bool {
		source.mu.Lock()
		defer source.mu.Unlock()
		return source.waiting == maxWaiting
	})
	r.unavailable(unknown, "too many")
	r.accepts(good)
	giveUp()
	calls.Wait()
	r.reads(1)
}

func TestASlowIssuerStallsOnlyThoseWhoNeedNewKeys(t *testing.T) {
	r := newRig(t)
	partner := idt.NewProvider(t)
	r.issuers = append(r.issuers, corp(partner))
	r.accepts(r.Token(ann, nil))
	release := make(chan struct{})
	defer close(release)
	r.Intercept(func(http.ResponseWriter, *http.Request) { <-release })
	r.age(r.pace.refresh)
	r.accepts(r.Token(ann, nil))
	eventually(t, func() bool { return r.Requests(mockoidc.DiscoveryEndpoint) == 2 })
	r.accepts(r.Token(ann, nil))
	r.accepts(partner.Token(ann, nil))
	r.reads(2)
}

func TestAnIssuerThatIsDown(t *testing.T) {
	r := newRig(t)
	r.pace.pause = time.Hour
	token := r.Token(ann, nil)
	r.Intercept(down)
	for range 20 {
		r.unavailable(token, "502")
	}
	r.refuses(r.Token(ann, idt.Claims{"exp": 1}), "expired")
	r.reads(1)

	r.Intercept(nil)
	r.age(r.pace.pause)
	r.accepts(token)

	r.Intercept(down)
	r.age(r.pace.expire)
	r.unavailable(token, "502")
}

func TestOnlyAListOfKeysReplacesTheKeys(t *testing.T) {
	r := newRig(t)
	token := r.Token(ann, nil)
	r.accepts(token)
	publish := func(document string) error {
		r.Intercept(func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/keys" {
				fmt.Fprint(w, document)
			} else {
				fmt.Fprintf(w, `{"issuer": %q, "jwks_uri": %q}`, r.Issuer(), r.Addr()+"/keys")
			}
		})
		_, err := r.source().next(t.Context())
		return err
	}
	if publish(`{"error": "try again later"}`) == nil {
		t.Error("an error page was taken for the keys")
	}
	r.accepts(token)
	if err := publish(`{"keys": []}`); err != nil {
		t.Fatal(err)
	}
	r.refuses(token, "no key")
}

func TestAProviderThatMisdescribesItself(t *testing.T) {
	r := newRig(t)
	token := r.Token(ann, nil)
	for document, why := range map[string]string{
		`{"issuer": "https://other.invalid"}`:                                     "calls itself",
		fmt.Sprintf(`{"issuer": %q, "jwks_uri": "ftp://127.0.0.1/"}`, r.Issuer()): "not https",
		strings.Repeat(" ", maxDocument) + "{}":                                   "at most",
		"<html>":                                                                  "as JSON",
	} {
		r.Intercept(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, document) })
		r.unavailable(token, why)
	}
	r.Intercept(func(w http.ResponseWriter, req *http.Request) { http.Redirect(w, req, "/moved", http.StatusFound) })
	if r.unavailable(token, "302"); r.Requests("/moved") != 0 {
		t.Error("a redirect was followed")
	}
}

func BenchmarkVerify(b *testing.B) {
	p, v := idt.NewProvider(b), NewVerifier(nil)
	issuers, token, now := []Issuer{corp(p)}, p.Token(ann, nil), time.Now()
	for b.Loop() {
		if _, err := v.Verify(b.Context(), issuers, token, now); err != nil {
			b.Fatal(err)
		}
	}
}
