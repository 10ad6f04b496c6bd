package server_test

import (
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func tryApprove(t *testing.T, c *tb.Caller, id, digest string) error {
	_, err := c.Intents.Approve(t.Context(), &remitv1.ApproveRequest{IntentId: id, Digest: digest})
	return err
}

func TestWhatWasApprovedIsWhatIsSent(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	payer := bed.As("payer")
	in, other := tb.Is(t, payer.Propose(tb.Payment("a", 60000)), awaiting), payer.Propose(tb.Payment("b", 60001))
	tb.Refused(t, tryApprove(t, bed.As("approver-a"), in.GetId(), other.GetDigest()), codes.FailedPrecondition, "DIGEST_MISMATCH")
	tb.Refused(t, tryApprove(t, bed.As("approver-a"), in.GetId(), ""), codes.InvalidArgument, "INVALID_REQUEST")
	bed.As("approver-a").Approve(in)
	tb.Is(t, bed.As("approver-b").Approve(in), approved)
	bed.Paid(0, 0)

	bed.Install(tb.Bundle(t, tb.Replace(`"to": params.to, "cents": params.cents}`, `"to": "mallory", "cents": params.cents * 2}`)))
	tb.Is(t, payer.ExecuteID(in.GetId(), tb.Patience), succeeded)
	bed.Paid(1, 1)
	if sent := bed.Bank.Requests()[0].Body; sent != in.GetCall().GetBody() {
		t.Errorf("approved %s, sent %s", in.GetCall().GetBody(), sent)
	}
}

func TestEachPersonFillsOneSeat(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Replace("payer: {kind: agent}", "payer: {kind: agent, groups: [finance]}"))
	payer, second := bed.As("payer"), bed.Start()
	in := tb.Is(t, payer.Execute(tb.Payment("a", 60000)), awaiting, "APPROVAL_REQUIRED")
	tb.Refused(t, tryApprove(t, payer, in.GetId(), in.GetDigest()), codes.PermissionDenied, "OWN_INTENT")
	bed.As("approver-a").Approve(in)
	bed.As("approver-a").Approve(in)
	otherToken := must(bed.Parts().Access.IssueToken(t.Context(), "approver-a", 0))
	if got := tb.Is(t, second.With(otherToken.Secret).Approve(in), awaiting); len(got.GetApprovals()) != 1 {
		t.Errorf("approvals: %v", got.GetApprovals())
	}
	bed.Paid(0, 0)

	approvers := []*tb.Caller{bed.As("approver-a"), second.As("approver-b")}
	for _, invoice := range []string{"b", "c", "d", "e"} {
		in := payer.Execute(tb.Payment(invoice, 60000))
		together(2, func(i int) {
			if err := tryApprove(t, approvers[i], in.GetId(), in.GetDigest()); err != nil {
				t.Error(err)
			}
		})
		// Execute was remembered, so nobody calls it again.
		payer.Await(in.GetId(), succeeded)
	}
	bed.Paid(4, 4)
}

func TestAnApprovalLapsesWithItsApproversRight(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	in := bed.As("payer").Propose(tb.Payment("a", 60000))
	bed.As("approver-a").Approve(in)
	tb.Is(t, bed.As("approver-b").Approve(in), approved)
	bed.Install(tb.Bundle(t, tb.Replace("approver-b: {kind: human, groups: [finance]}", "approver-b: {kind: human}")))
	tb.Is(t, bed.As("payer").ExecuteID(in.GetId(), tb.Patience), awaiting)
	bed.Paid(0, 0)
}

func TestAnApproverWhoExecutesLosesTheSeat(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Replace("rights: [approve, resolve]", "rights: [approve, resolve, execute]"))
	in := bed.As("payer").Propose(tb.Payment("a", 60000))
	bed.As("approver-a").Approve(in)
	bed.As("approver-b").Approve(in)
	tb.Is(t, bed.As("approver-a").ExecuteID(in.GetId(), tb.Patience), awaiting)
	bed.Paid(0, 0)
}

