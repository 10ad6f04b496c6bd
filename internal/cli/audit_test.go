package cli

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

func TestAnAuditorsDay(t *testing.T) {
	sh := newShell(t)
	bed := testbed.New(t, testbed.Options{}, testbed.File("units.yaml", "units: {EUR: {decimals: 3}}"))
	sh = sh.with("REMIT_ADDR="+bed.GRPCAddr(), "REMIT_TOKEN="+bed.Token("auditor"))
	sh.write("public.key", bed.PublicKey)
	sh.run(exitOK, "checkpoint --out kept").says("Wrote a checkpoint")
	bed.As("payer").Execute(testbed.Payment("small", 100))
	large := bed.As("payer").Execute(testbed.Payment("large", 150_000))
	bed.As("approver-a").Approve(large)
	bed.As("approver-b").Approve(large)
	bed.As("payer").Await(large.GetId(), remitv1.State_STATE_SUCCEEDED)

	sh.run(exitOK, "export --out log").says("Wrote")
	sh.run(exitUsage, "export --out log").says("never overwritten")
	sh.run(exitOK, "verify log --key public.key --checkpoint kept --decisions").says("the whole log", "of your checkpoint", "Not proved: - That 2 approvals came from the approver")
	answer := sh.run(exitOK, "verify log --key public.key --state succeeded --min-amount 100001 --unit EUR --since 90d --csv")
	rows, err := csv.NewReader(strings.NewReader(answer.stdout.String())).ReadAll()
	if err != nil || len(rows) != 2 || rows[1][0] != large.GetId() || rows[1][10] != "approver-a, approver-b" || rows[1][6] != "150000" || rows[1][14] != "150.000" {
		t.Errorf("%q, %v", rows, err)
	}
	sh.write("forged", strings.Replace(sh.read("log"), `"actor":"approver-b"`, `"actor":"approver-c"`, 1))
	sh.run(exitError, "verify forged --key public.key --csv").says("NOT verified", "altered or forged").omits("payment.send")

	sh.run(exitOK, "export --out one --checkpoint kept --intent", large.GetId())
	sh.run(exitOK, "verify one --key public.key --checkpoint kept").says("Not proved: - Completeness")
	sh.run(exitError, "verify one --key public.key --complete --json").says(`"verified":false`)
	sh.run(exitOK, "receipts --approver approver-a --csv").says("position,time", "approval,approver-a").omits("approver-b")
	sh.start("receipts --follow --from 1 --jsonl").says(`"position":"1"`, `"state":"STATE_SUCCEEDED"`).terminate().exits(exitOK).says("--follow --from")
}

func TestNoCellBecomesAFormula(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	(&printer{w: &out}).csv("=1+1", "-2", "@a", "+b", "a;=1", "\t=1", "a-b", "5")
	if want := `'=1+1,'-2,'@a,'+b,a;'=1,\t=1,a-b,5` + "\n"; out.String() != want {
		t.Errorf("got %q", &out)
	}
}

// auditedBed is a server with a small and a large payment, and a shell for its auditor.
func auditedBed(t *testing.T) (*shell, *testbed.Bed, []*remitv1.Intent) {
	sh := newShell(t)
	bed := testbed.New(t, testbed.Options{})
	sh = sh.with("REMIT_ADDR="+bed.GRPCAddr(), "REMIT_TOKEN="+bed.Token("auditor"))
	sh.write("key", bed.PublicKey)
	payer := bed.As("payer")
	return sh, bed, []*remitv1.Intent{payer.Execute(testbed.Payment("a", 100)), payer.Execute(testbed.Payment("b", 40_000)), payer.Execute(testbed.Payment("c", 7))}
}

func TestNoRepeatedFlagOfAnyCommandIsDropped(t *testing.T) {
	t.Parallel()
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		cmd.Flags().VisitAll(func(flag *pflag.Flag) {
			twice := append(strings.Fields(cmd.CommandPath())[1:], "--"+flag.Name+"=a=1", "--"+flag.Name+"=a=2")
			_, isSlice := flag.Value.(pflag.SliceValue)
			_, isStates := flag.Value.(*states)
			_, isBudgets := flag.Value.(*budgets)
			if err := refuseRepeats(cmd, twice); (err == nil) != (isSlice || isStates || isBudgets) {
				t.Errorf("%v: %v", twice, err)
			}
		})
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(rootCommand(io.Discard))
}

