package server_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

func TestALostReplyIsReadBack(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	defer bed.Verify()
	bed.Bank.Fail(bank.LoseReply)
	in := tb.Is(t, bed.As("payer").Execute(tb.Payment("a", 100)), succeeded)
	bed.Paid(1, 1)
	if got := in.GetResult().GetStructValue().AsMap()["reference"]; got != in.GetId() {
		t.Errorf("the result is the record of %v", got)
	}
	want := []string{"intent proposed", "decision allowed", "attempt begun", "effect unknown", "readback succeeded"}
	if got := story(bed.As("auditor").Receipts(in.GetId())); !slices.Equal(got, want) {
		t.Errorf("receipts: %q", got)
	}
}

func TestAHeldRequestIsNotSentAgain(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Timeout("3s"))
	defer bed.Verify()
	release, open := latch(t)
	bed.Bank.Fail(bank.Hold(release))
	payer := bed.As("payer")
	in := payer.Start(tb.Payment("a", 100))
	tb.Eventually(t, "an empty readback", func() bool { return slices.Contains(story(payer.Receipts(in.GetId())), "readback empty") })
	tb.Is(t, payer.ExecuteID(in.GetId(), time.Second), unknown, "OUTCOME_UNKNOWN")
	bed.Paid(0, 1)
	open()
	payer.Await(in.GetId(), succeeded)
	bed.Paid(1, 1)
}

func TestAnotherReplicaFinishesWhatADeadOneBegan(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Timeout("3s"))
	defer bed.Verify()
	release, _ := latch(t)
	bed.Bank.Fail(bank.HoldReply(release))
	in := bed.As("payer").Start(tb.Payment("a", 100))
	tb.Eventually(t, "the payment", func() bool { return len(bed.Bank.Payments()) == 1 })
	bed.Kill()
	payer := bed.Start().As("payer")
	payer.Await(in.GetId(), succeeded)
	bed.Paid(1, 1)
	if steps := story(payer.Receipts(in.GetId())); steps[len(steps)-1] != "readback succeeded" {
		t.Errorf("receipts: %q", steps)
	}
}

func TestOddBodiesAreNeverAFailure(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Recovery("settle: 1ms"))
	defer bed.Verify()
	for i, fault := range []bank.Fault{bank.CutBody, bank.HugeBody, bank.BinaryBody} {
		bed.Bank.Fail(fault)
		in := tb.Is(t, bed.As("payer").Execute(tb.Payment(fault.String(), 100)), succeeded)
		bed.Paid(i+1, i+1)
		if !slices.ContainsFunc(bed.As("auditor").Receipts(in.GetId()), func(r *remitv1.Receipt) bool { return r.GetKind() == "effect" }) {
			t.Errorf("%v left no receipt of its effect", fault)
		}
	}
}

func TestPoorReadbacksProveNothing(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Recovery("settle: 1h"))
	defer bed.Verify()
	bed.Bank.Fail(bank.LoseReply)
	bed.Bank.FailReadback(bank.Lag, bank.Status(500), bank.WrongShape, bank.LoseRequest, bank.CutBody)
	tb.Is(t, bed.As("payer").Execute(tb.Payment("a", 100)), succeeded)
	bed.Paid(1, 1)
}

func TestAReadbackFindsARecordOnALaterPage(t *testing.T) {
	t.Parallel()
	// Under a fence, a readback that stopped early would be followed by a second payment.
	bed := tb.New(t, tb.Options{Bank: bank.Options{PageSize: 2}}, tb.Recovery(tb.Fence), tb.Replace("/payments?reference={intent_id}", "/payments"))
	defer bed.Verify()
	for range 5 {
		bed.Bank.Book(bank.Payment{Reference: "other", To: "acme", Cents: 100})
	}
	bed.Bank.Fail(bank.LoseReply)
	bed.Bank.FailReadback(bank.None, bank.Status(503))
	tb.Is(t, bed.As("payer").Execute(tb.Payment("a", 100)), succeeded)
	bed.Paid(6, 1)
}

