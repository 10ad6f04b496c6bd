package server_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	amending "github.com/remit/remit/internal/access"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var mayDelegate = tb.Replace("rights: [propose, execute]", "rights: [propose, execute, delegate]")

func subAgent(parent, name string) *remitv1.DelegateRequest {
	return &remitv1.DelegateRequest{Parent: parent, Subject: &remitv1.DelegateRequest_NewPrincipal{NewPrincipal: name}}
}

func delegate(t *testing.T, c *tb.Caller, req *remitv1.DelegateRequest) *remitv1.DelegateResponse {
	t.Helper()
	return must(c.Authority.Delegate(t.Context(), req))
}

func TestTwentySubAgentsShareTheirParentsBudget(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, mayDelegate, tb.Budgets("[{unit: EUR, amount: 150, per: total}]"))
	defer bed.Verify()
	payer, replicas := bed.As("payer"), []*tb.Replica{bed.Replica, bed.Start()}
	together(20, func(i int) {
		req := subAgent("pay-invoices", "worker-"+strconv.Itoa(i))
		req.Ttl, req.MaxAmount = durationpb.New(time.Hour), map[string]int64{"EUR": 10}
		// The token is used at once on a replica that may not have heard of it.
		worker := replicas[i%2].With(delegate(t, payer, req).GetToken())
		in := must(worker.Intents.Execute(t.Context(), tb.Executing(tb.Payment(strconv.Itoa(i), 10), tb.Patience))).GetIntent()
		if in.GetState() != succeeded && !tb.Has(in, "BUDGET_EXCEEDED") {
			t.Errorf("got %v", in)
		}
	})
	bed.Paid(15, 15)
	wantUse(t, budgets(t, payer, "pay-invoices")[0], 150, 0, 0)
	if page := must(payer.Intents.ListIntents(t.Context(), &remitv1.ListIntentsRequest{Principal: "payer"})); len(page.GetIntents()) != 20 {
		t.Errorf("the parent sees %d intents", len(page.GetIntents()))
	}
}

func TestAWiderDelegationIsRefusedByName(t *testing.T) {
	t.Parallel()
	expires := time.Now().AddDate(60, 0, 0).Format(time.DateOnly)
	bed := tb.New(t, tb.Options{}, tb.Replace("rights: [propose, execute]", "rights: [propose, execute, delegate, approve]\n    purposes: [invoices]\n    expires: "+expires+"\n    depth: 1"))
	defer bed.Verify()
	for field, widen := range map[string]func(*remitv1.DelegateRequest){
		"rights: approve cannot":    func(r *remitv1.DelegateRequest) { r.Rights = []string{"approve"} },
		"rights: the parent lacks":  func(r *remitv1.DelegateRequest) { r.Rights = []string{"inspect"} },
		"actions":                   func(r *remitv1.DelegateRequest) { r.Actions = []string{"*"} },
		"resources":                 func(r *remitv1.DelegateRequest) { r.Resources = []string{"account/ops*"} },
		"purposes":                  func(r *remitv1.DelegateRequest) { r.Purposes = []string{"gifts"} },
		"max_amount: EUR 10,000.01": func(r *remitv1.DelegateRequest) { r.MaxAmount = map[string]int64{"EUR": 1000001} },
		"does not cover USD":        func(r *remitv1.DelegateRequest) { r.MaxAmount = map[string]int64{"USD": 1} },
		"ttl":                       func(r *remitv1.DelegateRequest) { r.Ttl = durationpb.New(99 * 365 * 24 * time.Hour) },
		"depth":                     func(r *remitv1.DelegateRequest) { r.Depth = new(int32(1)) },
	} {
		req := subAgent("pay-invoices", "worker")
		widen(req)
		_, err := bed.As("payer").Authority.Delegate(t.Context(), req)
		if tb.Refused(t, err, codes.PermissionDenied, "WIDER_THAN_PARENT"); !strings.Contains(err.Error(), field) {
			t.Errorf("%s: %v", field, err)
		}
	}
	child := delegate(t, bed.As("payer"), subAgent("pay-invoices", "worker"))
	if rights := strings.Join(child.GetGrant().GetRights(), " "); rights != "propose execute" {
		t.Errorf("it inherited %s", rights)
	}
	_, err := bed.As("payer").Authority.Delegate(t.Context(), subAgent("pay-invoices", "worker"))
	tb.Refused(t, err, codes.AlreadyExists, "PRINCIPAL_EXISTS")
}

