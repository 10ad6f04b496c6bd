package server_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func reviewer(bed *tb.Bed, principal string) remitv1.ReviewServiceClient {
	return remitv1.NewReviewServiceClient(bed.As(principal))
}

func idsOf(intents ...*remitv1.Intent) (ids []string) {
	for _, in := range intents {
		ids = append(ids, in.GetId())
	}
	return ids
}

func TestInboxHoldsOnlyWhatWaitsForTheCaller(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.File("more.yaml", `
principals: {lawyer: {kind: human, groups: [legal]}}
grants:
  no-seat: {to: lawyer, rights: [approve], actions: ["*"], resources: ["*"]}
  own: {to: approver-b, rights: [propose], actions: ["*"], resources: ["*"]}`))
	bed.As("payer").Execute(tb.Payment("small", 5))
	approved := bed.As("approver-a").Approve(bed.As("payer").Execute(tb.Payment("a", 60000)))
	fresh := bed.As("payer").Execute(tb.Payment("b", 60000))
	own := bed.As("approver-b").Propose(tb.Payment("c", 60000))
	for who, want := range map[string][]string{
		"approver-a": idsOf(own, fresh), "approver-b": idsOf(fresh, approved), "lawyer": nil, "auditor": nil, "payer": nil,
	} {
		var got []string
		for request := (&remitv1.ListInboxRequest{PageSize: 1}); ; {
			page := must(reviewer(bed, who).ListInbox(t.Context(), request))
			got = append(got, idsOf(page.GetIntents()...)...)
			if request.PageToken = page.GetNextPageToken(); request.GetPageToken() == "" {
				break
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s has %v, want %v", who, got, want)
		}
	}
}

func TestReviewShowsBudgetImpactAndTheSameBusinessKey(t *testing.T) {
	t.Parallel()
	// The first grant by name has no room, so the second would pay.
	bed := tb.New(t, tb.Options{}, tb.File("more.yaml", `
grants:
  a-small: {to: payer, rights: [propose, execute], actions: ["*"], resources: ["*"], budgets: [{unit: EUR, amount: 60000, per: total}]}`))
	again := func(key string, cents int64) *remitv1.Intent {
		p := tb.Payment("same", cents)
		p.IdempotencyKey = key
		return bed.As("payer").Execute(p)
	}
	bed.As("payer").Execute(tb.Payment("other", 700))
	bed.As("payer").Execute(tb.Payment("another", 50000))
	bed.As("payer").Execute(tb.Payment("third", 20000))
	denied, waiting, paid := again("1", 2000000), again("2", 60000), again("3", 5)
	review := func(who string) *remitv1.ReviewIntentResponse {
		return must(reviewer(bed, who).ReviewIntent(t.Context(), &remitv1.ReviewIntentRequest{IntentId: waiting.GetId()}))
	}
	r := review("approver-a")
	if got := idsOf(r.GetSameKey()...); !slices.Equal(got, idsOf(paid, denied)) || r.GetMoreSameKey() || r.GetCannotApprove() != nil {
		t.Errorf("review: %v", r)
	}
	if b := r.GetBudgets(); len(b) != 1 || b[0].GetAmount() != 60000 || b[0].GetUse().GetGrant() != "pay-invoices" || b[0].GetUse().GetSpent() != 20000 {
		t.Errorf("budgets: %v", b)
	}
	if r := review("payer"); r.GetCannotApprove().GetCode() != "OWN_INTENT" || r.GetBudgets() != nil {
		t.Errorf("the proposer's review: %v", r)
	}
}

func TestOutcomesAreCountedByPeriod(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	first := bed.As("payer").Execute(tb.Payment("a", 1))
	bed.As("payer").Execute(tb.Payment("b", 2))
	bed.As("payer").Execute(tb.Payment("c", 2000000))
	request := &remitv1.CountOutcomesRequest{Since: timestamppb.New(first.GetProposedAt().AsTime().Add(-2 * time.Hour)), Step: durationpb.New(time.Hour), Periods: 3}
	got := map[remitv1.State][2]int64{}
	for _, c := range must(reviewer(bed, "auditor").CountOutcomes(t.Context(), request)).GetCounts() {
		got[c.GetState()] = [2]int64{int64(c.GetPeriod()), c.GetIntents()}
	}
	if len(got) != 2 || got[remitv1.State_STATE_SUCCEEDED] != [2]int64{2, 2} || got[remitv1.State_STATE_DENIED] != [2]int64{2, 1} {
		t.Errorf("periods and counts: %v", got)
	}
	request.Periods = 2
	if counts := must(reviewer(bed, "auditor").CountOutcomes(t.Context(), request)).GetCounts(); counts != nil {
		t.Errorf("before the first intent: %v", counts)
	}
	request.Periods = 1001
	if _, err := reviewer(bed, "auditor").CountOutcomes(t.Context(), request); status.Code(err) != codes.InvalidArgument {
		t.Errorf("too many periods: %v", err)
	}
}

func TestRunsAreListedAndDrawn(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.File("team.yaml", smallTeam))
	older, newer := openRun(bed, "asker", "team", "one"), openRun(bed, "asker", "team", "two")
	older.do("asker", "ask", `{"text": "x"}`)
	first := must(reviewer(bed, "replier").ListRuns(t.Context(), &remitv1.ListRunsRequest{PageSize: 1}))
	second := must(reviewer(bed, "replier").ListRuns(t.Context(), &remitv1.ListRunsRequest{PageToken: first.GetNextPageToken()}))
	if runs := append(first.GetRuns(), second.GetRuns()...); len(runs) != 2 || runs[0].GetRun() != newer.id || runs[1].GetSubject() != "one" || second.GetNextPageToken() != "" {
		t.Errorf("pages: %v and %v", first, second)
	}
	// Only those who may read the bundle see who holds which right.
	for who, want := range map[string]int{"replier": 2, "auditor": 3} {
		pictures := must(reviewer(bed, who).DrawRun(t.Context(), &remitv1.DrawRunRequest{Run: older.id})).GetPictures()
		if len(pictures) != want || !strings.Contains(pictures[0].GetSvg(), ">done<") {
			t.Errorf("%s gets %v", who, pictures)
		}
	}
}
