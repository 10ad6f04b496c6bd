package server_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func orderBed(t *testing.T, edits ...tb.Edit) (*tb.Bed, *tb.Caller) {
	t.Parallel()
	bed := tb.New(t, tb.Options{Files: tb.Shop(t, edits...)})
	return bed, bed.As("checkout")
}

// booked fails the test unless the shop's own books show just these steps of an order.
func booked(t *testing.T, bed *tb.Bed, order, steps string) {
	t.Helper()
	if got := bed.Bank.History(order); !slices.Equal(got, strings.Fields(steps)) {
		t.Fatalf("the shop has booked %v for order %s; want %s", got, order, steps)
	}
}

func breaksOf(t *testing.T, bed *tb.Bed, kind string) (messages []string) {
	for _, b := range must(bed.As("auditor").Audit.ListBreaks(t.Context(), &remitv1.ListBreaksRequest{})).GetBreaks() {
		if b.GetKind() == kind {
			messages = append(messages, b.GetMessage())
		}
	}
	return messages
}

func TestP13ASequenceUndoesWhatHappenedLastFirst(t *testing.T) {
	bed, checkout := orderBed(t)
	tb.BatchIs(t, checkout.ExecuteBatch(tb.Order("1", 4200, "home")), batchDone)
	booked(t, bed, "1", "reserve charge ship")

	bed.Bank.FailStep("charge", bank.LoseReply)
	bed.Bank.FailStep("refund", bank.LoseRequest, bank.LoseReply)
	b := tb.BatchIs(t, checkout.ExecuteBatch(tb.Order("2", 4200, bank.Nowhere)), undone, succeeded, succeeded, failed)
	booked(t, bed, "2", "reserve charge refund release")
	refund := checkout.Get(b.GetMembers()[1].GetUndoneBy())
	if refund.GetCompensates() != memberID(b, 1) || refund.GetAmount() != 4200 || b.GetUndone() != 2 {
		t.Errorf("the batch is %v, and the refund %v", b, refund)
	}

	bed.Bank.FailStep("charge", bank.Status(http.StatusForbidden))
	tb.BatchIs(t, checkout.ExecuteBatch(tb.Order("3", 4200, "home")), undone, succeeded, failed, cancelled)
	booked(t, bed, "3", "reserve release")

	stopping := tb.Order("4", 4200, bank.Nowhere)
	stopping.OnFailure = remitv1.OnFailure_ON_FAILURE_STOP
	tb.BatchIs(t, checkout.ExecuteBatch(stopping), partial, succeeded, succeeded, failed)
	booked(t, bed, "4", "reserve charge")

	// Both undos release, so the order that was undone can be placed again.
	again := tb.Order("2", 4200, "home")
	again.IdempotencyKey = "order/2/again"
	tb.BatchIs(t, checkout.ExecuteBatch(again), batchDone)
	booked(t, bed, "2", "reserve charge refund release reserve charge ship")
	if f := bed.Verify(); f.Batches != 5 {
		t.Errorf("verify checked %d batches", f.Batches)
	}
}

func TestP13AnUnknownOutcomeHoldsACancelledSequenceWhereItIs(t *testing.T) {
	bed, checkout := orderBed(t)
	bed.Bank.FailStep("charge", bank.LoseReply)
	bed.Bank.FailFence(slices.Repeat([]bank.Fault{bank.LoseRequest}, 1000)...)
	bed.Bank.HideRecords(true)
	b := checkout.StartBatch(tb.Order("1", 4200, "home"))
	checkout.Await(memberID(b, 1), unknown)
	tb.BatchIs(t, checkout.CancelBatch(b.GetId()), running, succeeded, unknown, cancelled)
	booked(t, bed, "1", "reserve charge")
	bed.Bank.HideRecords(false)
	checkout.AwaitBatch(b.GetId(), undone)
	booked(t, bed, "1", "reserve charge refund release")
	bed.Verify()
}

