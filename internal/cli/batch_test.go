package cli

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/tests/testbed"
)

const payRows = " --action payment.send --purpose invoices --as payer"

// printedBatch is what `remit batch --json` prints.
type printedBatch struct {
	ID, Digest string
	Lines      []int
	Members    []struct{ ID, UndoneBy string }
}

func (p *process) batch() (b printedBatch) {
	p.t.Helper()
	if err := json.Unmarshal([]byte(p.stdout.String()), &b); err != nil {
		p.t.Fatalf("%v:\n%s", err, p.output())
	}
	return b
}

// invoices writes a CSV file with one payment for each "invoice,to,cents". The first is on line 3.
func (sh *shell) invoices(name string, rows ...string) {
	sh.write(name, "From,Invoice,To,Cents\r\n\r\nops,"+strings.Join(rows, "\r\nops,")+"\r\n")
}

func TestABadRowIsNamedByItsLineAndNothingIsStored(t *testing.T) {
	sh := devShell(t)
	sh.invoices("cents.csv", "1,acme,100", "2,acme,12.50")
	sh.run(exitUsage, "batch cents.csv --key a"+payRows).says("cents.csv is refused", "line 4, column 4 (Cents)")
	sh.invoices("zero.csv", "1,\"two\nlines\",100", "2,acme,0")
	sh.run(exitUsage, "batch zero.csv --key a"+payRows).says("line 5: params").omits("proposals[")
	sh.run(exitUsage, "batch zero.csv --preview"+payRows).says("line 5: params")
	sh.invoices("keys.csv", "1,acme,100", "1,other,100")
	sh.run(exitUsage, "batch keys.csv --key a --key-column invoice"+payRows).says("line 4: idempotency_key: line 3 has the same one")
	sh.write("large.jsonl", "\n"+`{"invoice": "1", "from": "ops", "to": "acme", "cents": 9007199254740993}`)
	sh.run(exitUsage, "batch large.jsonl --key a"+payRows).says("line 2", "would lose digits")
	sh.run(exitUsage, "batch keys.csv"+payRows).says("--key is required")
	sh.run(exitUsage, "batch keys.csv --key a --undo"+payRows).says("--sequence")
	sh.run(exitUsage, "batch keys.csv --key a --action pay --as payer").says("yours are payment.send")
	sh.run(exitError, "batch keys.csv --key a --action payment.send --token wrong --addr", sh.devAddr()).omits("is refused")
	sh.run(exitOK, "list --as auditor").says("No intents.")
	sh.paid(0)
}

func (sh *shell) devAddr() string {
	addr, err := dataFolder(sh.dir + "/" + defaultData).addr()
	sh.must(err)
	return addr
}

func TestABatchExitsByItsOutcomeAndIsSafeToRepeat(t *testing.T) {
	sh := devShell(t)
	var rows []string
	for i := range 120 { // more than one page
		rows = append(rows, fmt.Sprintf("%03d,acme,100", i))
	}
	sh.invoices("many.csv", append(rows, "x,blocked,100", "y,\x1b[2J,2000000")...)
	sh.run(exitDenied, "batch many.csv --preview"+payRows).says("123 - DENIED", "Nothing was stored")
	proposed := sh.run(exitOK, "batch many.csv --key many --propose --json"+payRows).batch()
	if len(proposed.Members) != 122 || proposed.Lines[121] != 124 {
		t.Fatalf("%d members, on the lines %v", len(proposed.Members), proposed.Lines)
	}
	sh.paid(0)
	sh.run(exitPartial, "execute --as payer --id", proposed.ID).says("120 SUCCEEDED", "121 "+proposed.Members[120].ID+" DENIED")
	sh.run(exitPartial, "batch many.csv --key many"+payRows).says(proposed.ID, "123 "+proposed.Members[120].ID+" DENIED", "payee is blocked").omits("\x1b")
	sh.paid(120)

	sh.invoices("one.csv", "new,acme,100")
	sh.run(exitUsage, "batch one.csv --key many"+payRows).says("use a new key")
	sh.bash("remit batch - --key one" + payRows + " < one.csv").exits(exitOK).says("DONE")
	sh.run(exitDuplicate, "batch one.csv --key two"+payRows).says("NOTHING_DONE")
	sh.bank.Fail(bank.Decline)
	sh.invoices("declined.csv", "declined,acme,100")
	sh.run(exitFailed, "batch declined.csv --key declined"+payRows).says("NOTHING_DONE", "FAILED")
}

