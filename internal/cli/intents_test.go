package cli

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/tests/testbed"
)

func TestExitCodesTellOutcomesApart(t *testing.T) {
	sh := devShell(t)
	sh.bank.Fail(bank.LoseReply)
	id := sh.run(exitOK, "execute --json"+pay("1", "100")).field("id")
	sh.run(exitOK, "execute"+pay("1", "100")).says(id, "State SUCCEEDED")
	sh.run(exitOK, "receipts --as payer", id).says("effect - UNKNOWN", "readback - SUCCEEDED")
	sh.run(exitUsage, "execute"+pay("1", "200"))
	sh.run(exitDuplicate, "execute"+strings.Replace(pay("1", "100"), "--key 1", "--key other", 1)).says("Duplicate of " + id)
	sh.run(exitDenied, "execute"+strings.Replace(pay("2", "100"), "ops", "hr", 1)).says("RESOURCE_NOT_COVERED")
	sh.run(exitWaiting, "execute"+pay("3", "90000")).says("Needs 2 of finance")
	sh.bank.Fail(bank.Status(422), bank.LoseRequest)
	sh.run(exitFailed, "execute"+pay("4", "100")).says("TARGET_REFUSED")
	sh.run(exitUnknown, "execute --wait 100ms"+pay("5", "100"))
	sh.run(exitError, "get in_none --as payer").says("no intent")
	sh.paid(1)

	sh.run(exitOK, "list --as auditor --state denied,Duplicate").says("DENIED", "DUPLICATE").omits("SUCCEEDED")
	sh.run(exitOK, "list --as auditor --min-amount 101 --since 1h").says("AWAITING_APPROVAL").omits("FAILED")
	sh.run(exitOK, "list --as auditor --until 2001-01-01").says("No intents.")
	if got := sh.run(exitOK, "list --as auditor --limit 2").says("may be more").stdout.String(); strings.Count(got, "in_") != 2 {
		t.Errorf("--limit 2 gave:\n%s", got)
	}
	sh.run(exitOK, "receipts --as auditor").says("bundle_applied", id)
}

func TestProposePreviewAndCancelSendNothing(t *testing.T) {
	sh := devShell(t)
	sh.run(exitOK, "actions --as payer").says("payment.send", "cents:=integer, from=text")
	sh.run(exitWaiting, "preview"+pay("1", "90000")).says("pay-invoices propose yes", "approval by 2 of finance", "POST /accounts/ops/payments")
	sh.run(exitDenied, "preview payment.send invoice=1 from=ops to=blocked cents:=1 --purpose invoices --as payer").says("payee is blocked")
	sh.run(exitOK, "list --as payer").says("No intents.")

	id := sh.run(exitOK, "propose --json"+pay("1", "100")).field("id")
	sh.run(exitOK, "cancel --as payer", id).says("CANCELLED")
	sh.run(exitFailed, "execute --as payer --id", id)
	id = sh.run(exitOK, "propose --json"+pay("2", "100")).field("id")
	sh.paid(0)
	sh.run(exitOK, "execute --as payer --id", id)
	sh.paid(1)
}

func TestApprovalIsNeverBlind(t *testing.T) {
	sh := devShell(t)
	proposed := sh.run(exitWaiting, "execute --json"+pay("1", "90000"))
	id, digest := proposed.field("id"), proposed.field("digest")
	follower := sh.start("execute --follow" + pay("1", "90000")).says("waiting")
	watcher := sh.start("watch --as auditor", id).says("AWAITING_APPROVAL")

	piped := sh.prepare("approve --as approver-a", id)
	piped.cmd.Stdin = strings.NewReader("yes\n")
	piped.start().exits(exitUsage).says(digest, "POST /accounts/ops/payments", "no terminal")
	sh.run(exitError, "approve --as approver-a", id, "--digest", strings.Repeat("0", 64)).says("digest")
	sh.run(exitUsage, "approve --as approver-a --yes", id, "--digest", "")
	sh.run(exitDenied, "approve --as payer --yes", id)
	sh.run(exitOK, "get --as auditor", id).omits("Approved by")

	sh.run(exitOK, "approve --as approver-a", id, "--digest", digest).says("Approved by approver-a")
	sh.paid(0)
	sh.run(exitOK, "approve --as approver-b --yes", id).says(digest)
	follower.exits(exitOK).says("State SUCCEEDED")
	watcher.exits(exitOK).says("SUCCEEDED")
	sh.paid(1)

	id = sh.run(exitWaiting, "execute --json"+pay("2", "90000")).field("id")
	sh.run(exitOK, "reject --as approver-a", id, "--note", "no such order").says("REJECTED")
	sh.run(exitDenied, "watch --as payer", id)
	sh.run(exitOK, "receipts --as payer", id).says(`"no such order"`)
	sh.paid(1)
}

func TestResolve(t *testing.T) {
	sh := devShell(t)
	sh.bank.HideRecords(true)
	sh.bank.Fail(bank.LoseReply)
	id := sh.run(exitUnknown, "execute --json --wait 1ms"+pay("1", "100")).field("id")
	testbed.Eventually(t, "the lost reply", func() bool { return strings.Contains(sh.run(exitOK, "receipts --as payer", id).output(), "UNKNOWN") })
	sh.run(exitUsage, "resolve --as approver-a --attempts 1", id).says("--outcome")
	sh.run(exitUsage, "resolve --as approver-a --outcome applied", id).says("--attempts")
	sh.run(exitError, "resolve --as approver-a --outcome applied --attempts 2", id)
	sh.run(exitOK, "resolve --as approver-a --outcome applied --attempts 1", id).says("SUCCEEDED")
	sh.paid(1)
}