func TestASequenceThatIsCancelledTooLateIsDone(t *testing.T) {
	bed, checkout := orderBed(t)
	release, open := latch(t)
	bed.Bank.FailStep("ship", bank.Hold(release))
	b := checkout.StartBatch(tb.Order("1", 4200, "home"))
	checkout.Await(memberID(b, 2), executing)
	checkout.CancelBatch(b.GetId())
	open()
	checkout.AwaitBatch(b.GetId(), batchDone)
	booked(t, bed, "1", "reserve charge ship")
	bed.Verify()
}

func TestASequenceKeepsItsOrderWhoeverCallsExecute(t *testing.T) {
	bed, checkout := orderBed(t)
	b := tb.BatchIs(t, checkout.ProposeBatch(tb.Order("1", 60000, "home")), batchAwaiting, approved, awaiting, approved)
	for _, index := range []int{2, 0} {
		tb.Is(t, checkout.ExecuteID(memberID(b, index), 300*time.Millisecond), approved, "WAITS_FOR_BATCH")
	}
	booked(t, bed, "1", "")
	bed.As("approver-a").Approve(b.GetMembers()[1])
	checkout.Await(memberID(b, 0), succeeded)
	tb.Is(t, checkout.ExecuteID(memberID(b, 2), 300*time.Millisecond), approved)
	booked(t, bed, "1", "reserve")
	checkout.ExecuteID(memberID(b, 1), tb.Patience)
	checkout.AwaitBatch(b.GetId(), batchDone)
	booked(t, bed, "1", "reserve charge ship")
	bed.Verify()
}

func TestASequenceDoesNotStartUnlessEveryMemberCan(t *testing.T) {
	bed, checkout := orderBed(t)
	// The policy of the last step sees the amount that an earlier one will charge.
	tb.BatchIs(t, checkout.ExecuteBatch(tb.Order("1", 100, "home")), nothingDone, cancelled, cancelled, denied)
	b := checkout.ExecuteBatch(tb.Order("2", 60000, "home"))
	rejection := must(bed.As("approver-a").Intents.RejectBatch(t.Context(), &remitv1.RejectBatchRequest{BatchId: b.GetId()}))
	tb.BatchIs(t, checkout.AwaitBatch(rejection.GetBatch().GetId(), nothingDone), nothingDone, cancelled, rejected, cancelled)
	checkout.Execute(tb.Asking("shop.charge", "by hand", `{"order": "3", "cents": 4200}`))
	tb.BatchIs(t, checkout.ExecuteBatch(tb.Order("3", 4200, "home")), nothingDone, cancelled, duplicate, cancelled)
	if n := len(bed.Bank.Steps()); n != 1 {
		t.Errorf("the shop has booked %d steps", n)
	}
	bed.Verify()
}

func TestAStepsTimeForExecutionRunsFromItsTurn(t *testing.T) {
	bed, checkout := orderBed(t, tb.Replace("    requires:                           # it has", "    deadlines: {execute: 3s}\n    requires: # it has"))
	b := checkout.ExecuteBatch(tb.Order("1", 60000, "home"))
	if deadline := b.GetMembers()[2].GetDeadline(); deadline != nil {
		t.Errorf("the last step must be sent by %v", deadline.AsTime())
	}
	time.Sleep(3500 * time.Millisecond)
	bed.As("approver-a").ApproveBatch(b)
	checkout.AwaitBatch(b.GetId(), batchDone)
}

const forget = `actions:
  shop.forget:
    target: shop
    policy: shop
    params: {required: [order], properties: {order: {type: string}}}
    resource: $"order/{params.order}"
    call: {method: POST, path: "/orders/{params.order}/release", json: '{"reference": intent_id}'}`