func TestSweepsAndExecutesMeetOnOneIntent(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Recovery(tb.Fence))
	defer bed.Verify()
	callers := []*tb.Caller{bed.As("payer"), bed.Start().As("payer"), bed.Start().As("payer")}
	bed.Bank.Fail(bank.Status(429), bank.LoseRequest)
	in := callers[0].Propose(tb.Payment("a", 100))
	together(12, func(i int) {
		resp, err := callers[i%3].Intents.Execute(t.Context(), tb.ExecutingID(in.GetId(), tb.Patience))
		if resp.GetIntent().GetState() != succeeded {
			t.Errorf("got %v, %v", resp, err)
		}
	})
	bed.Paid(1, 3)
}

func TestLostRequestIsSentAgainOnlyOnProof(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		recovery, restsOn string
		dedupe            bool
	}{
		"fence":  {recovery: tb.Fence, restsOn: `"rests_on":"fence"`},
		"settle": {recovery: "settle: 200ms", restsOn: `"rests_on":"settle"`},
		"dedupe": {recovery: "dedupe: 23h", dedupe: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bed := tb.New(t, tb.Options{Bank: bank.Options{Dedupe: c.dedupe}}, tb.Recovery(c.recovery), tb.Timeout("3s"))
			defer bed.Verify()
			bed.Bank.Fail(bank.LoseRequest)
			in := tb.Is(t, bed.As("payer").Execute(tb.Payment("a", 100)), succeeded)
			bed.Paid(1, 2)
			requests := bed.Bank.Requests()
			if requests[0].Key != in.GetId() || requests[1].Key != in.GetId() || requests[0].Body != requests[1].Body {
				t.Errorf("the attempts differ: %+v", requests)
			}
			if !slices.ContainsFunc(bed.As("payer").Receipts(in.GetId()), func(r *remitv1.Receipt) bool {
				return r.GetOutcome() == "empty" && strings.Contains(r.GetBody(), c.restsOn)
			}) {
				t.Error("no receipt shows the proof")
			}
		})
	}
}

func TestFenceStopsAHeldRequest(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Recovery(tb.Fence), tb.Timeout("3s"))
	defer bed.Verify()
	release, open := latch(t)
	bed.Bank.Fail(bank.Hold(release))
	tb.Is(t, bed.As("payer").Execute(tb.Payment("a", 100)), succeeded)
	open()
	tb.Is(t, bed.As("payer").Execute(tb.Payment("b", 100)), succeeded)
	bed.Paid(2, 3)
}

func TestRepliesDecideTheState(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Replace("    status:", "    replies: {retry: response.status == 423}\n    status:"))
	defer bed.Verify()
	payer := bed.As("payer")

	bed.Bank.Fail(bank.Status(402))
	tb.Is(t, payer.Execute(tb.Payment("refused", 100)), failed, "TARGET_REFUSED")
	bed.Paid(0, 1)
	bed.Bank.Fail(bank.Status(423), bank.Status(423), bank.Status(423))
	tb.Is(t, payer.Execute(tb.Payment("locked", 100)), failed, "ATTEMPTS_EXHAUSTED")
	bed.Paid(0, 4)
	bed.Bank.Fail(bank.Decline)
	tb.Is(t, payer.Execute(tb.Payment("declined", 100)), failed)

	bed.Bank.Fail(bank.Processing)
	in := tb.Is(t, payer.Execute(tb.Payment("slow", 100)), processing)
	bed.Bank.Settle(bed.Bank.Payments()[1].ID, "settled")
	payer.Await(in.GetId(), succeeded)

	// FAILED has given the business key back.
	tb.Is(t, payer.Execute(withKey(tb.Payment("refused", 100), "again")), succeeded)
	bed.Paid(3, 7)
}

func TestConflictingRecordsEscalate(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Recovery(tb.Fence))
	defer bed.Verify()
	payer := bed.As("payer")
	in := payer.Propose(tb.Payment("a", 100))
	bed.Bank.Book(bank.Payment{Reference: in.GetId(), To: "acme", Cents: 999})
	bed.Bank.Fail(bank.LoseRequest)
	tb.Is(t, payer.ExecuteID(in.GetId(), tb.Patience), escalated, "RECORDS_CONFLICT")
	bed.Paid(1, 1)
}

