package server_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/remit/remit/internal/bundle"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func noting(text string) tb.Edit { return tb.File("note.rego", "package notes\n\n# "+text+"\n") }

func folderOf(t *testing.T, c *tb.Caller, team string) bundle.Files {
	t.Helper()
	got, err := c.Authority.GetBundle(t.Context(), &remitv1.GetBundleRequest{Team: team})
	if err != nil {
		t.Fatal(err)
	}
	return got.GetFiles()
}

func failsWith(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("got %v, which lacks %q", err, text)
		}
	}
}

func TestP14TheRootsGuardrailsBindEveryTeamAndATeamsBindOnlyItself(t *testing.T) {
	t.Parallel()
	bed := tb.NewTeams(t, tb.Options{})
	billing, payroll := bed.As("billing.agent"), bed.As("payroll.agent")
	bed.As("billing-admin").ApplyTeam("billing", tb.Folder(t, "billing",
		tb.File("data/sanctioned.json", `[]`), tb.File("own.rego", "package remit\n\ndeny contains \"not 13\" if input.amount == 13\n")))

	tb.Is(t, billing.Execute(tb.TeamPayment("billing", "1", 13)), remitv1.State_STATE_DENIED, "POLICY_DENIED")
	tb.Is(t, payroll.Execute(tb.TeamPayment("payroll", "1", 13)), remitv1.State_STATE_SUCCEEDED)
	_, err := bed.As("billing.agent").Intents.Propose(t.Context(), &remitv1.ProposeRequest{Proposal: tb.TeamPayment("payroll", "theirs", 100)})
	tb.Refused(t, err, codes.InvalidArgument, "UNKNOWN_ACTION")

	sanctioned := tb.TeamPayment("billing", "3", 100)
	sanctioned.Params.Fields["to"] = structpb.NewStringValue("mallory")
	tb.Is(t, billing.Execute(sanctioned), remitv1.State_STATE_DENIED, "POLICY_DENIED")

	large := billing.Start(tb.TeamPayment("billing", "4", 600_000))
	tb.Is(t, bed.As("billing-approver").Approve(large), remitv1.State_STATE_AWAITING_APPROVAL)
	bed.As("guard").Approve(large)
	billing.Await(large.GetId(), remitv1.State_STATE_SUCCEEDED)
	bed.Paid(2, 2)
	bed.Verify()
}

func TestP14AppliesOfTwoTeamsAndTheRootOnTwoReplicasNeverUndoEachOther(t *testing.T) {
	t.Parallel()
	bed := tb.NewTeams(t, tb.Options{})
	other := bed.Start()
	const rounds = 5
	var wg sync.WaitGroup
	for team, admin := range map[string]*tb.Caller{"billing": bed.As("billing-admin"), "payroll": other.As("payroll-admin"), "": other.As("operator")} {
		wg.Go(func() {
			last := ""
			for round := range rounds {
				files := tb.Folder(t, team, noting(fmt.Sprint(round)))
				if team == "" {
					// Its copies of the folders are stale, and must not come back.
					files = tb.Teams(t, noting(fmt.Sprint(round)))
					last = ""
				}
				resp, err := admin.Authority.ApplyBundle(t.Context(), &remitv1.ApplyBundleRequest{Team: team, Files: files, IfActive: last})
				if err != nil && !strings.Contains(err.Error(), "look at what changed") {
					t.Error(err)
				} else if err != nil {
					resp, err = admin.Authority.ApplyBundle(t.Context(), &remitv1.ApplyBundleRequest{Team: team, Files: files})
				}
				if err != nil {
					t.Error(err)
				}
				last = resp.GetDigest()
			}
		})
	}
	wg.Wait()
	whole := folderOf(t, bed.As("operator"), "")
	for _, path := range []string{"note.rego", "teams/billing/note.rego", "teams/payroll/note.rego"} {
		if !strings.Contains(string(whole[path]), fmt.Sprint(rounds-1)) {
			t.Errorf("%s is %q", path, whole[path])
		}
	}
	for _, request := range []*remitv1.ListBundlesRequest{{Team: "billing"}, {RootOnly: true}} {
		listed, err := bed.As("operator").Authority.ListBundles(t.Context(), request)
		if err != nil || len(listed.GetActivations()) != 1+rounds {
			t.Errorf("%v lists %d, %v", request, len(listed.GetActivations()), err)
		}
	}
	tb.Is(t, bed.Start().As("payroll.agent").Execute(tb.TeamPayment("payroll", "1", 100)), remitv1.State_STATE_SUCCEEDED)
	bed.Verify()
}

