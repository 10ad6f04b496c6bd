package server_test

import (
	"encoding/json"
	"regexp"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	amending "github.com/remit/remit/internal/access"
	idt "github.com/remit/remit/internal/tests/identitytest"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
	"github.com/remit/remit/server"
)

// annPays lets Ann pay and delegate by a grant of her own, which no lapse of her groups ends.
var annPays = tb.File("ann.yaml", `
principals: {ann: {kind: human, aliases: [ann@example.com, "`+annID+`"]}}
grants: {ann-pays: {to: ann, rights: [propose, execute, delegate], actions: ["*"], resources: ["*"]}}`)

// annsToken was issued so long ago, and is good for another hour.
func annsToken(p *idt.Provider, age time.Duration, groups ...string) string {
	return p.Token("ann@example.com", idt.Claims{"groups": groups, "iat": time.Now().Add(-age).Unix()})
}

// beforeLapse calls try with Ann, of whose issuer's hour ever more is left, until it was in time.
func beforeLapse(t *testing.T, bed *tb.Bed, p *idt.Provider, groups []string, try func(ann *tb.Caller, key string) bool) {
	t.Helper()
	for left := 3 * time.Second; left < tb.Patience; left *= 2 {
		if try(bed.With(annsToken(p, time.Hour-left, groups...)), left.String()) {
			return
		}
	}
	t.Fatal("no try was in time")
}

func TestNoRuleByGroupIsEscapedByALapse(t *testing.T) {
	t.Parallel()
	p := idt.NewProvider(t)
	bed := tb.New(t, tb.Options{}, trusting(p, "groups_valid: 1h"), annPays, tb.Replace("package payments\n", `package payments

deny contains "interns may not pay" if "interns" in input.proposer.groups

approvals contains {"group": "finance", "count": 1} if "contractors" in input.proposer.groups
`))
	defer bed.Verify()
	var waiting *remitv1.Intent
	var ann *tb.Caller
	beforeLapse(t, bed, p, []string{"contractors"}, func(caller *tb.Caller, key string) bool {
		ann = caller
		waiting = ann.Propose(tb.Payment(key, 100))
		return waiting.GetState() == awaiting
	})
	tb.Eventually(t, "the groups to lapse", func() bool { return len(must(whoIs(t, ann)).GetGroups()) == 0 })
	tb.Is(t, ann.ExecuteID(waiting.GetId(), tb.Patience), denied, "GROUPS_LAPSED")

	intern := bed.With(annsToken(p, 2*time.Hour, "interns"))
	tb.Is(t, intern.Execute(tb.Payment("stale", 100)), denied, "GROUPS_LAPSED")
	bed.Paid(0, 0)

	fresh := tb.Is(t, bed.With(annsToken(p, 0, "contractors")).Execute(tb.Payment("fresh", 100)), awaiting)
	bed.As("approver-a").Approve(fresh)
	ann.Await(fresh.GetId(), succeeded)
	// Without groups there is nothing to lapse.
	tb.Is(t, bed.With(annsToken(p, 2*time.Hour)).Execute(tb.Payment("no groups", 100)), succeeded)
}

func sameTime(t *testing.T, what string, got *timestamppb.Timestamp, want time.Time) {
	t.Helper()
	if got == nil || got.AsTime().Sub(want).Abs() > 2*time.Minute {
		t.Errorf("%s ends at %v, not at %v", what, got, want)
	}
}

func toStranger(parent string) *remitv1.DelegateRequest {
	return &remitv1.DelegateRequest{Parent: parent, Subject: &remitv1.DelegateRequest_To{To: "stranger"}}
}

