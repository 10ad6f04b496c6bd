package server_test

import (
	"strings"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

const paying = `
principals: {clerk: {kind: agent}}
artefacts:
  memo: {schema: {required: [text], properties: {text: {type: string}}}}
topologies:
  paying:
    opened_by: clerk
    output: file
    tasks:
      pay: {by: payer, effect: payment.send}
      file: {by: clerk, makes: memo, needs: [pay], gather: {partial: {retry: 1}}}
    effects:
      "payment.*": {propose: [payer], execute: [payer], approve: ["group:finance"], resolve: ["group:finance"]}
`

func payingBed(t *testing.T, edits ...tb.Edit) (*tb.Bed, team) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, append(edits, tb.File("paying.yaml", paying))...)
	return bed, openRun(bed, "clerk", "paying", "1042")
}

// payment is the proposal for a claimed effect.
func (l leased) payment(cents int64) *remitv1.Proposal {
	return withKey(tb.Payment(l.GetSubject(), cents), l.GetInputs().GetEffect().GetIdempotencyKey())
}

// wantOutcome waits for the task after the effect, and checks what it is told.
func wantOutcome(t *testing.T, bed *tb.Bed, in *remitv1.Intent, state string) map[string]any {
	t.Helper()
	result := awaitTask(bed.Replica, "clerk", "paying", "file").GetInputs().GetInputs()[0]
	summary := result.GetSummary().AsMap()
	if result.GetOutcome() != "done" || summary["intent_id"] != in.GetId() || summary["state"] != state {
		t.Fatalf("the effect's result is %v", result)
	}
	return summary
}

// wantUnderWay waits until Remit follows an intent, and checks that nobody can work on or after its effect.
func wantUnderWay(t *testing.T, bed *tb.Bed, in *remitv1.Intent) {
	t.Helper()
	db := databaseOf(t, bed)
	tb.Eventually(t, "the intent to be followed", func() bool {
		return rowCount(db, `SELECT count(*) FROM ready_tasks WHERE under_way AND intent = $1`, in.GetId()) == 1
	})
	wantNothing(t, claimTask(bed.Replica, "payer", "paying", ""))
	wantNothing(t, claimTask(bed.Replica, "clerk", "paying", ""))
}

func TestAnEffectHappensOnceThroughALostReplyAndASecondWorker(t *testing.T) {
	bed, _ := payingBed(t)
	if tasks := must(bed.As("payer").Exchange.ListTasks(t.Context(), &remitv1.ListTasksRequest{})).GetTasks(); len(tasks) > 0 {
		t.Errorf("an effect is listed: %v", tasks)
	}
	first := claimBriefly(bed.Replica, "payer", "paying")
	second := awaitTask(bed.Start(), "payer", "paying", "pay")
	bed.Bank.Fail(bank.LoseReply)
	bed.As("payer").Start(first.payment(100))
	in := bed.As("payer").Start(second.payment(100))
	if summary := wantOutcome(t, bed, in, "SUCCEEDED"); summary["amount"] != 100.0 {
		t.Errorf("the summary is %v", summary)
	}
	bed.Paid(1, 1)
	bed.Verify()
}

func TestADeniedEffectIsTriedAgainUnderANewKey(t *testing.T) {
	bed, _ := payingBed(t)
	first := claimTask(bed.Replica, "payer", "paying", "")
	tb.Is(t, bed.As("payer").Execute(withParam(first.payment(100), "to", "blocked")), denied)
	second := awaitTask(bed.Replica, "payer", "paying", "")
	wantLost(t, first.extend())
	wantOutcome(t, bed, bed.As("payer").Execute(second.payment(100)), "SUCCEEDED")
	bed.Paid(1, 1)
}

func TestAnotherActionUnderAnEffectsKeyIsNotTheEffect(t *testing.T) {
	bed, run := payingBed(t, tb.File("other.yaml", `
actions:
  payment.tip:
    target: bank
    policy: payments
    params: {required: [invoice, from, to, cents], properties: {invoice: {type: string}, from: {type: string}, to: {type: string}, cents: {type: integer}}}
    resource: $"account/{params.from}"
    amount: params.cents
    unit: EUR
    call: {method: POST, path: "/accounts/{params.from}/payments", json: '{"reference": intent_id, "to": params.to, "cents": params.cents}'}`))
	for range 2 {
		tip := awaitTask(bed.Replica, "payer", "paying", "").payment(1)
		tip.Action = "payment.tip"
		tb.Is(t, bed.As("payer").Execute(tip), succeeded)
	}
	tb.Eventually(t, "the run to fail", func() bool { return run.get("clerk").GetState() == runFailed })
}

func TestAnEffectWaitsOutAnUnknownOutcomeAndARestart(t *testing.T) {
	bed, _ := payingBed(t)
	pay := claimBriefly(bed.Replica, "payer", "paying")
	bed.Bank.Fail(bank.LoseRequest)
	in := bed.As("payer").Await(bed.As("payer").Start(pay.payment(100)).GetId(), unknown)
	wantUnderWay(t, bed, in)
	bed.Kill()
	bed.Bank.Book(bank.Payment{Reference: in.GetId(), From: "ops", To: "acme", Cents: 100})
	bed.Replica = bed.Start()
	wantOutcome(t, bed, in, "SUCCEEDED")
	bed.Paid(1, 1)
}

