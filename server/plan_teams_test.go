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

// quoting denies payments of some cents, and puts their payee into the message.
func quoting(pkg string, cents int) tb.Edit {
	return tb.File("quote.rego", fmt.Sprintf("package %s\n\ndeny contains input.params.to if input.amount == %d\n", pkg, cents))
}

func planBilling(t *testing.T, c *tb.Caller, files bundle.Files) *remitv1.PlanBundleResponse {
	t.Helper()
	return must(planFor(t, c, &remitv1.PlanBundleRequest{Team: "billing", Files: files}))
}

func tellsNothingOf(t *testing.T, answer fmt.Stringer, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(answer.String(), secret) {
			t.Errorf("%q is in %v", secret, answer)
		}
	}
}

func TestP14APlanShowsOneTeam(t *testing.T) {
	t.Parallel()
	bed := tb.NewTeams(t, tb.Options{})
	own := bed.As("billing.agent").Execute(tb.TeamPayment("billing", "1", 700))
	other := bed.As("payroll.agent").Execute(tb.TeamPayment("payroll", "1", 700))
	bed.As("payroll.agent").Start(tb.TeamPayment("payroll", "2", 60_000))
	bed.As("payroll-admin").ApplyTeam("payroll", tb.Folder(t, "payroll", noting("moved on")))
	ci := bed.As("billing-ci")
	denying := tb.Folder(t, "billing", quoting("payments", 700))

	t.Run("its intents, files and progress", func(t *testing.T) {
		p := planBilling(t, bed.As("billing-admin"), denying)
		wantDifferences(t, p.GetDifferences(), differs(own, "blocked POLICY_DENIED"))
		if want := []string{"file quote.rego is added", "replayed 1 decision", "newly blocked: 1 intent, EUR 7.00"}; !slices.Equal(p.GetPlan().GetSummary(), want) {
			t.Errorf("the summary is %q", p.GetPlan().GetSummary())
		}
		if got := p.GetDifferences()[0].GetCandidate().GetReasons()[0].GetMessage(); !strings.Contains(got, "acme") {
			t.Errorf("an inspector gets the message %q", got)
		}
		step := must(must(ci.Authority.PlanBundle(t.Context(), &remitv1.PlanBundleRequest{Team: "billing", Files: denying})).Recv())
		if step.GetDone() != 1 || step.GetTotal() != 1 {
			t.Errorf("the progress is %d of %d", step.GetDone(), step.GetTotal())
		}
	})
	t.Run("the right", func(t *testing.T) {
		for _, team := range []string{"payroll", "nobody", ""} {
			_, err := planFor(t, ci, &remitv1.PlanBundleRequest{Team: team, Files: denying})
			tb.Refused(t, err, codes.PermissionDenied, "NO_GRANT")
		}
	})
	t.Run("no params for a planner", func(t *testing.T) {
		tellsNothingOf(t, planBilling(t, ci, denying), "acme", "payroll")
		prying := tb.Folder(t, "billing", tb.Replace("amount: params.cents", "amount: count(params.to) * 11111"), tb.File("pry.rego", `package payments
approvals contains {"group": input.params.to, "count": 1}
approvals contains {"group": "billing-approvers", "count": 1}`))
		p := planBilling(t, ci, prying)
		tellsNothingOf(t, p, "acme", "44444", "444.44")
		wantLines(t, []string{p.String()}, "(withheld)", "billing-approvers", "needing more approval: 1 intent, EUR 7.00", "they are withheld")
		wantLines(t, []string{planBilling(t, bed.As("billing-admin"), prying).String()}, "acme", "444.44")
	})
	t.Run("the root", func(t *testing.T) {
		p := planOf(t, bed, tb.Root(t, quoting("remit", 700),
			tb.Replace("[BILLING_*]", "[BILLING_*, SHARED], limits: {files: 9}"), tb.Replace("teams:\n", "teams:\n  legal:\n"),
			tb.Replace("grants:\n", "grants:\n  legal-ci: {to: stranger, rights: [plan], teams: [legal]}\n")))
		wantDifferences(t, p.GetDifferences(), differs(own, "blocked POLICY_DENIED"), differs(other, "blocked POLICY_DENIED"))
		want := []string{"team billing may now read the secrets SHARED", "team legal is added", "team billing has limits.files 9, in place of 500"}
		if got := p.GetPlan().GetEdits(); !slices.Equal(got[:3], want) {
			t.Errorf("the edits are %q", got)
		}
		wantLines(t, p.GetPlan().GetSummary(), "stranger gains plan by grant legal-ci (within the teams legal)")
	})
}

