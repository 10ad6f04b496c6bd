package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var morePeople = tb.File("people.yaml", `
principals:
  approver-c: {kind: human, groups: [finance]}
  chief: {kind: human, groups: [board]}
  counsel: {kind: human, groups: [legal, board]}
  lawyer: {kind: human, groups: [legal]}
  onlooker: {kind: human, groups: [board]}
grants:
  chief: {to: chief, rights: [approve], actions: [payment.*], resources: ["*"]}
  legal: {to: "group:legal", rights: [approve], actions: [payment.*], resources: ["*"]}
  look: {to: onlooker, rights: [inspect], actions: [payment.*], resources: ["*"]}`)

func asksFor(members ...string) tb.Edit {
	return tb.Replace(`approvals contains {"group": "finance", "count": 2}`, "approvals := ["+strings.Join(members, ", ")+"]")
}

func inboxOf(t *testing.T, bed *tb.Bed, who string) []string {
	return idsOf(must(reviewer(bed, who).ListInbox(t.Context(), &remitv1.ListInboxRequest{})).GetIntents()...)
}

func TestAFallbackFillsSeatsOnlyAfterItsTimeAndWithTheRightToApprove(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, morePeople,
		asksFor(`{"group": "finance", "count": 2, "fallback": {"group": "board", "after": {"slow": "23h", "quick": "1ms"}[input.params.invoice]}}`))
	slow, quick := bed.As("payer").Execute(tb.Payment("slow", 60000)), bed.As("payer").Execute(tb.Payment("quick", 60000))
	if fallback := slow.GetRequirements()[0].GetFallback(); fallback.GetGroup() != "board" || fallback.GetAfter().AsDuration() != 23*time.Hour {
		t.Errorf("the fallback is %v", fallback)
	}
	tb.Eventually(t, "the fallback to open", func() bool { return slices.Equal(inboxOf(t, bed, "chief"), idsOf(quick)) })
	err := tryApprove(t, bed.As("chief"), slow.GetId(), slow.GetDigest())
	if tb.Refused(t, err, codes.PermissionDenied, "NO_SEAT"); !strings.Contains(err.Error(), "only from") {
		t.Error(err)
	}
	if tryApprove(t, bed.As("onlooker"), quick.GetId(), quick.GetDigest()) == nil {
		t.Error("a member of the fallback approved without the right to")
	}
	tb.Is(t, bed.As("chief").Approve(quick), awaiting)
	bed.As("approver-a").Approve(quick)
	bed.As("payer").Await(quick.GetId(), succeeded)
	bed.Paid(1, 1)
	bed.Verify()
}

func TestAFallbackThatOpensSeatsSomeoneWhoHasApproved(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, morePeople,
		asksFor(`{"group": "finance", "count": 1, "fallback": {"group": "board", "after": "1500ms"}}`, `{"group": "legal", "count": 1}`))
	in := bed.As("payer").Execute(tb.Payment("a", 60000))
	bed.As("counsel").Approve(in)
	bed.As("lawyer").Approve(in)
	if paid := bed.As("payer").Await(in.GetId(), succeeded); paid.GetUpdatedAt().AsTime().Sub(in.GetProposedAt().AsTime()) < 1500*time.Millisecond {
		t.Error("it was paid before the fallback opened")
	}
	bed.Paid(1, 1)
	bed.Verify()
}

func TestPlanShowsANewFallbackAsLessApproval(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, morePeople)
	bed.As("payer").Execute(tb.Payment("a", 60000))
	found := planOf(t, bed, tb.Bundle(t, morePeople, asksFor(`{"group": "finance", "count": 2, "fallback": {"group": "board", "after": "1h"}}`))).GetDifferences()
	if len(found) == 0 || found[0].GetEffect() != "less_approval" || found[0].GetCandidate().GetRequirements()[0].GetFallback().GetGroup() != "board" {
		t.Errorf("differences: %v", found)
	}
}

