package server_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/remit/remit/internal/bundle"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// The operator is in the group too, and the stranger has every wildcard, so that neither is what stops them.
var governed = tb.File("changes.yaml", `
changes:
  approvals: {group: security, count: 2}
principals:
  ann: {kind: human, groups: [security]}
  bob: {kind: human, groups: [security]}
  root: {kind: human, groups: [security]}
grants:
  administer: {to: root, rights: [administer]}
  approve-changes: {to: "group:security", rights: [approve], actions: [remit.*], resources: ["*"]}
  anything: {to: stranger, rights: [propose, execute, inspect], actions: ["*"], resources: ["*"]}
`)

func apply(t *testing.T, c *tb.Caller, files bundle.Files) *remitv1.ApplyBundleResponse {
	t.Helper()
	return must(c.Authority.ApplyBundle(t.Context(), &remitv1.ApplyBundleRequest{Files: files}))
}

func wantActive(t *testing.T, c *tb.Caller, files bundle.Files) {
	t.Helper()
	if got := must(c.Authority.GetBundle(t.Context(), &remitv1.GetBundleRequest{})).GetDigest(); got != files.Digest() {
		t.Fatalf("bundle %s is active, not %s", got, files.Digest())
	}
}

func agree(bed *tb.Bed, in *remitv1.Intent) *remitv1.Intent {
	bed.As("ann").Approve(in)
	bed.As("bob").Approve(in)
	return bed.As("operator").Await(in.GetId(), succeeded)
}

func TestSuccessorBecomesActiveOnceOthersApprove(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, governed)
	root, ctx, first, next := bed.As("root"), t.Context(), tb.Bundle(t, governed), tb.Bundle(t, governed, denying("acme"))
	bed.As("payer").Execute(tb.Payment("earlier", 700))
	must(bed.As("operator").Authority.Freeze(ctx, &remitv1.FreezeRequest{}))

	in := tb.Is(t, apply(t, root, next).GetIntent(), awaiting)
	wantLines(t, []string{fmt.Sprint(in.GetParams().AsMap())}, first.Digest(), next.Digest(), "newly blocked: 1 intent, EUR 7.00")
	if again := apply(t, root, next).GetIntent(); again.GetId() != in.GetId() {
		t.Errorf("applying again made intent %s beside %s", again.GetId(), in.GetId())
	}
	for _, viewer := range []string{"ann", "operator"} {
		if listed := must(bed.As(viewer).Intents.ListIntents(ctx, &remitv1.ListIntentsRequest{})).GetIntents(); len(listed) != 1 || listed[0].GetId() != in.GetId() {
			t.Errorf("%s sees %v", viewer, listed)
		}
	}
	if read := must(bed.As("ann").Authority.GetBundle(ctx, &remitv1.GetBundleRequest{Digest: next.Digest()[:12]})); bundle.Files(read.GetFiles()).Digest() != next.Digest() {
		t.Error("an approver reads another bundle than the candidate")
	}
	_, err := root.Intents.Approve(ctx, &remitv1.ApproveRequest{IntentId: in.GetId(), Digest: in.GetDigest()})
	tb.Refused(t, err, codes.PermissionDenied, "OWN_INTENT")
	tb.Is(t, bed.As("ann").Approve(in), awaiting)
	wantActive(t, root, first)

	agree(bed, in)
	wantActive(t, bed.Start().As("root"), next)
	if steps := story(root.Receipts(in.GetId())); !slices.Equal(steps[len(steps)-2:], []string{"attempt begun", "effect succeeded"}) {
		t.Errorf("its receipts are %v", steps)
	}
	history := must(root.Authority.ListBundles(ctx, &remitv1.ListBundlesRequest{})).GetActivations()
	if len(history) != 2 || history[0].GetIntentId() != in.GetId() || history[0].GetAppliedBy() != "root" || history[1].GetAppliedBy() != "" {
		t.Errorf("the history is %v", history)
	}
	// Going back, and dropping the rule, are changes like any other.
	tb.Is(t, apply(t, root, first).GetIntent(), awaiting)
	agree(bed, apply(t, root, tb.Bundle(t)).GetIntent())
	if free := apply(t, bed.As("operator"), next); free.GetIntent() != nil {
		t.Errorf("with no rule, applying made %v", free.GetIntent())
	}
}