func TestAnOpenBatchShowsProgressAndOutlivesTheCommand(t *testing.T) {
	sh := devShell(t)
	release := make(chan struct{})
	sh.bank.Fail(bank.HoldReply(release))
	sh.invoices("slow.csv", "1,acme,100")
	sh.run(exitUnknown, "batch slow.csv --key slow --wait 1ms"+payRows).says("RUNNING")
	sh.start("batch slow.csv --key slow" + payRows).says("0 of 1 ended").terminate().exits(exitUnknown)
	follower := sh.start("batch slow.csv --key slow --follow --json" + payRows).says("0 of 1 ended")
	close(release)
	if state := follower.exits(exitOK).field("state"); state != "BATCH_STATE_DONE" {
		t.Error(state)
	}
	sh.paid(1)
}

func TestABatchIsApprovedRejectedOrCancelledAsOne(t *testing.T) {
	sh := devShell(t)
	sh.invoices("large.csv", "1,a,60000", "2,b,60000", "3,c,60000", "4,d,60000", "5,e,900000")
	b := sh.run(exitWaiting, "batch large.csv --key large --json"+payRows).batch()
	sh.run(exitOK, "inbox --as approver-a").says(b.ID, "EUR 11,400.00 A batch of 5").omits("in_").omits("These are")
	sh.run(exitUsage, "approve --as approver-a", b.ID).says("Unusual:", "15 times the median", "no terminal")
	sh.run(exitError, "approve --as approver-a --digest wrong", b.ID)
	sh.run(exitDenied, "approve --as payer --yes", b.ID).says("would leave waiting: 5 members")
	sh.run(exitUsage, "approve --as approver-a --yes", b.ID, "--except", "")
	sh.run(exitUsage, "approve --as approver-a --yes", b.Members[0].ID, "--except", b.Members[1].ID)
	sh.run(exitOK, "approve --as approver-a --yes", b.ID, "--except", b.Members[4].ID).says("You approve 4 members, EUR 2,400.00", "and rejected 1")
	sh.paid(0)
	sh.run(exitOK, "approve --as approver-b", b.ID, "--digest", b.Digest)
	sh.run(exitPartial, "batch large.csv --key large --follow"+payRows).says("7 " + b.Members[4].ID + " REJECTED")
	sh.paid(4)

	sh.invoices("other.csv", "6,a,60000")
	sh.run(exitOK, "reject --as approver-a", sh.run(exitWaiting, "batch other.csv --key 1 --json"+payRows).batch().ID).says("You rejected 1 member")
	sh.run(exitDenied, "batch other.csv --key 1 --follow"+payRows)
	waiting := sh.run(exitWaiting, "batch other.csv --key 2 --json"+payRows).batch()
	sh.run(exitUsage, "batch resume --as operator", waiting.ID).says("--go-on")
	sh.run(exitError, "batch resume --stop --as operator", waiting.ID).says("not paused")
	sh.run(exitOK, "cancel --as payer", waiting.ID)
	sh.run(exitFailed, "batch other.csv --key 2 --follow"+payRows).says("CANCELLED")
	sh.paid(4)
}

