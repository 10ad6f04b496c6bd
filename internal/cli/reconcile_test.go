package cli

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/tests/pgtest"
	"github.com/remit/remit/internal/tests/testbed"
)

const bankInventory = `    inventory:
      path: /payments?since={since}&until={until}
      records: response.body.payments
      more: response.body.next != null
      next: response.body.next
      id: record.id
      intent: object.get(record, "reference", null)
      amount: record.cents
      resource: $"account/{record.from}"
      once_per: object.get(record, "invoice", "")
`

// inventoried is a shell with a bank, and a bundle that can list the bank's payments.
func inventoried(t *testing.T, edits ...testbed.Edit) *shell {
	return newShell(t).withBank(append(edits,
		testbed.Replace("    status:\n", bankInventory+"    status:\n"),
		testbed.Replace(`"to": params.to,`, `"invoice": params.invoice, "to": params.to,`))...)
}

func TestReconcileAndCloseABreak(t *testing.T) {
	sh := inventoried(t)
	sh.dev("bundle", "--database-url", pgtest.URL(t))
	sh.run(exitOK, "execute"+pay("1", "100"))
	sh.run(exitOK, "reconcile --as auditor").says("payment.send", "Z 1 1 0 0 0 0", "No open breaks.")
	sh.run(exitDenied, "reconcile --as payer")
	sh.run(exitError, "reconcile payment.sent --as auditor").says("inventory")
	sh.run(exitUsage, "reconcile --since 1h --until 2h --as auditor").says("since")

	sh.bank.Book(bank.Payment{Reference: "by hand", From: "ops", To: "acme", Cents: 5})
	sh.run(exitError, "reconcile --as auditor").says("stray", "went around Remit")
	sh.run(exitError, "reconcile --json --as auditor").says(`"disagreements":1`)
	sh.run(exitOK, "breaks --as auditor").says("stray", "pay_2", "EUR 0.05", `"reference":"by hand"`)
	sh.run(exitUsage, "breaks close 1 --as approver-a").says("note")
	sh.run(exitUsage, "breaks close pay_2 --note x --as approver-a").says("not a break's number")
	sh.run(exitDenied, "breaks close 1 --note x --as auditor")
	sh.run(exitOK, "breaks close 1 --as approver-a --note", "paid by hand; see ticket 4411").says("closed by approver-a: paid by hand")
	sh.run(exitOK, "breaks close 1 --as approver-b --note late").says("your note was not recorded")
	sh.run(exitOK, "reconcile --as auditor").says("No open breaks.")
	sh.run(exitOK, "breaks --all --as auditor").says("ticket 4411")

	sh.bank.FailReadback(bank.Status(500))
	sh.run(exitError, "reconcile --as auditor").says("payment.send is incomplete")
}

func TestTheDemosBundleAndTheStarterCanBeReconciled(t *testing.T) {
	for name, args := range map[string][]string{"demo": nil, "starter": {"bundle", "--bank", "127.0.0.1:0"}} {
		t.Run(name, func(t *testing.T) {
			sh := newShell(t)
			sh.run(exitOK, "init bundle")
			sh.write("bundle/remit.yaml", strings.Replace(sh.read("bundle/remit.yaml"), "http://127.0.0.1:9090", "${BANK_URL}", 1))
			sh.dev(append(args, "--database-url", pgtest.URL(t))...)
			sh.run(exitOK, "execute"+pay("1", "100"))
			sh.run(exitOK, "reconcile --json --as auditor").says(`"records":1,"intents":1`)
		})
	}
}

func TestErase(t *testing.T) {
	sh := devShell(t)
	const name = "Erika-Mustermann"
	toHer := func(invoice, cents string) string { return strings.Replace(pay(invoice, cents), "acme", name, 1) }
	paid, open := sh.run(exitOK, "execute --json"+toHer("1", "100")).field("id"), sh.run(exitWaiting, "execute --json"+toHer("2", "90000")).field("id")
	sh.run(exitOK, "checkpoint --out kept --as auditor")
	sh.run(exitDenied, "erase --as auditor", paid)
	sh.run(exitError, "erase --as operator", paid, open).says("Erased "+paid, "AWAITING_APPROVAL").omits("Erased " + open)
	sh.run(exitOK, "cancel --as payer", open)
	sh.run(exitOK, "erase --as operator --note request-114", paid, open).says("Erased " + open)

	sh.run(exitOK, "get --as payer", paid).says("State SUCCEEDED", "Erased its params").omits(name)
	sh.run(exitOK, "receipts --as auditor", open).says("erased", "request-114").omits(name)
	sh.run(exitOK, "export --out - --as auditor").says(paid).omits(name)
	sh.run(exitOK, "export --out log --as auditor")
	sh.run(exitOK, "verify log --key .remit/verifier.key --checkpoint kept --decisions").says("records the erasure")
	sh.run(exitUsage, "execute"+toHer("1", "100")).says("erased")
	sh.run(exitDuplicate, "execute"+strings.Replace(toHer("1", "100"), "--key 1", "--key again", 1))
	sh.paid(1)
}
