package scenario_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/scenario"
	"github.com/remit/remit/rego"
)

func starter(t testing.TB, name string, extra map[string]string) bundle.Files {
	t.Helper()
	files, err := rego.Starter(name)
	if err != nil {
		t.Fatal(err)
	}
	delete(files, "tests/"+name+".yaml")
	for name, text := range extra {
		files[name] = append(files[name], text...)
	}
	return files
}

func load(t testing.TB, files bundle.Files) (*bundle.Bundle, []bundle.Scenario, error) {
	t.Helper()
	b, err := bundle.Load(files)
	if err != nil {
		t.Fatal(err)
	}
	scenarios, err := b.Scenarios()
	return b, scenarios, err
}

func scenarioOf(steps ...string) string {
	return "scenarios:\n  it:\n    steps:\n      - {" + strings.Join(steps, "}\n      - {") + "}\n"
}

func pay(cents int, rest string) string {
	return fmt.Sprintf("as: payer, execute: payment.send, params: {invoice: a, from: ops, to: acme, cents: %d}, %s", cents, rest)
}

func refund(cents int, rest string) string {
	return "as: support-agent, execute: payment.refund, params: {reference: r}, " + payment(cents) + rest
}

func payment(cents int) string {
	return fmt.Sprintf("facts: {payment: {id: p, from: ops, to: acme, cents: %d, status: settled}}, ", cents)
}

func TestScenarios(t *testing.T) {
	t.Parallel()
	large := pay(60000, "name: big, expect: awaiting_approval")
	for _, c := range []struct {
		name, starter, rego string
		steps               []string
		// failure is a part of the message, or empty if the scenario passes.
		failure string
	}{
		{name: "a refusal frees the business key", steps: []string{pay(1, "reply: refused, expect: FAILED"), pay(1, "expect: {state: SUCCEEDED, grant: pay-invoices, resources: account/ops}")}},
		{name: "one person fills one seat", steps: []string{large, "as: approver-a, approve: big, expect: AWAITING_APPROVAL", "as: approver-a, approve: big, expect: AWAITING_APPROVAL"}},
		{name: "approvals need the right", steps: []string{large, "as: auditor, approve: big, expect: {error: NO_GRANT}", "as: outsider, approve: big, expect: {error: INTENT_NOT_FOUND}"}},
		{name: "a revocation reaches a waiting intent", steps: []string{large, "revoke: pay-invoices", "as: approver-a, approve: big, expect: {state: DENIED, reason: GRANT_REVOKED}"}},
		{name: "a cancelled intent stays so", steps: []string{large, "as: payer, cancel: big, expect: CANCELLED", "as: approver-a, approve: big, expect: {error: WRONG_STATE}"}},
		{name: "propose, then execute", steps: []string{strings.Replace(pay(1, "name: p, expect: APPROVED"), "execute", "propose", 1), "as: payer, execute: p, expect: SUCCEEDED"}},
		{name: "bad params", steps: []string{pay(0, "expect: {error: INVALID_PARAMS, says: cents}")}},
		{name: "facts are read again", starter: "refunds", steps: []string{refund(20000, "name: r, expect: AWAITING_APPROVAL"), "as: lead, approve: r, " + payment(30000) + "expect: {state: DENIED, reason: FACTS_CHANGED}"}},
		{name: "a policy that runs for ever", rego: "deny contains \"x\" if { r := numbers.range(input.amount, 5000); some a in r; some b in r; some c in r; a + b + c < 0 }", steps: []string{pay(1, "expect: {state: DENIED, reason: POLICY_ERROR, says: limit}")}},

		{name: "another state", steps: []string{pay(60000, "expect: SUCCEEDED")}, failure: "4: step 1: expected SUCCEEDED, but the intent is AWAITING_APPROVAL"},
		{name: "another reason", steps: []string{pay(2000000, "expect: {state: DENIED, reason: POLICY_DENIED}")}, failure: "AMOUNT_NOT_COVERED"},
		{name: "other words", steps: []string{pay(1, "expect: {state: SUCCEEDED, says: hello}")}, failure: `saying "hello"`},
		{name: "other approvals", steps: []string{pay(60000, "expect: {state: AWAITING_APPROVAL, approvals: {finance: 1}}")}, failure: "needs [{finance 2}]"},
		{name: "another amount", steps: []string{pay(1, "expect: {state: SUCCEEDED, amount: 2}")}, failure: "but it is 1"},
		{name: "another grant", steps: []string{pay(1, "expect: {state: SUCCEEDED, grant: audit}")}, failure: "pay-invoices"},
		{name: "other resources", steps: []string{pay(1, "expect: {state: SUCCEEDED, resources: ops}")}, failure: "account/ops"},
		{name: "a refusal is no denial", steps: []string{pay(0, "expect: DENIED")}, failure: "INVALID_PARAMS"},
		{name: "no refusal", steps: []string{pay(1, "expect: {error: NO_GRANT}")}, failure: "is SUCCEEDED"},
		{name: "no facts", starter: "refunds", steps: []string{"as: support-agent, execute: payment.refund, params: {reference: r}, expect: DENIED"}, failure: "facts: {payment: VALUE}"},

		{name: "nothing expected", steps: []string{"wait: 1h"}, failure: "could not fail"},
		{name: "a misspelt state", steps: []string{pay(1, "expect: SUCCEED")}, failure: `did you mean "SUCCEEDED"`},
		{name: "a misspelt intent", steps: []string{large, "get: bigg, expect: DENIED"}, failure: `5: scenarios.it.steps.1: no such earlier intent "bigg"`},
		{name: "two verbs", steps: []string{pay(1, "wait: 1h, expect: SUCCEEDED")}, failure: "exactly one of"},
		{name: "a key that would be ignored", steps: []string{large, "wait: 1h, expect: EXPIRED"}, failure: "does not go with wait"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			if c.starter == "" {
				c.starter = "payments"
			}
			b, scenarios, err := load(t, starter(t, c.starter, map[string]string{"tests/it.yaml": scenarioOf(c.steps...), c.starter + ".rego": c.rego, "outsider.yaml": "principals: {outsider: {kind: human}}"}))
			if err == nil {
				if result := scenario.Run(t.Context(), b, scenarios[0]); result.Err != nil {
					err = fmt.Errorf("%d: %w", result.Line, result.Err)
				}
			}
			if (err == nil) != (c.failure == "") || err != nil && !strings.Contains(err.Error(), c.failure) {
				t.Errorf("got %v, want %q", err, c.failure)
			}
		})
	}
}