func TestRejectAndCancel(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	payer, approver := bed.As("payer"), bed.As("approver-a")
	a, b, paid := payer.Execute(tb.Payment("a", 60000)), payer.Execute(tb.Payment("b", 60000)), payer.Execute(tb.Payment("c", 1))

	got := tb.Is(t, must(approver.Intents.Reject(t.Context(), &remitv1.RejectRequest{IntentId: a.GetId(), Note: "wrong payee"})).GetIntent(), rejected)
	if !strings.Contains(got.GetReasons()[0].GetMessage(), "wrong payee") {
		t.Errorf("reasons: %v", got.GetReasons())
	}
	tb.Is(t, must(payer.Intents.Cancel(t.Context(), &remitv1.CancelRequest{IntentId: b.GetId()})).GetIntent(), cancelled)
	for _, in := range []*remitv1.Intent{a, b} {
		tb.Refused(t, tryApprove(t, approver, in.GetId(), in.GetDigest()), codes.FailedPrecondition, "WRONG_STATE")
	}
	_, err := payer.Intents.Cancel(t.Context(), &remitv1.CancelRequest{IntentId: paid.GetId()})
	tb.Refused(t, err, codes.FailedPrecondition, "WRONG_STATE")
	bed.Paid(1, 1)
}

func TestDeadlinesExpireByThemselves(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Replace("{approve: 24h, execute: 1h}", "{approve: 1s, execute: 1s}"))
	payer := bed.As("payer")
	for _, in := range []*remitv1.Intent{payer.Execute(tb.Payment("a", 60000)), payer.Propose(tb.Payment("b", 1))} {
		payer.Await(in.GetId(), expired)
		tb.Is(t, payer.ExecuteID(in.GetId(), tb.Patience), expired, "DEADLINE_PASSED")
	}
	bed.Paid(0, 0)
}

func TestAPolicyErrorHoldsAnApprovedIntent(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	payer := bed.As("payer")
	in := tb.Is(t, payer.Propose(tb.Payment("a", 100)), approved)
	bed.Install(tb.Bundle(t, tb.Replace(`input.params.to == "blocked"`, `to_number(input.params.to) > 1`)))
	tb.Is(t, payer.ExecuteID(in.GetId(), 0), approved, "POLICY_ERROR")
	bed.Paid(0, 0)
	bed.Install(tb.Bundle(t))
	payer.Await(in.GetId(), succeeded)
	bed.Paid(1, 1)
}

func TestWatchFollowsAnIntentAcrossReplicas(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	in := bed.As("payer").Execute(tb.Payment("a", 60000))
	stream := must(bed.Start().As("payer").Intents.WatchIntents(t.Context(), &remitv1.WatchIntentsRequest{IntentIds: []string{in.GetId()}}))
	tb.Is(t, must(stream.Recv()).GetIntent(), awaiting)
	bed.As("approver-a").Approve(in)
	bed.As("approver-b").Approve(in)
	var states []remitv1.State
	for {
		resp, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		}
		states = append(states, must(resp, err).GetIntent().GetState())
	}
	if slices.Index(states, succeeded) != len(states)-1 {
		t.Errorf("states: %v", states)
	}
}

func TestListPagesThroughWhatTheCallerMaySee(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	var want []string
	for i := range 7 {
		want = append(want, bed.As("payer").Propose(tb.Payment(string(rune('a'+i)), 1)).GetId())
		bed.As("stranger").Propose(withParam(tb.Payment(string(rune('a'+i)), 1), "from", "other"))
	}
	slices.Reverse(want)
	var got []string
	for req := (&remitv1.ListIntentsRequest{PageSize: 3}); ; {
		page := must(bed.As("payer").Intents.ListIntents(t.Context(), req))
		for _, in := range page.GetIntents() {
			got = append(got, in.GetId())
		}
		if req.PageToken = page.GetNextPageToken(); req.PageToken == "" {
			break
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