func TestCompensate(t *testing.T) {
	sh := devShell(t,
		testbed.Replace("    once_per: params.invoice", "    undo: {action: payment.refund, params: '{\"payment\": \"pay_1\"}'}\n    once_per: params.invoice"),
		testbed.File("refund.rego", "package refunds\n\nallow := true\n"),
		testbed.File("refund.yaml", `
actions:
  payment.refund:
    description: Give a payment back.
    summary: $"Refund {params.payment}"
    target: bank
    policy: refunds
    params: {type: object, required: [payment], properties: {payment: {type: string}}}
    resource: '"account/ops"'
    call: {method: POST, path: "/payments/{params.payment}/refunds", json: '{"reference": intent_id}'}
grants:
  undo: {to: payer, rights: [propose, execute, compensate], actions: [payment.*], resources: [account/ops]}
`))
	id := sh.run(exitOK, "execute --json"+pay("1", "100")).field("id")
	sh.run(exitOK, "compensate --as payer", id).says("State APPROVED", "Undoes "+id)
	for range 2 {
		sh.run(exitOK, "compensate --execute --as payer", id).says("State SUCCEEDED")
	}
	if refunds := sh.bank.Refunds(); len(refunds) != 1 {
		t.Errorf("refunds: %v", refunds)
	}
}

func TestParamsComeInEveryFormOrAreRefused(t *testing.T) {
	sh := devShell(t)
	const execute, params = "execute payment.send --as payer --purpose invoices --key 1 ", `{"invoice": "1", "from": "ops", "to": "a=b"}`
	sh.write("saved.json", "\ufeff"+params+"\r\n")
	sh.write("wide.json", "\xff\xfe{\x00}\x00")
	id := sh.run(exitOK, execute+"invoice=1 from=ops to=a=b cents:=100 --json").field("id")
	sh.run(exitOK, execute+"cents:=1e2 --params", params).says(id)
	sh.run(exitOK, execute+"cents:=100 --params @saved.json").says(id)
	piped := sh.prepare(execute + "cents:=100 --params -")
	piped.cmd.Stdin = strings.NewReader(params)
	piped.start().exits(exitOK).says(id)

	for args, message := range map[string]string{
		"--params @saved.json to=x":    "to is given twice",
		`--params {"to":"a","to":"b"}`: "params.to is given twice",
		"cents:=9007199254740993":      "send it as a string",
		"to:=acme":                     "write to=acme",
		"acme":                         "is not a param",
		"--params @absent.json":        "no such file",
		"--params @wide.json":          "save it as UTF-8",
		"--key=2":                      "--key is given twice",
		"--wait 5":                     "with its unit",
	} {
		sh.run(exitUsage, execute+args).says(message)
	}
	sh.run(exitUsage, "execute payment.send --as payer --key 2 --params @saved.json cents=10").says("params.cents")
	sh.run(exitUsage, "execute payment.send --as payer --key=").says("--key is required")
	sh.run(exitUsage, "execute payment.send --as nobody --key 1").says("it has approver-a")
	sh.paid(1)
}

func TestUsersTextCannotSteerTheTerminal(t *testing.T) {
	sh := devShell(t)
	const hostile = "a\x1b[2J\u009b1m\u202e\u2066\r\nDigest\tforged\U000e0041"
	const execute = "execute payment.send from=ops invoice=1 cents:=90000 --purpose invoices --as payer --key 1"
	first := sh.run(exitWaiting, execute+" --json", "to="+hostile, "--note", "b\u202e\nState SUCCEEDED")
	id := first.field("id")
	for _, p := range []*process{
		first,
		sh.run(exitOK, "get --as payer", id).says(`\u001b[2J\u009b1m\u202e`),
		sh.run(exitUsage, "approve --as approver-a", id),
		sh.run(exitOK, "list --as payer"),
		sh.run(exitOK, "receipts --as payer", id),
		sh.run(exitOK, "receipts --json --as payer", id),
		sh.run(exitUsage, "execute --as payer --key 2", hostile),
		sh.run(exitUsage, "", hostile),
	} {
		for _, text := range []string{"\x1b", "\u009b", "\u202e", "\u2066", "\r", "\t", "\U000e0041", "\nDigest forged", "\nState SUCCEEDED"} {
			p.omits(text)
		}
	}
	if got := first.field("note"); got != "b\u202e\nState SUCCEEDED" {
		t.Errorf("JSON changed the note to %q", got)
	}
}

func TestInboxAndRevise(t *testing.T) {
	sh := devShell(t, testbed.Replace(`"count": 2`, `"count": 2, "reason": "over EUR 500"`))
	sh.run(exitOK, "inbox --as approver-a").says("Nothing waits for you.")
	small, large := sh.run(exitWaiting, "execute --json"+pay("1", "60000")).field("id"), sh.run(exitWaiting, "execute --json"+pay("2", "90000")).field("id")
	sh.run(exitOK, "inbox --sort largest --limit 1 --as approver-a").says(large, "over EUR 500", "1 of the 2").omits(small)
	sh.run(exitUsage, "inbox --sort size --as approver-a")
	sh.run(exitOK, "get --as approver-a", small).says("Because over EUR 500")
	sh.run(exitOK, "freeze --target bank --as operator")
	sh.run(exitOK, "approve --yes --as approver-a", large).says("would not send it. FROZEN")
	sh.run(exitUsage, "reject --revise --as approver-a", small).says("note")
	sh.run(exitOK, "reject --revise --note less --as approver-a", small).says("REVISION_REQUESTED").omits("before")
	sh.run(exitOK, "reject --note no --as approver-b", small).says("had been rejected before", "approver-a asks for changes (less)")
	sh.paid(0)
}