// BenchmarkDecide takes one payment through params, grants, budget, policy and the state machine. Each
// other action has a package of its own, and a grant to the same agent.
func BenchmarkDecide(b *testing.B) {
	for _, n := range []int{10, 1000} {
		b.Run(fmt.Sprint("actions=", n), func(b *testing.B) {
			files := starter(b, "payments", map[string]string{"tests/it.yaml": scenarioOf(pay(1, "expect: SUCCEEDED"))})
			for i := 1; i < n; i++ {
				own := strings.NewReplacer("#", fmt.Sprint(i))
				files[own.Replace("#.rego")] = []byte(own.Replace("package p#\nallow if input.purpose == \"#\""))
				files[own.Replace("#.yaml")] = []byte(own.Replace(`actions: {a#: {target: bank, policy: p#, resource: '"r#"', call: {method: POST, path: /#}}}
grants: {g#: {to: payer, rights: [propose, execute], actions: [a#], resources: [r#]}}`))
			}
			loaded, scenarios, err := load(b, files)
			if err != nil {
				b.Fatal(err)
			}
			step, play := scenarios[0].Steps[0], scenario.Player(loaded)
			for i := 0; b.Loop(); i++ {
				step.Params["invoice"], step.Wait = fmt.Sprint(i), 1e8
				if in, err := play(b.Context(), step); err != nil || in.State != step.Expect.State {
					b.Fatal(in, err)
				}
			}
		})
	}
}
