package cli

import (
	"maps"
	"strings"
	"testing"

	"github.com/remit/remit/internal/tests/testbed"
)

// inKronur counts the payments in ISK, which has no decimal places in ISO 4217, with those that are declared.
func inKronur(decimals string) []testbed.Edit {
	return []testbed.Edit{
		testbed.Budgets("[{unit: ISK, amount: 100000, per: total}]"),
		testbed.Replace("    unit: EUR", "    unit: ISK"),
		testbed.Replace("{EUR: 1000000}", "{ISK: 1000000}"),
		testbed.Replace("[propose, execute]", "[propose, execute, delegate]"),
		testbed.File("units.yaml", "units: {ISK: {decimals: "+decimals+"}}"),
	}
}

func TestCommandsShowAmountsByTheUnitsOfTheirBundle(t *testing.T) {
	sh := devShell(t, inKronur("2")...)
	paid := sh.run(exitOK, "execute --json"+pay("1", "4250")).field("id")
	waiting := sh.run(exitWaiting, "execute --json"+pay("2", "90000")).field("id")
	sh.run(exitDenied, "execute"+pay("3", "99000")).says("allows ISK 1,000.00 in total: ISK 957.50 is left and this needs ISK 990.00")
	sh.run(exitDenied, "execute"+pay("4", "2500000")).says("covers at most ISK 10,000.00, not ISK 25,000.00")
	sh.start("grant delegate pay-invoices --new w --max-amount ISK=2000000 --as payer").says("ISK 20,000.00 is more than ISK 10,000.00")
	sh.run(exitOK, "grant list --as payer").says("up to ISK 10,000.00 each; ISK 1,000.00 in total")
	sh.run(exitOK, "grant budgets --as payer").says("ISK 42.50 ISK 0.00 ISK 957.50")

	for name, content := range testbed.Bundle(t, append(inKronur("0"), testbed.Replace("amount: 100000,", "amount: 5000,"))...) {
		sh.write("next/"+name, string(content))
	}
	sh.run(exitChanges, "plan next --exit-code --as operator").says(
		"unit ISK has 0 decimal places, in place of 2 decimal places: a limit or a spent total of 100000 means ISK 100,000, in place of ISK 1,000.00",
		"at most ISK 1,000,000; ISK 5,000 in total", "denied (ISK 900.00)", "newly blocked: 1 intent, ISK 900.00")
	sh.run(exitOK, "apply next --as operator")
	sh.run(exitOK, "execute"+pay("5", "700"))

	sh.run(exitOK, "get --as payer "+paid).says("Amount ISK 42.50")
	sh.run(exitOK, "list --as payer").says("payer ISK 42.50", "payer ISK 700 ")
	sh.run(exitOK, "receipts --as payer "+paid).says("proposed, ISK 42.50")
	sh.run(exitOK, "receipts --csv --kind intent --as auditor").says(",amount_decimal", ",4250,ISK,", `account/ops",42.50`, `account/ops",700`)
	sh.start("receipts --follow --from 0 --as auditor").says("proposed, ISK 42.50", "proposed, ISK 700,")
	sh.run(exitOK, "get --as approver-a "+waiting).says("Amount ISK 900.00")
}

func TestAFlagSaysHowToWriteAnAmount(t *testing.T) {
	t.Parallel()
	for _, typed := range []string{"25.00", "25,000", "25,000.00", "1,250,000", "25,00", "-5", "€25", ""} {
		for _, err := range []error{
			new(bound).Set(typed), caps{}.Set("EUR=" + typed), caps{}.Set("EUR=" + typed + ",USD=5"),
			new(budgets).Set("amount=" + typed + ",unit=EUR,per=day"),
		} {
			if err == nil || !strings.Contains(err.Error(), "2500 for EUR 25.00") {
				t.Errorf("%q: %v", typed, err)
			}
		}
	}
	given := caps{}
	for _, text := range []string{"EUR=5,USD=6", "JPY=7"} {
		if err := given.Set(text); err != nil {
			t.Fatal(err)
		}
	}
	if !maps.Equal(given, caps{"EUR": 5, "USD": 6, "JPY": 7}) {
		t.Errorf("got %v", given)
	}
}
