package console_test

import (
	"fmt"
	"os"
	"testing"

	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// scene is an installation with something on every page.
type scene struct {
	*tb.Bed
	waiting, hostile, paid, escalated, evidenced *remitv1.Intent
	run                                          string
}

var withFields = tb.Replace("    summary: $\"Pay", "    fields: {payee: params.to, invoice: params.invoice}\n    summary: $\"Pay")

const hostileName = "<img src=x onerror=alert(1)>\u202Eemca\u200B"

func newScene(t *testing.T) *scene {
	s := &scene{Bed: newBed(t,
		tb.File("team.yaml", string(must(os.ReadFile("../../internal/demo/team.yaml")))),
		tb.File("more.yaml", `grants: {approve-expenses: {to: "group:finance", rights: [approve], actions: [expense.pay], resources: ["*"]}}`),
		tb.Replace(`$"Pay {params.cents} cents to {params.to}"`, `$"Pay {params.to} for invoice {params.invoice}"`),
		withFields, tb.Replace(`"count": 2`, `"count": 2, "reason": "it is over EUR 500"`),
		tb.Budgets("[{unit: EUR, amount: 1000000, per: total}, {count: 100, rolling: 24h}]"),
		tb.Replace("    status:\n", `    inventory:
      path: /payments?since={since}&until={until}
      records: response.body.payments
      id: record.id
      intent: record.reference
      amount: record.cents
    status:
`))}
	payer := s.As("payer")
	for i, to := range []string{"Northwind Paper", "Contoso Freight", "Fabrikam Tools", "Northwind Paper", "Tailspin Cloud", "Contoso Freight", "blocked"} {
		s.paid = payer.Execute(payment(fmt.Sprint(1030+i), to, int64(48000-3170*i)))
	}
	s.paid = payer.Execute(payment("1040", "Tailspin Cloud", 129900))
	s.As("approver-a").Approve(s.paid)
	s.As("approver-b").Approve(s.paid)
	payer.Await(s.paid.GetId(), remitv1.State_STATE_SUCCEEDED)
	s.escalated = escalate(s.Bed, "1041")
	s.hostile = payer.Execute(payment("1043", hostileName, 75000))
	p := payment("1042", "Fabrikam Tools", 248000)
	p.Purpose, p.Note = "invoices", "Matches purchase order 7731, and the goods were signed for on Tuesday."
	s.waiting = s.As("approver-b").Approve(payer.Execute(p))
	s.claim(t)
	s.Bank.Book(bank.Payment{Reference: "by hand", From: "ops", To: "someone", Cents: 500})
	must(s.As("auditor").Audit.Reconcile(t.Context(), &remitv1.ReconcileRequest{}))
	return s
}

// escalate makes a payment whose reply is lost and of which the bank then shows two records.
func escalate(bed *tb.Bed, invoice string) *remitv1.Intent {
	payer, p := bed.As("payer"), payment(invoice, "Contoso Freight", 31000)
	in := payer.Propose(p)
	bed.Bank.Book(bank.Payment{Reference: in.GetId(), From: "ops", To: "Contoso Freight", Cents: 31000})
	bed.Bank.Fail(bank.LoseReply)
	payer.Start(p)
	return payer.Await(in.GetId(), remitv1.State_STATE_ESCALATED)
}

func (s *scene) claim(t *testing.T) {
	s.run = must(s.As("intake").Exchange.OpenRun(t.Context(), &remitv1.OpenRunRequest{Topology: "expenses", Subject: "claim-88", IdempotencyKey: "88"})).GetRun()
	do := func(by, task string, summary map[string]any) string {
		api := s.As(by).Exchange
		gathered, _ := api.Gather(t.Context(), &remitv1.GatherRequest{Run: s.run, Task: task})
		request := &remitv1.SendRequest{Run: s.run, Task: task, Basis: gathered.GetHandle(), Items: []*remitv1.Item{{Summary: must(structpb.NewStruct(summary))}}}
		return must(api.Send(t.Context(), request)).GetMessages()[0].GetHandle()
	}
	p := tb.Asking("expense.pay", "88", `{"claim": "claim-88", "to": "dana", "cents": 64200}`)
	p.Evidence = map[string]string{"claim": do("intake", "claim", map[string]any{"payee": "dana"})}
	p.Evidence["amount"] = do("calculator", "amount", map[string]any{"cents": 64200})
	s.evidenced = s.As("coordinator").Execute(p)
}

func pathOf(in *remitv1.Intent) string { return "/intents/" + in.GetId() }

// stop is a page, who looks at it, and some of what it must say.
type stop struct{ name, who, path, says string }

func (s *scene) tour() []stop {
	return []stop{
		{"inbox", "approver-a", "/", "Needs 2 of finance, has 1"},
		{"waiting", "approver-a", pathOf(s.waiting), "EUR 2,480.00 for this"},
		{"reject", "approver-a", pathOf(s.waiting) + "/reject", "Reject this?"},
		{"sorted", "approver-a", "/?sort=largest&proposer=payer", "3 wait for your approval, and 2 of them match"},
		{"hostile", "approver-a", pathOf(s.hostile), `"<img src=x onerror=alert(1)>U+202EemcaU+200B"`},
		{"evidence", "approver-a", pathOf(s.evidenced), "Sent by calculator"},
		{"escalated", "approver-a", "/escalated", "invoice 1041"},
		{"resolve", "approver-a", pathOf(s.escalated), "Did it happen?"},
		{"breaks", "approver-a", "/breaks", "Stray"},
		{"approved", "approver-b", pathOf(s.waiting) + "?decided", "Your approval is recorded"},
		{"no-budgets", "stranger", "/budgets", "No budgets to show"},
		{"no-sight", "stranger", "/search", "You may not see others' intents"},
		{"budget-split", "approver-a", "/budgets?budget=" + totalBudget, "Budget by agent"},
		{"budget-intents", "approver-a", "/search?zone=Asia/Tokyo&budget=" + totalBudget, "Only what a budget of pay-invoices counted"},
		{"no-match", "auditor", "/search?q=nobody", "No intent matches"},
		{"no-inbox", "auditor", "/", "You are not an approver"},
		{"paid", "auditor", pathOf(s.paid), "Proof checks out"},
		{"search", "auditor", "/search?action=payment.*&min=1", "Pay Northwind Paper for invoice 1030"},
		{"budgets", "auditor", "/budgets", "EUR 310.00 reserved"},
		{"outcomes", "auditor", "/outcomes", "7Succeeded"},
		{"authority", "auditor", "/authority", "approver-a, approver-b"},
		{"runs", "auditor", "/runs", "claim-88"},
		{"run", "auditor", "/runs/" + s.run, "Awaiting approval expense.pay by coordinator"},
		{"who-can", "operator", "/authority?resource=account/ops&right=execute", "1 can: payer"},
		{"revoke", "operator", "/grants/approve-payments/revoke", "This cannot be undone"},
		{"bundle", "operator", "/bundle", "idempotency_header: Idempotency-Key"},
		{"freeze", "operator", "/freeze", "Nothing is frozen"},
	}
}