func TestEveryCheckpointAndIntentThatIsNamedCounts(t *testing.T) {
	sh, bed, paid := auditedBed(t)
	sh.run(exitUsage, "export --out a --out b").says("--out is given twice")
	sh.run(exitOK, "checkpoint --out early")
	bed.As("payer").Execute(testbed.Payment("d", 1))
	sh.run(exitOK, "checkpoint --out late")
	sh.run(exitOK, "export --out two --checkpoint early --checkpoint late --intent", paid[0].GetId(), "--intent", paid[1].GetId()).says("withholds: notes")
	sh.run(exitOK, "verify two --key key --checkpoint early --checkpoint late --csv --partial").says(paid[0].GetId(), paid[1].GetId())

	kept := sh.read("early")
	lines := strings.SplitAfter(kept, "\n")
	forked, err := bed.Keys.Sign(lines[0] + lines[1] + strings.Repeat("A", 43) + "=\n")
	sh.must(err)
	sh.write("forked", forked)
	sh.run(exitOK, "export --out log")
	for _, order := range []string{"forked --checkpoint late", "late --checkpoint forked"} {
		sh.run(exitError, "verify log --key key --checkpoint "+order).says("NOT verified")
	}
}

func TestAListFromAPartCannotPassForTheWhole(t *testing.T) {
	sh, _, paid := auditedBed(t)
	sh.run(exitOK, "export --out log")
	var cut []string
	for line := range strings.Lines(sh.read("log")) {
		if !strings.Contains(line, paid[1].GetId()) {
			cut = append(cut, line)
		}
	}
	cut[0] = regexp.MustCompile(`"to":\d+`).ReplaceAllString(cut[0], `"to":0`)
	cut[len(cut)-1] = fmt.Sprintf(`{"end":{"receipts":%d}}`+"\n", strings.Count(strings.Join(cut, ""), `{"position":`))
	sh.write("cut", strings.Join(cut, ""))
	sh.run(exitOK, "verify cut --key key").says("Not proved: - Completeness")
	for _, question := range []string{"--csv", "--jsonl", "--totals"} {
		if p := sh.run(exitError, "verify cut --key key "+question).says("may be missing", "--partial"); p.stdout.String() != "" {
			t.Errorf("%s printed %s", question, &p.stdout)
		}
	}
	if rows := sh.run(exitOK, "verify cut --key key --csv --partial").stdout.String(); strings.Count(rows, "from a part of the log") != 2 {
		t.Errorf("not every row says so:\n%s", rows)
	}

	since := paid[1].GetProposedAt().AsTime().Format(time.RFC3339Nano)
	sh.run(exitOK, "export --out period --since", since)
	sh.run(exitError, "verify period --key key --csv").says("ask with --since " + since)
	sh.run(exitOK, "verify period --key key --csv --since", since).says("It holds every receipt that the log has so far of the period", paid[1].GetId()).omits("from a part")
}

