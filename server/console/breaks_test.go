package console_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

var timedInventory = tb.Replace("    status:\n", `    inventory:
      path: /payments
      records: response.body.payments
      id: record.id
      intent: record.reference
      amount: record.cents
      time: record.created_at
    status:
`)

func reconcile(t *testing.T, bed *tb.Bed) {
	for _, r := range must(bed.As("auditor").Audit.Reconcile(t.Context(), &remitv1.ReconcileRequest{})).GetReconciliations() {
		if r.GetError() != "" {
			t.Fatal(r.GetError())
		}
	}
}

func TestTheSecondToCloseABreakIsTold(t *testing.T) {
	t.Parallel()
	bed := newBed(t, timedInventory)
	bed.Bank.Book(bank.Payment{Reference: "by hand", From: "ops", To: "initech", Cents: 500})
	reconcile(t, bed)
	a, b := signedIn(t, bed, "approver-a"), signedIn(t, bed, "approver-b")
	a.post("/breaks/1/close", "note", " \u00A0\u200B").is(http.StatusBadRequest).says("Say in a note")
	for range 2 {
		a.post("/breaks/1/close", "note", "ticket 4411").is(http.StatusOK).says("You closed break no. 1", "No open breaks")
	}
	b.post("/breaks/1/close", "note", "this is fraud").is(http.StatusConflict).
		says("Nothing was recorded", "approver-a had closed break no. 1 already", "ticket 4411", "Your text: this is fraud")
	b.get("/breaks?all&closed=1").says("by approver-a", "ticket 4411").lacks("You closed", "fraud")
}

func TestAStrayShowsItsRecordUntilThatIsErased(t *testing.T) {
	t.Parallel()
	bed := newBed(t, timedInventory)
	bed.Bank.Book(bank.Payment{Reference: "key " + tb.BankToken, From: "ops", To: hostileName, Cents: 500})
	bed.Bank.Book(bank.Payment{Reference: "long", From: "ops", To: strings.Repeat("é", 5000) + "the end", Cents: 7})
	reconcile(t, bed)
	a := signedIn(t, bed, "approver-a")
	page := a.get("/breaks").says(`"to": "<img src=x onerror=alert(1)>`, "AmountEUR 5.00", "Happened", "Only the start").lacks(tb.BankToken, "the end", "\u202E")
	if strings.Contains(page.body, "<img src=x") {
		t.Error("a record is taken for markup")
	}
	signedIn(t, bed, "payer").get("/breaks").lacks("onerror")

	// Release 1 kept no record.
	db := must(pgx.Connect(t.Context(), bed.DatabaseURL))
	defer db.Close(t.Context())
	must(db.Exec(t.Context(), `UPDATE breaks SET stray = NULL`))
	a.get("/breaks").says("no copy of this record").lacks("onerror")
	reconcile(t, bed)
	a.get("/breaks").says("onerror")

	erase := func(who string) error {
		_, err := bed.As(who).Audit.Erase(t.Context(), &remitv1.EraseRequest{BreakId: 1})
		return err
	}
	tb.Refused(t, erase("operator"), codes.FailedPrecondition, "WRONG_STATE")
	a.post("/breaks/1/close", "note", "known")
	tb.Refused(t, erase("approver-a"), codes.PermissionDenied, "NO_GRANT")
	must(0, erase("operator"))
	reconcile(t, bed)
	a.get("/breaks?all").says("has been erased", "EUR 5.00", "éé").lacks("onerror")
	var copies int
	must(0, db.QueryRow(t.Context(), `SELECT (SELECT count(*) FROM breaks b WHERE b::text LIKE '%onerror%') +
		(SELECT count(*) FROM receipts WHERE body || coalesce(detail, '') LIKE '%onerror%')`).Scan(&copies))
	if copies != 0 {
		t.Errorf("%d rows still hold the record", copies)
	}
	bed.Verify()
}

func TestRetentionErasesTheRecordsOfClosedBreaks(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{Configure: func(c *server.Config) { c.Retain = time.Millisecond }}, timedInventory)
	for _, to := range []string{"initech", "globex"} {
		bed.Bank.Book(bank.Payment{Reference: "by hand", From: "ops", To: to, Cents: 500})
	}
	reconcile(t, bed)
	audit := bed.As("approver-a").Audit
	must(audit.CloseBreak(t.Context(), &remitv1.CloseBreakRequest{BreakId: 1, Note: "known"}))
	var breaks []*remitv1.Break
	tb.Eventually(t, "the record to be erased", func() bool {
		breaks = must(audit.ListBreaks(t.Context(), &remitv1.ListBreaksRequest{IncludeClosed: true})).GetBreaks()
		return breaks[0].GetStray().GetErased()
	})
	if breaks[0].GetStray().GetText() != "" || !strings.Contains(breaks[1].GetStray().GetText(), "globex") {
		t.Errorf("the breaks are %v", breaks)
	}
}
