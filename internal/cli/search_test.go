package cli

import (
	"testing"
	"time"

	"github.com/remit/remit/internal/tests/testbed"
)

func TestListReadsDaysInAZoneAndRefusesHalfAFilter(t *testing.T) {
	sh := devShell(t, testbed.Budgets("[{unit: EUR, amount: 900, per: total}, {count: 9, per: total}]"))
	id := sh.run(exitOK, "execute --json"+pay("1", "100")).field("id")
	// These zones are 26 hours apart, so today in the first has not begun in the second.
	today := time.Now().Add(14*time.Hour - time.Minute).UTC().Format(time.DateOnly)
	sh.run(exitOK, "list --as auditor --zone Etc/GMT-14 --since", today).says(id, "+14:00")
	sh.run(exitOK, "list --as auditor --zone Etc/GMT+12 --since", today).omits(id)
	sh.run(exitOK, "list --as auditor --budget pay-invoices --budget-row 2 --totals --json").says(id, `"tookEffect":{"intents":"1","amount":"100"}`)
	sh.run(exitOK, "list --as operator").says("No intents.", "There may be others")
	sh.run(exitOK, "outcomes --as auditor --step 1h").says("FROM SUCCEEDED", "(all) 1")
	for _, flags := range []string{"--zone Mars", "--field payee", "--find=", "--at-least 1", "--csv --json", "--budget pay-invoices", "--budget none"} {
		sh.run(exitUsage, "list --as auditor "+flags)
	}
}