func TestEveryFindingIsListedUntilItIsAcknowledgedAndAfter(t *testing.T) {
	sh, bed, paid := auditedBed(t)
	operator := sh.with("REMIT_TOKEN=" + bed.Token("operator"))
	sh.run(exitOK, "checkpoint")
	db, err := pgx.Connect(t.Context(), bed.DatabaseURL)
	sh.must(err)
	defer db.Close(t.Context())
	_, err = db.Exec(t.Context(), `WITH gone AS (DELETE FROM receipts WHERE chain = $1) UPDATE receipts SET body = body || ' ' WHERE chain = $2 AND kind = 'effect'`, paid[0].GetId(), paid[2].GetId())
	sh.must(err)
	sh.run(exitOK, "export --out log")
	var failure struct{ Findings []struct{ Positions string } }
	sh.must(json.Unmarshal([]byte(sh.run(exitError, "verify log --key key --json").stdout.String()), &failure))
	if len(failure.Findings) != 2 {
		t.Fatalf("%+v", failure)
	}
	sh.run(exitError, "verify log --key key --csv").says("2 findings").omits(paid[1].GetId())
	sh.run(exitError, "verify log --key key --csv --despite-findings").says(paid[1].GetId(), "NOT VERIFIED")

	sh.run(exitDenied, "acknowledge --note mine", failure.Findings[0].Positions)
	operator.run(exitOK, "acknowledge --note", "incident 7", failure.Findings[0].Positions, "0-3")
	for _, wrong := range []string{"5000", "3-1", "3-3", "03"} {
		operator.run(exitUsage, "acknowledge --note no", wrong)
	}
	sh.run(exitOK, "export --out half")
	sh.run(exitError, "verify half --key key").says("Acknowledged faults", "receipt "+failure.Findings[1].Positions)
	operator.run(exitOK, "acknowledge --note", "incident 8", failure.Findings[1].Positions)
	sh.run(exitOK, "export --out all")
	sh.run(exitOK, "verify all --key key").says("EXCEPT for 2 acknowledged faults", "operator acknowledged it", `"incident 7"`, "Why the positions 0-3 are acknowledged")
	sh.run(exitOK, "verify all --key key --json").says(`"complete":false`, `"lost":5`)
	sh.run(exitError, "verify all --key key --csv").says("it has lost 5 receipts")
	sh.run(exitOK, "verify all --key key --csv --partial").says(paid[1].GetId(), "the log has acknowledged faults")
}

func TestTotalsAndPastAuthorityComeFromAnExport(t *testing.T) {
	sh, bed, paid := auditedBed(t)
	bed.As("payer").Execute(testbed.Payment("denied", 2_000_000))
	operator := sh.with("REMIT_TOKEN=" + bed.Token("operator"))
	operator.run(exitOK, "grant revoke pay-invoices")
	sh.run(exitOK, "export --out log")
	at := paid[0].GetProposedAt().AsTime()
	sh.run(exitOK, "verify log --key key --totals --by agent,action --csv").says(",payer,payment.send,EUR,SUCCEEDED,3,40107,401.07,", "Added up 3 of 4").omits("DENIED")
	sh.run(exitOK, "verify log --key key --totals --state denied --jsonl").says(`"month":"20`, `"state":"DENIED","intents":1,"amount":2000000`)

	sh.run(exitOK, "verify log --key key --totals --unit eur --principal payer").says("no intent at all has --unit eur").omits("has --principal")

	ask := "verify log --key key --action payment.send --csv --authority-at"
	sh.run(exitOK, ask, at.Format(time.RFC3339Nano)).says(`payer,"propose, execute",pay-invoices`, "up to EUR 10,000.00 each", "approver-a,,approve-payments", "has no token")
	last := bed.As("auditor").Receipts("")
	sh.run(exitOK, ask, last[len(last)-1].GetTime().AsTime().Format(time.RFC3339Nano)).says("approve-payments").omits("pay-invoices")
	sh.run(exitError, ask, time.Now().Add(time.Hour).Format(time.RFC3339)).says("shows authority only until")
}

func TestFollowingSurvivesARestartOfEitherSide(t *testing.T) {
	sh, bed, paid := auditedBed(t)
	const follow = "receipts --follow --from 0 --resume place --jsonl"
	first := sh.start(follow).says(paid[2].GetId())
	addr := bed.GRPCAddr()
	bed.Stop(time.Second)
	first.says("Lost the server")
	payer := bed.Start(func(c *server.Config) { c.GRPCAddr = addr }).As("payer")
	first.says(payer.Execute(testbed.Payment("d", 1)).GetId()).terminate().exits(exitOK)
	second := sh.start(follow).says(payer.Execute(testbed.Payment("e", 1)).GetId()).terminate().exits(exitOK)
	for i, match := range regexp.MustCompile(`"position":"(\d+)"`).FindAllStringSubmatch(first.stdout.String()+second.stdout.String(), -1) {
		if match[1] != fmt.Sprint(i) {
			t.Fatalf("receipt %s came in place %d", match[1], i)
		}
	}
	sh.write("place", `{"origin": "remit/another", "next": 3}`)
	sh.run(exitError, follow).says("has been restored or is another")
}
