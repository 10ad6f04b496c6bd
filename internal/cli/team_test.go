package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/tests/pgtest"
	"github.com/remit/remit/internal/tests/testbed"
)

const teamsExample = "../../examples/teams/"

// copyTeams copies each named folder of the example to a place in the shell's own.
func (sh *shell) copyTeams(places map[string]string) *shell {
	for place, name := range places {
		sh.must(os.CopyFS(filepath.Join(sh.dir, place), os.DirFS(teamsExample+name)))
	}
	return sh
}

func (sh *shell) withRepositories() *shell {
	return sh.copyTeams(map[string]string{"root": "root", "billing": "billing", "payroll": "payroll"})
}

func (sh *shell) remove(name string) { sh.must(os.RemoveAll(filepath.Join(sh.dir, name))) }

func (sh *shell) has(name string, want bool) {
	sh.t.Helper()
	if exists(filepath.Join(sh.dir, name)) != want {
		sh.t.Fatalf("whether %s exists is not %v", name, want)
	}
}

// activeHas looks for files in the active bundle.
func (sh *shell) activeHas(files map[string]bool) {
	sh.t.Helper()
	sh.remove("active")
	sh.run(0, "bundle get --out active --as operator")
	for name, want := range files {
		sh.has("active/"+name, want)
	}
}

const (
	spareData        = "[1]"
	rootWithoutTeams = "principals: {operator: {kind: human}}\ngrants: {operate: {to: operator, rights: [administer]}}\n"
	failingScenario  = `scenarios:
  wrong:
    steps:
      - {as: billing.agent, execute: billing.refund, params: {order: A, to: acme, cents: 7}, expect: DENIED}
`
	printingRego = "package refunds\n\ndeny contains \"odd\" if {\n\tprint(\"saw\", input.amount)\n\tinput.amount == 13\n}\n"
)

func TestTheTeamsExampleHasFreshCopiesOfItsRoot(t *testing.T) {
	t.Parallel()
	root, err := loadFolder(teamsExample + "root")
	if err != nil || len(root.Warnings) > 0 {
		t.Fatalf("the root: %v, %v", err, root)
	}
	for _, team := range root.TeamNames() {
		exposed, err := root.Expose(team)
		if err != nil {
			t.Fatal(err)
		}
		copied, err := bundle.Read(teamsExample + team + "/" + rootCopy)
		if err != nil || copied.Digest() != exposed.Digest() {
			t.Errorf("the copy of %s is stale (%v); in examples/teams, beside `remit dev root`, run `remit bundle root %[1]s --team %[1]s --as operator`", team, err)
		}
	}
}

func TestATeamChecksAndTestsItsFolderWithNoServer(t *testing.T) {
	sh := newShell(t).withRepositories()
	sh.run(exitUsage, "check billing").says("billing is a team's folder", "--team billing")
	sh.run(exitUsage, "test billing").says("--team billing")
	sh.run(exitUsage, "check billing/.root").says("only a copy")
	sh.run(exitUsage, "check billing --team=").says("it is empty")
	sh.run(exitUsage, "check billing --team payroll").says("is the copy for the team billing")
	sh.run(0, "schema input billing --team billing").says(`"order"`)
	sh.run(exitUsage, "drill billing billing.refun --team billing").says(`did you mean "billing.refund"`)
	sh.run(exitUsage, "topology compile billing --team billing").says("declares no topology")

	sh.write("billing/odd.rego", printingRego)
	sh.write("billing/tests/wrong.yaml", failingScenario)
	sh.run(exitError, "test billing --team billing").says("billing/tests/wrong.yaml:4: FAIL", "print: saw 7", "refunds.rego 100.0%").omits("guardrails.rego")

	sh.write("billing/more.yaml", "principals:\n  intruder: {kind: agent}\n")
	sh.run(exitUsage, "check billing --team billing").says("billing/more.yaml:2: error")
	sh.run(exitUsage, "check billing --team billing --json").says(`"file":"more.yaml"`, `"team":"billing"`)

	sh.write("payroll/.root/guardrails.rego", "package")
	sh.run(exitUsage, "check payroll --team payroll").says("remit bundle root payroll --team payroll")
	sh.remove("payroll/.root")
	sh.run(exitUsage, "test payroll --team payroll").says("remit bundle root payroll --team payroll")
	sh.run(0, "test payroll --team payroll --root root")
}

