package console_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func TestEveryPageShowsItsSubjectOnlyToThoseWhoMaySeeIt(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	checkTour(t, s.Bed, s.tour())
}

func TestEveryBatchPageShowsItsSubjectOnlyToThoseWhoMaySeeIt(t *testing.T) {
	t.Parallel()
	bed, tour := batchTour(t)
	checkTour(t, bed, tour)
}

func checkTour(t *testing.T, bed *tb.Bed, tour []stop) {
	stranger, anonymous := signedIn(t, bed, "stranger"), nobody(t, bed)
	for _, stop := range tour {
		page := signedIn(t, bed, stop.who).get(stop.path).is(http.StatusOK).says(stop.says).lacks("\u202E", "\u200B", "ZgotmplZ")
		if strings.Contains(page.body, "<img src=x") {
			t.Errorf("%s takes a param for markup", stop.name)
		}
		if policy := page.header.Get("Content-Security-Policy"); !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", stop.name, policy)
		}
		secrets := []string{"Fabrikam", "Contoso", "claim-88", "pay-invoices", "Stray"}
		anonymous.get(stop.path).says("Sign in").lacks(secrets...)
		if seen := stranger.get(stop.path).lacks(secrets...); seen.status >= http.StatusInternalServerError {
			t.Errorf("%s for a stranger: %s", stop.name, seen.text())
		}
	}
	stranger.get("/intents.csv").is(http.StatusOK).lacks("in_")
}

func TestResolve(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	a, resolve := signedIn(t, s.Bed, "approver-a"), pathOf(s.escalated)+"/resolve"
	a.post(resolve, "attempts", "1").is(http.StatusBadRequest).says("whether it happened")
	a.post(resolve, "attempts", "1", "outcome", "OUTCOME_APPLIED", "note", " \u00A0\u200B").is(http.StatusBadRequest).says("Say how you know")
	a.post(resolve, "attempts", "2", "outcome", "OUTCOME_APPLIED", "note", "seen").is(http.StatusBadRequest).says("look at the target again")
	a.post(resolve, "attempts", "1", "outcome", "OUTCOME_APPLIED", "note", "on the statement").says("rests on the word of approver-a")
	tb.Is(t, s.As("payer").Get(s.escalated.GetId()), remitv1.State_STATE_SUCCEEDED)
	a.get("/escalated").says("Nothing is escalated")
}

func TestSearchAndCSV(t *testing.T) {
	t.Parallel()
	bed := newBed(t, tb.Replace(`$"Pay {params.cents} cents to {params.to}"`, "params.to"))
	for i := range 52 {
		bed.As("payer").Propose(payment(fmt.Sprint(i), "acme", int64(i+1)))
	}
	bed.Bank.Fail(bank.Decline)
	formula := bed.As("payer").Execute(payment("x", "=1+1;@SUM(A1)", 1000))
	auditor, today := signedIn(t, bed, "auditor"), formula.GetProposedAt().AsTime().Format(time.DateOnly)
	for query, want := range map[string]int{
		"": 53, "state=FAILED": 1, "min=+50+&max=52": 3, "min=1+000": 1, "action=refund.*": 0, "resource=account/*&unit=EUR": 53,
		"principal=stranger": 0, "approver=approver-a": 0, "id=" + formula.GetId(): 1, "state=failed&since=" + today + "&until=" + today: 1,
	} {
		rows := must(csv.NewReader(strings.NewReader(auditor.get("/intents.csv?" + query).is(http.StatusOK).body)).ReadAll())
		page := auditor.get("/search?" + query).is(http.StatusOK)
		if shown := strings.Count(page.body, `class="row"`); len(rows)-1 != want || shown != min(want, 50) || strings.Contains(page.body, `rel="next"`) != (want > 50) {
			t.Errorf("%q: %d in the CSV and %d on the page, want %d", query, len(rows)-1, shown, want)
		}
	}
	auditor.get("/intents.csv?state=FAILED").says("'=1+1;'@SUM(A1)")
	for query, cause := range map[string]string{
		"min=10.50": "whole minor units", "since=yesterday": "not a day", "state=PAID": "no state", "page=x": "page_token",
		"since=2030-01-02&until=2030-01-01": "before the first", "action=" + url.QueryEscape("a\x00"): "action",
	} {
		auditor.get("/search?" + query).is(http.StatusBadRequest).says(cause)
	}
}

