package server_test

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

const (
	batchAwaiting = remitv1.BatchState_BATCH_STATE_AWAITING_APPROVAL
	batchApproved = remitv1.BatchState_BATCH_STATE_APPROVED
	running       = remitv1.BatchState_BATCH_STATE_RUNNING
	undoing       = remitv1.BatchState_BATCH_STATE_UNDOING
	batchDone     = remitv1.BatchState_BATCH_STATE_DONE
	undone        = remitv1.BatchState_BATCH_STATE_UNDONE
	partial       = remitv1.BatchState_BATCH_STATE_PARTIAL
	nothingDone   = remitv1.BatchState_BATCH_STATE_NOTHING_DONE
)

func paymentsBed(t *testing.T, edits ...tb.Edit) *tb.Bed {
	t.Parallel()
	return tb.New(t, tb.Options{}, edits...)
}

func limitedBed(t *testing.T, limits admission.Limits, edits ...tb.Edit) *tb.Bed {
	t.Parallel()
	return tb.New(t, tb.Options{Configure: func(c *server.Config) { c.Limits = limits }}, edits...)
}

func countOf(b *remitv1.Batch, state remitv1.State) int32 {
	for _, c := range b.GetCounts() {
		if c.GetState() == state {
			return c.GetCount()
		}
	}
	return 0
}

func memberID(b *remitv1.Batch, index int) string { return b.GetMembers()[index].GetId() }

func intentsStored(t *testing.T, bed *tb.Bed) int {
	return len(must(bed.As("auditor").Intents.ListIntents(t.Context(), &remitv1.ListIntentsRequest{})).GetIntents())
}

func TestTheMembersOfAParallelBatchDoNotDependOnEachOther(t *testing.T) {
	bed := paymentsBed(t)
	payer := bed.As("payer")
	bed.Bank.Fail(bank.LoseReply)
	all := tb.BatchIs(t, payer.ExecuteBatch(tb.Payments("a", 100, 200, 300)), batchDone, succeeded, succeeded, succeeded)
	if total := all.GetTotals()[0]; total.GetAmount() != 600 || total.GetUnit() != "EUR" || all.GetMembers()[2].GetBatchIndex() != 2 {
		t.Errorf("got %v", all)
	}
	if again := payer.ExecuteBatch(tb.Payments("a", 100, 200, 300)); again.GetId() != all.GetId() || again.GetDigest() != all.GetDigest() {
		t.Errorf("a repeat gave %v", again)
	}
	bed.Paid(3, 3)

	some := tb.Payments("b", 100, 200, 300, 400)
	withParam(some.Proposals[1], "to", "blocked")
	withParam(some.Proposals[2], "invoice", "a-0")
	tb.BatchIs(t, payer.ExecuteBatch(some), partial, succeeded, denied, duplicate, succeeded)
	tb.BatchIs(t, payer.ExecuteBatch(tb.Payments("c", 2_000_000)), nothingDone, denied)
	twice := tb.Payments("d", 100, 100)
	withParam(twice.Proposals[1], "invoice", "d-0")
	if b := tb.BatchIs(t, payer.ExecuteBatch(twice), partial); countOf(b, duplicate) != 1 {
		t.Errorf("got %v", b.GetCounts())
	}
	bed.Paid(6, 6)
	if f := bed.Verify(); f.Batches != 4 {
		t.Errorf("verify checked %d batches", f.Batches)
	}
}