func TestAWholeBundleRunsTheTestsOfEveryPart(t *testing.T) {
	sh := newShell(t).copyTeams(map[string]string{"all": "root", "all/teams/billing": "billing", "all/teams/payroll": "payroll"})
	sh.remove("all/teams/payroll/.root")
	sh.run(0, "test all -v --min-coverage 100").says("all/guardrails_test.rego:5: ok", "all/teams/payroll/tests/salaries.yaml:2: ok", "teams/billing/refunds.rego 100.0%", "7 passed")
	sh.run(exitUsage, "check all/teams/payroll").says("--team payroll")
	sh.run(0, "check all/teams/payroll --team payroll").omits("billing.refund")

	// The root around a folder counts, and not the copy in it.
	sh.write("all/data/sanctioned.json", `["acme"]`)
	sh.run(exitError, "test all/teams/billing --team billing").says("sanctioned party")

	sh.write("all/teams/payroll/tests/bad.yaml", "scenarios: {bad: {steps: [{dance: now}]}}\n")
	sh.run(exitUsage, "test all").says("teams/payroll/tests/bad.yaml:1")
}

func teamsShell(t *testing.T) (*shell, *process) {
	t.Helper()
	sh := newShell(t).withRepositories()
	// The server has a root of its own, so that it does not reload what a test edits.
	sh.copyTeams(map[string]string{"served": "root"})
	return sh, sh.dev("served", "--bank", anyPort, "--database-url", testbed.Database(t))
}

func TestEachPartIsAppliedAndRolledBackAlone(t *testing.T) {
	sh, _ := teamsShell(t)
	sh.run(exitUsage, "apply billing --as operator").says("--team billing")
	sh.run(exitDenied, "apply billing --team billing --as payroll-lead").says("give --team payroll")
	sh.run(exitDenied, "bundle list --as billing-ci").says("give --team billing").omits("payroll")
	sh.run(exitDenied, "freeze --as billing-lead --action *").says("give --team billing")
	sh.run(exitDenied, "rollback --team Billing --as billing-lead").says("lower case; give --team billing")
	sh.run(exitDenied, "apply billing --team billing --as billing-ci").omits("give --team")
	first := sh.run(0, "apply billing --team billing --as billing-lead --json").field("digest")
	sh.run(exitError, "rollback --team billing --as billing-lead").says("none to go back to")
	sh.remove("payroll/.root")
	sh.run(0, "apply payroll --team payroll --as payroll-lead").says("Only the folder of payroll changed")
	sh.run(0, "apply billing --team billing --as billing-lead").says("Nothing changed")

	sh.write("billing/data/second.json", spareData)
	sh.run(0, "apply billing --team billing --as billing-lead --if-active", first)
	sh.run(exitError, "rollback --team billing --as billing-lead --if-active", first).says("look at what changed")
	sh.write("root/data/second.json", spareData)
	sh.write("root/teams/billing/remit.yaml", "stale: [")
	sh.run(0, "apply root --as operator").says("was left out", "The teams keep their active folders")
	sh.write("payroll/data/second.json", spareData)
	sh.run(0, "apply payroll --team payroll --as payroll-lead")
	sh.run(0, "bundle diff --team billing --as billing-ci").says("data/second.json").omits("payroll")

	sh.run(0, "rollback --team billing --as billing-lead")
	sh.activeHas(map[string]bool{"data/second.json": true, "teams/billing/data/second.json": false, "teams/payroll/data/second.json": true})
	sh.run(0, "rollback --as operator")
	sh.activeHas(map[string]bool{"data/second.json": false, "teams/billing/data/second.json": false, "teams/payroll/data/second.json": true})
	sh.run(exitError, "rollback --team payroll --as payroll-lead", first).says("had no folder")

	sh.run(exitUsage, "apply root --as operator --replace-team billing").says("teams/billing/remit.yaml")
	sh.run(0, "apply root --as operator --replace-team payroll").says("payroll has no folder now")
	sh.activeHas(map[string]bool{"teams/billing/remit.yaml": true, "teams/payroll": false})
	sh.run(0, "rollback --as operator --replace-team payroll")
	sh.activeHas(map[string]bool{"data/second.json": false, "teams/payroll/data/second.json": true})

	sh.run(0, "bundle get --out fetched --team billing --as billing-ci", first)
	sh.run(0, "test fetched --team billing")
}