func TestAChildShrinksAndDiesWithItsParent(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, mayDelegate)
	defer bed.Verify()
	child := delegate(t, bed.As("payer"), subAgent("pay-invoices", "child"))
	grandchild := bed.With(delegate(t, bed.With(child.GetToken()), subAgent(child.GetGrant().GetName(), "grandchild")).GetToken())
	if in := tb.Is(t, grandchild.Execute(tb.Payment("a", 500)), succeeded); in.GetProposer() != "payer/child/grandchild" {
		t.Errorf("proposer: %s", in.GetProposer())
	}
	// A replacement takes over the keys.
	tb.Is(t, bed.With(child.GetToken()).Execute(tb.Payment("a", 500)), succeeded)

	bed.Install(tb.Bundle(t, mayDelegate, tb.Replace("{EUR: 1000000}", "{EUR: 100}")))
	tb.Is(t, grandchild.Execute(tb.Payment("b", 500)), denied, "AMOUNT_NOT_COVERED")
	tb.Is(t, grandchild.Execute(tb.Payment("c", 100)), succeeded)

	must(bed.As("payer").Authority.RevokeGrant(t.Context(), &remitv1.RevokeGrantRequest{Grant: child.GetGrant().GetName()}))
	tb.Is(t, grandchild.Execute(tb.Payment("d", 1)), denied, "GRANT_REVOKED")
	tb.Is(t, bed.Start().With(child.GetToken()).Execute(tb.Payment("e", 1)), denied, "GRANT_REVOKED")
	bed.Paid(2, 2)
}

func TestNobodyApprovesWhatIsDoneOnTheirBehalf(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, mayDelegate, tb.Replace("    to: payer\n", "    to: approver-a\n"))
	defer bed.Verify()
	boss := bed.As("approver-a")
	delegate(t, boss, &remitv1.DelegateRequest{Parent: "pay-invoices", Subject: &remitv1.DelegateRequest_To{To: "stranger"}})
	for i, proposer := range []*tb.Caller{bed.As("stranger"), bed.With(delegate(t, boss, subAgent("pay-invoices", "assistant")).GetToken())} {
		in := tb.Is(t, proposer.Execute(tb.Payment(strconv.Itoa(i), 60000)), awaiting)
		tb.Refused(t, tryApprove(t, boss, in.GetId(), in.GetDigest()), codes.PermissionDenied, "OWN_INTENT")
	}
}