func TestReasonsAndFieldsAreShownAndErased(t *testing.T) {
	t.Parallel()
	const name = "Erika-Mustermann"
	bed := tb.New(t, tb.Options{},
		asksFor(`{"group": "finance", "count": 1, "reason": $"new payee {input.params.to}"}`),
		tb.Budgets("[{unit: EUR, amount: 100, per: total, over: {group: finance, count: 1}}]"),
		tb.Replace("    summary:", "    fields: {payee: params.to, cents: params.cents, memo: 'params.invoice', none: '{\"x\": \"y\"}[params.to]'}\n    summary:"))
	in := bed.As("payer").Execute(withParam(tb.Payment("a", 60000), "to", name))
	if got := in.GetRequirements()[0].GetReason(); got != "it goes over the budget of pay-invoices, which is EUR 1.00 in total; new payee "+name {
		t.Errorf("the reason is %q", got)
	}
	if got := fmt.Sprint(in.GetFields()); got != "map[cents:60000 memo:a payee:"+name+"]" {
		t.Errorf("the fields are %s", got)
	}
	bed.As("approver-a").Approve(in)
	bed.As("payer").Await(in.GetId(), succeeded)
	must(bed.As("operator").Audit.Erase(t.Context(), &remitv1.EraseRequest{IntentId: in.GetId()}))
	if holds(t, bed, name) {
		t.Error("the name is still in the database")
	}
	bed.Verify()
}

func TestAnApprovalIsShownAsVoidOnceItsTokenIsRevoked(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, morePeople)
	operator := bed.As("operator").Authority
	issued := must(operator.CreateToken(t.Context(), &remitv1.CreateTokenRequest{Principal: "approver-a"}))
	in := bed.With(issued.GetToken()).Approve(bed.As("payer").Execute(tb.Payment("a", 60000)))
	if in.GetRequirements()[0].GetFilled() != 1 || in.GetApprovals()[0].GetVoid() != nil {
		t.Errorf("before: %v", in)
	}
	must(operator.RevokeToken(t.Context(), &remitv1.RevokeTokenRequest{TokenId: issued.GetTokenId()}))
	if why := bed.As("payer").Get(in.GetId()).GetReasons()[0].GetMessage(); !strings.Contains(why, "2 more from finance") {
		t.Error(why)
	}
	in = bed.As("approver-b").Approve(in)
	if in.GetRequirements()[0].GetFilled() != 1 || in.GetApprovals()[0].GetVoid().GetCode() != "TOKEN_REVOKED" || in.GetApprovals()[1].GetVoid() != nil {
		t.Errorf("after: %v", in)
	}
	if !slices.Equal(inboxOf(t, bed, "approver-a"), idsOf(in)) {
		t.Error("it is not back in the inbox")
	}
	bed.As("approver-c").Approve(in)
	if given := bed.As("payer").Await(in.GetId(), succeeded).GetApprovals(); given[0].GetVoid().GetCode() != "NOT_COUNTED" || given[1].GetVoid() != nil || given[2].GetVoid() != nil {
		t.Errorf("once paid: %v", given)
	}
}

func freezeApproverA(t *testing.T, bed *tb.Bed) (thaw func()) {
	operator := bed.As("operator").Authority
	must(operator.Freeze(t.Context(), &remitv1.FreezeRequest{Principal: "approver-a"}))
	return func() { must(operator.Thaw(t.Context(), &remitv1.ThawRequest{Principal: "approver-a"})) }
}

func TestAFrozenApproversApprovalsAreHeldUntilAThawOrAnotherApprover(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, morePeople)
	payer, a, b := bed.As("payer"), bed.As("approver-a"), bed.As("approver-b")
	thawed, replaced := a.Approve(payer.Execute(tb.Payment("a", 60000))), a.Approve(payer.Execute(tb.Payment("b", 60000)))
	unasked := tb.Is(t, b.Approve(a.Approve(payer.Propose(tb.Payment("c", 60000)))), approved)
	fresh := payer.Execute(tb.Payment("d", 60000))
	thaw := freezeApproverA(t, bed)

	tb.Refused(t, tryApprove(t, a, fresh.GetId(), fresh.GetDigest()), codes.PermissionDenied, "FROZEN")
	if held := tb.Is(t, b.Approve(thawed), awaiting, "FROZEN"); held.GetApprovals()[0].GetVoid().GetCode() != "FROZEN" {
		t.Errorf("approvals: %v", held.GetApprovals())
	}
	tb.Is(t, b.Approve(replaced), awaiting, "FROZEN")
	if held := tb.Is(t, payer.ExecuteID(unasked.GetId(), 0), approved, "FROZEN"); !held.GetDeadline().AsTime().Equal(unasked.GetDeadline().AsTime()) {
		t.Error("the freeze has moved the deadline")
	}
	bed.Paid(0, 0)

	bed.As("approver-c").Approve(replaced)
	payer.Await(replaced.GetId(), succeeded)
	bed.Paid(1, 1)
	thaw()
	payer.Await(thawed.GetId(), succeeded)
	payer.Await(unasked.GetId(), succeeded)
	bed.Paid(3, 3)
	bed.Verify()
}