func TestATeamsChangeWaitsForApproval(t *testing.T) {
	sh := newShell(t).withRepositories()
	sh.write("root/changes.yaml", "changes: {approvals: [{group: treasury, count: 1}]}\n"+
		"grants: {approve-changes: {to: \"group:treasury\", rights: [approve], actions: [remit.*], resources: [\"*\"]}}\n")
	sh.dev("root", "--database-url", testbed.Database(t))
	billing := sh.run(exitWaiting, "apply billing --team billing --as billing-lead").says("The folder of billing stays as it is unless others approve", "AWAITING_APPROVAL")
	sh.copyTeams(map[string]string{"next": "root"})
	sh.write("next/changes.yaml", sh.read("root/changes.yaml"))
	sh.write("next/data/second.json", spareData)
	root := sh.run(exitWaiting, "apply next --as operator")

	// What another team applies meanwhile is no part of either change.
	payroll := sh.run(exitWaiting, "apply payroll --team payroll --as payroll-lead --json")
	id := regexp.MustCompile(`in_\w{24}`).FindString(payroll.output())
	sh.run(0, "approve --yes --as treasurer", id)
	sh.run(0, "watch --as operator", id)
	for file, waiting := range map[string]*process{"refunds.rego": billing, "data/second.json": root} {
		command := regexp.MustCompile(`Files +remit (.*)`).FindStringSubmatch(waiting.output())[1]
		sh.run(0, command+" --as treasurer").says(file).omits("payroll")
	}
}

func TestTheCopyOfTheRootReplacesOnlyACopy(t *testing.T) {
	sh, dev := teamsShell(t)
	sh.write("billing/.root/stale.rego", "package remit")
	sh.write("billing/.root/root.yaml", "\uFEFF"+sh.read("billing/.root/root.yaml"))
	sh.run(0, "bundle root billing --team billing --as billing-ci")
	sh.run(exitUsage, "bundle root root --team billing --as billing-ci").says("it is a root")
	sh.has("billing/.root/stale.rego", false)
	sh.run(0, "test billing --team billing")

	sh.write("mine/.root/notes.txt", "keep")
	sh.run(exitUsage, "bundle root mine --team billing --as billing-ci").says("not a copy")
	sh.has("mine/.root/notes.txt", true)
	sh.write("linked/remit.yaml", "")
	sh.must(os.Symlink("../payroll/.root", filepath.Join(sh.dir, "linked", rootCopy)))
	sh.run(exitUsage, "bundle root linked --team billing --as billing-ci").says("not a copy")

	// A reload keeps the folder that a team has applied, and names the bundle that is then active.
	sh.run(0, "apply billing --team billing --as billing-lead")
	sh.write("served/data/second.json", spareData)
	dev.says("Reloaded")
	dev.says(sh.run(0, "bundle get --out active --as operator --json").field("digest"))
	sh.run(0, "execute billing.refund order=1 to=acme cents:=100 --key 1 --as billing.agent")
	sh.run(0, "export --team billing --out log --as billing-auditor")
	sh.run(exitError, "verify log --key .remit/verifier.key --team billing --totals").says("add --partial").omits("export more")
	sh.run(0, "verify log --key .remit/verifier.key --team billing --totals --partial").says("1.00")
}