func TestATeamsPlanCountsWhatOthersSpentOfASharedBudget(t *testing.T) {
	t.Parallel()
	bed := tb.NewTeams(t, tb.Options{}, tb.Replace("grants:\n", `grants:
  shared: {to: stranger, rights: [propose, execute], actions: ["*"], resources: ["*"], budgets: [{unit: EUR, amount: 1000, per: total}]}
`))
	agent := bed.As("stranger")
	other := tb.Is(t, agent.Execute(tb.TeamPayment("payroll", "other", 600)), succeeded)
	own := tb.Is(t, agent.Execute(tb.TeamPayment("billing", "own", 300)), succeeded)
	p := planBilling(t, bed.As("billing-admin"), tb.Folder(t, "billing", tb.Replace("amount: params.cents", "amount: params.cents * 2")))
	wantDifferences(t, p.GetDifferences(), differs(own, "blocked BUDGET_EXCEEDED"))
	wantLines(t, p.GetPlan().GetSummary(), "replayed 1 decision")
	tellsNothingOf(t, p, "payroll", other.GetId())
}

func TestP14EachTeamAndTheRootHaveAShadow(t *testing.T) {
	t.Parallel()
	bed := tb.NewTeams(t, tb.Options{})
	ctx := t.Context()
	planners := map[string]*tb.Caller{"billing": bed.As("billing-ci"), "payroll": bed.As("payroll-ci"), "": bed.As("operator")}
	start := func(team string, files bundle.Files) {
		must(planners[team].Authority.StartShadow(ctx, &remitv1.StartShadowRequest{Team: team, Files: files}))
	}
	read := func(team string) (resp *remitv1.GetShadowResponse) {
		tb.Eventually(t, "the shadow to catch up", func() bool {
			resp = must(planners[team].Authority.GetShadow(ctx, &remitv1.GetShadowRequest{Team: team}))
			return resp.GetShadow().GetCaughtUp() || resp.GetShadow().GetTrouble() != ""
		})
		return resp
	}
	pay := func(team string, cents int64) string {
		return differs(bed.As(team+".agent").Execute(tb.TeamPayment(team, fmt.Sprint(cents), cents)), "blocked POLICY_DENIED")
	}
	start("billing", tb.Folder(t, "billing", quoting("payments", 1)))
	start("payroll", tb.Folder(t, "payroll", quoting("payments", 2)))
	start("", tb.Root(t, quoting("remit", 1)))

	// A candidate that kept the old folder, or the old root, would release what these deny.
	bed.As("payroll-admin").ApplyTeam("payroll", tb.Folder(t, "payroll", quoting("payments", 3)))
	must(planners[""].Authority.ApplyBundle(ctx, &remitv1.ApplyBundleRequest{Files: tb.Root(t, quoting("remit", 4))}))
	pay("payroll", 3)
	released := strings.Replace(pay("billing", 4), "blocked", "released", 1)
	own := pay("billing", 1)
	other := pay("payroll", 1)

	billing := read("billing")
	wantDifferences(t, billing.GetDifferences(), own)
	wantLines(t, billing.GetShadow().GetSummary(), "replayed 2 decisions")
	tellsNothingOf(t, billing, "payroll", "acme")
	wantDifferences(t, read("").GetDifferences(), other, own, released)
	wantLines(t, read("payroll").GetShadow().GetSummary(), "replayed 2 decisions", "newly released: 1 intent")

	_, err := planners["payroll"].Authority.GetShadow(ctx, &remitv1.GetShadowRequest{Team: "billing"})
	tb.Refused(t, err, codes.PermissionDenied, "NO_GRANT")
	_, err = planners["payroll"].Authority.StopShadow(ctx, &remitv1.StopShadowRequest{})
	tb.Refused(t, err, codes.PermissionDenied, "NO_GRANT")

	db := must(pgx.Connect(ctx, bed.DatabaseURL))
	defer db.Close(ctx)
	must(db.Exec(ctx, `UPDATE receipts SET detail = NULL WHERE chain = $1`, billing.GetDifferences()[0].GetIntentId()))
	wantDifferences(t, read("billing").GetDifferences())

	// This is how release 1 stops the only shadow that it knows of.
	must(db.Exec(ctx, `DELETE FROM shadow`))
	must(planners["billing"].Authority.StopShadow(ctx, &remitv1.StopShadowRequest{Team: "billing"}))
	_, err = planners["billing"].Authority.GetShadow(ctx, &remitv1.GetShadowRequest{Team: "billing"})
	tb.Refused(t, err, codes.NotFound, "NO_SHADOW")
	wantLines(t, read("payroll").GetShadow().GetSummary(), "newly released: 1 intent")

	start("billing", tb.Folder(t, "billing", tb.Replace("BILLING_TOKEN", "BILLING_OTHER")))
	must(planners[""].Authority.ApplyBundle(ctx, &remitv1.ApplyBundleRequest{Files: tb.Root(t, tb.Replace("BILLING_*", "BILLING_URL, BILLING_TOKEN"))}))
	pay("billing", 5)
	wantLines(t, []string{read("billing").GetShadow().GetTrouble()}, "no longer fits", "BILLING_OTHER")
}
