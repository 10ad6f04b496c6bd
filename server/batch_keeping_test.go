package server_test

import (
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

func TestAfterARestoreABatchWaitsForAPersonAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	bed := newRestorable(t, tb.Shop(t, tb.Replace("timeout: 20s", "timeout: 5s"), tb.File("payer.yaml", "principals: {payer: {kind: agent}}")))
	waiting := map[string]*remitv1.Batch{}
	for order, to := range map[string]string{"shipped": "home", "undone": bank.Nowhere, "cancelled": "home", "untouched": "home"} {
		waiting[order] = tb.BatchIs(t, bed.As("checkout").ExecuteBatch(tb.Order(order, 60000, to)), batchAwaiting)
	}
	bed.As("checkout").Execute(charging("known", "charged before"))
	bed.backUp()
	checkout := bed.As("checkout")
	for order, state := range map[string]remitv1.BatchState{"shipped": batchDone, "undone": undone} {
		bed.As("approver-a").ApproveBatch(waiting[order])
		checkout.AwaitBatch(waiting[order].GetId(), state)
	}
	checkout.CancelBatch(waiting["cancelled"].GetId())
	checkout.ExecuteBatch(tb.Order("forgotten", 4200, "home"))
	checkout.Execute(charging("paid", "paid"))
	checkout.Execute(charging("refunded", "refunded"))
	checkout.Execute(refunding("refunded", "refund"))
	checkout.Execute(refunding("known", "refunded since"))
	steps := len(bed.Bank.Steps())

	bed.restore()
	checkout = bed.As("checkout")
	resuming := func(who, order string, choice remitv1.Resumption) error {
		_, err := bed.As(who).Intents.ResumeBatch(t.Context(), &remitv1.ResumeBatchRequest{BatchId: waiting[order].GetId(), Resumption: choice})
		return err
	}
	const goOn, undo, stop = remitv1.Resumption_RESUMPTION_GO_ON, remitv1.Resumption_RESUMPTION_UNDO, remitv1.Resumption_RESUMPTION_STOP
	tb.Refused(t, resuming("operator", "shipped", goOn), codes.FailedPrecondition, "RESTORING")
	bed.finish()
	checkout.Await(memberID(waiting["untouched"], 1), awaiting)
	bed.As("approver-a").Approve(waiting["untouched"].GetMembers()[1])
	checkout.Await(memberID(waiting["untouched"], 0), approved)
	checkout.ExecuteID(memberID(waiting["untouched"], 0), 500*time.Millisecond)
	if b := checkout.ExecuteBatch(tb.Order("untouched", 60000, "home")); !b.GetPaused() || len(breaksOf(t, bed.Bed, "batch_paused")) != 4 {
		t.Fatalf("got %v", b)
	}
	_, err := checkout.Intents.ExecuteBatch(t.Context(), tb.Order("forgotten", 4200, "home"))
	if tb.Refused(t, err, codes.AlreadyExists, "IDEMPOTENCY_KEY_REUSED"); !strings.Contains(err.Error(), "this job has run before; the keys of 2 more") {
		t.Error(err)
	}
	unmet(t, checkout.Execute(shipping("refunded", "ship a")), "may have undone")
	unmet(t, checkout.Execute(shipping("known", "ship b")), "has been undone")
	if n := len(bed.Bank.Steps()); n != steps {
		t.Fatalf("%d steps were taken before a person had spoken", n-steps)
	}
	tb.Is(t, checkout.Execute(shipping("paid", "ship c")), succeeded)

	tb.Refused(t, resuming("checkout", "shipped", goOn), codes.PermissionDenied, "OWN_INTENT")
	checkout.Await(memberID(waiting["undone"], 0), succeeded)
	tb.Refused(t, resuming("approver-a", "undone", goOn), codes.FailedPrecondition, "WRONG_STATE")
	for order, c := range map[string]struct {
		choice remitv1.Resumption
		state  remitv1.BatchState
		books  string
	}{
		"shipped":   {goOn, batchDone, "reserve charge ship"},
		"undone":    {undo, undone, "reserve charge refund release"},
		"cancelled": {stop, nothingDone, ""},
		"untouched": {goOn, batchDone, "reserve charge ship"},
	} {
		must(0, resuming("approver-a", order, c.choice))
		checkout.AwaitBatch(waiting[order].GetId(), c.state)
		booked(t, bed.Bed, order, c.books)
	}
	bed.Verify()
}

func TestAMemberIsErasedOnlyOnceItsBatchHasEnded(t *testing.T) {
	bed, checkout := orderBed(t, tb.File("refunds.rego", refundsNeedApproval))
	erasing := func(id string) error {
		_, err := bed.As("operator").Audit.Erase(t.Context(), &remitv1.EraseRequest{IntentId: id})
		return err
	}
	request := tb.Order("1", 4200, bank.Nowhere)
	request.Note = "for the customer at number 12"
	b := tb.BatchIs(t, checkout.ExecuteBatch(request), undoing)
	tb.Refused(t, erasing(memberID(b, 0)), codes.FailedPrecondition, "WRONG_STATE")
	tb.Refused(t, erasing(b.GetId()), codes.FailedPrecondition, "WRONG_STATE")
	bed.As("approver-a").Approve(checkout.Get(b.GetUndoId()))
	checkout.AwaitBatch(b.GetId(), undone)
	must(0, erasing(b.GetId()))
	b = checkout.GetBatch(b.GetId())
	if charge := b.GetMembers()[1]; !b.GetErased() || b.GetNote() != "" || !charge.GetErased() || !checkout.Get(charge.GetUndoneBy()).GetErased() {
		t.Errorf("got %v", b)
	}
	_, err := checkout.Intents.ExecuteBatch(t.Context(), request)
	tb.Refused(t, err, codes.AlreadyExists, "IDEMPOTENCY_KEY_REUSED")
	bed.Verify()
}

func TestRetentionWaitsForABatchAndThenErasesAllOfIt(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{Configure: func(c *server.Config) { c.Retain = time.Second }}, tb.Replace(`"count": 2`, `"count": 1`))
	payer := bed.As("payer")
	b := payer.ExecuteBatch(tb.Payments("a", 100, 60000))
	later := payer.Execute(tb.Payment("later", 100))
	tb.Eventually(t, "a later intent to be erased", func() bool { return payer.Get(later.GetId()).GetErased() })
	if payer.Get(memberID(b, 0)).GetErased() {
		t.Error("a member of an open batch was erased")
	}
	bed.As("approver-a").ApproveBatch(b)
	tb.Eventually(t, "the batch to be erased", func() bool { return payer.GetBatch(b.GetId()).GetErased() })
	if !payer.Get(memberID(b, 0)).GetErased() {
		t.Error("its first member was not")
	}
	bed.Verify()
}