func TestWhatIsDelegatedOnAProvidersWordEndsWithIt(t *testing.T) {
	t.Parallel()
	p := idt.NewProvider(t)
	ca := idt.NewCA(t)
	bed := tb.New(t, tb.Options{}, trusting(p, ""), annPays, mayDelegate)
	defer bed.Verify()
	certified := &signIns{t: t, ca: ca, secure: bed.Start(func(c *server.Config) { c.TLS = ca.Server() })}
	for name, maker := range map[string]struct {
		conn grpc.ClientConnInterface
		left time.Duration
	}{
		"groups":      {bed.With(annsToken(p, 10*time.Hour, "sales")), 38 * time.Hour},
		"none":        {bed.With(annsToken(p, 20*time.Hour)), 28 * time.Hour},
		"certificate": {certified.dial(ca.Issue(3*time.Hour, annID)), 3 * time.Hour},
	} {
		end := time.Now().Add(maker.left)
		ann := remitv1.NewAuthorityServiceClient(maker.conn)
		lasting := toStranger("ann-pays")
		lasting.Ttl = durationpb.New(1000 * time.Hour)
		sameTime(t, name+": a grant to another", must(ann.Delegate(t.Context(), lasting)).GetGrant().GetExpires(), end)

		made := must(ann.Delegate(t.Context(), subAgent("ann-pays", name)))
		helper := bed.With(made.GetToken())
		sameTime(t, name+": the token", must(whoIs(t, helper)).GetExpires(), end)
		tb.Is(t, helper.Execute(tb.Payment(name, 1)), succeeded)

		// A lasting grant from someone else must not buy a lasting token.
		foreign := delegate(t, bed.As("payer"), &remitv1.DelegateRequest{Parent: "pay-invoices", Subject: &remitv1.DelegateRequest_To{To: "ann/" + name}})
		for child, parent := range map[string]*remitv1.DelegateResponse{"own": made, "foreign": foreign} {
			below := delegate(t, helper, subAgent(parent.GetGrant().GetName(), child))
			sameTime(t, name+": the grant below", below.GetGrant().GetExpires(), end)
			sameTime(t, name+": the token below", must(whoIs(t, bed.With(below.GetToken()))).GetExpires(), end)
		}
	}
	_, err := bed.With(annsToken(p, 49*time.Hour)).Authority.Delegate(t.Context(), subAgent("ann-pays", "late"))
	tb.Refused(t, err, codes.PermissionDenied, "SIGN_IN_TOO_OLD")

	byToken := delegate(t, bed.As("ann"), subAgent("ann-pays", "lasting"))
	if expires := must(whoIs(t, bed.With(byToken.GetToken()))).GetExpires(); expires != nil {
		t.Errorf("a sub-agent that was made with a Remit token ends at %v", expires)
	}
	bed.Install(tb.Bundle(t, trusting(p, "delegations_valid: 30d"), annPays))
	longer := delegate(t, bed.With(annsToken(p, 0)), subAgent("ann-pays", "longer"))
	sameTime(t, "under delegations_valid, a token", must(whoIs(t, bed.With(longer.GetToken()))).GetExpires(), time.Now().Add(30*24*time.Hour))
}

func TestWhatRelease1DelegatedOnAProvidersWordEndsToo(t *testing.T) {
	t.Parallel()
	p := idt.NewProvider(t)
	bed := tb.New(t, tb.Options{}, trusting(p, "groups_valid: 1h, delegations_valid: 30d"), annPays)
	ann := bed.With(annsToken(p, 0))
	recent := delegate(t, ann, subAgent("ann-pays", "recent"))
	delegate(t, ann, toStranger("ann-pays"))
	old := delegate(t, bed.With(annsToken(p, 2*time.Hour, "sales")), subAgent("ann-pays", "old"))
	belowOld := delegate(t, bed.With(old.GetToken()), subAgent(old.GetGrant().GetName(), "below"))
	byToken := delegate(t, bed.As("ann"), subAgent("ann-pays", "lasting"))

	// Release 1 wrote the same receipts, with no end.
	upgraded := tb.New(t, tb.Options{}, trusting(p, "groups_valid: 1h, delegations_valid: 30d"), annPays)
	for _, stored := range bed.As("auditor").Receipts("") {
		r := must(receipts.Parse([]byte(stored.GetBody())))
		if r.Outcome == "grant_delegated" || r.Outcome == "token_created" {
			endless := regexp.MustCompile(`,"(expires|vouched_until)":"[^"]*"`).ReplaceAll(r.Terms, nil)
			must(0, upgraded.Parts().Authority.Amend(t.Context(), nil, func(a *amending.Amendment) error {
				return amending.RecordTerms(a, r.Outcome, r.Subject, "", json.RawMessage(endless))
			}))
		}
	}
	for _, ended := range []*remitv1.DelegateResponse{old, belowOld} {
		_, err := whoIs(t, upgraded.With(ended.GetToken()))
		tb.Refused(t, err, codes.Unauthenticated, "INVALID_TOKEN")
	}
	end := time.Now().Add(48 * time.Hour)
	sameTime(t, "a recent token", must(whoIs(t, upgraded.With(recent.GetToken()))).GetExpires(), end)
	held := must(upgraded.As("operator").Authority.ListGrants(t.Context(), &remitv1.ListGrantsRequest{Principal: "stranger"})).GetGrants()
	sameTime(t, "a grant to another", held[0].GetExpires(), end)
	tb.Is(t, upgraded.With(recent.GetToken()).Execute(tb.Payment("a", 1)), succeeded)
	if expires := must(whoIs(t, upgraded.With(byToken.GetToken()))).GetExpires(); expires != nil {
		t.Errorf("a sub-agent that was made with a Remit token ends at %v", expires)
	}
}