func TestAChangedRecordFailsItsProof(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	auditor, db := signedIn(t, bed, "auditor"), must(pgx.Connect(t.Context(), bed.DatabaseURL))
	defer db.Close(t.Context())
	// The chain catches a change in the middle. Only the log can catch one at the end.
	for kind, cause := range map[string]string{"attempt": "does not follow", "effect": "not the one that the log holds"} {
		in := bed.As("payer").Execute(payment(kind, "acme", 4321))
		auditor.get(pathOf(in)).says("Proof checks out")
		must(db.Exec(t.Context(), `UPDATE receipts SET body = body || ' ' WHERE chain = $1 AND kind = $2`, in.GetId(), kind))
		auditor.get(pathOf(in)).says("Proof fails", cause).lacks("checks out")
	}
	for change, cause := range map[string]string{
		"amount = 1": "another action or amount", "state = 'FAILED'": "another state", "resources = '{account/other}'": "another purpose or resource",
		"progress = overlay(progress PLACING 'x' FROM position('approver-a' IN progress) + 9)": "no receipt has that approval",
	} {
		in := bed.As("payer").Execute(payment(change, "acme", 60000))
		bed.As("approver-a").Approve(in)
		must(db.Exec(t.Context(), `UPDATE intents SET `+change+` WHERE id = $1`, in.GetId()))
		auditor.get(pathOf(in)).says("Proof fails", "not as Remit wrote it").lacks("never sent", "Did it happen")
		// Rows from release 1 have no MAC to give them away.
		bed.Vouch()
		auditor.get(pathOf(in)).says("Proof fails", cause)
	}
	in := bed.As("payer").Execute(payment("old", "acme", 60000))
	must(db.Exec(t.Context(), `CREATE TEMP TABLE old AS SELECT * FROM intents WHERE id = '`+in.GetId()+`'`))
	must(bed.As("approver-a").Intents.Reject(t.Context(), &remitv1.RejectRequest{IntentId: in.GetId(), Note: "no"}))
	must(db.Exec(t.Context(), `DELETE FROM intents WHERE id IN (SELECT id FROM old); INSERT INTO intents TABLE old`))
	auditor.get(pathOf(in)).says("Proof fails", "an old copy")
	must(db.Exec(t.Context(), `UPDATE receipts SET detail = NULL WHERE chain = $1 AND kind = 'approval'`, in.GetId()))
	auditor.get(pathOf(in)).says("Proof fails", "no receipt erases it")
}

func TestAnErasedIntentStillProves(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	in := bed.As("payer").Execute(payment("a", "acme", 1))
	must(bed.As("operator").Audit.Erase(t.Context(), &remitv1.EraseRequest{IntentId: in.GetId()}))
	signedIn(t, bed, "auditor").get(pathOf(in)).says("(erased)", "Proof checks out").lacks("acme")
}

func TestNoBadgeCountsBreaksThatAreNotYoursToSee(t *testing.T) {
	t.Parallel()
	bed := newBed(t, tb.Replace("    status:\n", `    inventory: {path: /payments, records: response.body.payments, id: record.id, intent: record.reference}
    status:
`))
	for range 12 {
		bed.Bank.Book(bank.Payment{Reference: "by hand", From: "ops", Cents: 5})
	}
	must(bed.As("auditor").Audit.Reconcile(t.Context(), &remitv1.ReconcileRequest{}))
	signedIn(t, bed, "auditor").get("/").says("Breaks 12 ")
	signedIn(t, bed, "payer").get("/").says("Breaks Search")
}
