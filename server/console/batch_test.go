package console_test

import (
	"encoding/csv"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var oneApproval = tb.Replace(`"count": 2`, `"count": 1`)

// paidJust fails the test unless the bank's own books have just these amounts.
func paidJust(t *testing.T, bed *tb.Bed, cents ...int64) {
	t.Helper()
	var got []int64
	for _, p := range bed.Bank.Payments() {
		got = append(got, p.Cents)
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(cents))) {
		t.Fatalf("the bank has paid %v; want %v", got, cents)
	}
}

func booked(t *testing.T, bed *tb.Bed, order, steps string) {
	t.Helper()
	if got := bed.Bank.History(order); !slices.Equal(got, strings.Fields(steps)) {
		t.Fatalf("the shop has booked %v for order %s; want %s", got, order, steps)
	}
}

func TestABatchIsOneRowAndOneTap(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	payer := bed.As("payer")
	single := payer.Execute(payment("single", "acme", 90000))
	b := payer.ExecuteBatch(tb.Payments("pay", 60000, 70000, 100))
	a := signedIn(t, bed, "approver-a")
	inbox := a.get("/").says("Inbox 2", "2 wait for your approval", "A batch of 3 members", "2 × payment.send", "EUR 1,300.00", "payer asked", "Needs 2 of finance", "Expires")
	if rows := strings.Count(inbox.body, `class="row"`); rows != 2 {
		t.Errorf("the inbox has %d rows", rows)
	}
	a.get("/?action=refund.*").says("None here").lacks("A batch of")
	a.send(a.get(pathOf(single)).formOf("approve")).says("Next of 1: A batch of 3 members")
	a.get("/").says("A batch of 3 members").lacks("Nothing waits")
	a.get("/search?q=" + b.GetId()).isAt(batchPath(b))

	page := a.get(batchPath(b)).says("You would approve 2 members, for EUR 1,300.00", "does not touch 1 member")
	a.send(page.formOf("approve").with("digest", "other")).says("Nothing was recorded", "is not this batch's")
	a.send(page.formOf("approve").with("approves", "1")).is(http.StatusConflict).says("would now reach 2 members")
	a.send(page.formOf("approve").with("shown-to", "approver-b")).is(http.StatusConflict)
	done := a.send(page.formOf("approve")).says("Your approval is recorded. You approved 2 members", "Nothing else waits", "You have approved this")
	a.send(page.formOf("approve").with("note", "late")).says("Nothing new was recorded", "A note cannot be added")
	a.get(batchPath(b) + "?decided").lacks("is recorded")

	second := signedIn(t, bed, "approver-b")
	second.get("/").says("Needs 2 of finance, has 1")
	second.send(second.get(done.at).lacks("is recorded").formOf("approve")).says("You approved 2 members", "Next of 1: Pay")
	payer.AwaitBatch(b.GetId(), batchDone)
	paidJust(t, bed, 100, 60000, 70000)
	a.get(pathOf(b.GetMembers()[1])).says("member 2 of a batch.", "Proof checks out")
}

func TestTicksSurvivePagingAndRefusals(t *testing.T) {
	t.Parallel()
	bed := newBed(t, oneApproval, tb.Budgets("[{unit: EUR, amount: 50000000, per: total}]"))
	var cents []int64
	for i := range int64(103) {
		cents = append(cents, 60200-i)
	}
	b := bed.As("payer").ExecuteBatch(tb.Payments("pay", cents...))
	a := signedIn(t, bed, "approver-a")
	start := a.get(batchPath(b)).says("50. Pay").lacks("51. Pay")
	first := a.send(start.formOf("leave-out").with("note", "two have left")).lacks("data-source", "Approve all")
	a.send(first.formOf("continue")).is(http.StatusBadRequest).says("No member is ticked")
	second := a.send(first.formOf("turn", "tick-1", "tick-7", "tick-9")).says("Ticked on other pages: 3")
	first = a.send(second.formOf("first", "tick-103")).says("Ticked on other pages: 1")
	confirm := a.send(first.formOf("continue", "tick-9")).lacks("data-source", "9. Pay")
	confirm.says("You approve 100 members, for EUR 60,148.55", "You reject 3 members", "1. Pay 60200", "7. Pay 60194", "103. Pay 60098")

	a.send(confirm.formOf("confirm").with("except", "")).is(http.StatusBadRequest).says("No member is ticked")
	confirm = a.send(confirm.formOf("confirm").with("digest", "other")).says("is not this batch's", "You reject 3 members")
	confirm = a.send(a.send(confirm.formOf("change")).formOf("continue"))
	paidJust(t, bed)
	a.send(confirm.formOf("confirm")).says("You approved 100 members. You rejected 3 members")
	a.send(confirm.formOf("confirm")).says("Nothing new was recorded")
	bed.As("payer").AwaitBatch(b.GetId(), batchPartial)
	paidJust(t, bed, slices.Concat(cents[1:6], cents[7:102])...)
	a.get(pathOf(b.GetMembers()[6])).says("two have left", "Proof checks out")
}

