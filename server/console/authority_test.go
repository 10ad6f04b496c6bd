package console_test

import (
	"encoding/base64"
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// mayDelegate lets the payer delegate, and gives it every account.
var mayDelegate = []tb.Edit{
	tb.Replace("rights: [propose, execute]\n", "rights: [propose, execute, delegate]\n"),
	tb.Replace("    resources: [account/ops]\n", "    resources: [account/*]\n"),
}

// secondOperator adds deputy, who may do what operator may, and inspect.
var secondOperator = tb.File("deputy.yaml", `
principals: {deputy: {kind: human}}
grants:
  deputise: {to: deputy, rights: [administer, freeze]}
  deputy-looks: {to: deputy, rights: [inspect], actions: ["*"], resources: ["*"]}
`)

func subAgent(t *testing.T, by *tb.Caller, parent, name string, resources ...string) *remitv1.DelegateResponse {
	return must(by.Authority.Delegate(t.Context(), &remitv1.DelegateRequest{
		Parent: parent, Subject: &remitv1.DelegateRequest_NewPrincipal{NewPrincipal: name}, Resources: resources,
	}))
}

var embedded = regexp.MustCompile(`base64,([^"]*)"`)

// pictures gives the words in a page's pictures.
func (a answer) pictures() answer {
	drawn := answer{t: a.t, at: "the pictures of " + a.at}
	for _, match := range embedded.FindAllStringSubmatch(a.body, -1) {
		drawn.body += string(must(base64.StdEncoding.DecodeString(html.UnescapeString(match[1]))))
	}
	return drawn
}

func TestAuthorityCountsJustThoseWhoCanPay(t *testing.T) {
	t.Parallel()
	bed := newBed(t, mayDelegate...)
	payer, operator := bed.As("payer"), bed.As("operator")
	made := map[string]*remitv1.DelegateResponse{}
	for _, name := range []string{"able", "frozen", "tokenless", "revoked"} {
		made[name] = subAgent(t, payer, "pay-invoices", name)
		made[name+"/child"] = subAgent(t, bed.With(made[name].GetToken()), made[name].GetGrant().GetName(), "child", "account/ops")
	}
	made["elsewhere"] = subAgent(t, payer, "pay-invoices", "elsewhere", "account/hr")
	must(operator.Authority.Freeze(t.Context(), &remitv1.FreezeRequest{Principal: "payer/frozen"}))
	must(operator.Authority.RevokeToken(t.Context(), &remitv1.RevokeTokenRequest{TokenId: made["tokenless"].GetTokenId()}))
	must(operator.Authority.RevokeGrant(t.Context(), &remitv1.RevokeGrantRequest{Grant: made["revoked"].GetGrant().GetName()}))
	bed.Install(tb.Bundle(t, mayDelegate[0], tb.Replace("{EUR: 1000000}", "{EUR: 700}")))

	auditor := signedIn(t, bed, "auditor")
	auditor.get("/authority?resource=account/ops&right=execute").says("3 can: payer, payer/able, payer/able/child. 2 frozen. 1 cannot sign in.")
	auditor.get("/authority?resource=account/hr&right=execute").says("No grant that you may see covers this")
	below := auditor.get("/authority?grant=pay-invoices").lacks("payer/elsewhere", "payer/revoked", "account/*", "10,000.00", "Revoke").says(
		"payment.* on account/ops, at most EUR 7.00 Narrowed", "Through payer, then payer/able",
		"payer/frozen/child Frozen cannot propose, execute", "operator froze principal payer/frozen", "payer/tokenless Cannot sign in")
	below.pictures().says("execute: frozen", "execute: cannot sign in")
	auditor.get("/authority?grant=pay-invoices&ended=on").says("payer/elsewhere Ended Nothing left", "payer/revoked/child Ended Grant revoked")
	auditor.get("/authority?principal=approver-a").says("approver-a Cannot sign in")
	auditor.get("/authority?right=pay").is(http.StatusBadRequest)

	for name, agent := range made {
		answer, _ := bed.With(agent.GetToken()).Intents.Execute(t.Context(), tb.Executing(tb.Payment(name, 1), tb.Patience))
		if paid := answer.GetIntent().GetState() == remitv1.State_STATE_SUCCEEDED; paid != strings.HasPrefix(name, "able") {
			t.Errorf("%s paid: %v", name, paid)
		}
	}
	must(operator.Authority.Freeze(t.Context(), &remitv1.FreezeRequest{Target: "bank"}))
	auditor.get("/authority?resource=account/ops&right=execute").says("Nobody can. 5 frozen.")
}

func TestAuthorityStaysShortWithManySubAgents(t *testing.T) {
	t.Parallel()
	bed := newBed(t, mayDelegate...)
	for i := range 120 {
		subAgent(t, bed.As("payer"), "pay-invoices", fmt.Sprintf("w%03d", i))
	}
	auditor := signedIn(t, bed, "auditor")
	top := auditor.get("/authority").says("121 can: payer, payer/w000", "and others", "Delegated below it: 120", "See all 120", "approve-payments", "operate")
	top.lacks("payer/w050", `rel="next"`)
	next := regexp.MustCompile(`href="([^"]*)" rel="next"`)
	var all string
	for link := []string{"", "/authority?grant=pay-invoices"}; link != nil; {
		page := auditor.get(html.UnescapeString(link[1]))
		page.pictures().says("of payer's sub-agents")
		all += page.body
		link = next.FindStringSubmatch(page.body)
	}
	for i := range 120 {
		if n := strings.Count(all, fmt.Sprintf("<strong><bdi>payer/w%03d<", i)); n != 1 {
			t.Errorf("sub-agent %d is listed %d times", i, n)
		}
	}
}

func TestRevoking(t *testing.T) {
	t.Parallel()
	bed := newBed(t, append(mayDelegate, secondOperator)...)
	worker := subAgent(t, bed.As("payer"), "pay-invoices", "worker")
	const path = "/grants/pay-invoices/revoke"
	operator, deputy, payer := signedIn(t, bed, "operator"), signedIn(t, bed, "deputy"), signedIn(t, bed, "payer")

	payer.get("/authority").lacks(path).says("You see only your own grants")
	payer.get(path).says("You cannot revoke this").lacks("Revoke for good")
	payer.post(path, "reason", "mine").is(http.StatusForbidden)
	payer.get("/grants/" + worker.GetGrant().GetName() + "/revoke").says("Revoke for good")
	signedIn(t, bed, "stranger").get(path).is(http.StatusNotFound)
	operator.get("/grants/operate/revoke").says("right to administer")
	operator.get("/authority?grant=pay-invoices&revoked=1").lacks("Revoked.")

	operator.get(path).says("cannot be undone", "1 delegated below it", "payer/worker")
	operator.post(path, "reason", " \u200B").is(http.StatusBadRequest).says("Say why")
	tb.Is(t, bed.With(worker.GetToken()).Execute(payment("a", "acme", 1)), remitv1.State_STATE_SUCCEEDED)
	operator.post(path, "reason", "retired").says("Revoked. pay-invoices and every grant below it have ended", "payer/worker Ended").lacks(path)
	deputy.post(path, "reason", "leaked key").is(http.StatusConflict).says("Nothing was recorded", "revoked already", "leaked key")
	tb.Is(t, bed.With(worker.GetToken()).Execute(payment("b", "acme", 1)), remitv1.State_STATE_DENIED)
}

func TestARunsGraphShowsThePresentAuthority(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	auditor, operator := signedIn(t, s.Bed, "auditor"), s.As("operator").Authority
	auditor.get("/runs/" + s.run).pictures().says("execute").lacks("frozen")
	must(operator.Freeze(t.Context(), &remitv1.FreezeRequest{Principal: "coordinator"}))
	auditor.get("/runs/" + s.run).pictures().says("execute: frozen")
	must(operator.RevokeGrant(t.Context(), &remitv1.RevokeGrantRequest{Grant: "pay-expenses"}))
	auditor.get("/runs/" + s.run).pictures().says("approve").lacks("execute")
}
