package server_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/audit"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

func reviewBatch(t *testing.T, c *tb.Caller, b *remitv1.Batch, except ...string) *remitv1.ReviewBatchResponse {
	return must(c.Review.ReviewBatch(t.Context(), &remitv1.ReviewBatchRequest{BatchId: b.GetId(), Except: except}))
}

func TestABatchIsOneInboxRowOneNotificationAndOneApproval(t *testing.T) {
	t.Parallel()
	url, next := receiver(t, 0)
	bed := tb.New(t, public, tb.Budgets("[]"), tb.File("notify.yaml", `
targets: {chat: {http: {url: "`+url+`"}}}
notify: {people: {target: chat, states: [awaiting_approval]}}`))
	payer, first := bed.As("payer"), bed.As("approver-a")
	b := tb.BatchIs(t, payer.ExecuteBatch(tb.Payments("a", append([]int64{100}, slices.Repeat([]int64{60000}, 200)...)...)), batchAwaiting)
	bed.Paid(1, 1)
	var event struct {
		Type string
		Data struct {
			URL, Summary    string
			FormattedAmount string `json:"formatted_amount"`
			Groups          []string
		}
	}
	must(0, json.Unmarshal(next().body, &event))
	if got := fmt.Sprint(event); got != "{batch.awaiting_approval {"+b.GetUrl()+" A batch of 200: payment.send EUR 120,000.00 [finance]}}" {
		t.Errorf("got %s", got)
	}
	inbox := must(first.Review.ListInbox(t.Context(), &remitv1.ListInboxRequest{}))
	if len(inbox.GetIntents()) != 0 || inbox.GetTotal() != 1 || inbox.GetBatches()[0].GetAwaiting().GetCount() != 200 {
		t.Errorf("the inbox is %v", inbox)
	}

	leftOut := memberID(b, 7)
	if got := first.ApproveBatch(b, leftOut); got.GetApproved() != 199 || got.GetRejected() != 1 || got.GetBatch().GetState() != batchAwaiting {
		t.Errorf("approved %d, rejected %d", got.GetApproved(), got.GetRejected())
	}
	if again := first.ApproveBatch(b, leftOut); again.GetApproved()+again.GetRejected() != 0 {
		t.Errorf("a repeat approved %d", again.GetApproved())
	}
	if n := must(first.Review.CountQueues(t.Context(), &remitv1.CountQueuesRequest{})).GetInbox().GetCount(); n != 0 {
		t.Errorf("%d still wait for the first approver", n)
	}
	bed.As("approver-b").ApproveBatch(b)
	payer.AwaitBatch(b.GetId(), partial)
	tb.Is(t, payer.Get(leftOut), rejected)
	bed.Paid(200, 200)

	// Had any member been announced, that would come before this.
	single := payer.Execute(tb.Payment("single", 60000))
	if body := string(next().body); !strings.Contains(body, single.GetId()) {
		t.Errorf("the next notification is %s", body)
	}
	if f := bed.Verify(); f.Approvals != 398 {
		t.Errorf("the log has %d approvals", f.Approvals)
	}
}