func TestADuplicateEffectFollowsTheHolderOfItsBusinessKey(t *testing.T) {
	bed, _ := payingBed(t)
	release, open := latch(t)
	bed.Bank.Fail(bank.Hold(release))
	holder := bed.As("payer").Start(tb.Payment("1042", 100))
	in := tb.Is(t, bed.As("payer").Execute(claimBriefly(bed.Replica, "payer", "paying").payment(100)), duplicate)
	wantUnderWay(t, bed, holder)
	open()
	if summary := wantOutcome(t, bed, in, "DUPLICATE"); summary["duplicate_of"] != holder.GetId() {
		t.Errorf("the summary is %v", summary)
	}
	bed.Paid(1, 1)
}

func TestADuplicateOfAFailureIsNoEffect(t *testing.T) {
	bed, _ := payingBed(t)
	bed.Bank.Fail(bank.LoseRequest)
	holder := bed.As("payer").Await(bed.As("payer").Start(tb.Payment("1042", 100)).GetId(), unknown)
	tb.Is(t, bed.As("payer").Execute(claimTask(bed.Replica, "payer", "paying", "").payment(100)), duplicate)
	bed.Bank.Book(bank.Payment{Reference: holder.GetId(), From: "ops", To: "acme", Cents: 100, Status: "declined"})
	again := awaitTask(bed.Replica, "payer", "paying", "")
	wantOutcome(t, bed, bed.As("payer").Execute(again.payment(100)), "SUCCEEDED")
}

func TestAnEffectThatWasOnlyProposedIsClaimedAgainOnceItIsApproved(t *testing.T) {
	bed, _ := payingBed(t)
	in := bed.As("payer").Propose(claimBriefly(bed.Replica, "payer", "paying").payment(60000))
	wantUnderWay(t, bed, in)
	bed.As("approver-a").Approve(in)
	bed.As("approver-b").Approve(in)
	bed.As("payer").Execute(awaitTask(bed.Replica, "payer", "paying", "").payment(60000))
	wantOutcome(t, bed, in, "SUCCEEDED")
}

func TestAnEffectIsFoundAfterItsOwnerIsRenamed(t *testing.T) {
	bed, _ := payingBed(t)
	pay := claimTask(bed.Replica, "payer", "paying", "")
	db := databaseOf(t, bed)
	tb.Eventually(t, "the first look", func() bool { return rowCount(db, `SELECT count(*) FROM ready_tasks WHERE intent <> ''`) == 1 })
	bed.Install(tb.Bundle(t,
		tb.Replace("payer: {kind: agent}", "treasurer: {kind: agent, aliases: [payer]}"), tb.Replace("to: payer", "to: treasurer"),
		tb.File("paying.yaml", strings.ReplaceAll(paying, "payer", "treasurer"))))
	wantOutcome(t, bed, bed.As("treasurer").Execute(pay.payment(100)), "SUCCEEDED")
}

func TestAWorkerThatRewordsAnEffectIsNotToldToUseANewKey(t *testing.T) {
	bed, _ := payingBed(t)
	task := awaitTask(bed.Replica, "payer", "paying", "pay")
	in := bed.As("payer").Execute(task.payment(100))
	_, err := bed.As("payer").Intents.Execute(t.Context(), tb.Executing(task.payment(200), 0))
	if err == nil || !strings.Contains(err.Error(), in.GetId()) || !strings.Contains(err.Error(), "do not use another key") {
		t.Errorf("it was told: %v", err)
	}
	bed.Paid(1, 1)
}

func TestAnEffectsKeyIsRefusedWhereTheRunWouldNotHearOfIt(t *testing.T) {
	bed, _ := payingBed(t)
	proposal := awaitTask(bed.Replica, "payer", "paying", "pay").payment(100)
	_, err := bed.As("payer").Intents.ExecuteBatch(t.Context(), tb.Payments(proposal.GetIdempotencyKey(), 100))
	tb.Refused(t, err, codes.InvalidArgument, "INVALID_REQUEST")
	proposal.IdempotencyKey += "-2"
	_, err = bed.As("payer").Intents.Execute(t.Context(), tb.Executing(proposal, 0))
	tb.Refused(t, err, codes.InvalidArgument, "INVALID_REQUEST")
	asMember := &remitv1.ExecuteBatchRequest{IdempotencyKey: "job", Proposals: []*remitv1.Proposal{tb.Payment("other", 100), proposal}}
	_, err = bed.As("payer").Intents.ExecuteBatch(t.Context(), asMember)
	tb.Refused(t, err, codes.InvalidArgument, "INVALID_REQUEST")
	mentions(t, err.Error(), "proposals[1].idempotency_key", "use its key as it is")
	bed.Paid(0, 0)
}
