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
		b := bed.As("checkout").ProposeBatch(request)
		batches = append(batches, b)
		// A turn that began while the other batch held the key would end in DUPLICATE.
		tb.Eventually(t, "the first member's turn", func() bool { return bed.As("checkout").Get(memberID(b, 0)).GetDeadline() != nil })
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

func TestAnIntentRestsOnTheVeryPrerequisiteThatItWasDecidedOn(t *testing.T) {
	bed, checkout := orderBed(t)
	first := checkout.Execute(charging("1", "first"))
	refund := tb.Is(t, checkout.Propose(refunding("1", "by hand")), approved)
	checkout.ExecuteID(must(compensating(t, checkout, first.GetId(), "")).GetId(), tb.Patience)
	tb.Is(t, checkout.Execute(tb.Asking("shop.charge", "second", `{"order": "1", "cents": 600}`)), succeeded)
	unmet(t, checkout.ExecuteID(refund.GetId(), tb.Patience), "has given way to")
	booked(t, bed, "1", "charge refund charge")
	bed.Verify()
}

// byChargeID has a refund name its charge by the shop's own id, and keys it by the expression.
func byChargeID(key string) tb.Edit {
	return func(t testing.TB, files bundle.Files) {
		before, refund, _ := strings.Cut(string(files["remit.yaml"]), "  shop.refund:\n")
		refund = strings.Replace(refund, "        order: {type: string}\n", "        order: {type: string}\n        charge: {type: string}\n", 1)
		refund = strings.Replace(refund, "    once_per: params.order\n", "    once_per: "+key+"\n", 1)
		refund = strings.Replace(refund, "required: [order, cents]", "required: [order, cents, charge]", 1)
		files["remit.yaml"] = []byte(before + "  shop.refund:\n" + refund)
		tb.Replace(`'{"order": params.order, "cents": params.cents}'`, `'{"order": params.order, "cents": params.cents, "charge": result.id}'`)(t, files)
	}
}

func refundingCharge(order, key, charge string) *remitv1.Proposal {
	return withParam(refunding(order, key), "charge", charge)
}

func TestALaterChargeDoesNotLetAnEarlierOneBeRefundedAgain(t *testing.T) {
	bed, checkout := orderBed(t, byChargeID("params.charge"))
	first := checkout.Execute(charging("1", "first"))
	tb.Is(t, checkout.ExecuteID(must(compensating(t, checkout, first.GetId(), "")).GetId(), tb.Patience), succeeded)
	second := checkout.Execute(charging("1", "second"))
	unmet(t, checkout.Execute(refundingCharge("1", "again", bed.Bank.Steps()[0].ID)), "but another")
	refund := tb.Is(t, checkout.Execute(refundingCharge("1", "the second", bed.Bank.Steps()[2].ID)), succeeded)
	if by := checkout.Get(second.GetId()).GetUndoneBy(); by != refund.GetId() {
		t.Errorf("the second charge is undone by %q", by)
	}
	bed.Verify()
}

func TestARefundIsSeenOfAChargeWhoseResultIsNotKnown(t *testing.T) {
	for key, says := range map[string]string{"params.order": "may have undone", "params.charge": "cannot tell"} {
		t.Run(key, func(t *testing.T) {
			bed, checkout := orderBed(t, byChargeID(key), unguarded, tb.Replace("result.id", "result.absent"))
			checkout.Execute(charging("1", "charge"))
			tb.Is(t, checkout.Execute(refundingCharge("1", "refund", "step_1")), succeeded)
			unmet(t, checkout.Execute(shipping("1", "ship")), says)
			bed.Verify()
		})
	}
}

func TestNeitherErasureNorANewBundleChangesWhatUndidWhat(t *testing.T) {
	edits := []tb.Edit{byChargeID("params.order"), unguarded}
	bed, checkout := orderBed(t, edits...)
	right, wrong := checkout.Execute(charging("1", "right")), checkout.Execute(charging("2", "wrong"))
	refund, other := checkout.Execute(refundingCharge("1", "its own", "step_1")), checkout.Execute(refundingCharge("2", "another's", "step_9"))
	check := func(after string) {
		if a, b := checkout.Get(right.GetId()).GetUndoneBy(), checkout.Get(wrong.GetId()).GetUndoneBy(); a != refund.GetId() || b != "" {
			t.Errorf("after %s they are undone by %q and %q", after, a, b)
		}
		unmet(t, checkout.Execute(shipping("1", "ship after "+after)), "has been undone")
	}
	check("nothing")
	for _, in := range []*remitv1.Intent{refund, other} {
		must(bed.As("operator").Audit.Erase(t.Context(), &remitv1.EraseRequest{IntentId: in.GetId()}))
	}
	check("erasing the refunds")
	bed.Install(tb.Shop(t, append(edits, tb.Replace("action: shop.refund", "action: shop.repay"), tb.Replace("  shop.refund:", "  shop.repay:"))...))
	check("renaming the undo")
	for _, in := range []*remitv1.Intent{right, wrong} {
		must(bed.As("operator").Audit.Erase(t.Context(), &remitv1.EraseRequest{IntentId: in.GetId()}))
	}
	check("erasing the charges")
	bed.Verify()
}
