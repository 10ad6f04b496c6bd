package server_test

import (
	"strconv"
	"testing"

	"google.golang.org/grpc/codes"

	idt "github.com/remit/remit/internal/tests/identitytest"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// onlyKeys leaves nothing but the idempotency key between a repeat and a second payment.
var onlyKeys = tb.Replace("    once_per: params.invoice\n", "")

// payerCalled gives the payer another id, and these aliases.
func payerCalled(id, aliases string, more ...tb.Edit) []tb.Edit {
	return append([]tb.Edit{
		onlyKeys, mayDelegate, tb.Replace("to: payer", "to: "+id), tb.Replace("payer: {kind: agent}", id+": {kind: agent, aliases: ["+aliases+"]}"),
	}, more...)
}

func TestAKeyPaysOnceAcrossRenamesWhicheverCredentialRepeatsIt(t *testing.T) {
	t.Parallel()
	// An alias that is an address is kept in lower case, and an id is not.
	const first = "Payer@Example.com"
	bed := tb.New(t, tb.Options{}, payerCalled(first, "")...)
	defer bed.Verify()
	callers := []*tb.Caller{bed.As(first), bed.With(delegate(t, bed.As(first), subAgent("pay-invoices", "helper")).GetToken())}
	intents := map[string]string{}
	payAll := func(round string) {
		for i, caller := range callers {
			key := round + strconv.Itoa(i)
			intents[key] = tb.Is(t, caller.Execute(tb.Payment(key, 1)), succeeded).GetId()
		}
		for key, id := range intents {
			for i, caller := range callers {
				if again := caller.Execute(tb.Payment(key, 1)); again.GetId() != id {
					t.Fatalf("caller %d made a second intent for the key %s", i, key)
				}
			}
		}
		bed.Paid(len(intents), len(intents))
	}
	payAll("a")
	bed.Install(tb.Bundle(t, payerCalled("treasury", first)...))
	callers = append(callers, bed.As("treasury"))
	payAll("b")
	bed.Install(tb.Bundle(t, payerCalled("bursar", "treasury, "+first)...))
	callers = append(callers, bed.As("bursar"))
	payAll("c")
	// An alias is tidied away, and then everything is rolled back.
	bed.Install(tb.Bundle(t, payerCalled("bursar", first)...))
	callers = []*tb.Caller{callers[0], callers[1], bed.As("bursar")}
	payAll("d")
	bed.Install(tb.Bundle(t, payerCalled(first, "")...))
	callers = []*tb.Caller{callers[0], callers[1], bed.Start().As(first)}
	payAll("e")

	_, err := bed.As(first).Intents.Execute(t.Context(), tb.Executing(tb.Payment("a0", 2), 0))
	tb.Refused(t, err, codes.AlreadyExists, "IDEMPOTENCY_KEY_REUSED")
}

func TestAKeyPaysOnceWhenAUserOfAnIssuerIsDeclared(t *testing.T) {
	t.Parallel()
	p := idt.NewProvider(t)
	edits := []tb.Edit{onlyKeys, trusting(p, ""), tb.Replace("to: payer", `to: "group:payers"`)}
	bed := tb.New(t, tb.Options{}, edits...)
	ann := bed.With(annsToken(p, 0, "payers"))
	before := tb.Is(t, ann.Execute(tb.Payment("a", 1)), succeeded)
	bed.Install(tb.Bundle(t, append(edits, annPays)...))
	for _, caller := range []*tb.Caller{ann, bed.As("ann")} {
		if caller.Execute(tb.Payment("a", 1)).GetId() != before.GetId() {
			t.Error("the key made another intent")
		}
	}
	declared := tb.Is(t, ann.Execute(tb.Payment("b", 1)), succeeded)
	bed.Install(tb.Bundle(t, edits...))
	if ann.Execute(tb.Payment("b", 1)).GetId() != declared.GetId() {
		t.Error("after a rollback, the key made another intent")
	}
	bed.Paid(2, 2)
}

func TestKeysThatRaceWithARenamePayOnce(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, payerCalled("payer", "")...)
	defer bed.Verify()
	// The second replica learns of the rename only when the ledger refuses its commit, or when it next polls.
	behind := bed.Start().As("payer")
	must(whoIs(t, behind))
	bed.Install(tb.Bundle(t, payerCalled("treasury", "payer")...))
	callers := []*tb.Caller{behind, bed.As("payer"), bed.As("treasury")}
	const keys = 10
	together(keys*len(callers), func(i int) {
		in := must(callers[i/keys].Intents.Execute(t.Context(), tb.Executing(tb.Payment(strconv.Itoa(i%keys), 1), tb.Patience))).GetIntent()
		if in.GetState() != succeeded || in.GetProposer() != "treasury" {
			t.Errorf("got %v", in)
		}
	})
	bed.Paid(keys, keys)
}