func TestATickedMemberThatAnotherHasApprovedStopsTheApproval(t *testing.T) {
	t.Parallel()
	bed := newBed(t, oneApproval)
	b := bed.As("payer").ExecuteBatch(tb.Payments("pay", 60000, 70000, 80000))
	a := signedIn(t, bed, "approver-a")
	confirm := a.send(a.get(batchPath(b)+"/leave-out").formOf("continue", "tick-1", "tick-2"))
	bed.As("approver-b").Approve(b.GetMembers()[0])
	bed.As("payer").Await(b.GetMembers()[0].GetId(), remitv1.State_STATE_SUCCEEDED)
	ticks := a.send(confirm.formOf("confirm")).says("Nothing was recorded", "Member 1", "cannot be left out").lacks("Approve all")
	paidJust(t, bed, 60000)
	a.send(a.send(ticks.formOf("continue", "tick-1")).formOf("confirm")).says("You approved 1 member. You rejected 1 member")
	bed.As("payer").AwaitBatch(b.GetId(), batchPartial)
	paidJust(t, bed, 60000, 80000)
}

func TestTicksOutliveTheSessionOrAreSaidToBeLost(t *testing.T) {
	t.Parallel()
	bed := newBed(t, oneApproval)
	b := bed.As("payer").ExecuteBatch(tb.Payments("pay", 60000, 70000))
	a := signedIn(t, bed, "approver-a")
	leaveOut := batchPath(b) + "/leave-out"
	sendSignedOut := func(f filledForm) answer {
		a.post("/signout")
		a.send(f).says("Sign in")
		return a.post("/signin", "token", bed.Token("approver-a"), "next", leaveOut).isAt(leaveOut)
	}
	confirm := a.send(a.get(leaveOut).formOf("continue", "tick-2"))
	ticks := sendSignedOut(confirm.formOf("confirm")).says("Your session had ended")
	a.send(ticks.formOf("continue")).says("You reject 1 member", "2. Pay 70000")

	// The form has room for every member of the largest batch, so it is the API that refuses these.
	var many []string
	for i := range 10_000 {
		many = append(many, fmt.Sprintf("in_%024d", i))
	}
	large := confirm.formOf("confirm").with("except", strings.Join(many, " "))
	a.send(large).is(http.StatusBadRequest).says("is no member of this batch", "Ticked on other pages: 10000")
	sendSignedOut(large).says("your ticks could not be kept")
	a.send(large.with("note", strings.Repeat("x", 200_000))).is(http.StatusBadRequest).says("Nothing was recorded", "too large")
	paidJust(t, bed)
}

func TestRejectingABatchLeavesWhatNeedsNoApproval(t *testing.T) {
	t.Parallel()
	bed := newBed(t)
	b := bed.As("payer").ExecuteBatch(tb.Payments("pay", 60000, 100))
	a := signedIn(t, bed, "approver-a")
	question := a.send(a.get(batchPath(b)).formOf("reject")).says("Reject this batch?")
	a.send(question.formOf("confirm", "revise")).is(http.StatusBadRequest).says("Say why")
	form := question.formOf("confirm", "revise").with("note", "use January's rates")
	a.send(form).says("Your request for changes is recorded. You rejected 1 member")
	a.send(form).is(http.StatusConflict).says("decided already")
	b = bed.As("payer").AwaitBatch(b.GetId(), batchPartial)
	tb.Is(t, b.GetMembers()[0], remitv1.State_STATE_REJECTED, "REVISION_REQUESTED")
	paidJust(t, bed, 100)
}

func TestABatchSaysWhatIsHiddenAndWhatAnApprovalLeaves(t *testing.T) {
	t.Parallel()
	bed := shopBed(t, tb.Replace(`actions: [shop.*], resources: ["*"]}`, `actions: [shop.*], resources: [order/eu-*]}
  see-uk: {to: approver-a, rights: [inspect], actions: [shop.*], resources: [order/uk-*]}`))
	request := &remitv1.ExecuteBatchRequest{IdempotencyKey: "k"}
	for _, order := range []string{"eu-1", "uk-1", "secret-1"} {
		request.Proposals = append(request.Proposals, tb.Asking("shop.charge", "", fmt.Sprintf(`{"order": %q, "cents": 60000}`, order)))
	}
	b := bed.As("checkout").ExecuteBatch(request)
	a := signedIn(t, bed, "approver-a")
	page := a.get(batchPath(b)).says("You may not see 1 member", "EUR 1,200.00", "You would approve 1 member", "would not reach 2 members").lacks("secret-1")
	a.send(page.formOf("approve")).says("You approved 1 member", "It did not reach 2 members").lacks("secret-1")
	bed.As("checkout").Await(b.GetMembers()[0].GetId(), remitv1.State_STATE_SUCCEEDED)
	booked(t, bed, "eu-1", "charge")
	booked(t, bed, "uk-1", "")
}