func TestAPlanCountsTheOpenIntentsOfATeamThatLosesASecret(t *testing.T) {
	sh, _ := teamsShell(t)
	sh.run(0, "apply billing --team billing --as billing-lead")
	sh.run(0, "execute billing.refund order=1 to=acme cents:=100 --key 1 --as billing.agent")
	sh.run(exitWaiting, "execute billing.refund order=2 to=acme cents:=2000000 --key 2 --as billing.agent")
	sh.write("billing/remit.yaml", strings.ReplaceAll(sh.read("billing/remit.yaml"), "BILLING_BANK", "BILLING_NEW"))
	sh.run(0, "apply billing --team billing --as billing-lead")
	sh.write("root/remit.yaml", strings.ReplaceAll(sh.read("root/remit.yaml"), "PAYROLL_*", "PAYROLL_NEW_*"))
	sh.run(0, "plan root --as operator").omits("may lose")
	sh.write("root/remit.yaml", strings.ReplaceAll(sh.read("root/remit.yaml"), "BILLING_*", "BILLING_NEW_*"))
	sh.run(0, "plan root --as operator").says("team billing has 1 open intent that may lose a secret or an address")

	sh.write("before/remit.yaml", rootWithoutTeams)
	sh.run(0, "apply before --as operator --replace-team billing")
	sh.run(0, "rollback --as operator --replace-team billing")
	sh.run(exitUsage, "rollback --as operator").says("`remit rollback --replace-team billing`")
}

func TestDevServesATeamsFolderUnderItsCopyOfTheRoot(t *testing.T) {
	sh := newShell(t).withRepositories()
	dev := sh.dev("billing", "--team", "billing", "--bank", anyPort, "--database-url", testbed.Database(t))
	sh.write("billing/odd.rego", printingRego)
	dev.says("Reloaded")
	sh.run(exitDenied, "execute billing.refund order=1 to=shell-holdings cents:=13 --key 1 --as billing.agent").says("sanctioned", "odd")
}

func TestNoFileOfACopyLeadsOutOfIt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	err := replaceCopy(filepath.Join(dir, rootCopy), bundle.Files{"../../escaped.yaml": nil})
	if left, _ := os.ReadDir(dir); err == nil || len(left) > 0 {
		t.Errorf("it gave %v, and left %v", err, left)
	}
}

func TestBootstrapKeepsTheFoldersThatItIsNotToldToReplace(t *testing.T) {
	sh := newShell(t).copyTeams(map[string]string{"root": "root", "root/teams/billing": "billing"})
	sh = sh.with("REMIT_DATABASE_URL="+pgtest.URL(t), "REMIT_KEY_FILE=signing.key")
	sh.run(0, "key new signing.key")
	sh.run(exitUsage, "bootstrap root/teams/billing --principal billing.agent").says("a team's folder")
	whole := sh.run(0, "bootstrap root --principal operator --json").field("digest")
	sh.remove("root/teams")
	sh.run(0, "bootstrap root --principal billing-lead").says(whole+" is already active", "keep their active folders", "administers only some teams")

	sh.copyTeams(map[string]string{"root/teams/billing": "billing"})
	sh.write("root/teams/billing/data/second.json", spareData)
	sh.run(0, "bootstrap root --principal billing.agent").says(whole+" is already active", "was left out")
	sh.run(exitUsage, "bootstrap root --principal billing.nobody --replace-team billing").says("no principal")
	sh.run(0, "bootstrap root --principal operator --replace-team billing").says("in place of " + whole)

	// Neither root can have the folder, and each is a way back in all the same.
	sh.remove("root/teams")
	sh.write("root/remit.yaml", strings.ReplaceAll(sh.read("root/remit.yaml"), "BILLING_*", "BILLING_NEW_*"))
	sh.write("before/remit.yaml", rootWithoutTeams)
	sh.run(exitUsage, "bootstrap before --principal operator").says("--replace-team billing")
	sh.run(exitUsage, "bootstrap root --principal operator").says("teams/billing/remit.yaml", "--replace-team")
	sh.run(0, "bootstrap root --principal operator --replace-team billing").says("billing has no folder now")
}
