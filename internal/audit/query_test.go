package audit_test

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/types/known/structpb"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func listAll(t *testing.T, c *tb.Caller, request *remitv1.ListReceiptsRequest) (all []*remitv1.Receipt) {
	for request.PageSize = 37; ; {
		page := must(c.Audit.ListReceipts(t.Context(), request))
		if all, request.PageToken = append(all, page.GetReceipts()...), page.GetNextPageToken(); request.GetPageToken() == "" {
			return all
		}
	}
}

func TestFiltersPickWhatAScanWould(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Replace("  audit: {", "  some: {to: stranger, rights: [inspect], actions: [payment.*], resources: [account/hr]}\n  audit: {"))
	auditor := bed.As("auditor")
	pay("a", 70, bed.Replica)
	large := approvedPayment(bed, "large")
	proposal := tb.Payment("hr", 7)
	proposal.Params.Fields["from"] = structpb.NewStringValue("hr")
	hr := bed.As("payer").Execute(proposal)
	pay("b", 70, bed.Replica)
	all := listAll(t, auditor, &remitv1.ListReceiptsRequest{})
	if int64(len(all)) != checkpoint(t, bed.Replica).GetSize() {
		t.Fatalf("listed %d receipts", len(all))
	}
	type receipt = *remitv1.Receipt
	ofHR := func(r receipt) bool { return r.GetIntentId() == hr.GetId() }
	same := func(got []receipt, picks func(receipt) bool) bool {
		want := slices.DeleteFunc(slices.Clone(all), func(r receipt) bool { return !picks(r) })
		return len(want) > 0 && slices.EqualFunc(got, want, func(a, b receipt) bool { return a.GetBody() == b.GetBody() && a.GetPosition() == b.GetPosition() })
	}
	since, until := large.GetProposedAt(), hr.GetProposedAt()
	for request, picks := range map[*remitv1.ListReceiptsRequest]func(receipt) bool{
		{Kinds: []string{"approval", "authority"}}:               func(r receipt) bool { return r.GetKind() == "approval" || r.GetKind() == "authority" },
		{States: []remitv1.State{remitv1.State_STATE_SUCCEEDED}}: func(r receipt) bool { return r.GetState() == remitv1.State_STATE_SUCCEEDED },
		{Principal: "payer"}:                                     func(r receipt) bool { return r.GetActor() == "payer" },
		{Approver: "approver-b"}:                                 func(r receipt) bool { return r.GetActor() == "approver-b" },
		{Action: "payment.*", Unit: "EUR"}:                       func(r receipt) bool { return r.GetAction() != "" },
		{Resource: "*/h*"}:                                       ofHR,
		{MinAmount: new(int64(110)), MaxAmount: new(int64(112))}: func(r receipt) bool { return r.GetAmount() >= 110 && r.GetAmount() <= 112 },
		{IntentId: large.GetId(), Kinds: []string{"approval"}}:   func(r receipt) bool { return r.GetKind() == "approval" },
		{Since: since, Until: until}: func(r receipt) bool {
			return !r.GetTime().AsTime().Before(since.AsTime()) && r.GetTime().AsTime().Before(until.AsTime())
		},
	} {
		if got := listAll(t, auditor, request); !same(got, picks) {
			t.Errorf("%v gives %d receipts", request, len(got))
		}
	}
	if got := listAll(t, bed.As("stranger"), &remitv1.ListReceiptsRequest{}); !same(got, ofHR) {
		t.Errorf("an inspector of one account sees %d receipts", len(got))
	}

	// The newest of these has most likely not been sealed yet.
	bed.As("payer").Execute(tb.Payment("fresh", 111))
	request := &remitv1.ListIntentsRequest{MinAmount: new(int64(110)), MaxAmount: new(int64(112)), Resource: "account/ops", PageSize: 2}
	var found []*remitv1.Intent
	for more := true; more; more = request.GetPageToken() != "" {
		page := must(auditor.Intents.ListIntents(t.Context(), request))
		found, request.PageToken = append(found, page.GetIntents()...), page.GetNextPageToken()
	}
	if len(found) != 7 || !slices.IsSortedFunc(found, func(a, b *remitv1.Intent) int { return b.GetProposedAt().AsTime().Compare(a.GetProposedAt().AsTime()) }) {
		t.Errorf("found %v", found)
	}
}
