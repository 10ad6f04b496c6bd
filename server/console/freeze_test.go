package console_test

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/remit/remit/client"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var thawVersion = regexp.MustCompile(`name="thaw-version" value="(\w+)"`)

// version is that of the first freeze on the page.
func (a answer) version() string { return thawVersion.FindStringSubmatch(a.body)[1] }

func TestFreezeAndThaw(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	operator := signedIn(t, bed, "operator")
	operator.post("/freeze", "reason", "nothing named").is(http.StatusBadRequest).says("Nothing is frozen")
	operator.post("/freeze", "everything", "on", "action", "payment.*").is(http.StatusBadRequest).says("Nothing is frozen")
	signedIn(t, bed, "auditor").post("/freeze", "everything", "on").is(http.StatusForbidden)
	version := operator.post("/freeze", "action", " payment.* ", "reason", "bank incident").says("Frozen. It holds action payment.*", "bank incident").version()
	operator.post("/freeze", "action", "payment.*", "reason", "bank incident").is(http.StatusOK).lacks("froze it again")
	approver := signedIn(t, bed, "approver-a")
	approver.get("/").says("Frozen: action payment.*")
	approver.get("/freeze").says("bank incident").lacks("Thaw", "History")
	tb.Is(t, bed.As("payer").Execute(payment("a", "acme", 1)), remitv1.State_STATE_DENIED, "FROZEN")

	operator.post("/thaw", "thaw-action", "payment.*", "thaw-reason", "no version").is(http.StatusConflict).says("Holds action")
	operator.post("/thaw", "thaw-action", "payment.*", "thaw-version", version, "thaw-reason", "  ").is(http.StatusBadRequest).says("Holds action")
	operator.post("/thaw", "thaw-action", "payment.*", "thaw-version", version, "thaw-reason", "bank is back").says("Thawed.", "Nothing is frozen")
	signedIn(t, bed, "auditor").get("/freeze?thawed&made="+version).lacks("Thawed.", "Frozen.").
		says("operator thawed action payment.*: bank is back", "operator froze action payment.*: bank incident")
	bed.As("payer").Execute(payment("b", "acme", 1))
	bed.Paid(1, 1)
	if events := must(bed.As("payer").Authority.ListFreezeHistory(t.Context(), &remitv1.ListFreezeHistoryRequest{})).GetEvents(); events != nil {
		t.Errorf("an agent reads the history: %v", events)
	}
}

func TestAStaleThawLiftsNobodysFreeze(t *testing.T) {
	t.Parallel()
	bed := newBed(t, secondOperator)
	operator, deputy := signedIn(t, bed, "operator"), signedIn(t, bed, "deputy")
	thaw := func(who *person, version, reason string) answer {
		return who.post("/thaw", "thaw-principal", "payer", "thaw-version", version, "thaw-reason", reason)
	}
	first := operator.post("/freeze", "principal", "payer", "reason", "odd spending").version()
	second := deputy.post("/freeze", "principal", "payer", "reason", "key leaked").is(http.StatusOK).
		says("This was frozen already, by operator", "odd spending", "deputy froze it again", "key leaked").version()
	thaw(operator, first, "spending explained").is(http.StatusConflict).
		says("Nothing was recorded", "deputy has frozen principal payer again", "Your text: spending explained", "key leaked").lacks(`value="spending explained"`)

	thaw(deputy, second, "key replaced").says("Nothing is frozen")
	thaw(operator, second, "me too").is(http.StatusConflict).says("lifted already", "me too", "deputy thawed")
	deputy.post("/freeze", "principal", "payer", "reason", "leaked again")
	thaw(operator, second, "all is well").is(http.StatusConflict).says("all is well", "leaked again")
	tb.Is(t, bed.As("payer").Execute(payment("a", "acme", 1)), remitv1.State_STATE_DENIED, "FROZEN")

	var reasons string
	for request := (&remitv1.ListFreezeHistoryRequest{PageSize: 3}); ; {
		page := must(bed.As("auditor").Authority.ListFreezeHistory(t.Context(), request))
		for _, event := range page.GetEvents() {
			reasons += event.GetReason() + ";"
		}
		request.PageToken = page.GetNextPageToken()
		if request.GetPageToken() == "" {
			break
		}
	}
	if reasons != "leaked again;key replaced;key leaked;odd spending;" {
		t.Errorf("the history is %q", reasons)
	}
	bed.Verify()
}

func TestAThawSendsWhatItsPreviewSaid(t *testing.T) {
	t.Parallel()
	bed := newBed(t, secondOperator, tb.Budgets("[{unit: EUR, amount: 61000, per: total}]"))
	payer, api := bed.As("payer"), bed.As("operator").Authority
	freeze := func(request *remitv1.FreezeRequest) { must(api.Freeze(t.Context(), request)) }

	// One waits for a frozen approval. Of the others, one repeats an invoice, one finds the budget spent, and nobody executes the last.
	large := payer.Execute(payment("large", "acme", 60000))
	bed.As("approver-a").Approve(large)
	freeze(&remitv1.FreezeRequest{Principal: "approver-a"})
	bed.As("approver-b").Approve(large)
	twin := payment("a", "acme", 40000)
	twin.IdempotencyKey = "twin"
	var small []*remitv1.Intent
	for _, p := range []*remitv1.Proposal{payment("a", "acme", 40000), twin, payment("b", "acme", 40000), payment("c", "acme", 500)} {
		small = append(small, payer.Propose(p))
	}
	payer.Propose(payment("idle", "acme", 7))
	deputy := signedIn(t, bed, "deputy")
	deputy.get("/freeze").says("Goes out1 intent, EUR 600.00")

	freeze(&remitv1.FreezeRequest{Target: "bank"})
	for _, in := range small {
		payer.ExecuteID(in.GetId(), 1)
	}
	deputy.get("/freeze").says(
		"Goes outNothing Stays held1 intent, EUR 600.00",
		"Goes out2 intents, EUR 405.00 Stays held1 intent, EUR 600.00", "Is not sent3 intents, EUR 800.07")
	signedIn(t, bed, "operator").get("/freeze").says("Goes out2 intents (you may not see their amounts)").lacks("EUR", "in_")
	signedIn(t, bed, "stranger").get("/freeze").lacks("Goes out", "intent,", "in_")

	must(api.Thaw(t.Context(), &remitv1.ThawRequest{Target: "bank"}))
	tb.Eventually(t, "the held intents to end", func() bool {
		for _, in := range small {
			if !client.Final(payer.Get(in.GetId())) {
				return false
			}
		}
		return true
	})
	bed.Paid(2, 2)
}
