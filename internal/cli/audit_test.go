package cli

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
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
	sh.run(exitOK, "verify log --key public.key --checkpoint kept --decisions").says("the whole log", "of your checkpoint").omits("Not proved")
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