func TestListGrantsAnswersWhoCanAndWhatCan(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, mayDelegate)
	defer bed.Verify()
	child := delegate(t, bed.As("payer"), subAgent("pay-invoices", "child"))
	holders := func(c *tb.Caller, req *remitv1.ListGrantsRequest) string {
		var list []string
		for req.PageSize = 2; ; {
			page := must(c.Authority.ListGrants(t.Context(), req))
			for _, g := range page.GetGrants() {
				list = append(list, g.GetTo())
			}
			if req.PageToken = page.GetNextPageToken(); req.PageToken == "" {
				return strings.Join(list, " ")
			}
		}
	}
	for want, got := range map[string]string{
		"group:finance auditor payer/child payer": holders(bed.As("operator"), &remitv1.ListGrantsRequest{Action: "payment.send", Resource: "account/ops"}),
		"group:finance auditor":                   holders(bed.As("auditor"), &remitv1.ListGrantsRequest{Action: "payment.send", Resource: "account/other"}),
		"group:finance":                           holders(bed.As("operator"), &remitv1.ListGrantsRequest{Principal: "approver-a"}),
		"payer/child payer":                       holders(bed.As("payer"), &remitv1.ListGrantsRequest{}),
		"payer/child":                             holders(bed.With(child.GetToken()), &remitv1.ListGrantsRequest{}),
		"":                                        holders(bed.As("stranger"), &remitv1.ListGrantsRequest{}),
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestDelegatingNeitherMultipliesAShareNorIntrudes(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, mayDelegate, tb.Budgets("[{count: 1, per: total, each: principal}]"), tb.File("more.yaml", `grants:
  z-own: {to: operator, rights: [propose, execute], actions: [payment.send], resources: [account/ops]}`))
	payer := bed.As("payer")
	for _, to := range []string{"stranger", "operator"} {
		delegate(t, payer, &remitv1.DelegateRequest{Parent: "pay-invoices", Subject: &remitv1.DelegateRequest_To{To: to}})
	}
	tb.Is(t, bed.As("operator").Execute(tb.Payment("own", 1)), succeeded)
	if page := must(payer.Intents.ListIntents(t.Context(), &remitv1.ListIntentsRequest{Principal: "payer"})); len(page.GetIntents()) != 0 {
		t.Errorf("the payer became a party to %v", page.GetIntents())
	}
	tb.Is(t, payer.Execute(tb.Payment("a", 1)), succeeded)
	tb.Is(t, bed.As("stranger").Execute(tb.Payment("b", 1)), denied, "BUDGET_EXCEEDED")
	bed.Paid(2, 2)
}

func tokenOf(t *testing.T, bed *tb.Bed, principal string) *remitv1.RevokeTokenRequest {
	tokens := must(bed.As("operator").Authority.ListTokens(t.Context(), &remitv1.ListTokensRequest{Principal: principal})).GetTokens()
	return &remitv1.RevokeTokenRequest{TokenId: tokens[0].GetId()}
}

func TestRevokingATokenSignsOutTheSubAgentsThatItMade(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, mayDelegate)
	defer bed.Verify()
	child := delegate(t, bed.As("payer"), subAgent("pay-invoices", "child"))
	grandchild := delegate(t, bed.With(child.GetToken()), subAgent(child.GetGrant().GetName(), "grandchild"))
	revoke := tokenOf(t, bed, "payer")

	// A replica that starts now has never heard of the maker's token.
	must(0, bed.Parts().Authority.Amend(t.Context(), nil, func(a *amending.Amendment) error {
		token, _ := a.Graph.Token(revoke.GetTokenId())
		return a.AdmitToken(token.Hash, token.Principal, a.Now.AddDate(0, 0, -30))
	}))
	fresh := bed.Start()
	tb.Is(t, fresh.With(grandchild.GetToken()).Execute(tb.Payment("a", 1)), succeeded)
	must(fresh.As("operator").Authority.RevokeToken(t.Context(), revoke))
	for _, replica := range []*tb.Replica{bed.Replica, fresh} {
		_, err := replica.With(grandchild.GetToken()).Intents.Execute(t.Context(), tb.Executing(tb.Payment("b", 1), 0))
		if status.Code(err) != codes.Unauthenticated {
			t.Errorf("got %v", err)
		}
	}
	if n := len(stored(t, bed)); n != 1 {
		t.Errorf("%d intents are stored", n)
	}
}

func TestANewSubAgentInheritsNoGrantByItsName(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, mayDelegate)
	payer := bed.As("payer")
	first := delegate(t, payer, subAgent("pay-invoices", "worker"))
	must(payer.Authority.RevokeToken(t.Context(), tokenOf(t, bed, "payer/worker")))
	_, err := payer.Authority.Delegate(t.Context(), subAgent("pay-invoices", "worker"))
	tb.Refused(t, err, codes.AlreadyExists, "PRINCIPAL_EXISTS")
	must(payer.Authority.RevokeGrant(t.Context(), &remitv1.RevokeGrantRequest{Grant: first.GetGrant().GetName()}))
	delegate(t, payer, subAgent("pay-invoices", "worker"))
}