func TestFiltersFollowARename(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, payerCalled("payer", "")...)
	defer bed.Verify()
	oldToken := bed.As("payer")
	helper := delegate(t, oldToken, subAgent("pay-invoices", "helper"))
	delegate(t, oldToken, toStranger("pay-invoices"))
	waiting := bed.As("approver-a").Approve(oldToken.Execute(tb.Payment("before", 60000)))

	bed.Install(tb.Bundle(t, payerCalled("treasury", "payer",
		tb.Replace("approver-a: {", "ann: {aliases: [approver-a], "), tb.Replace("stranger: {", "friend: {aliases: [stranger], "))...))
	if in := tb.Is(t, oldToken.Execute(tb.Payment("after", 1)), succeeded); in.GetProposer() != "treasury" {
		t.Errorf("an old token's intent is stored under %s", in.GetProposer())
	}
	if who := must(whoIs(t, bed.With(helper.GetToken()))).GetPrincipal(); who != "treasury/helper" {
		t.Errorf("the sub-agent is %s", who)
	}
	tb.Is(t, bed.As("friend").Execute(tb.Payment("delegated before", 1)), succeeded)
	tb.Is(t, bed.As("ann").Approve(waiting), awaiting)

	auditor, treasury := bed.As("auditor"), bed.As("treasury")
	want := func(what string, got, n int) {
		t.Helper()
		if got != n {
			t.Errorf("%s: %d, not %d", what, got, n)
		}
	}
	intents := func(c *tb.Caller, req *remitv1.ListIntentsRequest) int {
		return len(must(c.Intents.ListIntents(t.Context(), req)).GetIntents())
	}
	receipts := func(req *remitv1.ListReceiptsRequest) int {
		return len(must(auditor.Audit.ListReceipts(t.Context(), req)).GetReceipts())
	}
	want("its own intents", intents(treasury, &remitv1.ListIntentsRequest{}), 3)
	for _, name := range []string{"payer", "treasury"} {
		want("intents of "+name, intents(auditor, &remitv1.ListIntentsRequest{Principal: name}), 3)
		want("proposals of "+name, receipts(&remitv1.ListReceiptsRequest{Principal: name, Kinds: []string{"intent"}}), 2)
		want("tokens of "+name, len(must(treasury.Authority.ListTokens(t.Context(), &remitv1.ListTokensRequest{Principal: name})).GetTokens()), 2)
		want("grants of "+name+"/helper", len(must(treasury.Authority.ListGrants(t.Context(), &remitv1.ListGrantsRequest{Principal: name + "/helper"})).GetGrants()), 1)
	}
	for _, name := range []string{"approver-a", "ann"} {
		want("intents approved by "+name, intents(auditor, &remitv1.ListIntentsRequest{Approver: name}), 1)
		want("approvals of "+name, receipts(&remitv1.ListReceiptsRequest{Approver: name}), 2)
	}
	_, err := treasury.Authority.Delegate(t.Context(), subAgent("pay-invoices", "helper"))
	tb.Refused(t, err, codes.AlreadyExists, "PRINCIPAL_EXISTS")
	must(treasury.Authority.RevokeToken(t.Context(), &remitv1.RevokeTokenRequest{TokenId: helper.GetTokenId()}))
}

func TestARenameBringsNoNewBudget(t *testing.T) {
	t.Parallel()
	budget := tb.Budgets("[{unit: EUR, amount: 100, per: total, each: principal}]")
	bed := tb.New(t, tb.Options{}, payerCalled("payer", "", budget)...)
	defer bed.Verify()
	tb.Is(t, bed.As("payer").Execute(tb.Payment("a", 60)), succeeded)
	bed.Install(tb.Bundle(t, payerCalled("treasury", "payer", budget)...))
	treasury := bed.As("treasury")
	tb.Is(t, treasury.Execute(tb.Payment("b", 60)), denied, "BUDGET_EXCEEDED")
	tb.Is(t, treasury.Execute(tb.Payment("c", 30)), succeeded)
	uses := budgets(t, treasury, "pay-invoices")
	if len(uses) != 1 || uses[0].GetSubject() != "treasury" {
		t.Fatal(uses)
	}
	wantUse(t, uses[0], 90, 0, 10)
}