func TestAMovedTargetIsNotAsked(t *testing.T) {
	t.Parallel()
	bed, elsewhere := tb.New(t, tb.Options{}, tb.Recovery("settle: 1h")), tb.New(t, tb.Options{})
	bed.Bank.Fail(bank.LoseRequest)
	payer := bed.As("payer")
	in := payer.Await(payer.Start(tb.Payment("a", 100)).GetId(), unknown)
	url, _ := elsewhere.Env.Load("BANK_URL")
	bed.Env.Store("BANK_URL", url)
	tb.Is(t, payer.Await(in.GetId(), escalated), escalated, "TARGET_MOVED")
	elsewhere.Paid(0, 0)
}

func TestResolve(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{}, tb.Recovery("give_up: 1s"), tb.Timeout("3s"))
	defer bed.Verify()
	bed.Bank.Fail(bank.LoseRequest)
	payer := bed.As("payer")
	in := tb.Is(t, payer.Execute(tb.Payment("a", 100)), escalated, "GAVE_UP")
	resolve := func(as string, attempts int32, outcome remitv1.Outcome) (*remitv1.ResolveResponse, error) {
		return bed.As(as).Intents.Resolve(t.Context(), &remitv1.ResolveRequest{IntentId: in.GetId(), Attempts: attempts, Outcome: outcome, Note: "rang the bank"})
	}
	_, err := resolve("payer", 1, remitv1.Outcome_OUTCOME_APPLIED)
	tb.Refused(t, err, codes.PermissionDenied, "OWN_INTENT")
	_, err = resolve("approver-a", 1, remitv1.Outcome_OUTCOME_UNSPECIFIED)
	tb.Refused(t, err, codes.InvalidArgument, "INVALID_REQUEST")
	tb.Eventually(t, "the attempt's deadline", func() bool {
		_, err := resolve("approver-a", 1, remitv1.Outcome_OUTCOME_NOT_APPLIED)
		return err == nil
	})
	tb.Is(t, payer.Get(in.GetId()), failed, "RESTS_ON_PERSON")
	bed.Paid(0, 1)
}

func TestResolvingAnEarlierAttemptIsRefused(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{Bank: bank.Options{Dedupe: true}}, tb.Recovery("dedupe: 23h, attempts: 2"), tb.Timeout("10m"))
	defer bed.Verify()
	bed.Bank.Fail(bank.LoseRequest, bank.LoseRequest)
	in := bed.As("payer").Start(tb.Payment("a", 100))
	tb.Eventually(t, "attempt 2", func() bool { return len(bed.Bank.Requests()) == 2 })
	bed.As("payer").Await(in.GetId(), unknown)
	for attempts, reason := range map[int32]string{1: "ATTEMPTS_DIFFER", 2: "ATTEMPT_STILL_OPEN"} {
		_, err := bed.As("approver-a").Intents.Resolve(t.Context(), &remitv1.ResolveRequest{IntentId: in.GetId(), Attempts: attempts, Outcome: remitv1.Outcome_OUTCOME_NOT_APPLIED})
		tb.Refused(t, err, codes.FailedPrecondition, reason)
	}
	tb.Is(t, bed.As("payer").Get(in.GetId()), unknown)
}

func TestACallerWhoHangsUpChangesNothing(t *testing.T) {
	t.Parallel()
	bed := tb.New(t, tb.Options{})
	defer bed.Verify()
	release, open := latch(t)
	bed.Bank.Fail(bank.Hold(release))
	payer := bed.As("payer")
	ctx, hangUp := context.WithCancel(t.Context())
	go func() { _, _ = payer.Intents.Execute(ctx, tb.Executing(tb.Payment("a", 100), tb.Patience)) }()
	tb.Eventually(t, "the request", func() bool { return len(bed.Bank.Requests()) == 1 })
	hangUp()
	open()
	in := tb.Is(t, payer.Execute(tb.Payment("a", 100)), succeeded)
	if steps := story(payer.Receipts(in.GetId())); !slices.Contains(steps, "effect succeeded") {
		t.Errorf("the reply was not recorded: %q", steps)
	}
	bed.Paid(1, 1)
}
