package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/bundle"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func planFor(t testing.TB, c *tb.Caller, req *remitv1.PlanBundleRequest) (*remitv1.PlanBundleResponse, error) {
	whole := &remitv1.PlanBundleResponse{}
	for stream := must(c.Authority.PlanBundle(t.Context(), req)); whole.Plan == nil; {
		part, err := stream.Recv()
		if err != nil {
			return nil, err
		}
		whole.Plan, whole.Differences = part.GetPlan(), append(whole.Differences, part.GetDifferences()...)
	}
	return whole, nil
}

func planOf(t *testing.T, bed *tb.Bed, files bundle.Files) *remitv1.PlanBundleResponse {
	return must(planFor(t, bed.As("operator"), &remitv1.PlanBundleRequest{Files: files}))
}

// differs is what a difference must say: its effect, and the code of the reason of whichever bundle stops it.
func differs(in *remitv1.Intent, how string) string { return in.GetId() + " " + how }

func wantDifferences(t *testing.T, list []*remitv1.Difference, want ...string) {
	t.Helper()
	var got []string
	for _, d := range list {
		text := d.GetIntentId() + " " + d.GetEffect()
		if reasons := slices.Concat(d.GetCandidate().GetReasons(), d.GetActive().GetReasons()); len(reasons) > 0 {
			text += " " + reasons[0].GetCode()
		}
		if d.GetOpen() {
			text += " open"
		}
		got = append(got, text)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the differences are\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func wantLines(t *testing.T, lines []string, want ...string) {
	t.Helper()
	for _, text := range want {
		if !slices.ContainsFunc(lines, func(line string) bool { return strings.Contains(line, text) }) {
			t.Errorf("no line has %q in\n%s", text, strings.Join(lines, "\n"))
		}
	}
}

func budgetOf(cents int) tb.Edit {
	return tb.Budgets(fmt.Sprintf("[{unit: EUR, amount: %d, per: total}]", cents))
}

func denying(payee string) tb.Edit { return tb.Replace(`== "blocked"`, `== "`+payee+`"`) }

func payee(p *remitv1.Proposal, name string) *remitv1.Proposal { return withParam(p, "to", name) }

var commented = tb.File("note.rego", "package payments\n\n# Nothing changes.\n")

func TestPlanListsWhatWouldHaveGoneOtherwise(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	payer := bed.As("payer")
	payer.Execute(tb.Payment("same", 100))
	blocked := tb.Is(t, payer.Execute(payee(tb.Payment("blocked", 700), "evil")), succeeded)
	released := tb.Is(t, payer.Execute(payee(tb.Payment("released", 30), "blocked")), denied)
	payer.Execute(withKey(payee(tb.Payment("released", 30), "blocked"), "asked again"))
	held := payer.Execute(tb.Payment("held", 20000))
	open := payer.Propose(payee(tb.Payment("open", 5), "evil"))
	requests := len(bed.Bank.Requests())

	p := planOf(t, bed, tb.Bundle(t, denying("evil"), tb.Replace("> 50000", "> 10000")))
	wantDifferences(t, p.GetDifferences(), differs(blocked, "blocked POLICY_DENIED"), differs(released, "released POLICY_DENIED"),
		differs(held, "more_approval"), differs(open, "blocked POLICY_DENIED open"))
	wantLines(t, p.GetPlan().GetSummary(), "file payments.rego changes", "replayed 6 decisions", "affect 1 open intent",
		"newly blocked: 2 intents, EUR 7.05", "newly released: 1 intent, EUR 0.30", "needing more approval: 1 intent, EUR 200.00")
	bed.Paid(3, requests)
}

func TestPlanFindsNoChangeInAnEventfulHistory(t *testing.T) {
	t.Parallel()
	delegates := tb.Replace("rights: [propose, execute]", "rights: [propose, execute, delegate]")
	bed := tb.New(t, tb.Options{}, delegates, budgetOf(1000), denying("nobody"))
	payer, operator, ctx := bed.As("payer"), bed.As("operator").Authority, t.Context()
	tb.Is(t, payer.Execute(payee(tb.Payment("older bundle", 900), "blocked")), succeeded)
	tb.Is(t, payer.Execute(tb.Payment("over budget", 900)), denied)
	bed.Install(tb.Bundle(t, delegates))
	child := must(payer.Authority.Delegate(ctx, &remitv1.DelegateRequest{Parent: "pay-invoices", Subject: &remitv1.DelegateRequest_NewPrincipal{NewPrincipal: "child"}}))
	delegated := tb.Is(t, bed.With(child.GetToken()).Execute(payee(tb.Payment("delegated", 1), "evil")), succeeded)
	must(operator.RevokeGrant(ctx, &remitv1.RevokeGrantRequest{Grant: child.GetGrant().GetName()}))
	tb.Is(t, bed.With(child.GetToken()).Execute(payee(tb.Payment("revoked", 1), "evil")), denied)
	must(operator.Freeze(ctx, &remitv1.FreezeRequest{}))
	tb.Is(t, payer.Execute(payee(tb.Payment("frozen", 1), "evil")), denied)
	must(operator.Thaw(ctx, &remitv1.ThawRequest{}))
	thawed := tb.Is(t, payer.Execute(payee(tb.Payment("thawed", 1), "evil")), succeeded)
	tb.Is(t, payer.Execute(withKey(tb.Payment("thawed", 1), "twice")), duplicate)
	payer.Execute(tb.Payment("waits", 60000))

	for _, files := range []bundle.Files{tb.Bundle(t, delegates), tb.Bundle(t, delegates, commented)} {
		p := planOf(t, bed, files)
		wantDifferences(t, p.GetDifferences())
		if wantLines(t, p.GetPlan().GetSummary(), "replayed 8 decisions", "no outcome changes"); len(p.GetPlan().GetRights()) > 0 {
			t.Errorf("rights change: %v", p.GetPlan().GetRights())
		}
	}
	// What the revocation and the freeze stopped is not blocked again, and the duplicate takes the key that is now free.
	p := planOf(t, bed, tb.Bundle(t, delegates, tb.File("evil.rego", `package payments
deny contains "no" if input.params.to == "evil"`)))
	wantDifferences(t, p.GetDifferences()[:2], differs(delegated, "blocked POLICY_DENIED"), differs(thawed, "blocked POLICY_DENIED"))
	wantLines(t, p.GetPlan().GetSummary(), "newly blocked: 2 intents", "newly released: 1 intent")
}

func TestPlanCarriesBudgets(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, budgetOf(1000))
	payer := bed.As("payer")
	first := payer.Execute(payee(tb.Payment("first", 400), "evil"))
	second := payer.Execute(tb.Payment("second", 400))
	third := tb.Is(t, payer.Execute(tb.Payment("third", 400)), denied)

	wantDifferences(t, planOf(t, bed, tb.Bundle(t, budgetOf(500))).GetDifferences(), differs(second, "blocked BUDGET_EXCEEDED"))
	wantDifferences(t, planOf(t, bed, tb.Bundle(t, budgetOf(1000), denying("evil"))).GetDifferences(),
		differs(first, "blocked POLICY_DENIED"), differs(third, "released BUDGET_EXCEEDED"))
	wantDifferences(t, planOf(t, bed, tb.Bundle(t, budgetOf(1000), tb.Replace("amount: params.cents", "amount: params.cents * 2"))).GetDifferences(),
		differs(second, "blocked BUDGET_EXCEEDED"))

	recent := must(planFor(t, bed.As("operator"), &remitv1.PlanBundleRequest{Files: tb.Bundle(t, budgetOf(500), denying("evil")), Since: second.GetProposedAt()}))
	wantDifferences(t, recent.GetDifferences(), differs(second, "blocked BUDGET_EXCEEDED"))
	wantLines(t, recent.GetPlan().GetSummary(), "replayed 2 decisions since", "payer keeps propose, execute by grant pay-invoices, with (EUR 5.00 in total) in place of (EUR 10.00 in total)")
}

func TestPlanGivesBackTheBudgetOfAFailure(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	bed.Env.Store("BANK_TOKEN", "not-the-bank's-token")
	tb.Is(t, bed.As("payer").Execute(tb.Payment("refused", 400)), failed)
	bed.Env.Store("BANK_TOKEN", tb.BankToken)
	tb.Is(t, bed.As("payer").Execute(tb.Payment("paid", 400)), succeeded)
	wantDifferences(t, planOf(t, bed, tb.Bundle(t, budgetOf(500))).GetDifferences())
}

func TestPlanCountsTheApprovalsThatWereGiven(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	paid := bed.As("payer").Execute(tb.Payment("approved", 60000))
	bed.As("approver-a").Approve(paid)
	bed.As("approver-b").Approve(paid)
	bed.As("payer").Await(paid.GetId(), succeeded)
	refused := bed.As("payer").Execute(tb.Payment("rejected", 70000))
	must(bed.As("approver-a").Intents.Reject(t.Context(), &remitv1.RejectRequest{IntentId: refused.GetId()}))

	p := planOf(t, bed, tb.Bundle(t, tb.Replace("> 50000", "> 90000")))
	wantDifferences(t, p.GetDifferences(), differs(paid, "less_approval"), differs(refused, "less_approval"))
	wantLines(t, p.GetPlan().GetSummary(), "needing less approval: 2 intents, EUR 1,300.00")

	p = planOf(t, bed, tb.Bundle(t, tb.Replace("approver-b: {kind: human, groups: [finance]}", "approver-b: {kind: human}\n  carol: {kind: human, groups: [finance]}")))
	wantDifferences(t, p.GetDifferences(), differs(paid, "more_approval"))
	wantLines(t, p.GetPlan().GetSummary(), "principal approver-b changes: human, in no group",
		"approver-b loses approve, resolve by grant approve-payments", "carol gains approve, resolve by grant approve-payments (payment.*; on *)")
}

func withFact(path string) tb.Edit {
	return tb.Replace("    once_per:", "    facts: {earlier: {path: '"+path+"', value: count(response.body.payments)}}\n    once_per:")
}

func TestPlanSaysWhatItCouldNotReplay(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	payer, fact := bed.As("payer"), withFact("/payments?reference=none")
	erased := payer.Execute(tb.Payment("erased", 400))
	payer.Execute(tb.Payment("before the fact", 400))
	bed.Install(tb.Bundle(t, fact))
	known := tb.Is(t, payer.Execute(tb.Payment("with the fact", 400)), succeeded)
	db := must(pgx.Connect(t.Context(), bed.DatabaseURL))
	defer db.Close(t.Context())
	must(db.Exec(t.Context(), `UPDATE receipts SET detail = NULL WHERE chain = $1`, erased.GetId()))

	// Those that cannot be judged still use up the budget.
	p := planOf(t, bed, tb.Bundle(t, fact, budgetOf(1000)))
	wantDifferences(t, p.GetDifferences(), differs(known, "blocked BUDGET_EXCEEDED"))
	wantLines(t, p.GetPlan().GetSummary(), "replayed 1 decision", "1 decision: its params have been erased", "1 decision: a bundle needs facts")

	p = planOf(t, bed, tb.Bundle(t, fact, tb.File("fact.rego", "package payments\ndeny contains \"first\" if input.facts.earlier == 0")))
	wantDifferences(t, p.GetDifferences(), differs(known, "blocked POLICY_DENIED"))
	wantLines(t, planOf(t, bed, tb.Bundle(t, withFact("/payments?reference=other"))).GetPlan().GetSummary(), "2 decisions: a bundle needs facts")
}

func shadowOf(t *testing.T, c *tb.Caller, decisions int64) (resp *remitv1.GetShadowResponse) {
	t.Helper()
	tb.Eventually(t, "the shadow to catch up", func() bool {
		resp = must(c.Authority.GetShadow(t.Context(), &remitv1.GetShadowRequest{}))
		return resp.GetShadow().GetCaughtUp()
	})
	if got := resp.GetShadow().GetReplay().GetReplayed(); got != decisions {
		t.Fatalf("the shadow replayed %d decisions, not %d", got, decisions)
	}
	return resp
}

func TestShadowListsDisagreementsAndOutlivesItsReplica(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	payer, ctx := bed.As("payer"), t.Context()
	payer.Execute(payee(tb.Payment("before", 300), "evil"))
	must(bed.As("operator").Authority.StartShadow(ctx, &remitv1.StartShadowRequest{Files: tb.Bundle(t, denying("evil"), budgetOf(1000))}))
	evil := tb.Is(t, payer.Execute(payee(tb.Payment("evil", 600), "evil")), succeeded)
	payer.Execute(tb.Payment("fits", 600))
	wantDifferences(t, shadowOf(t, bed.As("operator"), 2).GetDifferences(), differs(evil, "blocked POLICY_DENIED"))

	second := bed.Start()
	operator := second.As("operator")
	payer = second.As("payer")
	bed.Kill()
	payer.Execute(tb.Payment("fits too", 100))
	over := tb.Is(t, payer.Execute(tb.Payment("over", 1)), succeeded)
	found := shadowOf(t, operator, 4)
	wantDifferences(t, found.GetDifferences(), differs(over, "blocked BUDGET_EXCEEDED"), differs(evil, "blocked POLICY_DENIED"))
	wantLines(t, found.GetShadow().GetSummary(), "newly blocked: 2 intents, EUR 6.01")
	bed.Paid(5, 5)

	page := must(operator.Authority.GetShadow(ctx, &remitv1.GetShadowRequest{PageSize: 1}))
	page = must(operator.Authority.GetShadow(ctx, &remitv1.GetShadowRequest{PageToken: page.GetNextPageToken()}))
	wantDifferences(t, page.GetDifferences(), differs(evil, "blocked POLICY_DENIED"))

	db := must(pgx.Connect(ctx, bed.DatabaseURL))
	defer db.Close(ctx)
	must(db.Exec(ctx, `UPDATE receipts SET detail = NULL WHERE chain = $1`, evil.GetId()))
	wantDifferences(t, shadowOf(t, operator, 4).GetDifferences(), differs(over, "blocked BUDGET_EXCEEDED"))

	must(operator.Authority.StopShadow(ctx, &remitv1.StopShadowRequest{}))
	_, err := operator.Authority.GetShadow(ctx, &remitv1.GetShadowRequest{})
	tb.Refused(t, err, codes.NotFound, "NO_SHADOW")
}
