package console_test

import (
	"fmt"
	"html"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func (p *person) approve(in *remitv1.Intent, note string) answer {
	return p.post(pathOf(in)+"/approve", "digest", in.GetDigest(), "note", note, "shown-at", pathOf(in))
}

func (p *person) reject(in *remitv1.Intent, kind, note string) answer {
	return p.post(pathOf(in)+"/reject", "digest", in.GetDigest(), "kind", kind, "note", note)
}

func TestTwoApprovalsPayOnce(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	in := bed.As("payer").Execute(payment("a", "acme", 60000))
	a, b := signedIn(t, bed, "approver-a"), signedIn(t, bed, "approver-b")
	if in.GetUrl() != a.base+pathOf(in) {
		t.Errorf("the intent's url is %q", in.GetUrl())
	}
	a.get(pathOf(in)+"?decided").says("POST /accounts/ops/payments", in.GetCall().GetBody(), "EUR 600.00", "Once it has all its approvals").lacks("is recorded")
	a.post(pathOf(in)+"/approve", "digest", "other", "note", "keep me").is(http.StatusBadRequest).says("Nothing was recorded.", "not this intent's", "Your text: keep me")
	signedIn(t, bed, "auditor").approve(in, "").is(http.StatusForbidden)
	signedIn(t, bed, "payer").approve(in, "").is(http.StatusForbidden)
	for range 2 {
		a.approve(in, "seen the order").isAt(pathOf(in)+"?decided").says("Your approval is recorded", "seen the order", "Nothing else waits").lacks(`id="reject"`, `id="approve"`)
	}
	a.approve(in, "second thoughts").is(http.StatusConflict).says("cannot be added afterwards", "Your text: second thoughts")
	a.get("/").says("Nothing waits for you")
	bed.Paid(0, 0)
	next := bed.As("payer").Execute(payment("b", "initech", 70000))
	b.get(pathOf(in)).says("Yours is the last approval")
	if page := b.approve(in, "").says("Next of 1: Pay 70000 cents to initech"); !strings.Contains(page.body, `href="`+pathOf(next)+`"`) {
		t.Error("the next intent is not linked")
	}
	bed.As("payer").Await(in.GetId(), remitv1.State_STATE_SUCCEEDED)
	bed.Paid(1, 1)
}

func TestRejectingAsksFirstAndNeedsAReason(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	p, a := payment("a", "acme", 60000), signedIn(t, bed, "approver-a")
	first := bed.As("payer").Execute(p)
	if page := a.reject(first, "", "wrong payee").is(http.StatusOK).says("Reject this?"); !strings.Contains(page.body, `value="wrong payee"`) {
		t.Error("the question has lost the note")
	}
	a.reject(first, "final", "   ").is(http.StatusBadRequest).says("Say why")
	tb.Is(t, bed.As("payer").Get(first.GetId()), remitv1.State_STATE_AWAITING_APPROVAL)

	a.reject(first, "final", "wrong payee").says("Your rejection is recorded", "approver-a rejected it (wrong payee)", "never sent")
	signedIn(t, bed, "approver-b").reject(first, "revise", "make it 500").is(http.StatusConflict).
		says("Nothing was recorded.", "Your text: make it 500", "approver-a rejected it (wrong payee)")

	p.IdempotencyKey, p.Note = "again", "already approved by the CFO"
	second := bed.As("payer").Execute(p)
	a.get(pathOf(second)).says("has 0 The same thing was asked for before: approver-a rejected it (wrong payee).", "Its own claim, not checked already approved by the CFO")
	a.reject(second, "revise", "make it 500").says("Your request for changes is recorded")
	tb.Is(t, bed.As("payer").Get(second.GetId()), remitv1.State_STATE_REJECTED, "REVISION_REQUESTED")
	bed.Paid(0, 0)
}

func TestAWaitingIntentSaysWhatWouldFollow(t *testing.T) {
	t.Parallel()
	bed := newBed(t, tb.Budgets("[{unit: EUR, amount: 100000, per: total}]"))
	payer, a := bed.As("payer"), signedIn(t, bed, "approver-a")
	in, unasked := payer.Execute(payment("a", "acme", 60000)), payer.Propose(payment("b", "acme", 60000))
	says := func(in *remitv1.Intent, phrases ...string) { a.get(pathOf(in)).says(phrases...).lacks("sends it") }
	says(unasked, "None has asked yet")

	twin := payment("b", "acme", 1)
	twin.IdempotencyKey = "twin"
	payer.Execute(twin)
	says(unasked, "will not be sent: another request already does the same")

	operator := bed.As("operator").Authority
	must(operator.Freeze(t.Context(), &remitv1.FreezeRequest{Target: "bank", Reason: "outage"}))
	says(in, "It is held", "outage")
	must(operator.Thaw(t.Context(), &remitv1.ThawRequest{Target: "bank"}))

	payer.Execute(payment("c", "acme", 50000))
	says(in, "would end it as denied", "EUR 499.99 is left")

	bed.Install(tb.Bundle(t, tb.Replace(`"count": 2`, `"count": 1`)))
	a.get(pathOf(in)).says("Needs 1 of finance", "yours may be the last")
}

func TestApprovalsThatDoNotCountAreMarked(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	operator := bed.As("operator").Authority
	issued := must(operator.CreateToken(t.Context(), &remitv1.CreateTokenRequest{Principal: "approver-a"}))
	in := bed.With(issued.GetToken()).Approve(bed.As("payer").Execute(payment("a", "acme", 60000)))
	must(operator.RevokeToken(t.Context(), &remitv1.RevokeTokenRequest{TokenId: issued.GetTokenId()}))
	a := signedIn(t, bed, "approver-a")
	signedIn(t, bed, "approver-b").approve(in, "").says("Needs 2 of finance, has 1", "Void Approved by approver-a", "has been revoked")
	a.get("/").says("Needs 2 of finance, has 1")

	must(operator.Freeze(t.Context(), &remitv1.FreezeRequest{Principal: "approver-b"}))
	a.approve(in, "").says("Needs 2 of finance, has 1", "Held Approved by approver-b")
	bed.Paid(0, 0)
}

func TestAnEscalatedIntentSaysWhatToLookFor(t *testing.T) {
	t.Parallel()
	bed := newBed(t, withFields, tb.File("blind.yaml", `
actions:
  payment.blind:
    target: bank
    policy: payments
    params: {required: [to, cents], properties: {to: {type: string}, cents: {type: integer}}}
    fields: {payee: params.to}
    resource: '"account/ops"'
    amount: params.cents
    unit: EUR
    call: {method: POST, path: /accounts/ops/payments, json: '{"reference": "rent", "to": params.to, "cents": params.cents}'}`))
	payer, a := bed.As("payer"), signedIn(t, bed, "approver-a")
	earlier := payer.Execute(tb.Asking("payment.blind", "1", `{"to": "acme", "cents": 4200}`))
	other := payer.Execute(tb.Asking("payment.blind", "2", `{"to": "initech", "cents": 4200}`))
	otherAction := payer.Execute(payment("another action", "ACME", 4200))
	bed.Bank.Fail(bank.LoseReply)
	lost := tb.Is(t, payer.Execute(tb.Asking("payment.blind", "3", `{"to": "acme", "cents": 4200}`)), remitv1.State_STATE_ESCALATED)
	for i := range 110 {
		payer.Execute(tb.Asking("payment.blind", fmt.Sprint("run ", i), fmt.Sprintf(`{"to": "worker %d", "cents": 4200}`, i)))
	}
	a.get(pathOf(lost)).says("Look in the records of bank", "Payeeacme", "AmountEUR 42.00", "UTC, or later", "do not search for that", "Count the records").
		lacks("Reference<", other.GetId(), "not listed here")
	if body := a.get(pathOf(lost)).body; !strings.Contains(body, pathOf(earlier)) || !strings.Contains(body, pathOf(otherAction)) {
		t.Error("an earlier payment that looks the same is not shown")
	}
	for i := range 5 {
		payer.Execute(tb.Asking("payment.blind", fmt.Sprint("more ", i), `{"to": "acme", "cents": 4200}`))
	}
	a.get(pathOf(lost)).says("not listed here")
	carried := escalate(bed, "carried")
	a.get(pathOf(carried)).says("Reference"+carried.GetId(), "Not finding it is no proof")
}

func TestTheInboxMarksWhatIsAboutToExpire(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	bed.As("payer").Execute(payment("a", "later", 90000))
	a := signedIn(t, bed, "approver-a")
	a.get("/").says("1 waits for your approval").lacks("Expires soon")
	bed.Install(tb.Bundle(t, tb.Replace("approve: 24h", "approve: 30m")))
	bed.As("payer").Execute(payment("b", "sooner", 60000))
	for query, first := range map[string]string{"": "sooner", "sort=largest": "later", "sort=oldest": "later", "sort=nonsense": "sooner"} {
		text := a.get("/?"+query).says("Inbox 2", "2 wait", "Expires soon").text()
		if _, rest, _ := strings.Cut(text, "cents to "); !strings.HasPrefix(rest, first) {
			t.Errorf("%q does not begin with %s: %s", query, first, text)
		}
	}
	a.get("/?proposer=stranger").says("0 of them match", "Others wait for you")
}

var hrefs = regexp.MustCompile(`<a [^>]*href="(/[^"#]*)`)

// It follows every link that each person is shown, once for each kind of address.
func TestNoLinkLeadsToARefusal(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	values := regexp.MustCompile(`=[^&]*`)
	for _, who := range []string{"approver-a", "auditor", "operator", "payer", "coordinator", "calculator", "stranger"} {
		p := signedIn(t, s.Bed, who)
		seen := map[string]bool{}
		for queue := [][2]string{{"/", ""}}; len(queue) > 0; queue = queue[1:] {
			page := p.get(queue[0][0])
			if page.status != http.StatusOK {
				t.Errorf("%s leads %s to %s: %s", queue[0][1], who, page.at, page.text())
			}
			for _, link := range hrefs.FindAllStringSubmatch(page.body, -1) {
				href := html.UnescapeString(link[1])
				if kind := values.ReplaceAllString(href, ""); !seen[kind] {
					seen[kind] = true
					queue = append(queue, [2]string{href, page.at})
				}
			}
		}
		if len(seen) < 8 {
			t.Errorf("%s was shown only %v", who, seen)
		}
	}
}

func TestAStrayWithTheSameBusinessKeyIsAWarningOnTheDecision(t *testing.T) {
	t.Parallel()
	bed := newBed(t, tb.Replace("    status:\n", `    inventory: {path: /payments, records: response.body.payments, id: record.id, intent: record.reference, once_per: record.invoice}
    status:
`))
	bed.Bank.Book(bank.Payment{Reference: "by hand", Invoice: "a", From: "ops", Cents: 60000})
	must(bed.As("auditor").Audit.Reconcile(t.Context(), &remitv1.ReconcileRequest{}))
	a := signedIn(t, bed, "approver-a")
	a.get(pathOf(bed.As("payer").Execute(payment("a", "acme", 60000)))).says("already has a record of the same thing")
	a.get(pathOf(bed.As("payer").Execute(payment("b", "acme", 60000)))).lacks("already has a record")
}

func TestAnIntentWhoseSeatsABundleHasFilledCanBeSentOn(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	in := bed.As("approver-b").Approve(bed.As("payer").Execute(payment("a", "acme", 60000)))
	bed.Install(tb.Bundle(t, tb.Replace("approver-b: {kind: human, groups: [finance]}", "approver-b: {kind: human}")))
	bed.As("approver-a").Approve(in)
	bed.Install(tb.Bundle(t))
	a := signedIn(t, bed, "approver-a")
	a.get("/").says("1 waits")
	a.get(pathOf(in)).says("Its seats are filled", "Approve again")
	a.approve(in, "").is(http.StatusOK)
	bed.As("payer").Await(in.GetId(), remitv1.State_STATE_SUCCEEDED)
	bed.Paid(1, 1)
	bed.Verify()
}

func TestPaddingHidesNothingAndACutIsSaid(t *testing.T) {
	t.Parallel()
	bed := newBed(t, withFields)
	a := signedIn(t, bed, "approver-a")
	a.get(pathOf(bed.As("payer").Execute(payment("a", "acme"+strings.Repeat(" ", 1100)+"EVIL", 60000)))).says("Pay 60000 cents to acme EVIL").lacks("cut short")
	a.get(pathOf(bed.As("payer").Execute(payment("b", strings.Repeat("acme", 300), 60000)))).says("is cut short")
}

func TestAThawThatWouldSendMoreThanThePageShowedIsRefused(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	in := bed.As("approver-a").Approve(bed.As("payer").Execute(payment("a", "acme", 60000)))
	operator := signedIn(t, bed, "operator")
	thawFrom := func(page answer) answer {
		releases := regexp.MustCompile(`name="thaw-releases" value="([^"]*)"`).FindStringSubmatch(page.body)[1]
		return operator.post("/thaw", "thaw-target", "bank", "thaw-version", thawVersion.FindStringSubmatch(page.body)[1], "thaw-releases", releases, "thaw-reason", "back")
	}
	stale := operator.post("/freeze", "target", "bank")
	bed.As("approver-b").Approve(in)
	fresh := thawFrom(stale).is(http.StatusConflict).says("did not show", "Goes out1 intent")
	bed.Paid(0, 0)
	thawFrom(fresh).says("Thawed.")
	bed.As("payer").Await(in.GetId(), remitv1.State_STATE_SUCCEEDED)
}