func TestAnUndoIsShownWhereverItsIntentIs(t *testing.T) {
	sh := newShell(t).withBank()
	sh.writeBundle(testbed.Shop(t)) // in place of the payments
	sh.dev("bundle", "--database-url", testbed.Database(t))
	order, err := repository.Open("examples/order/order.jsonl")
	sh.must(err)
	defer order.Close()
	sh.bank.FailStep("charge", bank.LoseReply)
	p := sh.prepare("batch - --key order --sequence --undo --json --as checkout")
	p.cmd.Stdin = order
	b := p.start().exits(exitUndone).batch()
	if got := sh.bank.History("1042"); !slices.Equal(got, []string{"reserve", "charge", "refund", "release"}) {
		t.Fatalf("the shop has booked %v", got)
	}

	charge := b.Members[1]
	sh.run(exitOK, "get --as auditor", b.ID).says("UNDONE", "2 undone", "undone by "+charge.UndoneBy)
	sh.run(exitOK, "get --as auditor", charge.ID).says("Undone by "+charge.UndoneBy, "Batch "+b.ID+", member 2")
	sh.run(exitOK, "list --as auditor").says("(undone by " + charge.UndoneBy + ") (in " + b.ID + ")")
	sh.run(exitOK, "receipts --as auditor", charge.ID).says("member 2 of "+b.ID, "undo_begun", "undone, by "+charge.UndoneBy)
	story := sh.run(exitOK, "receipts --as auditor", b.ID).says("3 members, sequence, on failure undo")
	if !regexp.MustCompile(`batch +- +UNDONE`).MatchString(story.output()) {
		t.Errorf("the batch's receipts do not show its end:\n%s", story.output())
	}
	sh.run(exitOK, "export --out one.jsonl --as auditor --intent", b.ID)
	sh.run(exitOK, "export --out all.jsonl --as auditor")
	sh.run(exitOK, "verify all.jsonl --key .remit/verifier.key").says("outcome of 1 batch")
	sh.run(exitOK, "verify all.jsonl --key .remit/verifier.key --json").says(`"batches":1`)
	sh.run(exitOK, "erase --as operator", b.ID)
	sh.run(exitOK, "get --as auditor", b.ID).says("Erased")
}

func TestThePayrollExamplePaysAllButTheMemberLeftOut(t *testing.T) {
	sh := newShell(t)
	example := testbed.Serve(t, "../../examples/payroll", nil)
	as := func(principal string) *shell {
		return sh.with("REMIT_ADDR="+example.GRPCAddr(), "REMIT_TOKEN="+example.Token(principal))
	}
	file, err := fs.ReadFile(repository, "examples/payroll/payroll.csv")
	sh.must(err)
	sh.write("payroll.csv", string(file))
	const run = "batch payroll.csv --action salary.pay --key 2030-01"
	b := as("payroll").run(exitWaiting, run+" --json").batch()
	as("controller").run(exitOK, "approve --yes", b.ID, "--except", b.Members[3].ID)
	as("payroll").run(exitPartial, run+" --follow")
	var paid []string
	for _, payment := range example.Bank.Payments() {
		paid = append(paid, fmt.Sprint(payment.To, "=", payment.Cents))
	}
	slices.Sort(paid)
	if got := strings.Join(paid, " "); got != "00731101=312000 00731102=298050 00731103=405000 00731105=276500 00731106=351225" {
		t.Errorf("the bank has paid %s", got)
	}
}

func TestAPersonResumesABatchThatARestorePaused(t *testing.T) {
	s, _ := newSite(t)
	s.startReplica()
	s.invoices("large.csv", "1,acme,60000")
	const run = "batch large.csv --action payment.send --purpose invoices --json --key "
	stopped := s.as("payer").run(exitWaiting, run+"stopped").batch()
	continued := s.as("payer").run(exitWaiting, run+"continued").batch()
	s.replica.terminate().exits(exitOK)
	s.run(exitOK, "restored")
	s.startReplica()
	operator := s.as("operator")
	s.as("auditor").run(exitOK, "get", stopped.ID).says("PAUSED", "remit batch resume "+stopped.ID)
	operator.run(exitError, "batch resume --go-on", continued.ID).says("finish the restore first")
	operator.run(exitOK, "restored finish")
	operator.run(exitError, "batch resume --undo", stopped.ID).says("not proposed to be undone")
	operator.run(exitOK, "batch resume --stop", stopped.ID).omits("PAUSED")
	operator.run(exitOK, "batch resume --go-on", continued.ID).omits("PAUSED")
	s.as("auditor").run(exitOK, "receipts", stopped.ID).says("resumed stop")
	s.as("auditor").run(exitOK, "receipts", continued.ID).says("resumed go_on")
	s.paid(0)
}