func TestUndoIsRefusedUnlessTheProposerCouldCarryItOut(t *testing.T) {
	const grant = "rights: [propose, execute, compensate], actions: [shop.*], resources: [order/*]}"
	for name, c := range map[string]struct {
		edit tb.Edit
		code codes.Code
		says string
	}{
		"no right to compensate": {tb.Replace(grant, strings.Replace(grant, ", compensate", "", 1)), codes.PermissionDenied, "proposals[0]: no live grant gives checkout the right to compensate"},
		"no right to refund":     {tb.Replace(grant, strings.Replace(grant, "shop.*", "shop.reserve, shop.release, shop.charge, shop.ship", 1)), codes.PermissionDenied, "proposals[1]: no live grant gives checkout the right to propose the shop.refund"},
		"no right to so large a refund": {tb.Replace(grant, strings.Replace(grant, "shop.*", "shop.reserve, shop.release, shop.charge, shop.ship", 1)+
			"\n  refund: {to: checkout, rights: [propose, execute], actions: [shop.refund], resources: [order/*], max_amount: {EUR: 1000}}"), codes.PermissionDenied, "proposals[1]"},
		"an undo with no key": {func(t testing.TB, files bundle.Files) {
			tb.Replace("    requires:                           # releases frees this key too, so only this stops a second one\n      reserved: {action: shop.reserve, once_per: params.order}\n", "")(t, files)
			tb.Replace("action: shop.release", "action: shop.forget")(t, files)
			tb.File("forget.yaml", forget)(t, files)
		}, codes.FailedPrecondition, "shop.forget has no once_per"},
	} {
		t.Run(name, func(t *testing.T) {
			bed, checkout := orderBed(t, c.edit)
			_, err := checkout.Intents.ExecuteBatch(t.Context(), tb.Order("1", 4200, "home"))
			if tb.Refused(t, err, c.code, map[codes.Code]string{codes.PermissionDenied: "NO_GRANT", codes.FailedPrecondition: "NO_UNDO"}[c.code]); !strings.Contains(err.Error(), c.says) {
				t.Error(err)
			}
			booked(t, bed, "1", "")
		})
	}
}

func TestAnUndoThatFailsLeavesTheBatchPartialAndSaysWhatStands(t *testing.T) {
	bed, checkout := orderBed(t)
	bed.Bank.FailStep("refund", bank.Status(http.StatusForbidden))
	b := tb.BatchIs(t, checkout.ExecuteBatch(tb.Order("1", 4200, bank.Nowhere)), partial)
	booked(t, bed, "1", "reserve charge")
	opened := breaksOf(t, bed, "left_standing")
	if len(opened) != 1 || !strings.Contains(opened[0], "still stand: member 1 (shop.reserve, "+memberID(b, 0)+"), member 2 (shop.charge, "+memberID(b, 1)) {
		t.Errorf("got %q", opened)
	}
	// The failed undo does not keep the order from being shipped after all.
	tb.Is(t, checkout.Execute(tb.Asking("shop.ship", "again", `{"order": "1", "to": "home"}`)), succeeded)
	bed.Verify()
}

func TestAMemberThatTurnsOutADuplicateAfterTheStartUndoesNothing(t *testing.T) {
	bed, checkout := orderBed(t)
	release, open := latch(t)
	bed.Bank.FailStep("reserve", bank.Hold(release))
	b := checkout.StartBatch(tb.Order("1", 4200, "home"))
	checkout.Await(memberID(b, 0), executing)
	checkout.Execute(tb.Asking("shop.charge", "by hand", `{"order": "1", "cents": 4200}`))
	open()
	tb.BatchIs(t, checkout.AwaitBatch(b.GetId(), partial), partial, succeeded, duplicate, cancelled)
	booked(t, bed, "1", "charge reserve")
	if opened := breaksOf(t, bed, "left_standing"); len(opened) != 1 {
		t.Errorf("got %q", opened)
	}
	bed.Verify()
}

const refundsNeedApproval = `package shop
approvals contains {"group": "finance", "count": 1} if {
	input.action == "shop.refund"
	input.purpose != "by-hand"
}`

