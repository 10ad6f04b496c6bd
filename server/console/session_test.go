package console_test

import (
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/remit/remit/internal/tests/identitytest"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// copied is another browser, with the cookies that p has now, on any replica.
func (p *person) copied(base string) *person {
	jar := must(cookiejar.New(nil))
	jar.SetCookies(must(url.Parse(base)), p.client.Jar.Cookies(must(url.Parse(p.base))))
	return &person{t: p.t, base: base, client: &http.Client{Jar: jar}, shownTo: p.shownTo}
}

func noApprovals(t *testing.T, bed *tb.Bed, in *remitv1.Intent) {
	t.Helper()
	if got := bed.As("payer").Get(in.GetId()).GetApprovals(); got != nil {
		t.Errorf("approvals: %v", got)
	}
}

func TestACopiedCookieEndsWithItsSessionOnEveryReplica(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	in, other := bed.As("payer").Execute(payment("a", "acme", 60000)), bed.Start().PublicURL()
	elsewhere := signedIn(t, bed, "approver-a")
	for _, end := range []func(*person){
		func(p *person) { p.post("/signout") },
		func(p *person) { p.post("/signin", "token", bed.Token("auditor")) },
	} {
		p := signedIn(t, bed, "approver-a")
		here, there := p.copied(p.base), p.copied(other)
		there.get("/").says("Sign out")
		end(p)
		for _, kept := range []*person{here, there} {
			kept.get("/").isAt("/signin")
			kept.approve(in, "").says("Sign in")
		}
	}
	noApprovals(t, bed, in)
	elsewhere.get("/").says("Sign out")
}

func TestAFormIsRefusedOnceSomeoneElseHasSignedIn(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	in, p := bed.As("payer").Execute(payment("a", "acme", 60000)), signedIn(t, bed, "approver-a")
	p.post("/signin", "token", bed.Token("approver-b"))
	p.shownTo = "approver-a"
	p.approve(in, "fine").is(http.StatusConflict).says("Nothing was recorded.", "was for approver-a, and this browser is now signed in as approver-b")
	noApprovals(t, bed, in)
}

func TestAProgramThatPostsTheFieldsOfRelease1StillWorks(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	in := bed.As("payer").Execute(payment("a", "acme", 60000))
	post := func(who, path string, fields url.Values) {
		request := must(http.NewRequest(http.MethodPost, bed.PublicURL()+path, strings.NewReader(fields.Encode())))
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		signedIn(t, bed, who).do(request).is(http.StatusOK)
	}
	post("operator", "/freeze", url.Values{"target": {"bank"}})
	post("operator", "/thaw", url.Values{"thaw-target": {"bank"}, "thaw-reason": {"back"}})
	post("approver-a", pathOf(in)+"/approve", url.Values{"digest": {in.GetDigest()}})
	post("approver-b", pathOf(in)+"/reject", url.Values{"digest": {in.GetDigest()}, "note": {"no"}})
	if got := tb.Is(t, bed.As("payer").Get(in.GetId()), remitv1.State_STATE_REJECTED); len(got.GetApprovals()) != 1 {
		t.Errorf("approvals: %v", got.GetApprovals())
	}
	tb.Is(t, bed.As("payer").Execute(payment("b", "acme", 1)), remitv1.State_STATE_SUCCEEDED)
}

func TestDecidingAfterTheSessionEndedRecordsNothingAndKeepsTheText(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	in := bed.As("payer").Execute(payment("a", "acme", 60000))
	for next, keeps := range map[string]bool{"approver-a": true, "approver-b": false} {
		p := signedIn(t, bed, "approver-a")
		p.copied(p.base).post("/signout")
		page := p.approve(in, "matches the order").says("Nothing was recorded.", "session had ended", "Sign in")
		back := p.post("/signin", "token", bed.Token(next), "next", must(url.Parse(page.at)).Query().Get("next")).isAt(pathOf(in)).says("Nothing was recorded.")
		if strings.Contains(back.body, `value="matches the order"`) != keeps {
			t.Errorf("for %s: %s", next, back.text())
		}
		p.get(pathOf(in)).lacks("Nothing was recorded.")
	}
	noApprovals(t, bed, in)
}

// beginAt starts a sign-in, and stops at the provider's door.
func (p *person) beginAt(next string) string {
	p.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	defer func() { p.client.CheckRedirect = nil }()
	return p.get("/signin/with/corp?next=" + next).is(http.StatusSeeOther).header.Get("Location")
}

func TestTwoSignInsInTwoTabsBothSucceed(t *testing.T) {
	t.Parallel()
	provider := identitytest.NewProvider(t)
	p := nobody(t, newBed(t, tb.File("issuers.yaml", provider.YAML(""))))
	for range 20 {
		p.beginAt("/")
	}
	if cookies := p.client.Jar.Cookies(must(url.Parse(p.base))); len(cookies) > 8 {
		t.Errorf("abandoned sign-ins left %d cookies", len(cookies))
	}
	tabs := map[string]string{"/budgets": p.beginAt("/budgets"), "/runs": p.beginAt("/runs")}
	for next, address := range tabs {
		provider.QueueUser(&mockoidc.MockUser{Subject: "1", Email: "ann@example.com", EmailVerified: true})
		p.do(must(http.NewRequest(http.MethodGet, address, nil))).isAt(next).says("ann@example.com")
	}
}

func TestSignInErrorsAreInPlainWords(t *testing.T) {
	t.Parallel()
	provider := identitytest.NewProvider(t)
	p := nobody(t, newBed(t, tb.File("issuers.yaml", provider.YAML(""))))
	p.post("/signin", "token", "remit_mistyped").is(http.StatusUnauthorized).says("That token does not work", "Details for an operator")
	for query, words := range map[string]string{"error=access_denied": "was cancelled, or corp did not let you in", "code=wrong": "could not be finished"} {
		state := must(url.Parse(p.beginAt("/budgets"))).Query().Get("state")
		if page := p.get("/signin/callback?state=" + state + "&" + query).says(words); !strings.Contains(page.body, `value="/budgets"`) {
			t.Error("trying again would not lead back")
		}
	}
	provider.QueueUser(&mockoidc.MockUser{Subject: "1", Email: "ann@example.com"})
	p.get("/signin/with/corp").says("Remit does not accept that account")
}