func TestIfActiveLooksOnlyAtTheRootAndTheTeamsOwnFolder(t *testing.T) {
	t.Parallel()
	bed := tb.NewTeams(t, tb.Options{})
	admin := bed.As("billing-admin")
	seen := admin.ApplyTeam("billing", tb.Folder(t, "billing")).GetDigest()
	bed.As("payroll-admin").ApplyTeam("payroll", tb.Folder(t, "payroll", noting("theirs")))
	apply := func(note string) error {
		_, err := admin.Authority.ApplyBundle(t.Context(), &remitv1.ApplyBundleRequest{Team: "billing", Files: tb.Folder(t, "billing", noting(note)), IfActive: seen[:12]})
		return err
	}
	if err := apply("first"); err != nil {
		t.Fatal(err)
	}
	tb.Refused(t, apply("second"), codes.FailedPrecondition, "BUNDLE_CHANGED")
}

func TestAChangeOfTheRootThatWouldBreakAFolderIsRefusedAndNamesIt(t *testing.T) {
	t.Parallel()
	bed := tb.NewTeams(t, tb.Options{})
	operator := bed.As("operator")
	bed.As("payroll-admin").ApplyTeam("payroll", tb.Folder(t, "payroll",
		tb.File("more.yaml", "grants: {payroll.looks: {to: stranger, rights: [inspect], actions: ['*'], resources: ['*']}}")))
	apply := func(files bundle.Files, replace ...string) error {
		_, err := operator.Authority.ApplyBundle(t.Context(), &remitv1.ApplyBundleRequest{Files: files, ReplaceTeams: replace})
		return err
	}
	failsWith(t, apply(tb.Root(t, tb.Replace("  stranger: {kind: agent}\n", ""))), "teams/payroll/more.yaml:1", "stranger")
	failsWith(t, apply(tb.Root(t, tb.Replace("PAYROLL_*", "WAGES_*"))), "teams/payroll/remit.yaml", "PAYROLL_TOKEN")
	failsWith(t, apply(tb.Root(t, tb.Replace("[PAYROLL_*],", "[PAYROLL_*], limits: {files: 2},"))), "teams/payroll/", "limits.files")
	failsWith(t, apply(tb.Bundle(t)), "teams/billing/", "--replace-team billing")
	failsWith(t, apply(tb.Root(t), "*"), "would remove them all")
	failsWith(t, apply(tb.Root(t), "payrol"), `did you mean "payroll"`)

	without := tb.Root(t)
	var kept []string
	for line := range strings.Lines(string(without["remit.yaml"])) {
		if !strings.Contains(line, "payroll") {
			kept = append(kept, line)
		}
	}
	without["remit.yaml"] = []byte(strings.Join(kept, ""))
	failsWith(t, apply(without), "teams/payroll/", "--replace-team payroll")
	if err := apply(without, "payroll"); err != nil {
		t.Fatal(err)
	}
	if parts := folderOf(t, operator, "").Split(); parts["payroll"] != nil || parts["billing"] == nil {
		t.Fatalf("the bundle has the parts %v", parts)
	}
	bed.Verify()
}

func TestP14ATeamsAdministratorMakesAndRevokesOnlyItsOwnTokensAndGrants(t *testing.T) {
	t.Parallel()
	bed := tb.NewTeams(t, tb.Options{})
	admin := bed.As("billing-admin")
	ctx := t.Context()
	theirs, err := bed.As("payroll-admin").Authority.CreateToken(ctx, &remitv1.CreateTokenRequest{Principal: "payroll.agent"})
	if err != nil {
		t.Fatal(err)
	}
	for _, principal := range []string{"payroll.agent", "payroll.nobody", "operator", "billing-admin", "billing-approver", "billing.x@example.com"} {
		_, err := admin.Authority.CreateToken(ctx, &remitv1.CreateTokenRequest{Principal: principal})
		tb.Refused(t, err, codes.PermissionDenied, "NO_GRANT")
	}
	_, err = admin.Authority.RevokeToken(ctx, &remitv1.RevokeTokenRequest{TokenId: theirs.GetTokenId()})
	tb.Refused(t, err, codes.PermissionDenied, "NO_GRANT")
	for _, grant := range []string{"payroll.pays", "payroll.none", "billing-audit", "guard"} {
		_, err = admin.Authority.RevokeGrant(ctx, &remitv1.RevokeGrantRequest{Grant: grant})
		tb.Refused(t, err, codes.PermissionDenied, "NO_GRANT")
	}
	_, err = bed.As("billing.agent").Authority.Delegate(ctx, &remitv1.DelegateRequest{Parent: "billing.pays", Subject: &remitv1.DelegateRequest_To{To: "payroll.agent"}})
	failsWith(t, err, "no principal")

	own, err := admin.Authority.CreateToken(ctx, &remitv1.CreateTokenRequest{Principal: "billing.agent"})
	if err != nil {
		t.Fatal(err)
	}
	tb.Is(t, bed.With(own.GetToken()).Execute(tb.TeamPayment("billing", "1", 100)), remitv1.State_STATE_SUCCEEDED)
	tokens, _ := admin.Authority.ListTokens(ctx, &remitv1.ListTokensRequest{})
	grants, _ := admin.Authority.ListGrants(ctx, &remitv1.ListGrantsRequest{})
	budgets, _ := admin.Authority.GetBudgets(ctx, &remitv1.GetBudgetsRequest{})
	for _, shown := range []string{tokens.String(), grants.String(), budgets.String()} {
		if !strings.Contains(shown, "billing.") || strings.Contains(shown, "payroll") || strings.Contains(shown, "operator") {
			t.Errorf("it is shown %s", shown)
		}
	}
	if _, err := admin.Authority.RevokeGrant(ctx, &remitv1.RevokeGrantRequest{Grant: "billing.pays"}); err != nil {
		t.Fatal(err)
	}
	if _, err := admin.Authority.RevokeToken(ctx, &remitv1.RevokeTokenRequest{TokenId: own.GetTokenId()}); err != nil {
		t.Fatal(err)
	}
	bed.Verify()
}