func TestASubAgentSignsInOnlyWhileItsRootsSignInCounts(t *testing.T) {
	t.Parallel()
	p := idt.NewProvider(t)
	bed := tb.New(t, tb.Options{}, trusting(p, ""), annPays)
	byIssuer := delegate(t, bed.With(annsToken(p, 0)), subAgent("ann-pays", "a"))
	below := delegate(t, bed.With(byIssuer.GetToken()), subAgent(byIssuer.GetGrant().GetName(), "b"))
	byToken := delegate(t, bed.As("ann"), subAgent("ann-pays", "c"))
	refused := func(made *remitv1.DelegateResponse) {
		t.Helper()
		_, err := whoIs(t, bed.With(made.GetToken()))
		tb.Refused(t, err, codes.Unauthenticated, "UNKNOWN_PRINCIPAL")
	}

	bed.Install(tb.Bundle(t, trusting(p, "domains: example.org"), annPays))
	refused(byIssuer)
	refused(below)
	must(whoIs(t, bed.With(byToken.GetToken())))

	// While any issuer is trusted, any name may be a principal's.
	bed.Install(tb.Bundle(t, trusting(p, "")))
	refused(byToken)
}

func TestWorkflowsOnBranchesThatDifferInCaseAreTwoPrincipals(t *testing.T) {
	t.Parallel()
	const branch = "repo:Acme@123/pay@456:ref:refs/heads/"
	p := idt.NewProvider(t)
	bed := tb.New(t, tb.Options{}, tb.File("issuers.yaml", "issuers: {ci: {url: "+p.Issuer()+", audience: remit, kind: agent}}"),
		tb.Replace("payer: {kind: agent}", `payer: {kind: agent, aliases: ["`+branch+`main"]}`))
	on := func(name string) *tb.Caller { return bed.With(p.Token("", idt.Claims{"sub": branch + name})) }
	tb.Is(t, on("MAIN").Execute(tb.Payment("a", 1)), denied, "NO_GRANT")
	tb.Is(t, on("main").Execute(tb.Payment("a", 1)), succeeded)
	if who := must(whoIs(t, on("Größe"))).GetPrincipal(); who != "repo:Acme@123%2fpay@456:ref:refs%2fheads%2fGr%c3%b6%c3%9fe" {
		t.Errorf("a branch outside ASCII signs in as %s", who)
	}
}

func TestRequiringAClaimVoidsWhatWasDoneWithoutIt(t *testing.T) {
	t.Parallel()
	p := idt.NewProvider(t)
	bed := tb.New(t, tb.Options{}, trusting(p, ""))
	defer bed.Verify()
	outsider := bed.With(p.Token("ann@example.com", inFinance))
	in := outsider.Approve(bed.As("payer").Execute(tb.Payment("a", 60000)))

	bed.Install(tb.Bundle(t, trusting(p, "require: {hd: example.com}")))
	_, err := whoIs(t, outsider)
	tb.Refused(t, err, codes.Unauthenticated, "INVALID_TOKEN")
	tb.Is(t, bed.As("approver-b").Approve(in), awaiting)
	bed.With(p.Token("ann@example.com", idt.Claims{"groups": "finance", "hd": "example.com"})).Approve(in)
	bed.As("payer").Await(in.GetId(), succeeded)
}
