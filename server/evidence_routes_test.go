package server_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

func TestAScreenThatWokeMustSayYes(t *testing.T) {
	bed := expensesBed(t, screened...)
	no := openClaim(bed, "c-1").work()
	no.do("scorer", "score", aRiskyScore)
	tb.Is(t, no.propose("pending"), denied, "EVIDENCE_MISSING")
	refusal := no.do("screener", "fraud", `{"eligible": false, "why": "forged"}`)
	tb.Is(t, no.propose("left out"), denied, "EVIDENCE_MISSING")
	no.evidence["fraud"] = refusal
	tb.Is(t, no.propose("cited"), denied, "EVIDENCE_DISAGREES")
	bed.Paid(0, 0)

	yes := openClaim(bed, "c-2").work()
	yes.do("scorer", "score", aRiskyScore)
	yes.evidence["fraud"] = yes.do("screener", "fraud", `{"eligible": true, "why": "sound"}`)
	tb.Is(t, yes.pay(yes.approved(t)), succeeded)
	bed.Paid(1, 1)
	bed.Verify()
}

func TestAScreenThatSleptIsNotRequiredAndPolicySeesNone(t *testing.T) {
	bed := expensesBed(t, slices.Concat(screened, []tb.Edit{tb.File("expenses.rego", `package expenses
allow if not input.evidence.fraud
approvals contains {"group": "finance", "count": 1}`)})...)
	c := openClaim(bed, "c-1").work()
	c.do("scorer", "score", aFinding)
	in := c.approved(t)
	if last := in.GetEvidence()[3]; last.GetSlot() != "fraud" || !last.GetDormant() || c.propose("c-1").GetId() != in.GetId() {
		t.Errorf("the approver sees %v, or the key made a second intent", in.GetEvidence())
	}
	tb.Is(t, c.pay(in), succeeded)
	bed.Paid(1, 1)
	bed.Verify()
	err := verifyRetold(t, bed, rewording(receipts.KindExchange, `"sent":{"task":"score"`, `"ignored":{"task":"score"`))
	mentions(t, fmt.Sprint(err), "the route risky could wake it")
}

func TestNobodyOutrunsOrDodgesAScreen(t *testing.T) {
	bed := expensesBed(t, screened...)
	for _, outcome := range []string{"", "failed", "abstain"} {
		c := openClaim(bed, "c-"+outcome).work()
		if outcome != "" {
			must(c.try("scorer", "score", &remitv1.Item{Outcome: outcome}))
		}
		in := tb.Is(t, c.propose(c.subject), denied, "EVIDENCE_UNDECIDED")
		mentions(t, in.GetReasons()[0].GetMessage(), "the route risky", "without score")
	}
	bed.Paid(0, 0)
}

func TestWhatUnsettlesADormantScreenStopsTheNextAttempt(t *testing.T) {
	for reason, unsettle := range map[string]func(*testing.T, *claim){
		"EVIDENCE_MISSING": func(t *testing.T, c *claim) {
			must(c.as("assessor").ActivateRoute(t.Context(), &remitv1.ActivateRouteRequest{Run: c.id, Route: "hunch"}))
		},
		"EVIDENCE_UNDECIDED": func(_ *testing.T, c *claim) { c.revise("coordinator", "outcome", "score") },
		"EVIDENCE_VOID":      func(t *testing.T, c *claim) { revokeTokensOf(t, c.bed, "scorer") },
	} {
		t.Run(reason, func(t *testing.T) {
			bed := expensesBed(t, screened...)
			c := openClaim(bed, "c-1").work()
			c.do("scorer", "score", aFinding)
			in := c.approved(t)
			bed.Bank.SetChaos(func(bank.Request) bank.Fault {
				unsettle(t, c)
				return bank.Status(429)
			})
			tb.Is(t, c.pay(in), failed, reason)
			bed.Paid(0, 1)
			bed.Verify()
		})
	}
}

func TestLoadingKnowsOfConditionalSlots(t *testing.T) {
	t.Parallel()
	for says, edits := range map[string][]tb.Edit{
		"must be always or if_woken": {tb.Replace("if_woken", "sometimes")},
		"must be deny or allow":      {tb.Replace("amount: {agrees:", "amount: {incomplete: perhaps, agrees:")},
		"give its slot required":     {tb.Replace("required: if_woken, ", "")},
		"is always awake":            {tb.Replace("amount: {agrees:", "amount: {required: if_woken, agrees:")},
		"input.evidence.fraud":       {tb.File("expenses.rego", "package expenses\nallow := true\ndeny contains \"no\" if input.evidence.fraud.artefact.why == \"odd\"")},
		"incomplete":                 {tb.File("expenses.rego", "package expenses\nallow if not input.evidence.amount.incomplete")},
		"a proposal could name no run": {
			tb.Replace("amount: {agrees:", "amount: {required: if_woken, agrees:"),
			tb.Replace("claim: {agrees:", "claim: {required: if_woken, agrees:"),
			tb.Replace("eligibility: {agrees:", "eligibility: {required: if_woken, agrees:"),
		},
	} {
		b, err := bundle.Load(expenses(t, slices.Concat(screened, edits)...))
		said := fmt.Sprint(err)
		if err == nil {
			said = fmt.Sprint(b.Warnings)
		}
		mentions(t, said, says)
	}
}