func TestApprovalOfAChangeIsForOnePredecessor(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, governed)
	var rivals []*remitv1.Intent
	for i := range 4 {
		in := apply(t, bed.As("root"), tb.Bundle(t, governed, budgetOf(i))).GetIntent()
		rivals = append(rivals, bed.As("ann").Approve(in))
	}
	replicas := []*tb.Caller{bed.As("bob"), bed.Start().As("bob")}
	together(len(rivals), func(i int) { replicas[i%2].Approve(rivals[i]) })
	var won []int
	for i, in := range rivals {
		tb.Eventually(t, "the change to end", func() bool { in = bed.As("root").Get(in.GetId()); return in.GetState() >= succeeded })
		if in.GetState() == succeeded {
			won = append(won, i)
		}
	}
	if len(won) != 1 {
		t.Fatalf("changes %v succeeded; want exactly one", won)
	}
	wantActive(t, bed.As("root"), tb.Bundle(t, governed, budgetOf(won[0])))
}

func TestChangeEndsIfItsProposerNoLongerAdministers(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, governed)
	in := apply(t, bed.As("root"), tb.Bundle(t, governed, commented)).GetIntent()
	bed.As("ann").Approve(in)
	must(bed.As("operator").Authority.RevokeGrant(t.Context(), &remitv1.RevokeGrantRequest{Grant: "administer"}))
	tb.Is(t, bed.As("bob").Approve(in), denied, "NO_GRANT")
	wantActive(t, bed.As("operator"), tb.Bundle(t, governed))
}

func TestNobodyProposesABuiltInActionByHand(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, governed)
	in := apply(t, bed.As("root"), tb.Bundle(t, governed, commented)).GetIntent()
	for _, principal := range []string{"root", "stranger"} {
		forged := &remitv1.Proposal{Action: in.GetAction(), Params: in.GetParams(), IdempotencyKey: "forged"}
		_, err := bed.As(principal).Intents.Execute(t.Context(), tb.Executing(forged, 0))
		tb.Refused(t, err, codes.InvalidArgument, "UNKNOWN_ACTION")
	}
	_, err := bed.As("stranger").Intents.Execute(t.Context(), tb.ExecutingID(in.GetId(), 0))
	tb.Refused(t, err, codes.PermissionDenied, "NO_GRANT")
}

func TestTokenSignsInOnlyOnceApproved(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, governed)
	root, ctx := bed.As("root").Authority, t.Context()
	signsIn := func(made *remitv1.CreateTokenResponse) bool {
		_, err := bed.With(made.GetToken()).Intents.ListActions(ctx, &remitv1.ListActionsRequest{})
		return status.Code(err) != codes.Unauthenticated
	}
	own := must(root.CreateToken(ctx, &remitv1.CreateTokenRequest{Principal: "root"}))
	if own.GetIntent() == nil || signsIn(own) {
		t.Fatal("an administrator's own token needs no approval")
	}
	if agree(bed, own.GetIntent()); !signsIn(own) {
		t.Error("an administrator's own token does not sign in once approved")
	}
	forAnn := must(root.CreateToken(ctx, &remitv1.CreateTokenRequest{Principal: "ann"}))
	forPayer := must(root.CreateToken(ctx, &remitv1.CreateTokenRequest{Principal: "payer"}))
	if signsIn(forAnn) || signsIn(forPayer) {
		t.Fatal("a token signs in before it is approved")
	}
	must(bed.As("bob").Intents.Reject(ctx, &remitv1.RejectRequest{IntentId: forAnn.GetIntent().GetId()}))
	if done := agree(bed, forPayer.GetIntent()); !strings.Contains(done.GetResult().String(), forPayer.GetTokenId()) || signsIn(forAnn) {
		t.Fatalf("the result is %v, and the rejected token signs in: %t", done.GetResult(), signsIn(forAnn))
	}
	tb.Is(t, bed.With(forPayer.GetToken()).Execute(tb.Payment("a", 1)), succeeded)

	db := must(pgx.Connect(ctx, bed.DatabaseURL))
	defer db.Close(ctx)
	var stored []byte
	if err := db.QueryRow(ctx, `SELECT string_agg(body || coalesce(detail, ''), '') FROM receipts`).Scan(&stored); err != nil {
		t.Fatal(err)
	}
	if bytes.Contains(stored, []byte(forPayer.GetToken())) || !bytes.Contains(stored, []byte(`"rests_on":"owner"`)) {
		t.Error("the receipts hold the secret, or do not show what the owner did")
	}
	if f := bed.Verify(); len(f.ByOwner) == 0 || f.UncheckedChanges != 0 {
		t.Errorf("verify lists %v as the owner's, and leaves %d changes unchecked", f.ByOwner, f.UncheckedChanges)
	}
}

