package server_test

import (
	"fmt"
	"slices"
	"testing"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

const fiveSkipped = "5 slots of lines (4, 5, 6, 7, 8) were asked for, and skipped at the limit on tokens"

func TestACutFanOutIsDeniedAndTheReasonNamesTheCut(t *testing.T) {
	bed := expensesBed(t, audited...)
	in := tb.Is(t, openClaim(bed, "c-1").workInSlots(8).propose("cut"), denied, "EVIDENCE_INCOMPLETE")
	mentions(t, in.GetReasons()[0].GetMessage(), "evidence amount", fiveSkipped)
	bed.Paid(0, 0)

	whole := openClaim(bed, "c-2").workInSlots(3)
	if in := tb.Is(t, whole.pay(whole.approved(t)), succeeded); in.GetEvidence()[0].GetGaps() != nil {
		t.Errorf("whole evidence has gaps: %v", in.GetEvidence())
	}
	bed.Paid(1, 1)
}

func TestACutThatTheActionAllowsIsShownToPolicyAndApprovers(t *testing.T) {
	bed := expensesBed(t, slices.Concat(audited, []tb.Edit{allowIncomplete, tb.File("expenses.rego", `package expenses
allow := true
approvals contains {"group": "finance", "count": 1} if input.evidence.amount.incomplete`)})...)
	tb.Is(t, openClaim(bed, "c-2").workInSlots(3).propose("whole"), approved)

	c := openClaim(bed, "c-1").workInSlots(8)
	in := tb.Is(t, c.propose("cut"), awaiting)
	inbox := must(bed.As("approver").Review.ListInbox(t.Context(), &remitv1.ListInboxRequest{}))
	mentions(t, fmt.Sprint(inbox.GetIntents()[0].GetEvidence()[0].GetGaps()), "SLOTS_SKIPPED", fiveSkipped)
	tb.Is(t, c.pay(bed.As("approver").Approve(in)), succeeded)
	bed.Paid(1, 1)
	bed.Verify()

	err := verifyRetold(t, bed, rewording(receipts.KindDecision, `"incomplete":true`, `"incomplete":false`))
	mentions(t, fmt.Sprint(err), "the policy was not told rightly")
	err = verifyRetold(t, bed, rewording(receipts.KindIntent, `"gaps":`, `"hidden":`))
	mentions(t, fmt.Sprint(err), "approvers were not shown")
}

func TestAMemberOnIncompleteEvidenceStandsOutInItsBatch(t *testing.T) {
	bed := expensesBed(t, slices.Concat(audited, []tb.Edit{allowIncomplete})...)
	members := []*remitv1.Proposal{openClaim(bed, "c-1").workInSlots(2).proposal(), openClaim(bed, "c-2").workInSlots(8).proposal()}
	b := bed.As("coordinator").ProposeBatch(&remitv1.ExecuteBatchRequest{IdempotencyKey: "both", Proposals: members})
	unusual := must(bed.As("approver").Review.ReviewBatch(t.Context(), &remitv1.ReviewBatchRequest{BatchId: b.GetId()})).GetUnusual()
	if len(unusual) != 1 || unusual[0].GetIntent().GetBatchIndex() != 1 {
		t.Fatalf("these stand out: %v", unusual)
	}
	mentions(t, fmt.Sprint(unusual[0].GetWhy()), "INCOMPLETE_EVIDENCE", fiveSkipped)
}