func TestUnderChangesATeamsChangePinsOnlyTheRootAndItsOwnFolder(t *testing.T) {
	t.Parallel()
	rule := tb.File("changes.yaml", "changes: {approvals: [{group: security, count: 1}]}")
	bed := tb.NewTeams(t, tb.Options{}, rule)
	billing, payroll, operator, guard := bed.As("billing-admin"), bed.As("payroll-admin"), bed.As("operator"), bed.As("guard")
	ctx := t.Context()
	ours := billing.ApplyTeam("billing", tb.Folder(t, "billing", noting("ours"))).GetIntent()
	rival := billing.ApplyTeam("billing", tb.Folder(t, "billing", noting("rival"))).GetIntent()
	theirs := payroll.ApplyTeam("payroll", tb.Folder(t, "payroll", noting("theirs"))).GetIntent()
	root := operator.ApplyTeam("", tb.Root(t, rule, noting("root"))).GetIntent()
	token, err := billing.Authority.CreateToken(ctx, &remitv1.CreateTokenRequest{Principal: "billing.agent"})
	if err != nil {
		t.Fatal(err)
	}
	_, err = payroll.Intents.GetIntent(ctx, &remitv1.GetIntentRequest{IntentId: ours.GetId()})
	tb.Refused(t, err, codes.NotFound, "INTENT_NOT_FOUND")

	lands := func(in *remitv1.Intent) {
		t.Helper()
		guard.Approve(in)
		operator.Await(in.GetId(), remitv1.State_STATE_SUCCEEDED)
	}
	lands(theirs)
	if again := billing.ApplyTeam("billing", tb.Folder(t, "billing", noting("ours"))).GetIntent(); again.GetId() != ours.GetId() {
		t.Error("the same change was proposed twice")
	}
	lands(token.GetIntent())
	lands(ours)
	tb.Is(t, guard.Approve(rival), remitv1.State_STATE_DENIED)
	late := billing.ApplyTeam("billing", tb.Folder(t, "billing", noting("late"))).GetIntent()
	lands(root)
	tb.Is(t, guard.Approve(late), remitv1.State_STATE_DENIED)

	whole := folderOf(t, operator, "")
	for path, want := range map[string]string{"note.rego": "root", "teams/billing/note.rego": "ours", "teams/payroll/note.rego": "theirs"} {
		if !strings.Contains(string(whole[path]), want) {
			t.Errorf("%s is %q", path, whole[path])
		}
	}
	tb.Is(t, bed.With(token.GetToken()).Execute(tb.TeamPayment("billing", "1", 100)), remitv1.State_STATE_SUCCEEDED)
	bed.Verify()
}

func TestAnOpenIntentKeepsItsCallThroughEveryTeamsChangesButNotASecretThatTheRootTookAway(t *testing.T) {
	t.Parallel()
	bed := tb.NewTeams(t, tb.Options{})
	agent, admin := bed.As("billing.agent"), bed.As("billing-admin")
	first := agent.Propose(tb.TeamPayment("billing", "1", 100))
	second := agent.Propose(tb.TeamPayment("billing", "2", 100))
	bed.As("payroll-admin").ApplyTeam("payroll", tb.Folder(t, "payroll", noting("theirs")))
	admin.ApplyTeam("billing", tb.Folder(t, "billing", tb.Replace("/accounts/billing/", "/accounts/elsewhere/"), tb.Replace("BILLING_TOKEN", "BILLING_NEW_TOKEN")))
	tb.Is(t, bed.Start().As("billing.agent").ExecuteID(first.GetId(), time.Minute), remitv1.State_STATE_SUCCEEDED)
	if paid := bed.Bank.Payments(); len(paid) != 1 || paid[0].From != "billing" {
		t.Fatalf("the bank shows %v", paid)
	}

	bed.As("operator").ApplyTeam("", tb.Root(t, tb.Replace("[BILLING_*]", "[BILLING_URL, BILLING_NEW_*]")))
	agent.ExecuteID(second.GetId(), 0)
	tb.Eventually(t, "an attempt that cannot read the secret", func() bool {
		return strings.Contains(fmt.Sprint(agent.Get(second.GetId()), agent.Receipts(second.GetId())), "BILLING_TOKEN")
	})
	bed.Paid(1, 1)
}

