package console_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/replica"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

const (
	batchDone    = remitv1.BatchState_BATCH_STATE_DONE
	batchUndoing = remitv1.BatchState_BATCH_STATE_UNDOING
	batchUndone  = remitv1.BatchState_BATCH_STATE_UNDONE
	batchPartial = remitv1.BatchState_BATCH_STATE_PARTIAL
	nothingDone  = remitv1.BatchState_BATCH_STATE_NOTHING_DONE
)

func batchPath(b *remitv1.Batch) string { return "/batches/" + b.GetId() }

func shopBed(t *testing.T, edits ...tb.Edit) *tb.Bed {
	return tb.New(t, tb.Options{Files: tb.Shop(t, edits...), Configure: func(c *server.Config) { c.LocalURL = true }})
}

// batchTour makes an installation with batches in several states, and lists its pages.
func batchTour(t *testing.T) (*tb.Bed, []stop) {
	bed := shopBed(t, tb.Replace("resources: [order/*]}", "resources: [order/*], budgets: [{unit: EUR, amount: 10000000, per: total}]}"),
		tb.Replace("  auditor: {kind: human}", "  auditor: {kind: human}\n  stranger: {kind: human}"))
	checkout := bed.As("checkout")
	request := &remitv1.ExecuteBatchRequest{IdempotencyKey: "renewals", Note: "The renewals of January, from Contoso's list. " + hostileName}
	for i, cents := range []int64{61000, 58000, 2450000, 64000, 4200, 59900, 72000, 66000} {
		params := fmt.Sprintf(`{"order": "Fabrikam-%d", "cents": %d}`, i, cents)
		request.Proposals = append(request.Proposals, tb.Asking("shop.charge", "", params))
	}
	parallel := checkout.ExecuteBatch(request)
	sequence := checkout.ExecuteBatch(tb.Order("71", 89000, hostileName))
	undone := checkout.ExecuteBatch(tb.Order("72", 4200, bank.Nowhere))
	bed.Bank.FailStep("refund", bank.Status(403))
	partial := checkout.ExecuteBatch(tb.Order("73", 4200, bank.Nowhere))
	return bed, []stop{
		{"batch-inbox", "approver-a", "/", "Waiting for you: 7 × shop.charge"},
		{"batch", "approver-a", batchPath(parallel), "times the median"},
		{"batch-ticks", "approver-a", batchPath(parallel) + "/leave-out", "Tick the members to leave out"},
		{"batch-reject", "approver-a", batchPath(parallel) + "/reject", "Members that need no approval, or have all of theirs, go on"},
		{"batch-member", "approver-a", pathOf(parallel.GetMembers()[1]), "This is member 2 of a batch, which can be approved as one"},
		{"sequence", "approver-a", batchPath(sequence), "to <img src=x onerror=alert(1)>"},
		{"sequence-undone", "auditor", batchPath(undone), "Succeeded: 2, of which 2 undone"},
		{"sequence-partial", "auditor", batchPath(partial), "It has not been undone, and still stands"},
		{"undone", "auditor", pathOf(undone.GetMembers()[1]), "This has been undone by"},
		{"left-standing", "auditor", "/breaks", "could not undo all that it had done"},
	}
}

// pausedOrder is an order that awaited approval when its ledger was restored.
func pausedOrder(t *testing.T) (*tb.Bed, *remitv1.Batch) {
	bed := shopBed(t, tb.Replace("timeout: 20s", "timeout: 2s"))
	b := bed.As("checkout").ExecuteBatch(tb.Order("1", 60000, "home"))
	for _, principal := range []string{"approver-a", "auditor", "operator"} {
		bed.Token(principal)
	}
	bed.Kill()
	owner := must(replica.Open(t.Context(), replica.Config{DatabaseURL: bed.DatabaseURL, Keys: bed.Keys}))
	_, _, err := owner.Reconciling.MarkRestored(t.Context(), time.Time{})
	owner.Close(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	bed.Replica = bed.Start()
	return bed, b
}
