package console_test

import (
	"net/http"
	"testing"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func TestAnIntentKeepsTheDecimalPlacesOfItsBundle(t *testing.T) {
	t.Parallel()
	inCredits := func(decimals, most string) []tb.Edit {
		return []tb.Edit{
			tb.Budgets("[{unit: credits, amount: 5000000, per: total}]"),
			tb.Replace("    unit: EUR", "    unit: credits"),
			tb.Replace("{EUR: 1000000}", "{credits: "+most+"}"),
			tb.Replace("    status:\n", `    inventory: {path: "/payments?since={since}&until={until}", records: response.body.payments, id: record.id, intent: record.reference, amount: record.cents}
    status:
`),
			tb.File("units.yaml", "units: {credits: {decimals: "+decimals+"}}"),
		}
	}
	bed := newBed(t, inCredits("2", "1000000")...)
	apply := func(edits []tb.Edit) {
		must(bed.As("operator").Authority.ApplyBundle(t.Context(), &remitv1.ApplyBundleRequest{Files: tb.Bundle(t, edits...)}))
	}
	in := bed.As("payer").Execute(payment("1", "acme", 250000))
	bed.Bank.Book(bank.Payment{Reference: "by hand", From: "ops", To: "someone", Cents: 123400})
	must(bed.As("auditor").Audit.Reconcile(t.Context(), &remitv1.ReconcileRequest{}))
	approver := signedIn(t, bed, "approver-a")
	auditor := signedIn(t, bed, "auditor")
	approver.get(pathOf(in)).says("credits 2,500.00 for this", "credits 47,500.00 left").lacks("have changed")
	auditor.get("/authority").says("credits 10,000.00")
	auditor.get("/breaks").says("for credits 1,234.00 has no intent")

	apply(inCredits("0", "1000000"))
	approver.get("/").says("credits 2,500.00")
	approver.get(pathOf(in)).says("This was proposed as credits 2,500.00", "credits 250,000 for this")
	auditor.get("/budgets").says("credits 5,000,000 in total")
	auditor.get("/intents.csv").says(",reasons,amount_decimal", ",250000,credits,", ",2500.00")
	auditor.get("/search?min=25.00").is(http.StatusBadRequest).says("2500 for EUR 25.00")

	apply(inCredits("0", "1000"))
	bed.As("approver-a").Approve(in)
	auditor.get(pathOf(in)).says("at most credits 1,000, not credits 250,000 (it was proposed as credits 2,500.00")
}
