package console_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/remit/remit/internal/keyring"
	"github.com/remit/remit/internal/tests/identitytest"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
	"github.com/remit/remit/server/console"
)

func TestASessionWorksOnEveryReplicaUntilItsTokenIsRevoked(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	issued := must(bed.As("operator").Authority.CreateToken(t.Context(), &remitv1.CreateTokenRequest{Principal: "auditor"}))
	p := nobody(t, bed)
	p.get("/search?unit=EUR").isAt("/signin?next=" + url.QueryEscape("/search?unit=EUR"))
	p.post("/signin", "token", issued.GetToken()+"x").is(http.StatusUnauthorized)
	p.post("/signin", "token", "two words\n").is(http.StatusBadRequest).says("not a token")
	p.post("/signin", "token", ` "`+issued.GetToken()+`",`, "next", "/search?unit=EUR").isAt("/search?unit=EUR")

	p.base = bed.Start().PublicURL()
	p.get("/budgets").isAt("/budgets").says("pay-invoices")
	must(bed.As("operator").Authority.RevokeToken(t.Context(), &remitv1.RevokeTokenRequest{TokenId: issued.GetTokenId()}))
	p.get("/").isAt("/signin")

	p = signedIn(t, bed, "auditor")
	p.post("/signout").isAt("/signin")
	p.get("/").isAt("/signin")
}

func TestTheCookieIsSealed(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	p := nobody(t, bed)
	p.base = "http://" + bed.Start(func(c *server.Config) { c.PublicURL = "https://remit.example" }).HTTPAddr()
	p.client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	cookie := must(http.ParseSetCookie(p.post("/signin", "token", bed.Token("auditor")).header.Get("Set-Cookie")))
	if !cookie.HttpOnly || !cookie.Secure || cookie.SameSite != http.SameSiteLaxMode || !strings.HasPrefix(cookie.Name, "__Host-") || strings.Contains(cookie.Value, bed.Token("auditor")) {
		t.Errorf("the cookie is %v", cookie)
	}
	_, ticket, _ := strings.Cut(console.Link(bed.Keys, "", bed.Token("auditor")), "=")
	for value, want := range map[string]int{cookie.Value: http.StatusOK, cookie.Value[4:]: http.StatusSeeOther, ticket: http.StatusSeeOther} {
		request := must(http.NewRequest(http.MethodGet, p.base, nil))
		request.AddCookie(&http.Cookie{Name: cookie.Name, Value: value})
		p.do(request).is(want)
	}
	for _, next := range []string{"//elsewhere.example", `/\elsewhere.example`, "https://elsewhere.example", "/\t/elsewhere.example", "/a/..//elsewhere.example"} {
		if to := p.post("/signin", "token", bed.Token("auditor"), "next", next).header.Get("Location"); to != "/" && to != "/elsewhere.example" {
			t.Errorf("%q leads to %q", next, to)
		}
	}
}

func TestOnlyTheServersOwnKeysMakeALink(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	secret, _, _ := keyring.Generate()
	nobody(t, bed).get(console.Link(must(keyring.Parse(secret)), "", bed.Token("auditor"))).is(http.StatusBadRequest).says("another server")
	nobody(t, bed).get(console.Link(bed.Keys, "", bed.Token("auditor"))).isAt("/").says("auditor")
}

func TestAFormFromAnotherSiteChangesNothing(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	in, a := bed.As("payer").Execute(payment("a", "acme", 60000)), signedIn(t, bed, "approver-a")
	for _, header := range [][2]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://elsewhere.example"}} {
		request := a.form(pathOf(in)+"/approve", "digest", in.GetDigest())
		request.Header.Set(header[0], header[1])
		a.do(request).is(http.StatusForbidden)
	}
	a.get(pathOf(in) + "/approve?digest=" + in.GetDigest()).is(http.StatusNotFound)
	if got := bed.As("payer").Get(in.GetId()).GetApprovals(); got != nil {
		t.Errorf("approvals: %v", got)
	}
}

func TestSignInByOIDC(t *testing.T) {
	t.Parallel()
	provider := identitytest.NewProvider(t)
	bed := newBed(t, tb.File("issuers.yaml", provider.YAML("")))
	in, p := bed.As("payer").Execute(payment("a", "acme", 60000)), nobody(t, bed)
	p.get(pathOf(in)).says("Continue with corp")
	p.get("/signin/callback?code=x&state=y").is(http.StatusBadRequest).says("did not begin in this browser")

	// So many groups need several cookies, and so short a life makes every request renew.
	groups := []string{"finance"}
	for i := range 150 {
		groups = append(groups, fmt.Sprintf("some-other-group-%d", i))
	}
	provider.Change(func() { provider.AccessTTL = 29 * time.Second })
	provider.QueueUser(&mockoidc.MockUser{Subject: "1", Email: "ann@example.com", EmailVerified: true, Groups: groups})
	p.get("/signin/with/corp?next="+pathOf(in)).isAt(pathOf(in)).says("ann@example.com", "Your decision")
	if cookies, grants := p.client.Jar.Cookies(must(url.Parse(p.base))), provider.Requests(mockoidc.TokenEndpoint); len(cookies) < 2 || grants < 2 {
		t.Errorf("%d cookies after %d token requests", len(cookies), grants)
	}
	p.post(pathOf(in)+"/approve", "digest", in.GetDigest()).says("You have approved this")
	if got := bed.As("payer").Get(in.GetId()).GetApprovals(); len(got) != 1 || got[0].GetApprover() != "ann@example.com" {
		t.Errorf("approvals: %v", got)
	}
	p.post("/signout").isAt("/signin")
	if provider.Requests(identitytest.RevokePath) != 1 {
		t.Error("the refresh token was not revoked")
	}
}

// Many providers end the whole session when a refresh token comes a second time.
func TestRequestsWithOneCookieSpendItsRefreshTokenOnce(t *testing.T) {
	t.Parallel()
	provider := identitytest.NewProvider(t)
	p := nobody(t, newBed(t, tb.File("issuers.yaml", provider.YAML(""))))
	provider.Change(func() { provider.AccessTTL = 29 * time.Second })
	provider.QueueUser(&mockoidc.MockUser{Subject: "1", Email: "ann@example.com", EmailVerified: true})
	p.client.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if next.URL.Path == "/" {
			return http.ErrUseLastResponse
		}
		return nil
	}
	p.get("/signin/with/corp").is(http.StatusSeeOther)
	provider.Change(func() { provider.AccessTTL = time.Hour })
	cookies, before := p.client.Jar.Cookies(must(url.Parse(p.base))), provider.Requests(mockoidc.TokenEndpoint)

	// As from two tabs, or after a page was left before its answer came.
	p.client = &http.Client{}
	for range 3 {
		request := must(http.NewRequest(http.MethodGet, p.base, nil))
		for _, cookie := range cookies {
			request.AddCookie(cookie)
		}
		if p.do(request).says("ann@example.com").header.Get("Set-Cookie") == "" {
			t.Error("the browser did not get the renewed session")
		}
	}
	if renewals := provider.Requests(mockoidc.TokenEndpoint) - before; renewals != 1 {
		t.Errorf("%d renewals", renewals)
	}
}