// The ledger refuses the change's transaction, which its sender cannot tell from a lost reply.
func TestChangeInDoubtIsFencedAndMadeOnce(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, governed)
	next := tb.Bundle(t, governed, commented)
	db := must(pgx.Connect(t.Context(), bed.DatabaseURL))
	defer db.Close(t.Context())
	must(db.Exec(t.Context(), `CREATE SEQUENCE tries; ALTER TABLE activations ADD CHECK (nextval('tries') > 1) NOT VALID`))
	in := agree(bed, apply(t, bed.As("root"), next).GetIntent())
	history := must(bed.As("root").Authority.ListBundles(t.Context(), &remitv1.ListBundlesRequest{})).GetActivations()
	if steps := story(bed.As("root").Receipts(in.GetId())); in.GetAttempts() != 2 || len(history) != 2 || !slices.Contains(steps, "readback empty") {
		t.Errorf("%d attempts made %d activations: %v", in.GetAttempts(), len(history)-1, steps)
	}
	wantActive(t, bed.As("root"), next)
}

func TestBundleThatCouldNeverBeReplacedIsRefused(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	operator := bed.As("operator").Authority
	for name, c := range map[string]struct {
		edits []tb.Edit
		says  string
	}{
		"no administrator":        {[]tb.Edit{tb.Replace("[administer, freeze]", "[freeze]")}, "nobody would hold"},
		"none that signs in":      {[]tb.Edit{tb.Replace("to: operator", "to: auditor")}, "no administrator could sign in"},
		"too few approvers":       {[]tb.Edit{governed, tb.Replace("count: 2}\np", "count: 4}\np")}, "changes.yaml:3: changes.approvals: nobody could satisfy"},
		"counting the proposer":   {[]tb.Edit{governed, tb.Replace("count: 2}\np", "count: 3}\np"), tb.Replace("[administer, freeze]", "[freeze]")}, "nobody could satisfy"},
		"approvers with no grant": {[]tb.Edit{governed, tb.Replace("[remit.*]", "[remit.apply_bundle]")}, "nobody could satisfy"},
		"an expired grant":        {[]tb.Edit{governed, tb.Replace("[remit.*],", "[remit.*], expires: 2001-01-01,")}, "revoked or expired"},
		"a misspelt rule":         {[]tb.Edit{governed, tb.Replace("  approvals:", "  aprovals:")}, `did you mean "approvals"`},
		"a rule of no one":        {[]tb.Edit{governed, tb.Replace("{group: security, count: 2}", "[]")}, "needs approvals"},
		"a reserved name":         {[]tb.Edit{tb.Replace("payment.send:", "remit.apply_bundle:")}, "kept for Remit's own"},
	} {
		if _, err := operator.ApplyBundle(t.Context(), &remitv1.ApplyBundleRequest{Files: tb.Bundle(t, c.edits...)}); err == nil || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: got %v; want %q", name, err, c.says)
		}
	}
	wantActive(t, bed.As("operator"), tb.Bundle(t))
}

func TestPlanDoesNotQuoteParamsToAGovernedAdministrator(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, governed)
	bed.As("payer").Execute(payee(tb.Payment("a", 1), "a private person"))
	prying := tb.Bundle(t, governed, tb.File("pry.rego", "package payments\ndeny contains input.params.to"))
	if p := planOf(t, bed, prying); len(p.GetDifferences()) != 1 || strings.Contains(p.String(), "private") {
		t.Errorf("the plan is %v", p)
	}
	bed.Install(tb.Bundle(t))
	wantLines(t, []string{planOf(t, bed, prying).String()}, "a private person")
}

// A restore may need a new bundle to finish, such as one with an inventory.
func TestAChangeIsApprovedAndMadeDuringARestore(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, governed)
	if _, _, err := bed.Parts().Reconciling.MarkRestored(t.Context(), time.Time{}); err != nil {
		t.Fatal(err)
	}
	next := tb.Bundle(t, governed, commented)
	agree(bed, tb.Is(t, apply(t, bed.As("root"), next).GetIntent(), awaiting))
	wantActive(t, bed.As("root"), next)
	_, err := bed.As("payer").Intents.Execute(t.Context(), tb.Executing(tb.Payment("a", 1), 0))
	tb.Refused(t, err, codes.Unavailable, "RESTORING")
	bed.Paid(0, 0)
	bed.Verify()
}
