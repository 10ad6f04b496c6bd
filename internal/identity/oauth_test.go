package identity

import (
	"net/url"
	"strings"
	"testing"

	idt "github.com/remit/remit/internal/tests/identitytest"
)

// visit is the person's trip to the provider. It returns the query that they are sent back with.
func visit(t *testing.T, page string) url.Values {
	resp, err := providerClient.Get(page)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	back, err := resp.Location()
	if err != nil {
		t.Fatal(resp.Status)
	}
	return back.Query()
}

func TestAnAnswerMustBelongToItsSignIn(t *testing.T) {
	t.Parallel()
	p := idt.NewProvider(t)
	o, err := corp(p).OAuth(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for why, spoil := range map[string]func(*Flow, url.Values){
		"":                func(*Flow, url.Values) {},
		"another sign-in": func(_ *Flow, q url.Values) { q.Set("state", "other") },
		"another issuer":  func(_ *Flow, q url.Values) { q.Set("iss", "https://other.invalid") },
		"access_denied":   func(_ *Flow, q url.Values) { q.Set("error", "access_denied") },
		"code verifier":   func(f *Flow, _ url.Values) { f.Verifier += "x" },
		"no ID token":     func(f *Flow, _ url.Values) { f.Nonce += "x" },
	} {
		flow, page := o.Begin(p.Addr() + "/callback")
		query := visit(t, page)
		spoil(&flow, query)
		credential, err := o.Finish(t.Context(), flow, query)
		if why == "" && (err != nil || !IsJWT(credential.Bearer)) || why != "" && (err == nil || !strings.Contains(err.Error(), why)) {
			t.Errorf("got %v; want %q", err, why)
		}
	}
}

func TestAnAudienceOfItsOwnTakesTheAccessToken(t *testing.T) {
	t.Parallel()
	p := idt.NewProvider(t)
	issuer := corp(p)
	issuer.Audience = "api"
	o, err := issuer.OAuth(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	flow, page := o.Begin(p.Addr() + "/callback")
	credential, err := o.Finish(t.Context(), flow, visit(t, page))
	if token, _ := parseToken(credential.Bearer); err != nil || token.all["nonce"] != nil || !strings.Contains(page, "audience=api") {
		t.Errorf("%v, %s, from %s", err, token.all, page)
	}
}
