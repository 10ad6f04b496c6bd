package cli

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/tests/testbed"
)

// holding is the shell of whoever has a token of the dev server, and not its folder.
func (sh *shell) holding(token string) *shell {
	return sh.with("REMIT_ADDR="+strings.TrimSpace(sh.read(".remit/addr")), "REMIT_TOKEN="+token)
}

const ownPayment = "execute payment.send from=ops to=acme --purpose invoices "

func TestGrants(t *testing.T) {
	sh := devShell(t, testbed.File("lead.yaml", `
principals: {lead: {kind: agent}}
grants:
  lead-pay: {to: lead, rights: [propose, execute, delegate], actions: [payment.*], resources: [account/*], max_amount: {EUR: 900}}
`))
	const delegate = "grant delegate lead-pay --as lead --new worker "
	sh.run(exitUsage, delegate+"--resource=").says("--resource is empty")
	sh.run(exitUsage, delegate+"--budget amount=1,count=1").says("either amount or count")
	if p := sh.start(delegate + "--max-amount EUR=901").says("EUR 9.01 is more than EUR 9.00"); strings.Contains(p.stdout.String(), "Token") {
		t.Fatal(p.output())
	}
	made := sh.run(exitOK, delegate+"--json --rights propose,execute --resource account/ops --max-amount EUR=500 --budget amount=700,unit=EUR,per=total --ttl 1d")
	worker := sh.holding(made.field("token"))
	worker.run(exitOK, ownPayment+"invoice=1 cents:=500 --key 1")
	worker.run(exitDenied, ownPayment+"invoice=2 cents:=500 --key 2").says("BUDGET_EXCEEDED")
	worker.run(exitOK, "grant budgets").says("EUR 7.00 in total EUR 5.00 EUR 0.00 EUR 2.00")

	sh.run(exitOK, "grant tree --as operator").says("up to EUR 9.00 each └─ dg_", "lead/worker propose, execute payment.* account/ops")
	sh.run(exitOK, "grant who-can payment.send account/hr --as auditor").says("lead-pay", "group:finance (approver-a, approver-b").omits("lead/worker")
	sh.run(exitOK, "grant what-can approver-a --as auditor").says("approve, resolve").omits("lead-pay")
	sh.run(exitDenied, "grant revoke lead-pay --as payer")
	sh.run(exitOK, "grant revoke lead-pay --as operator")
	sh.run(exitOK, "grant revoke lead-pay --as operator").says("revoked before")
	sh.run(exitOK, "grant list --as operator").omits("lead")
	sh.run(exitOK, "grant list --all --as operator").says("GRANT_REVOKED")
	worker.start(ownPayment + "invoice=3 cents:=1 --key 3").says("revoked")
	sh.paid(1)
}

func TestTokens(t *testing.T) {
	sh := devShell(t)
	sh.holding("").run(exitError, "list").says("REMIT_TOKEN")
	sh.run(exitDenied, "token create payer --as payer")
	created := sh.run(exitOK, "token create payer --ttl 30d --as operator")
	id := strings.Fields(created.stderr.String())[2]
	payer := sh.holding(created.stdout.String())
	payer.run(exitOK, "actions").says("payment.send")
	payer.run(exitOK, "list --help").omits("remit_")
	sh.run(exitOK, "token list --principal payer --as operator").says(id).omits("auditor")
	sh.run(exitOK, "token revoke --as operator", id)
	payer.run(exitError, "actions").says("revoked")
}

func TestFreezeHoldsAndThawResumes(t *testing.T) {
	sh := devShell(t)
	id := sh.run(exitOK, "propose --json"+pay("1", "100")).field("id")
	sh.run(exitOK, "freeze --as operator --principal payer --reason incident").says("payer * *", "incident")
	sh.run(exitWaiting, "execute --wait 100ms --as payer --id", id).says("FROZEN")
	sh.run(exitOK, "grant list --as operator").says("incident")
	sh.run(exitUsage, "thaw --as operator --principal=").says("--principal is empty")
	sh.run(exitOK, "freeze --as operator --principal payer").says("nothing more was recorded")
	sh.run(exitOK, "freeze --as operator --principal payer --reason worse").says("frozen already", "incident", "worse")
	sh.run(exitUsage, "freeze lst --as operator")
	sh.run(exitUsage, "thaw --as operator --principal payer --if-version=").says("is empty")
	sh.run(exitError, "thaw --as operator --principal payer --if-version 0").says("again since you looked")
	sh.run(exitOK, "freeze list --as auditor").says("1 (EUR 1.00) 0 0")
	sh.paid(0)
	sh.run(exitOK, "thaw --as operator --principal payer").says("Nothing is frozen.")
	sh.run(exitOK, "watch --as payer", id)
	sh.paid(1)
}