func TestWhoeverApprovesOneTeamsChangesReadsThatFolderAndNoOther(t *testing.T) {
	t.Parallel()
	bed := tb.NewTeams(t, tb.Options{}, tb.File("changes.yaml", `
changes: {approvals: [{group: reviewers, count: 1}]}
principals: {any: {kind: human, groups: reviewers}, one: {kind: human, groups: reviewers}}
grants:
  any: {to: any, rights: approve, actions: remit.*, resources: "*"}
  one: {to: one, rights: approve, actions: remit.*, resources: bundle/teams/billing/*}`))
	applied := bed.As("billing-admin").ApplyTeam("billing", tb.Folder(t, "billing", noting("new")))
	diff := func(team string) (*remitv1.DiffBundlesResponse, error) {
		return bed.As("one").Authority.DiffBundles(t.Context(), &remitv1.DiffBundlesRequest{Digest: applied.GetDigest(), Team: team})
	}
	if files := must(diff("billing")).GetFiles(); len(files) != 1 || files[0].GetPath() != "note.rego" {
		t.Errorf("the change is %v", files)
	}
	for _, team := range []string{"", "payroll"} {
		_, err := diff(team)
		tb.Refused(t, err, codes.PermissionDenied, "NO_GRANT")
	}
}

func TestATeamCannotRenameWhatTheInstallationFroze(t *testing.T) {
	t.Parallel()
	bed := tb.NewTeams(t, tb.Options{})
	ctx, operator, admin := t.Context(), bed.As("operator"), bed.As("billing-admin")
	for name, scope := range map[string]*remitv1.FreezeRequest{
		"billing.bank": {Target: "billing.bank"}, "billing.pay": {Action: "billing.pay"}, "billing.agent": {Principal: "billing.agent"},
	} {
		must(operator.Authority.Freeze(ctx, scope))
		renamed := tb.Folder(t, "billing")
		renamed["remit.yaml"] = []byte(strings.ReplaceAll(string(renamed["remit.yaml"]), name, name+"2"))
		_, err := admin.Authority.ApplyBundle(ctx, &remitv1.ApplyBundleRequest{Team: "billing", Files: renamed})
		tb.Refused(t, err, codes.FailedPrecondition, "FROZEN")
		// The fix for whatever was frozen can still be applied.
		admin.ApplyTeam("billing", tb.Folder(t, "billing", noting(name)))
	}
}

func TestP14SomeoneWhomOnlyATeamGrantsToSeesOnlyFreezesThatConcernIt(t *testing.T) {
	t.Parallel()
	bed := tb.NewTeams(t, tb.Options{})
	ctx := t.Context()
	for _, principal := range []string{"payroll-approver", "stranger", "billing.agent"} {
		must(bed.As("operator").Authority.Freeze(ctx, &remitv1.FreezeRequest{Principal: principal}))
	}
	bed.As("payroll.agent").Propose(tb.TeamPayment("payroll", "1", 100))
	for viewer, want := range map[string]string{"billing-approver": "billing.agent", "stranger": "stranger"} {
		freezes := must(bed.As(viewer).Authority.ListFreezes(ctx, &remitv1.ListFreezesRequest{}))
		if shown := freezes.String(); len(freezes.GetPreviews()) != 1 || !strings.Contains(shown, want) {
			t.Errorf("%s sees %s", viewer, shown)
		}
	}
}

func TestATeamsAdministratorSeesItsIntentsWithNoFurtherGrant(t *testing.T) {
	t.Parallel()
	bed := tb.NewTeams(t, tb.Options{}, tb.Replace("rights: [administer, freeze, inspect, resolve], teams: [billing]", "rights: [administer], teams: [billing]"))
	own := bed.As("billing.agent").Propose(tb.TeamPayment("billing", "1", 100))
	bed.As("payroll.agent").Propose(tb.TeamPayment("payroll", "1", 100))
	listed := must(bed.As("billing-admin").Intents.ListIntents(t.Context(), &remitv1.ListIntentsRequest{})).GetIntents()
	if len(listed) != 1 || listed[0].GetId() != own.GetId() {
		t.Errorf("it sees %v", listed)
	}
}