func TestFreezingAnApproverHoldsARetryAndDoesNotFailIt(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Recovery("dedupe: 1h"))
	in := bed.As("approver-a").Approve(bed.As("payer").Execute(tb.Payment("a", 60000)))
	release, open := latch(t)
	bed.Bank.Fail(bank.Status(500))
	bed.Bank.FailReadback(bank.Hold(release))
	bed.As("approver-b").Approve(in)
	bed.As("payer").Await(in.GetId(), unknown)
	thaw := freezeApproverA(t, bed)
	open()
	tb.Eventually(t, "the retry to be held", func() bool { return tb.Has(bed.As("payer").Get(in.GetId()), "FROZEN") })
	bed.Paid(0, 1)
	thaw()
	bed.As("payer").Await(in.GetId(), succeeded)
	bed.Paid(1, 2)
	bed.Verify()
}

func TestReviseTellsTheAgentAndASecondRejectionIsTold(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	in := bed.As("payer").Execute(tb.Payment("a", 60000))
	reject := func(who, note string) (*remitv1.RejectResponse, error) {
		return bed.As(who).Intents.Reject(t.Context(), &remitv1.RejectRequest{IntentId: in.GetId(), Note: note, Revise: true})
	}
	_, err := reject("approver-a", " ")
	tb.Refused(t, err, codes.InvalidArgument, "INVALID_REQUEST")
	for _, c := range []struct {
		who, note string
		lost      bool
	}{{"approver-a", "pay 400", false}, {"approver-a", "pay 400", false}, {"approver-a", "pay 300", true}, {"approver-b", "pay 400", true}} {
		answer := must(reject(c.who, c.note))
		if tb.Is(t, answer.GetIntent(), rejected, "REVISION_REQUESTED"); answer.GetNotRecorded() != c.lost {
			t.Errorf("%v: %v", c, answer)
		}
	}
	tb.Is(t, bed.As("payer").Execute(withKey(tb.Payment("a", 40000), "a-revised")), succeeded)
	bed.Paid(1, 1)
	bed.Verify()
}