func TestApproveBatchSaysWhatItLeftAndNeverLetsALeftOutMemberGo(t *testing.T) {
	bed := paymentsBed(t, tb.Replace(`"count": 2`, `"count": 1`), tb.Replace("resources: [account/ops]", "resources: [account/*]"), tb.File("branch.yaml", `
principals: {branch: {kind: human, groups: [finance]}}
grants: {one-account: {to: branch, rights: [approve], actions: [payment.send], resources: [account/north]}}`),
		tb.Replace(`{to: "group:finance", rights: [approve, resolve]`, `{to: approver-a, rights: [approve, resolve]`))
	request := tb.Payments("a", 60000, 60000, 100)
	withParam(request.Proposals[0], "from", "north")
	b := bed.As("payer").ProposeBatch(request)
	approving := func(who, digest string, except ...string) error {
		_, err := bed.As(who).Intents.ApproveBatch(t.Context(), &remitv1.ApproveBatchRequest{BatchId: b.GetId(), Digest: digest, Except: except})
		return err
	}
	tb.Refused(t, approving("payer", b.GetDigest()), codes.PermissionDenied, "OWN_INTENT")
	tb.Refused(t, approving("approver-a", b.GetMembers()[0].GetDigest()), codes.FailedPrecondition, "DIGEST_MISMATCH")
	tb.Refused(t, approving("approver-a", b.GetDigest(), memberID(b, 0), memberID(b, 2)), codes.FailedPrecondition, "WRONG_STATE")
	tb.Refused(t, approving("approver-a", b.GetDigest(), memberID(b, 0)+"x"), codes.InvalidArgument, "INVALID_REQUEST")
	tb.Refused(t, approving("branch", b.GetDigest(), memberID(b, 1)), codes.InvalidArgument, "INVALID_REQUEST")
	tb.BatchIs(t, bed.As("payer").GetBatch(b.GetId()), batchAwaiting, awaiting, awaiting, approved)

	got := bed.As("branch").ApproveBatch(b)
	if left := got.GetLeft(); got.GetApproved() != 1 || len(left) != 1 || left[0].GetCount() != 1 || left[0].GetIntentIds() != nil {
		t.Errorf("approved %d, and left %v", got.GetApproved(), left)
	}
	rejection := must(bed.As("approver-a").Intents.RejectBatch(t.Context(), &remitv1.RejectBatchRequest{BatchId: b.GetId(), Note: "no"}))
	tb.BatchIs(t, rejection.GetBatch(), batchApproved, approved, rejected, approved)
	bed.Verify()
}

func TestOneSignatureApprovesJustTheMembersThatWereShown(t *testing.T) {
	bed := paymentsBed(t, tb.Replace(`"count": 2}`, `"count": 1, "signed": true}`))
	approver, key := bed.As("approver-a"), bed.Passkey("approver-a")
	b := bed.As("payer").ExecuteBatch(tb.Payments("a", 60000, 60001, 60002, 60003, 60004, 60005))
	approving := func(assertion *remitv1.Assertion, except ...string) error {
		_, err := approver.Intents.ApproveBatch(t.Context(), &remitv1.ApproveBatchRequest{BatchId: b.GetId(), Digest: b.GetDigest(), Except: except, Assertion: assertion})
		return err
	}
	signature := key.Sign(reviewBatch(t, approver, b, memberID(b, 1)).GetSigning().GetChallenge())
	tb.Refused(t, approving(nil), codes.PermissionDenied, "SIGNATURE_REQUIRED")
	tb.Refused(t, approving(nil, memberID(b, 0)), codes.PermissionDenied, "SIGNATURE_REQUIRED")
	tb.Refused(t, approving(signature), codes.PermissionDenied, "INVALID_SIGNATURE")
	tb.Refused(t, approving(signature, memberID(b, 2)), codes.PermissionDenied, "INVALID_SIGNATURE")
	one := key.Approval(b.GetMembers()[0])
	tb.Refused(t, approving(one.GetAssertion(), memberID(b, 1)), codes.PermissionDenied, "INVALID_SIGNATURE")
	one.Assertion = signature
	_, err := approver.Intents.Approve(t.Context(), one)
	tb.Refused(t, err, codes.PermissionDenied, "INVALID_SIGNATURE")
	bed.Paid(0, 0)

	must(0, approving(signature, memberID(b, 1)))
	tb.BatchIs(t, bed.As("payer").AwaitBatch(b.GetId(), partial), partial, succeeded, rejected, succeeded, succeeded, succeeded, succeeded)
	if f := bed.Verify(); f.Signed != 5 {
		t.Errorf("verify checked %d signatures", f.Signed)
	}
	// One member's export proves its approval without the others, and the batch's has them all.
	for id, signed := range map[string]int64{memberID(b, 3): 1, b.GetId(): 5} {
		export := must(tb.Export(t.Context(), bed.As("auditor").Audit, &remitv1.ExportRequest{IntentId: id}))
		f, err := audit.Verify(t.Context(), bytes.NewReader(export), audit.Check{Keys: must(receipts.ParseKeys(bed.PublicKey)), Decisions: true})
		if err != nil || f.Signed != signed || f.Batches != signed/5 {
			t.Errorf("the export of %s has %d signatures and %d batches: %v", id, f.Signed, f.Batches, err)
		}
	}
}

