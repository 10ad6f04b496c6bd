package server_test

import (
	"context"
	"slices"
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

func inventory(more string) tb.Edit {
	return tb.Replace("    status:\n", `    inventory:
      path: /payments?since={since}&until={until}
      records: response.body.payments
      more: response.body.next != null
      next: response.body.next
      id: record.id
      intent: record.reference
      amount: record.cents
      resource: $"account/{record.from}"
      `+more+"\n    status:\n")
}

func reconcile(t *testing.T, bed *tb.Bed) *remitv1.Reconciliation {
	t.Helper()
	return must(bed.As("auditor").Audit.Reconcile(t.Context(), &remitv1.ReconcileRequest{})).GetReconciliations()[0]
}

func openBreaks(t *testing.T, c *tb.Caller) []*remitv1.Break {
	t.Helper()
	return must(c.Audit.ListBreaks(t.Context(), &remitv1.ListBreaksRequest{})).GetBreaks()
}

func TestReconcileComparesBothWays(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{Bank: bank.Options{PageSize: 2}}, inventory(""))
	payer := bed.As("payer")
	payer.Execute(tb.Payment("good", 100))
	bed.Bank.Fail(bank.Decline, bank.Processing, bank.LoseRequest)
	tb.Is(t, payer.Execute(tb.Payment("declined", 100)), failed)
	tb.Is(t, payer.Execute(tb.Payment("slow", 100)), processing)
	wrong := payer.Await(payer.Start(tb.Payment("wrong", 100)).GetId(), unknown)
	if r := reconcile(t, bed); r.GetDisagreements() != 0 || r.GetRecords() != 3 || r.GetInFlight() != 1 || r.GetError() != "" {
		t.Fatalf("with nothing wrong: %v", r)
	}

	missing := payer.Execute(tb.Payment("missing", 100))
	bed.Bank.Settle(missing.GetResult().GetStructValue().GetFields()["id"].GetStringValue(), bank.StatusDeclined)
	double, denial := payer.Execute(tb.Payment("double", 100)), payer.Execute(tb.Payment("denied", 2000000))
	must(bed.As("approver-a").Intents.Resolve(t.Context(), &remitv1.ResolveRequest{IntentId: wrong.GetId(), Attempts: 1, Outcome: remitv1.Outcome_OUTCOME_APPLIED}))
	for reference, cents := range map[string]int64{"by hand": 5, double.GetId(): 100, wrong.GetId(): 101, denial.GetId(): 2000000} {
		bed.Bank.Book(bank.Payment{Reference: reference, From: "ops", To: "acme", Cents: cents})
	}
	if r := reconcile(t, bed); r.GetOpened() != 5 {
		t.Errorf("with five things wrong: %v", r)
	}
	got := map[string]string{}
	for _, b := range openBreaks(t, bed.As("auditor")) {
		got[b.GetKind()] = b.GetIntentId()
	}
	for kind, id := range map[string]string{"stray": "", "missing": missing.GetId(), "double": double.GetId(), "wrong_amount": wrong.GetId(), "contradiction": denial.GetId()} {
		if found, ok := got[kind]; !ok || found != id {
			t.Errorf("%s: got %q among %v", kind, found, got)
		}
	}
	if seen := openBreaks(t, payer); len(seen) != 0 {
		t.Errorf("the payer sees %v", seen)
	}
	bed.Verify()
}

func TestABreakIsClosedOnceWithAReceiptedNote(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, inventory("every: 1s"))
	bed.Start()
	bed.Bank.Book(bank.Payment{Reference: "by hand", From: "ops", Cents: 5})
	auditor := bed.As("auditor")
	tb.Eventually(t, "the schedule to find it", func() bool { return len(openBreaks(t, auditor)) > 0 })
	request := &remitv1.CloseBreakRequest{BreakId: openBreaks(t, auditor)[0].GetId(), Note: "ticket 4411"}
	_, err := auditor.Audit.CloseBreak(t.Context(), request)
	tb.Refused(t, err, codes.PermissionDenied, "NO_GRANT")
	must(bed.As("approver-a").Audit.CloseBreak(t.Context(), request))
	if r := reconcile(t, bed); r.GetDisagreements() != 1 || r.GetOpened() != 0 || len(openBreaks(t, auditor)) != 0 {
		t.Errorf("after closing: %v", r)
	}
	tb.Eventually(t, "the receipt", func() bool {
		return slices.ContainsFunc(auditor.Receipts(""), func(r *remitv1.Receipt) bool {
			return r.GetOutcome() == "break_closed" && r.GetActor() == "approver-a" && strings.Contains(r.GetDetail(), "ticket 4411")
		})
	})
}

