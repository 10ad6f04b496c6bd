package scenario_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/scenario"
)

func TestScenariosLeaveOutDormantSlotsAndMarkIncompleteOnes(t *testing.T) {
	const cited = "claim: {id: c, payee: dana}, amount: {cents: 1}, eligibility: {eligible: true, why: so}"
	for rest, want := range map[string]string{
		"evidence: {" + cited + "}":                                         "APPROVED",
		"evidence: {" + cited + "}, incomplete: [amount]":                   "cut short",
		"evidence: {" + cited + ", ruling: {eligible: false, why: no-one}}": "disputed",
		"evidence: {" + cited + "}, incomplete: [claim]":                    "does not have incomplete: allow",
		"evidence: {" + cited + "}, incomplete: [ruling]":                   "gives no such evidence",
		"evidence: {amount: {cents: 1}}":                                    `demands evidence for ["amount" "claim" "eligibility"]`,
	} {
		files, err := bundle.Read("../../examples/reimbursement")
		if err != nil {
			t.Fatal(err)
		}
		edit := func(name, was, is string) { files[name] = []byte(strings.Replace(string(files[name]), was, is, 1)) }
		edit("payment.yaml", "amount: {agrees:", "ruling: {required: if_woken}\n        amount: {incomplete: allow, agrees:")
		edit("team.yaml", "needs: [claim, {task: amount, kind: aggregation}", "needs: [claim, ruling, {task: amount, kind: aggregation}")
		files["expenses.rego"] = []byte(`package expenses
allow := true
deny contains "cut short" if input.evidence.amount.incomplete
deny contains "disputed" if input.evidence.ruling`)
		files["tests/it.yaml"] = []byte(scenarioOf("as: coordinator, propose: expense.pay, params: {claim: c, payee: dana, cents: 1}, expect: {state: APPROVED}, " + rest))
		b, scenarios, err := load(t, files)
		if err != nil {
			t.Fatal(err)
		}
		in, err := scenario.Player(b)(t.Context(), scenarios[0].Steps[0])
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(in.State, in.Reasons)
		}
		if !strings.Contains(got, want) {
			t.Errorf("with %s: %s, want %s", rest, got, want)
		}
	}
}