func TestAReviewPutsTheLargestAndTheUnusualFirst(t *testing.T) {
	bed := paymentsBed(t, tb.Replace("resources: [account/ops]", "resources: [account/*]"), tb.Replace("    once_per:", "    fields: {payee: params.to}\n    once_per:"))
	request := tb.Payments("a", slices.Repeat([]int64{60000}, 40)...)
	for i, p := range request.GetProposals() {
		withParam(p, "to", fmt.Sprint("employee-", i))
	}
	withParam(request.Proposals[5], "cents", 900000)
	withParam(request.Proposals[9], "to", "Employee-3")
	withParam(request.Proposals[20], "from", "reserve")
	withParam(request.Proposals[30], "to", "blocked")
	b := bed.As("payer").ExecuteBatch(request)
	r := reviewBatch(t, bed.As("approver-a"), b, memberID(b, 0))
	var got []string
	for _, u := range r.GetUnusual() {
		got = append(got, fmt.Sprint(u.GetIntent().GetBatchIndex(), " ", u.GetWhy()[0].GetMessage()))
	}
	want := []string{
		"3 it has the same payee as member 10", "9 it has the same payee as member 4", "5 its amount is 15 times the median",
		"20 its resource is not that of 38 others", "30 it is DENIED, and will not be sent",
	}
	const total = 37*60000 + 900000
	if !slices.Equal(got, want) || r.GetLargest()[0].GetId() != memberID(b, 5) || r.GetApproves().GetTotals()[0].GetAmount() != total || r.GetBudgets()[0].GetAmount() != total {
		t.Errorf("the unusual are %q, it approves %v, and the budgets are %v", got, r.GetApproves(), r.GetBudgets())
	}
}

func TestTheInboxFindsABatchByAnyActionThatWaits(t *testing.T) {
	bed, checkout := orderBed(t, tb.Replace("input.action == \"shop.charge\"\n\tinput.amount > 50000", `input.action != "shop.ship"`))
	checkout.ExecuteBatch(tb.Order("1", 60000, "home"))
	for action, want := range map[string]int{"shop.reserve": 1, "shop.charge": 1, "shop.ship": 0} {
		inbox := must(bed.As("approver-a").Review.ListInbox(t.Context(), &remitv1.ListInboxRequest{Action: action}))
		if len(inbox.GetBatches()) != want || inbox.GetTotal() != 1 {
			t.Errorf("for %s the inbox is %v", action, inbox)
		}
	}
}

func TestABatchIsRemindedOfAsOneUntilItIsDecided(t *testing.T) {
	t.Parallel()
	ear := newHookEar(t)
	bed := tb.New(t, public, ear.hook(""), remindEvery("200ms"))
	b := bed.As("payer").ExecuteBatch(tb.Payments("a", 60000, 60000, 60000))
	must(bed.As("approver-a").Intents.Reject(t.Context(), &remitv1.RejectRequest{IntentId: memberID(b, 0)}))
	events := ear.heard(len(ear.heard(1)) + 3)
	latest := slices.MaxFunc(events, func(a, b action.Event) int { return a.Timestamp.Compare(b.Timestamp) })
	if last := latest.Data; last.BatchID != b.GetId() || last.Cause != "reminder" || last.Members != 2 || last.Amount != 120000 {
		t.Errorf("got %+v", events)
	}
	bed.As("payer").CancelBatch(b.GetId())
	awaitNotifying(t, bed, "NOT EXISTS (SELECT FROM waits) AND "+nothingToDeliver)
}