func TestABatchIsStoredWholeOrNotAtAll(t *testing.T) {
	bed := paymentsBed(t)
	payer := bed.As("payer")
	payer.Propose(tb.Payment("alone", 100))
	payer.ProposeBatch(tb.Payments("first", 100))
	for name, c := range map[string]struct {
		change func(*remitv1.ExecuteBatchRequest)
		code   codes.Code
		reason string
		says   string
	}{
		"bad params": {func(r *remitv1.ExecuteBatchRequest) {
			withParam(r.Proposals[2], "cents", "ten")
			withParam(r.Proposals[1], "cents", 0)
		}, codes.InvalidArgument, "INVALID_PARAMS", "proposals[1].params.cents: "},
		"no number":            {func(r *remitv1.ExecuteBatchRequest) { withParam(r.Proposals[2], "cents", math.NaN()) }, codes.InvalidArgument, "INVALID_PARAMS", "proposals[2].params.cents"},
		"no such action":       {func(r *remitv1.ExecuteBatchRequest) { r.Proposals[2].Action = "pay" }, codes.InvalidArgument, "UNKNOWN_ACTION", "proposals[2].action"},
		"a built-in action":    {func(r *remitv1.ExecuteBatchRequest) { r.Proposals[0].Action = "remit.bundle.apply" }, codes.InvalidArgument, "UNKNOWN_ACTION", "proposals[0].action"},
		"one key twice":        {func(r *remitv1.ExecuteBatchRequest) { withKey(r.Proposals[2], "b-0") }, codes.InvalidArgument, "INVALID_REQUEST", "proposals[0] has the same"},
		"a key used alone":     {func(r *remitv1.ExecuteBatchRequest) { withKey(r.Proposals[1], "alone") }, codes.AlreadyExists, "IDEMPOTENCY_KEY_REUSED", "proposals[1].idempotency_key"},
		"another batch's key":  {func(r *remitv1.ExecuteBatchRequest) { withKey(r.Proposals[1], "first-0") }, codes.AlreadyExists, "IDEMPOTENCY_KEY_REUSED", "outside this batch"},
		"a key for other work": {func(r *remitv1.ExecuteBatchRequest) { r.IdempotencyKey = "first" }, codes.AlreadyExists, "IDEMPOTENCY_KEY_REUSED", "has other members"},
		"no key":               {func(r *remitv1.ExecuteBatchRequest) { r.IdempotencyKey = "" }, codes.InvalidArgument, "INVALID_REQUEST", "idempotency_key"},
		"no members":           {func(r *remitv1.ExecuteBatchRequest) { r.Proposals = nil }, codes.InvalidArgument, "INVALID_REQUEST", "at least one"},
		"too many":             {func(r *remitv1.ExecuteBatchRequest) { r.Proposals = slices.Repeat(r.Proposals[:1], 10_001) }, codes.InvalidArgument, "INVALID_REQUEST", "at most 10000"},
		"undo in parallel":     {func(r *remitv1.ExecuteBatchRequest) { r.OnFailure = remitv1.OnFailure_ON_FAILURE_UNDO }, codes.InvalidArgument, "INVALID_REQUEST", "only a sequence"},
		"an endless total": {func(r *remitv1.ExecuteBatchRequest) {
			withParam(r.Proposals[0], "cents", 1<<53-1)
		}, codes.InvalidArgument, "INVALID_REQUEST", "add up to"},
		"nothing to undo with": {func(r *remitv1.ExecuteBatchRequest) {
			r.Order = remitv1.Order_ORDER_SEQUENCE
			r.OnFailure = remitv1.OnFailure_ON_FAILURE_UNDO
		}, codes.FailedPrecondition, "NO_UNDO", "proposals[0]: payment.send declares no undo"},
	} {
		request := tb.Payments("b", 100, 200, 300)
		c.change(request)
		_, err := payer.Intents.ExecuteBatch(t.Context(), request)
		if tb.Refused(t, err, c.code, c.reason); !strings.Contains(err.Error(), c.says) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if n := intentsStored(t, bed); n != 2 {
		t.Errorf("%d intents are stored", n)
	}
	bed.Paid(0, 0)
}

func TestReplicasThatGetOneBatchAtOnceStoreAndPayItOnce(t *testing.T) {
	bed := paymentsBed(t)
	replicas := []*tb.Replica{bed.Replica, bed.Start()}
	bed.Token("payer")
	together(6, func(i int) {
		tb.BatchIs(t, replicas[i%2].As("payer").ExecuteBatch(tb.Payments("a", slices.Repeat([]int64{100}, 300)...)), batchDone)
	})
	bed.Paid(300, 300)
	bed.Verify()
}

func TestAnotherReplicaCarriesABatchOnAfterItsCallerAndItsReplicaHaveGone(t *testing.T) {
	bed := paymentsBed(t, tb.Recovery(tb.Fence), tb.Timeout("2s"))
	release, open := latch(t)
	bed.Bank.Fail(slices.Repeat([]bank.Fault{bank.HoldReply(release)}, 64)...)
	ctx, hangUp := context.WithCancel(t.Context())
	request := tb.Payments("a", slices.Repeat([]int64{100}, 200)...)
	payer := bed.As("payer")
	go payer.Intents.ExecuteBatch(ctx, request) //nolint:errcheck // it hangs up
	tb.Eventually(t, "the first payments", func() bool { return len(bed.Bank.Payments()) > 0 })
	hangUp()
	other := bed.Start()
	bed.Kill()
	open()
	tb.Eventually(t, "all payments", func() bool { return len(bed.Bank.Payments()) == 200 })
	tb.BatchIs(t, other.As("payer").ExecuteBatch(tb.Payments("a", slices.Repeat([]int64{100}, 200)...)), batchDone)
	if n := len(bed.Bank.Payments()); n != 200 {
		t.Errorf("the bank booked %d", n)
	}
	bed.Verify()
}

func TestAProposedBatchWaitsForExecuteFromSomeoneWhoMay(t *testing.T) {
	bed := paymentsBed(t)
	payer := bed.As("payer")
	b := tb.BatchIs(t, payer.ProposeBatch(tb.Payments("a", 100, 200, 300)), batchApproved, approved, approved, approved)
	byID := &remitv1.ExecuteBatchRequest{BatchId: b.GetId()}
	_, err := bed.As("stranger").Intents.ExecuteBatch(t.Context(), byID)
	tb.Refused(t, err, codes.NotFound, "BATCH_NOT_FOUND")
	_, err = bed.As("auditor").Intents.ExecuteBatch(t.Context(), byID)
	tb.Refused(t, err, codes.PermissionDenied, "NO_GRANT")
	_, err = bed.As("approver-a").Intents.CancelBatch(t.Context(), &remitv1.CancelBatchRequest{BatchId: b.GetId()})
	tb.Refused(t, err, codes.PermissionDenied, "NO_GRANT")
	tb.Is(t, payer.ExecuteID(memberID(b, 1), tb.Patience), succeeded)
	bed.Paid(1, 1)
	tb.BatchIs(t, payer.ExecuteBatch(byID), batchDone)
	bed.Paid(3, 3)
	bed.Verify()
}

func TestCancellingABatchStopsWhatHasNotBeenSentAndWaitsForWhatHas(t *testing.T) {
	bed := paymentsBed(t)
	release, open := latch(t)
	bed.Bank.SetChaos(func(bank.Request) bank.Fault { return bank.Hold(release) })
	payer := bed.As("payer")
	b := payer.StartBatch(tb.Payments("a", slices.Repeat([]int64{100}, 300)...))
	tb.Eventually(t, "the batch to fill its places", func() bool { return len(bed.Bank.Requests()) == 64 })
	// However large a batch is, single intents do not wait for it.
	bed.Bank.Fail(bank.None)
	tb.Is(t, payer.Execute(tb.Payment("single", 100)), succeeded)
	tb.BatchIs(t, payer.CancelBatch(b.GetId()), running)
	open()
	b = payer.AwaitBatch(b.GetId(), partial)
	if countOf(b, succeeded) != 64 || countOf(b, cancelled) != 236 {
		t.Errorf("got %v", b.GetCounts())
	}
	bed.Paid(65, 65)
	bed.Verify()
}

func TestPolicySeesTheBatchThatAnIntentCameIn(t *testing.T) {
	bed := paymentsBed(t, tb.File("batches.rego", `package payments
deny contains $"{input.batch.size} payments of {input.batch.totals.EUR} cents" if {
	input.batch
	input.batch.totals.EUR > 500
}`))
	payer := bed.As("payer")
	tb.Is(t, payer.Execute(tb.Payment("alone", 600)), succeeded)
	tb.BatchIs(t, payer.ExecuteBatch(tb.Payments("a", 200, 300)), batchDone)
	b := tb.BatchIs(t, payer.ExecuteBatch(tb.Payments("b", 200, 300, 1)), nothingDone)
	if said := b.GetMembers()[0].GetReasons()[0].GetMessage(); said != "3 payments of 501 cents" {
		t.Errorf("got %q", said)
	}
	if f := bed.Verify(); f.Replayed < 8 {
		t.Errorf("%d decisions were replayed", f.Replayed)
	}
}

func TestABudgetAsksForABatchsApprovalAtOnceAndIsNeverOverspent(t *testing.T) {
	bed := paymentsBed(t, tb.Budgets("[{unit: EUR, amount: 250, per: total, over: {group: finance, count: 1}}, {unit: EUR, amount: 450, per: day}]"))
	payer := bed.As("payer")
	request := tb.Payments("a", 100, 100, 100, 100, 100)
	preview := must(payer.Intents.PreviewBatch(t.Context(), &remitv1.PreviewBatchRequest{Proposals: request.GetProposals()}))
	tb.BatchIs(t, preview.GetBatch(), batchAwaiting, denied, approved, approved, awaiting, awaiting)
	if n := intentsStored(t, bed); n != 0 || preview.GetBatch().GetId() != "" || preview.GetRequirements()[0].GetGroup() != "finance" {
		t.Errorf("%d intents are stored after %v", n, preview)
	}
	b := tb.BatchIs(t, payer.ProposeBatch(request), batchAwaiting, approved, approved, awaiting, awaiting, approved)
	payer.ExecuteBatch(&remitv1.ExecuteBatchRequest{BatchId: b.GetId()})
	bed.As("approver-a").ApproveBatch(b)
	if b = payer.AwaitBatch(b.GetId(), partial); countOf(b, denied) != 1 {
		t.Errorf("got %v", b.GetCounts())
	}
	bed.Paid(4, 4)
	bed.Verify()
}

func TestABatchCountsAgainstTheWaitingLimitByItsSize(t *testing.T) {
	bed := limitedBed(t, admission.Limits{MaxAwaiting: 3}, tb.Budgets("[]"))
	payer := bed.As("payer")
	tb.BatchIs(t, payer.ProposeBatch(tb.Payments("a", slices.Repeat([]int64{60000}, 150)...)), batchAwaiting)
	tb.Is(t, payer.Propose(tb.Payment("single", 60000)), awaiting)
	_, err := payer.Intents.ExecuteBatch(t.Context(), tb.Payments("b", 60000))
	tb.Refused(t, err, codes.ResourceExhausted, "TOO_MANY_AWAITING")
	_, err = payer.Intents.Propose(t.Context(), &remitv1.ProposeRequest{Proposal: tb.Payment("another", 60000)})
	tb.Refused(t, err, codes.ResourceExhausted, "TOO_MANY_AWAITING")
}

func TestABatchRunsAtItsExecutorsRateAndLeavesRoomForItsOtherRequests(t *testing.T) {
	bed := limitedBed(t, admission.Limits{Rate: 2})
	payer := bed.As("payer")
	began := time.Now()
	b := payer.StartBatch(tb.Payments("a", slices.Repeat([]int64{100}, 1000)...))
	tb.Eventually(t, "some payments", func() bool { return len(bed.Bank.Payments()) >= 6 })
	for i := range 3 {
		tb.Is(t, payer.Execute(tb.Payment(fmt.Sprint("single", i), 100)), succeeded)
	}
	payer.CancelBatch(b.GetId())
	payer.AwaitBatch(b.GetId(), partial)
	if paid, allowed := len(bed.Bank.Payments()), 10+2*time.Since(began).Seconds(); float64(paid) > allowed {
		t.Errorf("%d were paid where the rate allows %.0f", paid, allowed)
	}
	// Storing has a rate too.
	_, err := payer.Intents.ExecuteBatch(t.Context(), tb.Payments("b", slices.Repeat([]int64{1}, 9900)...))
	tb.Refused(t, err, codes.ResourceExhausted, "RATE_LIMITED")
}

func TestABatchKeepsToItsTargetsRate(t *testing.T) {
	bed := paymentsBed(t, tb.Replace("timeout: 20s", "timeout: 20s\n    rate: 40/s"))
	tb.BatchIs(t, bed.As("payer").ExecuteBatch(tb.Payments("a", slices.Repeat([]int64{100}, 80)...)), batchDone)
	requests := bed.Bank.Requests()
	if took := requests[79].At.Sub(requests[0].At); len(requests) != 80 || took < 1500*time.Millisecond {
		t.Errorf("%d requests came within %s", len(requests), took)
	}
}

func TestGetBatchPagesAndShowsEachReaderOnlyWhatTheyMaySee(t *testing.T) {
	bed := paymentsBed(t, tb.Replace("resources: [account/ops]", "resources: [account/*]"), tb.File("branch.yaml", `
principals: {branch: {kind: human, groups: [finance]}, clerk: {kind: human}}
grants:
  one-account: {to: clerk, rights: [inspect], actions: [payment.send], resources: [account/north]}`))
	request := tb.Payments("a", 100, 200, 300, 60000)
	withParam(request.Proposals[1], "from", "north")
	b := bed.As("payer").ExecuteBatch(request)
	var pages [][]*remitv1.Intent
	for token := ""; token != "" || pages == nil; {
		page := must(bed.As("auditor").Intents.GetBatch(t.Context(), &remitv1.GetBatchRequest{
			BatchId: b.GetId(), PageSize: 2, PageToken: token, States: []remitv1.State{succeeded}, Wait: durationpb.New(time.Second),
		})).GetBatch()
		pages = append(pages, page.GetMembers())
		token = page.GetNextPageToken()
	}
	if len(pages) != 2 || len(pages[1]) != 1 || pages[1][0].GetId() != memberID(b, 2) {
		t.Errorf("got %v", pages)
	}
	seen := bed.As("clerk").GetBatch(b.GetId())
	if seen.GetHidden() != 3 || len(seen.GetMembers()) != 1 || seen.GetTotals()[0].GetAmount() != 200 || countOf(seen, awaiting) != 0 {
		t.Errorf("the clerk sees %v", seen)
	}
	_, err := bed.As("clerk").Audit.ListReceipts(t.Context(), &remitv1.ListReceiptsRequest{IntentId: b.GetId()})
	tb.Refused(t, err, codes.PermissionDenied, "NO_GRANT")
	if got := story(bed.As("payer").Receipts(b.GetId())); !slices.Equal(got, []string{"batch proposed"}) {
		t.Errorf("got %v", got)
	}
}
