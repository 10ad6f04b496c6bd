package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/remit/remit/internal/tests/testbed"
)

func (sh *shell) writeCandidate(edits ...testbed.Edit) {
	for name, content := range testbed.Bundle(sh.t, edits...) {
		sh.write("next/"+name, string(content))
	}
}

var blocksAcme = testbed.Replace(`== "blocked"`, `== "acme"`)

func TestPlanShadowApplyAndRollBack(t *testing.T) {
	sh := devShell(t)
	sh.writeCandidate(blocksAcme)
	paid := sh.run(exitOK, "execute --json"+pay("1", "4200")).field("id")
	sh.run(exitOK, "plan bundle --exit-code --as operator").says("No change", "replayed 1 decision")
	sh.run(exitChanges, "plan next --exit-code --as operator").says(paid, "payee is blocked", "newly blocked: 1 intent, EUR 42.00")
	sh.run(exitOK, "plan next --json --as operator").says(`"effect":"blocked"`, `"replayed":"1"`)
	sh.run(exitDenied, "plan next --as payer")

	sh.run(exitOK, "shadow start next --as operator")
	live := sh.run(exitOK, "execute --json"+pay("2", "5")).field("id")
	testbed.Eventually(t, "the disagreement", func() bool {
		return strings.Contains(sh.run(exitOK, "shadow show --as operator").omits(paid).output(), live)
	})
	sh.run(exitOK, "shadow stop --as operator")

	sh.run(exitError, "rollback --as operator").says("none to go back to")
	applied := sh.run(exitOK, "apply next --json --as operator")
	sh.run(exitDenied, "execute"+pay("3", "5"))
	sh.run(exitOK, "rollback --as operator").says(applied.field("previous") + " is active")
	sh.run(exitOK, "execute"+pay("4", "5"))
	sh.paid(3)
	sh.run(exitOK, "bundle list --as operator").says(applied.field("digest"), "(the database's owner)")
	sh.run(exitOK, "bundle get --out old --as operator", short(applied.field("digest")))
	if sh.read("old/payments.rego") != sh.read("next/payments.rego") {
		t.Error("the stored bundle is not the one that was applied")
	}
}

func TestApprovedChangesPassAnAudit(t *testing.T) {
	rule := testbed.File("changes.yaml", `
changes: {approvals: {group: finance, count: 1}}
grants: {approve-changes: {to: "group:finance", rights: [approve], actions: [remit.*], resources: ["*"]}}
`)
	sh := devShell(t, rule)
	sh.writeCandidate(rule, blocksAcme)
	approve := func(p *process) {
		id := regexp.MustCompile(`in_\w{24}`).FindString(p.output())
		sh.run(exitOK, "approve --yes --as approver-a", id)
		sh.run(exitOK, "watch --as operator", id).says("SUCCEEDED")
	}
	sh.run(exitOK, "execute"+pay("1", "4200"))
	sh.run(exitOK, "freeze --target bank --as operator")
	proposed := sh.run(exitWaiting, "apply next --note tighter --as operator").says("Plan newly blocked: 1 intent, EUR 42.00", "tighter")
	sh.run(exitOK, regexp.MustCompile(`bundle diff \w+`).FindString(proposed.output())+" --as approver-a").says(`+deny contains "payee is blocked" if input.params.to == "acme"`)
	approve(proposed)
	approve(sh.run(exitWaiting, "rollback --as operator"))

	made := sh.run(exitWaiting, "token create auditor --ttl 1d --as operator")
	auditor := sh.holding(strings.TrimSpace(made.stdout.String()))
	auditor.run(exitError, "list")
	approve(made)
	auditor.run(exitOK, "export --out log")
	sh.run(exitOK, "verify log --key .remit/verifier.key --decisions")
}
