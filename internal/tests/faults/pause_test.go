package faults_test

import (
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/tests/pgproxy"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// pause starts a payment on the first replica, and returns once its commit has met this fate.
func (r *rig) pause(fate pgproxy.Fate) (ended <-chan struct{}) {
	count := r.failCommit(intentWrite, 1, fate)
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = r.payer.Intents.Execute(r.t.Context(), tb.Executing(tb.Payment("a", 100), tb.Patience))
	}()
	tb.Eventually(r.t, "the commit", func() bool { return count() > 0 })
	return done
}

// With settle, the bank itself would not stop the late replica: only its own deadline does.
func TestAPausedReplicaWakesAfterAnotherTookOver(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{}, tb.Recovery("settle: 2s, attempts: 10"), tb.Timeout("3s"))
	other := r.other().As("payer")
	release, wake := latch(t)
	ended := r.pause(pgproxy.Fate{HoldAck: release})
	tb.Eventually(t, "the other replica to pay", func() bool { return len(r.Bank.Payments()) == 1 })
	before := tb.Is(t, other.Execute(tb.Payment("a", 100)), succeeded)

	wake()
	<-ended
	tb.Eventually(t, "the late replica's word", func() bool {
		return slices.ContainsFunc(other.Receipts(before.GetId()), func(r *remitv1.Receipt) bool {
			return r.GetKind() == "effect" && r.GetOutcome() == "retry"
		})
	})
	if after := tb.Is(t, other.Get(before.GetId()), succeeded); after.GetResult().String() != before.GetResult().String() {
		t.Errorf("the result changed from %v to %v", before.GetResult(), after.GetResult())
	}
	r.Paid(1, 1)
	r.end()
}

// Postgres does not count a transaction as idle while it waits for the rest of a batch. This one
// holds the budget's lock meanwhile.
func TestAReplicaThatStallsInMidCommitDoesNotStallTheOthers(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{}, tb.Timeout("60s"))
	other := r.other().As("payer")
	release, wake := latch(t)
	ended := r.pause(pgproxy.Fate{Hold: release})
	tb.Is(t, persist(t, func() (*remitv1.ExecuteResponse, error) {
		return other.Intents.Execute(t.Context(), tb.Executing(tb.Payment("b", 100), tb.Patience))
	}).GetIntent(), succeeded)
	wake()
	<-ended
	r.Paid(1, 1)
	r.end()
}

func TestAnEvaluationThatRunsOutOfTimeIsNotBlamedOnTheParams(t *testing.T) {
	t.Parallel()
	const endless = `amount: 'count({1 | some a in numbers.range(1, 2000); some b in numbers.range(1, 2000); some c in numbers.range(1, 2000); a + b + c > 0})'`
	r := newRig(t, tb.Options{}, tb.Replace("amount: params.cents", endless))
	_, err := r.payer.Intents.Execute(t.Context(), tb.Executing(tb.Payment("a", 100), 0))
	tb.Refused(t, err, codes.ResourceExhausted, "OVERLOADED")
	r.Paid(0, 0)
	r.end()
}