func TestAnUndoHasItsOwnApprovalsAndAnothersUndoCounts(t *testing.T) {
	bed, checkout := orderBed(t, unguarded, tb.File("refunds.rego", refundsNeedApproval))
	approver := bed.As("approver-a")
	undoOf := func(order string) (*remitv1.Batch, *remitv1.Intent) {
		b := tb.BatchIs(t, checkout.ExecuteBatch(tb.Order(order, 4200, bank.Nowhere)), undoing)
		return b, tb.Is(t, checkout.Get(b.GetUndoId()), awaiting)
	}
	b, undo := undoOf("1")
	booked(t, bed, "1", "reserve charge")
	approver.Approve(undo)
	checkout.AwaitBatch(b.GetId(), undone)
	booked(t, bed, "1", "reserve charge refund release")

	b, undo = undoOf("2")
	must(approver.Intents.Reject(t.Context(), &remitv1.RejectRequest{IntentId: undo.GetId()}))
	checkout.AwaitBatch(b.GetId(), partial)
	booked(t, bed, "2", "reserve charge")

	// Somebody refunds by hand, and that is still under way when the batch's own undo is approved.
	b, undo = undoOf("3")
	release, open := latch(t)
	bed.Bank.FailStep("refund", bank.Hold(release))
	byHand := tb.Asking("shop.refund", "by hand", `{"order": "3", "cents": 4200}`)
	byHand.Purpose = "by-hand"
	holder := checkout.Start(byHand)
	approver.Approve(undo)
	checkout.Await(undo.GetId(), duplicate)
	tb.BatchIs(t, checkout.GetBatch(b.GetId()), undoing)
	open()
	if b = checkout.AwaitBatch(b.GetId(), undone); b.GetMembers()[1].GetUndoneBy() != holder.GetId() {
		t.Errorf("got %v", b.GetMembers()[1])
	}
	booked(t, bed, "3", "reserve charge refund release")
	bed.Verify()
}

func TestAnUndosKeyThatWasHeldBeforeTheEffectUndoesNothing(t *testing.T) {
	bed, checkout := orderBed(t, unguarded)
	checkout.Execute(tb.Asking("shop.refund", "long ago", `{"order": "1", "cents": 1}`))
	b := tb.BatchIs(t, checkout.ExecuteBatch(tb.Order("1", 4200, bank.Nowhere)), partial, succeeded, succeeded, failed)
	if by := b.GetMembers()[1].GetUndoneBy(); by != "" {
		t.Errorf("the charge is said to be undone by %s", by)
	}
	booked(t, bed, "1", "refund reserve charge")
	bed.Verify()
}

func TestAnUndoWaitsOutAFreezeButNotARevocation(t *testing.T) {
	bed, checkout := orderBed(t)
	operator := bed.As("operator")
	const refunds = "shop.refund"
	must(operator.Authority.Freeze(t.Context(), &remitv1.FreezeRequest{Action: refunds, Reason: "audit"}))
	waitingToUndo := func(order string) string {
		id := checkout.StartBatch(tb.Order(order, 4200, bank.Nowhere)).GetId()
		tb.Eventually(t, "the undo to be refused", func() bool {
			return slices.ContainsFunc(checkout.GetBatch(id).GetReasons(), func(r *remitv1.Reason) bool { return strings.Contains(r.GetMessage(), "FROZEN") })
		})
		return id
	}
	first := waitingToUndo("1")
	must(operator.Authority.Thaw(t.Context(), &remitv1.ThawRequest{Action: refunds, Reason: "done"}))
	checkout.AwaitBatch(first, undone)
	booked(t, bed, "1", "reserve charge refund release")

	must(operator.Authority.Freeze(t.Context(), &remitv1.FreezeRequest{Action: refunds, Reason: "audit"}))
	second := waitingToUndo("2")
	must(operator.Authority.RevokeGrant(t.Context(), &remitv1.RevokeGrantRequest{Grant: "sell", Reason: "audit"}))
	checkout.AwaitBatch(second, partial)
	booked(t, bed, "2", "reserve charge")
	bed.Verify()
}
