package server_test

import (
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// unguarded lets a refund go without a charge.
var unguarded = tb.Replace("    requires:\n      charged: {action: shop.charge, once_per: params.order}\n", "")

func TestARefundOfAPartIsNotTakenForTheUndo(t *testing.T) {
	bed, checkout := orderBed(t)
	release, open := latch(t)
	bed.Bank.FailStep("ship", bank.Hold(release))
	b := checkout.StartBatch(tb.Order("1", 4200, bank.Nowhere))
	checkout.Await(memberID(b, 2), executing)
	cent := tb.Is(t, checkout.Execute(tb.Asking("shop.refund", "goodwill", `{"order": "1", "cents": 1}`)), succeeded)
	open()
	checkout.AwaitBatch(b.GetId(), partial)
	booked(t, bed, "1", "reserve charge refund")
	if opened := breaksOf(t, bed, "left_standing"); len(opened) != 1 {
		t.Errorf("got %q", opened)
	}
	for _, erased := range []string{cent.GetId(), b.GetId()} {
		if by := checkout.Get(memberID(b, 1)).GetUndoneBy(); by != "" {
			t.Errorf("the charge is said to be undone by %s", by)
		}
		must(bed.As("operator").Audit.Erase(t.Context(), &remitv1.EraseRequest{IntentId: erased}))
	}
	unmet(t, checkout.Execute(shipping("1", "ship")), "or a part of it")
	bed.Verify()
}

func TestAfterARestoreOneRefundUndoesOneCharge(t *testing.T) {
	t.Parallel()
	bed := newRestorable(t, tb.Shop(t, tb.Replace("timeout: 20s", "timeout: 5s"), tb.File("payer.yaml", "principals: {payer: {kind: agent}}")))
	var tries []*remitv1.ExecuteBatchRequest
	var batches []*remitv1.Batch
	for _, key := range []string{"first", "second"} {
		request := tb.Order("1", 4200, bank.Nowhere)
		request.IdempotencyKey = key
		tries = append(tries, request)
		batches = append(batches, bed.As("checkout").ProposeBatch(request))
	}
	bed.backUp()
	tb.BatchIs(t, bed.As("checkout").ExecuteBatch(tries[0]), undone)
	bed.Bank.FailStep("refund", bank.Status(403))
	tb.BatchIs(t, bed.As("checkout").ExecuteBatch(tries[1]), partial)

	bed.restore()
	bed.finish()
	checkout := bed.As("checkout")
	for i, state := range []remitv1.BatchState{undone, partial} {
		checkout.Await(memberID(batches[i], 1), succeeded)
		must(bed.As("operator").Intents.ResumeBatch(t.Context(), &remitv1.ResumeBatchRequest{BatchId: batches[i].GetId(), Resumption: remitv1.Resumption_RESUMPTION_UNDO}))
		if by := checkout.AwaitBatch(batches[i].GetId(), state).GetMembers()[1].GetUndoneBy(); (by != "") != (state == undone) {
			t.Errorf("charge %d is undone by %q", i+1, by)
		}
	}
	booked(t, bed.Bed, "1", "reserve charge refund release reserve charge")
	bed.Verify()
}

func TestWhileABatchUndoesAChargeItIsNeitherShippedNorRefundedTwice(t *testing.T) {
	bed, checkout := orderBed(t, tb.File("refunds.rego", refundsNeedApproval))
	approver := bed.As("approver-a")
	b := tb.BatchIs(t, checkout.ExecuteBatch(tb.Order("1", 4200, bank.Nowhere)), undoing)
	unmet(t, checkout.Execute(shipping("1", "meanwhile")), "batch "+b.GetId()+" has begun to undo")
	second := tb.Is(t, checkout.Execute(refunding("1", "as well")), awaiting)
	// The undo's second attempt finds that an undo has begun, which is itself.
	bed.Bank.FailStep("refund", bank.LoseRequest)
	approver.Approve(checkout.Get(b.GetUndoId()))
	checkout.AwaitBatch(b.GetId(), undone)
	approver.Approve(second)
	unmet(t, checkout.Await(second.GetId(), denied), "no shop.charge")
	booked(t, bed, "1", "reserve charge refund release")
	bed.Verify()
}

func TestAnUndoThatReleasesAndCouldBeRepeatedDrawsAWarning(t *testing.T) {
	if warnings := must(bundle.Load(tb.Shop(t, unguarded))).Warnings; len(warnings) != 1 || !strings.Contains(warnings.Error(), "a second one could follow") {
		t.Errorf("got %v", warnings)
	}
	if warnings := must(bundle.Load(tb.Shop(t))).Warnings; len(warnings) != 0 {
		t.Errorf("got %v", warnings)
	}
}

func TestAPreviewAndASequenceKnowRepeatedRowsAndUsedKeys(t *testing.T) {
	bed := paymentsBed(t)
	payer := bed.As("payer")
	preview := func(r *remitv1.ExecuteBatchRequest) (*remitv1.PreviewBatchResponse, error) {
		return payer.Intents.PreviewBatch(t.Context(), &remitv1.PreviewBatchRequest{IdempotencyKey: r.GetIdempotencyKey(), Proposals: r.GetProposals()})
	}
	twice := tb.Payments("a", 100, 200, 300)
	withParam(twice.Proposals[2], "invoice", "a-0")
	tb.BatchIs(t, must(preview(twice)).GetBatch(), batchApproved, duplicate, approved, approved)
	twice.Order = remitv1.Order_ORDER_SEQUENCE
	_, err := payer.Intents.ExecuteBatch(t.Context(), twice)
	if tb.Refused(t, err, codes.InvalidArgument, "INVALID_REQUEST"); !strings.Contains(err.Error(), "proposals[2].params: it has the same once_per as member 1") {
		t.Error(err)
	}
	bed.Paid(0, 0)

	request := tb.Payments("b", 100)
	done := payer.ExecuteBatch(request)
	if got := must(preview(request)); !got.GetRepeated() || got.GetBatch().GetId() != done.GetId() {
		t.Errorf("got %v", got)
	}
	request.IdempotencyKey = ""
	_, err = preview(request)
	tb.Refused(t, err, codes.AlreadyExists, "IDEMPOTENCY_KEY_REUSED")
}
