package cli

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/tests/pgtest"
)

// withExample writes an example into the folder "bundle".
func (sh *shell) withExample(name string) *shell {
	files, err := bundle.Read("../../examples/" + name)
	sh.must(err)
	sh.writeBundle(files)
	return sh
}

func TestSelect(t *testing.T) {
	sh := newShell(t).withExample("reimbursement")
	sh.run(exitOK, "topology select bundle").says("90 debate for contestability is 3 (+51)", "irreversible_gate", "design priors")
	sh.run(exitOK, "topology select bundle/team.yaml --json").says(`{"layers":{"ranking":[{"topology":"debate","score":90,`)
	sh.write("profile.json", "\ufeff{\"shapes\": {\"complexity\": 1}}\r\n")
	sh.run(exitUsage, "topology select profile.json").says("shapes: missing bid_quality_observable, central_synthesis")
	sh.write("profile.json", `{"shapes": {"complexity": null}}`)
	sh.run(exitUsage, "topology select profile.json").says("shapes.complexity: it has no value")
}

func TestCompileAndDraw(t *testing.T) {
	sh := newShell(t).withExample("reimbursement")
	sh.run(exitOK, "topology compile bundle").says("16 dependencies, 15 edges (4 dormant), against 72",
		"calculator receipt-reader note 4096 2 1m - amount > receipts (revision)",
		"calculator reads receipts, rules, amount sways receipts, amount, outcome evidence expense.pay:amount may cause nothing",
		"claim > outcome coordinator cannot cite claim for expense.pay", "correlated contestants 0 1 1").omits("Warnings")
	sh.run(exitOK, "topology draw bundle --out graphs.svg")
	// Coordinates may round differently on another processor.
	words := func(svg string) string { return regexp.MustCompile(`-?\d+\.\d`).ReplaceAllString(svg, "") }
	if shown, err := os.ReadFile("../../docs/reimbursement.svg"); err != nil || words(string(shown)) != words(sh.read("graphs.svg")) {
		t.Errorf("docs/reimbursement.svg is out of date (%v); draw it again", err)
	}
	sh.run(exitUsage, "topology draw bundle --format png").says("use mermaid, dot, svg")

	sh.write("bundle/more.yaml", `grants: {oops: {to: calculator, rights: execute, actions: "exp*", resources: "*"}}`)
	sh.run(exitError, "topology compile bundle").says("calculator execute expense.pay through the grant oops", "team.yaml:", "tasks.amount: calculator may execute expense.pay")
	sh.run(exitError, "topology draw bundle").says("execute (leak)")
}

func TestARunFromTheCommandLine(t *testing.T) {
	sh := newShell(t).withBank()
	sh.must(os.RemoveAll(sh.dir + "/bundle"))
	sh.withExample("reimbursement").dev("bundle", "--database-url", pgtest.URL(t))
	run := sh.run(exitOK, "run open reimbursement c-1 --as intake --json").field("run")
	work := func(by, task, fields string) string {
		basis := sh.run(exitOK, "run gather --json --as "+by, run, task).field("handle")
		table := sh.run(exitOK, "run send "+run+" "+task+" "+fields+" --as "+by+" --basis "+basis).stdout.String()
		return strings.Fields(table)[5]
	}
	sh.run(exitWaiting, "run gather --as calculator", run, "amount").says("WAITING", "receipts (waiting)")
	sh.run(exitDenied, "run send --as calculator", run, "claim", "id=c-1", "payee=x").says("does not own the task claim")
	sh.write("scan.bin", "\x00scan")
	claim := work("intake", "claim", "id=c-1 payee=dana --body scan.bin")
	sh.run(exitOK, "run artefact --body copy.bin --as trip-checker", claim).says("Body 5 bytes")
	if sh.read("copy.bin") != "\x00scan" {
		t.Error("the body changed on the way")
	}
	const finding = "statement=ok source=here confidence:=1 --tokens-in 10 --model small"
	work("receipt-reader", "receipts", finding)
	work("rule-reader", "rules", finding)
	sh.run(exitOK, "run receive --envelopes --as trip-checker", run).says(`"from_agent":"intake"`, "Go on with --after")
	sh.write("none.json", "")
	sh.run(exitUsage, "run send --as trip-checker --envelope @none.json").says("@none.json is empty")
	sh.run(exitOK, "run send --as trip-checker --envelope", `{"swarm_id": "`+run+`", "parent_id": "`+claim+`", "from_agent": "trip-checker", "type": "result",
		"payload": {"statement": "ok", "source": "here", "confidence": 1}}`)
	evidence := " --evidence claim=" + claim + " --evidence amount=" + work("calculator", "amount", "cents:=4200") +
		" --evidence eligibility=" + work("assessor", "eligibility", "eligible:=true why=yes")
	id := sh.run(exitWaiting, "propose expense.pay claim=c-1 payee=dana cents:=4200 --key c-1 --as coordinator --json"+evidence).field("id")
	sh.run(exitOK, "approve --yes --as approver", id).says(`Evidence amount: {"cents":4200} by calculator`)
	sh.run(exitOK, "execute --as payroll --id", id)
	sh.run(exitOK, "run get --as intake", run).says("State OPEN", "By model small 20", "Intents "+id, "dispute, dormant", "calculator as claim: NOT_OWNER", "outcome coordinator ready")
	sh.paid(1)
}