func TestTheInboxIsSortedFilteredAndCounted(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, morePeople, asksFor(`{"group": "finance", "count": 1}`, `{"group": "legal", "count": 1}`),
		tb.File("more.yaml", `grants: {more: {to: stranger, rights: [propose], actions: ["*"], resources: ["*"]}}`))
	old, large := bed.As("payer").Propose(tb.Payment("a", 70000)), bed.As("stranger").Propose(tb.Payment("b", 90000))
	bed.As("approver-b").Approve(bed.As("payer").Propose(tb.Payment("finance has its seat", 60000)))
	bed.Install(tb.Bundle(t, morePeople, tb.Replace("approve: 24h", "approve: 1h")))
	urgent := bed.As("payer").Propose(tb.Payment("c", 60000))
	for _, c := range []struct {
		request *remitv1.ListInboxRequest
		want    []string
	}{
		{&remitv1.ListInboxRequest{}, idsOf(urgent, large, old)},
		{&remitv1.ListInboxRequest{Order: remitv1.InboxOrder_INBOX_ORDER_OLDEST}, idsOf(old, large, urgent)},
		{&remitv1.ListInboxRequest{Order: remitv1.InboxOrder_INBOX_ORDER_EXPIRING}, idsOf(urgent, old, large)},
		{&remitv1.ListInboxRequest{Order: remitv1.InboxOrder_INBOX_ORDER_LARGEST}, idsOf(large, old, urgent)},
		{&remitv1.ListInboxRequest{Proposer: "payer", Action: "payment.*"}, idsOf(urgent, old)},
		{&remitv1.ListInboxRequest{Action: "refund.*"}, nil},
	} {
		var got []string
		for c.request.PageSize = 2; ; {
			page := must(reviewer(bed, "approver-a").ListInbox(t.Context(), c.request))
			got = append(got, idsOf(page.GetIntents()...)...)
			if int(page.GetMatching()) != len(c.want) || page.GetTotal() != 3 || page.GetByProposer()["stranger"] != 1 {
				t.Errorf("%v counts %d of %d, and %v", c.request, page.GetMatching(), page.GetTotal(), page.GetByProposer())
			}
			if c.request.PageToken = page.GetNextPageToken(); c.request.GetPageToken() == "" {
				break
			}
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%v gives %v, want %v", c.request, got, c.want)
		}
	}
	if n := must(reviewer(bed, "approver-a").CountQueues(t.Context(), &remitv1.CountQueuesRequest{})).GetInbox(); n.GetCount() != 3 || n.GetMore() {
		t.Errorf("the count is %v", n)
	}
}

// Each case changes something while an intent waits. What the outlook then says must be what the approvals bring about.
func TestTheOutlookIsWhatTheLastApprovalBringsAbout(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		change func(*testing.T, *tb.Bed)
		state  remitv1.State
		reason string
	}{
		"nothing": {func(*testing.T, *tb.Bed) {}, executing, ""},
		"budget":  {func(_ *testing.T, bed *tb.Bed) { bed.As("payer").Execute(tb.Payment("b", 50000)) }, denied, "BUDGET_EXCEEDED"},
		"key":     {func(_ *testing.T, bed *tb.Bed) { bed.As("payer").Execute(withKey(tb.Payment("a", 5), "other")) }, duplicate, "BUSINESS_KEY_HELD"},
		"freeze": {func(t *testing.T, bed *tb.Bed) {
			must(bed.As("operator").Authority.Freeze(t.Context(), &remitv1.FreezeRequest{Target: "bank"}))
		}, approved, "FROZEN"},
		"grant": {func(t *testing.T, bed *tb.Bed) {
			must(bed.As("operator").Authority.RevokeGrant(t.Context(), &remitv1.RevokeGrantRequest{Grant: "pay-invoices"}))
		}, denied, "GRANT_REVOKED"},
		"policy": {func(t *testing.T, bed *tb.Bed) { bed.Install(tb.Bundle(t, tb.Replace(`== "blocked"`, `== "acme"`))) }, denied, "POLICY_DENIED"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed := tb.New(t, tb.Options{}, tb.Budgets("[{unit: EUR, amount: 100000, per: total}]"))
			in := bed.As("approver-a").Approve(bed.As("payer").Execute(tb.Payment("a", 60000)))
			c.change(t, bed)
			outlook := must(reviewer(bed, "approver-b").ReviewIntent(t.Context(), &remitv1.ReviewIntentRequest{IntentId: in.GetId()})).GetOutlook()
			foreseen := &remitv1.Intent{State: outlook.GetState(), Reasons: outlook.GetReasons()}
			if foreseen.GetState() != c.state || tb.Has(foreseen, c.reason) != (c.reason != "") {
				t.Fatalf("the outlook is %v", outlook)
			}
			if steps := story(bed.As("payer").Receipts(in.GetId())); len(steps) != 4 {
				t.Errorf("looking left receipts: %q", steps)
			}
			bed.As("approver-b").Approve(in)
			if c.reason == "" {
				bed.As("payer").Await(in.GetId(), succeeded)
				return
			}
			tb.Eventually(t, c.reason, func() bool { return tb.Has(bed.As("payer").Get(in.GetId()), c.reason) })
			tb.Is(t, bed.As("payer").Get(in.GetId()), c.state)
		})
	}
}
