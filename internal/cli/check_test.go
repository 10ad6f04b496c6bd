package cli

import (
	"strings"
	"testing"
)

func TestCheckReportsEverythingAtOnce(t *testing.T) {
	sh := newShell(t)
	sh.run(exitUsage, "check bundle").says("bundle: error:")
	sh.run(exitOK, "init bundle")
	sh.run(exitOK, "check bundle --strict").says("payment.send (dedupe)", "Never twice", "0 errors, 0 warnings")

	sh.write("bundle/spare.rego", "package spare\nallow := true\n")
	sh.run(exitOK, "check bundle").says("bundle/spare.rego:2: warning:")
	sh.run(exitUsage, "check bundle --strict --json").says(`"ok":false`, `"errors":[]`, `"file":"spare.rego","line":2`)

	sh.write("bundle/more.yaml", "principles: {}\n")
	for _, command := range []string{"check", "test", "dev"} {
		sh.run(exitUsage, command+" bundle").says("more.yaml:1", `did you mean "principals"`, "spare.rego:2")
	}
}

func TestApplyRefusesWithWhatCheckFinds(t *testing.T) {
	sh := devShell(t)
	sh.run(exitOK, "init other")
	sh.write("other/spare.rego", "package spare\nallow := true\n")
	sh.write("other/more.yaml", "principles: {}\n")
	sh.run(exitUsage, "apply other --as operator").says("more.yaml:1", "spare.rego:2")
}

func TestALargeDataFileIsAppliedExportedAndVerified(t *testing.T) {
	sh := devShell(t)
	sh.run(exitOK, "bundle get --out other --as operator")
	sh.write("other/blocked/data.json", `{"acme": true}`+strings.Repeat(" ", 5<<20))
	sh.write("other/more.rego", "package remit\ndeny contains \"listed\" if data.blocked.acme\n")
	sh.run(exitOK, "apply other --as operator")
	sh.run(exitDenied, "execute "+pay("A1", "100")).says("listed")
	sh.run(exitOK, "export --out log.jsonl --as auditor")
	sh.run(exitOK, "verify log.jsonl --key .remit/verifier.key --decisions")
}

func TestTestFailsWhenThePolicyChanges(t *testing.T) {
	sh := newShell(t)
	sh.run(exitOK, "init bundle")
	sh.run(exitOK, "test bundle --min-coverage 100").says("0 failed")
	policy := sh.read("bundle/payments.rego")

	sh.write("bundle/payments.rego", policy+"\ndeny contains \"never\" if input.amount == 7\n")
	sh.run(exitError, "test bundle --min-coverage 100").says("0 failed", "--min-coverage asks for 100%")

	sh.write("bundle/payments.rego", strings.Replace(policy, "> 50000", "> 40000", 1)+"\ndeny contains \"x\" if input.amount == 4200\n")
	sh.run(exitError, "test bundle").says("payments_test.rego:10: FAIL", "payments.approvals == set()", "tests/payments.yaml:5: FAIL", "2 failed")

	sh.write("bundle/payments.rego", policy)
	sh.write("bundle/cheat_test.rego", "package payments\nallow := true\n")
	sh.run(exitUsage, "test bundle").says("cheat_test.rego:2", "only in tests")
	sh.write("bundle/cheat_test.rego", "package other\ntest_strict if not to_number(\"ten\") == 10\n")
	sh.run(exitError, "test bundle").says("to_number")
}
