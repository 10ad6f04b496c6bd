package scenario_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/scenario"
	tb "github.com/remit/remit/internal/tests/testbed"
)

const (
	steps    = `{action: shop.reserve, name: r, params: {order: "1"}}, {action: shop.charge, name: c, undo_name: u, params: {order: "1", cents: %d}%s}, {action: shop.ship, params: {order: "1", to: x}, reply: refused}`
	anOrder  = `batch: b, as: checkout, order: sequence, on_failure: undo, members: [` + steps + `], expect: %s`
	aCharge  = `execute: shop.charge, name: c, as: checkout, params: {order: "1", cents: 900}, expect: SUCCEEDED`
	aRefund  = `execute: shop.refund, as: checkout, params: {order: "1", cents: 900}, expect: SUCCEEDED`
	shipping = `execute: shop.ship, as: checkout, params: {order: "1", to: x}, expect: `
	twoLarge = `batch: b, as: checkout, members: [{action: shop.charge, name: one, params: {order: "1", cents: 60000}}, {action: shop.charge, params: {order: "2", cents: 60000}}], expect: AWAITING_APPROVAL`
)

func TestScenariosOfBatchesAndPrerequisites(t *testing.T) {
	for name, c := range map[string]struct {
		steps []string
		// fails is in the error of a scenario that must not load or pass.
		fails string
		// unguarded lets a refund go without a charge.
		unguarded bool
	}{
		"an undo that fails": {steps: []string{
			fmt.Sprintf(anOrder, 900, ", undo_reply: refused", "{state: PARTIAL, reason: UNDO_FAILED}"), "get: u, expect: FAILED", "get: r, expect: {state: SUCCEEDED, undone: false}",
		}},
		"a rejection":              {steps: []string{fmt.Sprintf(anOrder, 60000, "", "AWAITING_APPROVAL"), "reject: b, as: approver-a, expect: {state: NOTHING_DONE, members: [CANCELLED, REJECTED, CANCELLED]}"}},
		"nobody answers":           {steps: []string{fmt.Sprintf(anOrder, 60000, "", "AWAITING_APPROVAL"), "wait: 1000h", "get: b, expect: {state: NOTHING_DONE, members: [CANCELLED, EXPIRED, CANCELLED]}"}},
		"one member is left out":   {steps: []string{twoLarge, "approve: b, as: approver-a, except: [one], expect: {state: PARTIAL, members: [REJECTED, SUCCEEDED]}"}},
		"a cancellation":           {steps: []string{twoLarge, "cancel: b, as: approver-a, expect: {error: NO_GRANT}", "cancel: b, as: checkout, expect: NOTHING_DONE"}},
		"its proposer approves":    {steps: []string{twoLarge, "approve: b, as: checkout, expect: {error: OWN_INTENT}"}},
		"a refund with no link":    {steps: []string{aCharge, aRefund, "get: c, expect: {state: SUCCEEDED, undone: true}", shipping + "{state: DENIED, says: has been undone}"}},
		"a refund that came first": {unguarded: true, steps: []string{aRefund, aCharge, "get: c, expect: {state: SUCCEEDED, undone: false}", shipping + "SUCCEEDED"}},
		"a refund of a part": {steps: []string{
			aCharge, strings.Replace(aRefund, "900", "1", 1), "get: c, expect: {state: SUCCEEDED, undone: false}", shipping + "{state: DENIED, says: a part of it}",
		}},
		"a step with no undo": {steps: []string{`batch: b, as: checkout, order: sequence, on_failure: undo, members: [{action: shop.release, params: {order: "1"}}, {action: shop.reserve, params: {order: "1"}}], expect: {error: NO_UNDO}`}},

		"wrong members":         {steps: []string{twoLarge, "get: b, expect: {state: AWAITING_APPROVAL, members: [DENIED]}"}, fails: "expected the members to be [DENIED]"},
		"a wrong state":         {steps: []string{fmt.Sprintf(anOrder, 900, "", "DONE")}, fails: "but the batch is UNDONE"},
		"wrongly undone":        {steps: []string{aCharge, "get: c, expect: {state: SUCCEEDED, undone: true}"}, fails: "expected undone to be true"},
		"an intent's state":     {steps: []string{fmt.Sprintf(anOrder, 900, "", "SUCCEEDED")}, fails: "SUCCEEDED"},
		"undo in parallel":      {steps: []string{`batch: b, as: checkout, on_failure: undo, members: [{action: shop.reserve}], expect: DONE`}, fails: "only a sequence can be undone"},
		"no members":            {steps: []string{`batch: b, as: checkout, expect: DONE`}, fails: "members is required"},
		"except with no batch":  {steps: []string{aCharge, "approve: c, as: approver-a, except: [c], expect: APPROVED"}, fails: "only with the approval of a batch"},
		"members with no batch": {steps: []string{aCharge, "get: c, expect: {state: SUCCEEDED, members: [SUCCEEDED]}"}, fails: "only a batch has members"},
	} {
		t.Run(name, func(t *testing.T) {
			files, err := bundle.Read("../../examples/order")
			if err != nil {
				t.Fatal(err)
			}
			if c.unguarded {
				files["remit.yaml"] = []byte(strings.Replace(string(files["remit.yaml"]), "    requires:\n      charged: {action: shop.charge, once_per: params.order}\n", "", 1))
			}
			files["tests/more.yaml"] = []byte(scenarioOf(c.steps...))
			b, scenarios, err := load(t, files)
			for _, result := range scenario.RunAll(t.Context(), b, scenarios) {
				if result.Err != nil {
					err = result.Err
				}
			}
			if (err == nil) != (c.fails == "") || (err != nil && !strings.Contains(err.Error(), c.fails)) {
				t.Errorf("got %v; want %q", err, c.fails)
			}
		})
	}
}

func TestAMemberOfAScenariosBatchIsToldOnlyOfItsOwnTeam(t *testing.T) {
	const member = `{action: %s.pay, params: {invoice: a, to: acme, cents: 4000}}`
	b, scenarios, err := load(t, tb.Teams(t,
		tb.Replace("grants:\n", "grants:\n  both: {to: stranger, rights: [propose, execute], actions: ['*'], resources: ['*']}\n"),
		tb.File("batches.rego", "package remit\n\ndeny contains \"too much\" if {\n\tinput.batch\n\tinput.batch.totals.EUR > 5000\n}\n"),
		tb.File("tests/mixed.yaml", scenarioOf(fmt.Sprintf("batch: b, as: stranger, members: ["+member+", "+member+"], expect: DONE", "billing", "payroll"))),
	))
	if err != nil || len(scenarios) != 1 {
		t.Fatalf("%d scenarios: %v", len(scenarios), err)
	}
	if err := scenario.RunAll(t.Context(), b, scenarios)[0].Err; err != nil {
		t.Error(err)
	}
}