func TestABreakThatIsNotStoredIsNotReportedAsOpened(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, inventory(""))
	bed.Bank.Book(bank.Payment{Reference: "by hand", From: "ops", To: "acme", Cents: 5})
	db := must(pgx.Connect(t.Context(), bed.DatabaseURL))
	defer db.Close(t.Context())
	must(db.Exec(t.Context(), `ALTER TABLE breaks ADD CHECK (false)`))
	if r := reconcile(t, bed); r.GetDisagreements() != 1 || r.GetOpened() != 0 || r.GetError() == "" {
		t.Errorf("with a ledger that takes no break: %v", r)
	}
}

func TestAnUnreadableInventoryOpensNoBreak(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, inventory(""))
	bed.As("payer").Execute(tb.Payment("a", 100))
	for _, faults := range [][]bank.Fault{{bank.Status(500)}, {bank.WrongShape}, {bank.Lag, bank.Status(500)}} {
		bed.Bank.FailReadback(faults...)
		if r := reconcile(t, bed); r.GetError() == "" || r.GetDisagreements() != 0 {
			t.Errorf("%v: %v", faults, r)
		}
	}
	// The list lags, and the intent's own readback finds the record.
	bed.Bank.FailReadback(bank.Lag)
	if r := reconcile(t, bed); r.GetError() != "" || r.GetDisagreements() != 0 {
		t.Errorf("with a lagging list: %v", r)
	}
}

// holds reports whether any row of the database has the text, in any column.
func holds(t *testing.T, bed *tb.Bed, text string) bool {
	t.Helper()
	db := must(pgx.Connect(t.Context(), bed.DatabaseURL))
	defer db.Close(context.Background())
	must(db.Exec(t.Context(), `SET bytea_output = escape`))
	tables := must(pgx.CollectRows(must(db.Query(t.Context(), `SELECT tablename FROM pg_tables WHERE schemaname = 'public'`)), pgx.RowTo[string]))
	// The planner's samples are taken after the search, so that the next one sees them outdated.
	defer func() { must(db.Exec(t.Context(), `ANALYZE`)) }()
	return slices.ContainsFunc(append(tables, "pg_stats"), func(table string) bool {
		return must(db.Exec(t.Context(), `SELECT FROM `+table+` t WHERE strpos(t::text, $1) > 0`, text)).RowsAffected() > 0
	})
}

func TestEraseRemovesPersonalDataAndFreesNoKey(t *testing.T) {
	t.Parallel()
	const name = "Erika-Mustermann"
	bed := tb.New(t, tb.Options{})
	payer, operator := bed.As("payer"), bed.As("operator").Audit
	proposal := withParam(tb.Payment("a", 100), "to", name)
	proposal.Note = name
	bed.Bank.Fail(bank.LoseReply)
	paid, refused := payer.Execute(proposal), payer.Execute(withParam(tb.Payment("b", 60000), "to", name))
	_, err := operator.Erase(t.Context(), &remitv1.EraseRequest{IntentId: refused.GetId()})
	tb.Refused(t, err, codes.FailedPrecondition, "WRONG_STATE")
	must(bed.As("approver-a").Intents.Reject(t.Context(), &remitv1.RejectRequest{IntentId: refused.GetId(), Note: name}))
	if !holds(t, bed, name) {
		t.Fatal("the search finds nothing even before the erasure")
	}
	for _, in := range []*remitv1.Intent{paid, refused, paid} {
		must(operator.Erase(t.Context(), &remitv1.EraseRequest{IntentId: in.GetId()}))
	}
	if holds(t, bed, name) {
		t.Error("the name is still in the database")
	}
	if in := tb.Is(t, payer.Get(paid.GetId()), succeeded); !in.GetErased() || in.GetAmount() != 100 {
		t.Errorf("after erasure: %v", in)
	}
	if steps := story(payer.Receipts(paid.GetId())); slices.Index(steps, "resolution erased") != len(steps)-1 {
		t.Errorf("receipts: %q", steps)
	}
	_, err = payer.Intents.Execute(t.Context(), tb.Executing(proposal, 0))
	tb.Refused(t, err, codes.AlreadyExists, "IDEMPOTENCY_KEY_REUSED")
	tb.Is(t, payer.Execute(withKey(proposal, "again")), duplicate)
	bed.Paid(1, 1)
	bed.Verify()
}

func TestRetentionErasesOnlyWhatIsFinal(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{Configure: func(c *server.Config) { c.Retain = time.Second }})
	payer := bed.As("payer")
	open, paid := payer.Execute(tb.Payment("a", 60000)), payer.Execute(tb.Payment("b", 1))
	tb.Eventually(t, "the erasure", func() bool { return payer.Get(paid.GetId()).GetErased() })
	if payer.Get(open.GetId()).GetErased() {
		t.Fatal("an open intent was erased")
	}
	must(payer.Intents.Cancel(t.Context(), &remitv1.CancelRequest{IntentId: open.GetId()}))
	tb.Eventually(t, "the later erasure", func() bool { return payer.Get(open.GetId()).GetErased() })
}