func TestASequenceShowsWhatWouldBeUndoneAndThenWhatWas(t *testing.T) {
	t.Parallel()
	bed := shopBed(t, tb.Replace(`input.action == "shop.charge"`, `input.action in {"shop.charge", "shop.refund"}`),
		tb.Replace("cents\": params.cents}'\n      releases: true", "cents\": params.cents}'"))
	checkout := bed.As("checkout")
	b := checkout.ExecuteBatch(tb.Order("1", 60000, bank.Nowhere))
	a := signedIn(t, bed, "approver-a")
	a.get(batchPath(b) + "/leave-out").lacks("checkbox")
	page := a.get(batchPath(b)).lacks("Leave some out")
	page.says("A sequence of 3 steps", "this is undone with shop.release", "this is undone with shop.refund", "The last step is never undone")
	a.send(page.formOf("approve")).says("You approved 1 member")
	tb.Eventually(t, "the refund to be proposed", func() bool { return checkout.GetBatch(b.GetId()).GetUndoId() != "" })
	refund := checkout.Get(checkout.AwaitBatch(b.GetId(), batchUndoing).GetUndoId())
	a.get(batchPath(b)).says("until this undo has succeeded: "+refund.GetId(), "Still to be undone with shop.release")
	a.send(a.get(pathOf(refund)).formOf("approve"))
	b = checkout.AwaitBatch(b.GetId(), batchUndone)
	booked(t, bed, "1", "reserve charge refund release")

	charge := b.GetMembers()[1]
	a.get(batchPath(b)).says("Undone by shop.refund, " + refund.GetId()).lacks("Still to be undone")
	a.get(pathOf(charge)).says("Succeeded, then undone", "An undo began", "The undo is "+refund.GetId(), "Proof checks out")
	a.get(pathOf(refund)).says("Undoes"+charge.GetId(), "Proof checks out")
	a.get(pathOf(b.GetMembers()[2])).says("Requires paid: "+charge.GetId(), "Proof checks out")
	a.get("/search?action=shop.charge").says("Succeeded, then undone")
	rows := must(csv.NewReader(strings.NewReader(a.get("/intents.csv?action=shop.charge").body)).ReadAll())
	if got := fmt.Sprint(rows[0][25:], rows[1][25:]); got != fmt.Sprintf("[field_order undone_by batch] [1 %s %s]", refund.GetId(), b.GetId()) {
		t.Errorf("the CSV ends in %s", got)
	}

	// This refund does not release the charge's business key.
	again := checkout.Execute(tb.Asking("shop.charge", "again", `{"order": "1", "cents": 4200}`))
	a.get(pathOf(again)).says("The intent that this duplicates has been undone by "+refund.GetId(), "Succeeded, then undone")
}

func TestRejectingASequenceStopsEveryStep(t *testing.T) {
	t.Parallel()
	bed := shopBed(t)
	b := bed.As("checkout").ExecuteBatch(tb.Order("1", 60000, "home"))
	a := signedIn(t, bed, "approver-a")
	question := a.get(batchPath(b) + "/reject").says("This stops the whole sequence")
	a.send(question.formOf("confirm", "final").with("note", "no")).says("Your rejection is recorded")
	bed.As("checkout").AwaitBatch(b.GetId(), nothingDone)
	booked(t, bed, "1", "")
	a.get(pathOf(b.GetMembers()[0])).says("Cancelled, because its batch stopped", "Proof checks out")
}

func TestAPausedBatchAsksWhatToDo(t *testing.T) {
	t.Parallel()
	bed, b := pausedOrder(t)
	breaks := signedIn(t, bed, "auditor").get("/breaks").says("Batch paused", "Closing this break does not resume it")
	if !strings.Contains(breaks.body, `href="`+batchPath(b)+`"`) {
		t.Error("the break does not lead to its batch")
	}
	signedIn(t, bed, "auditor").get(batchPath(b)).says("That is for an administrator").lacks("Record this")
	operator := signedIn(t, bed, "operator")
	page := operator.get(batchPath(b)).says("Paused", "Go on", "Stop and undo")
	operator.send(page.formOf("resume").with("reason", "stale")).is(http.StatusBadRequest).says("Say what the batch is to do")
	stop := page.formOf("resume", "stop").with("reason", "the customer has cancelled")
	operator.send(stop).says("Nothing was recorded", "finish the restore first", "the customer has cancelled")
	tb.Eventually(t, "the restore to finish", func() bool {
		_, err := bed.As("operator").Audit.FinishRestore(t.Context(), &remitv1.FinishRestoreRequest{})
		return err == nil
	})
	operator.send(stop).says("Your choice is recorded").lacks("What should it do now?")
	bed.As("checkout").AwaitBatch(b.GetId(), nothingDone)
	booked(t, bed, "1", "")
}
