package cli

import (
	"testing"

	"github.com/remit/remit/internal/tests/testbed"
)

func TestVerifysFiltersFollowALaterRename(t *testing.T) {
	sh := newShell(t)
	bed := testbed.New(t, testbed.Options{})
	sh = sh.with("REMIT_ADDR="+bed.GRPCAddr(), "REMIT_TOKEN="+bed.Token("auditor"))
	sh.write("public.key", bed.PublicKey)
	before := bed.As("payer").Execute(testbed.Payment("before", 100))
	bed.As("stranger").Execute(testbed.Payment("another's", 100))
	bed.Install(testbed.Bundle(t, testbed.Replace("to: payer", "to: treasury"), testbed.Replace("payer: {", "treasury: {aliases: [payer], ")))
	after := bed.As("treasury").Execute(testbed.Payment("after", 100))

	sh.run(exitOK, "export --out log")
	for _, name := range []string{"payer", "treasury"} {
		sh.run(exitOK, "verify log --key public.key --jsonl --principal", name).says(before.GetId(), after.GetId(), "Listed 2 of 3")
	}
}
