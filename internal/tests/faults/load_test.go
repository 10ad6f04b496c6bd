package faults_test

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/admission"
	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server"
)

func limited(limits admission.Limits) tb.Options {
	return tb.Options{Configure: func(c *server.Config) { c.Limits = limits }}
}

// No place comes free until the test says so, so a request that queued would never be answered.
func TestOverloadIsRefusedAndNotQueued(t *testing.T) {
	t.Parallel()
	r := newRig(t, limited(admission.Limits{MaxInFlight: 4}), tb.Timeout("60s"))
	release, open := latch(t)
	r.Bank.SetChaos(func(bank.Request) bank.Fault { return bank.Hold(release) })
	var ids []string
	for i := range 4 {
		ids = append(ids, r.payer.Start(tb.Payment(strconv.Itoa(i), 100)).GetId())
	}
	for range 100 {
		_, err := r.payer.Intents.Execute(t.Context(), tb.Executing(tb.Payment("more", 100), tb.Patience))
		tb.Refused(t, err, codes.ResourceExhausted, "OVERLOADED")
	}
	tb.Is(t, r.payer.Get(ids[0]), executing)
	open()
	for _, id := range ids {
		r.payer.Await(id, succeeded)
	}
	// Other params under the same key would be refused if anything had been stored.
	tb.Is(t, r.execute(tb.Payment("more", 200)), succeeded)
	r.Paid(5, 5)
	r.end()
}

func slowTarget(url string) tb.Edit {
	return tb.File("slow.yaml", `
targets:
  slow: {timeout: 60s, http: {url: "`+url+`"}}
actions:
  payment.slow:
    description: Pay through a target that hangs.
    target: slow
    policy: payments
    params:
      type: object
      required: [invoice, from, to, cents]
      properties: {invoice: {type: string}, from: {type: string}, to: {type: string}, cents: {type: integer, minimum: 1}}
    resource: $"account/{params.from}"
    amount: params.cents
    unit: EUR
    call: {method: POST, path: /payments, json: '{"reference": intent_id}'}
    readback: {path: /payments, records: response.body.payments, match: record.reference == intent_id}
`)
}

func slowPayment(i int) *remitv1.Proposal {
	p := tb.Payment("slow-"+strconv.Itoa(i), 1)
	p.Action = "payment.slow"
	return p
}

func TestASlowTargetStarvesNeitherOthersNorRecovery(t *testing.T) {
	t.Parallel()
	const unknowns, share, recoveryShare = 300, 8, 128
	var hangs atomic.Bool
	var readbacks atomic.Int64
	release := make(chan struct{})
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if hangs.Load() {
			if r.Method == http.MethodGet {
				readbacks.Add(1)
			}
			<-release
		}
		w.WriteHeader(http.StatusInternalServerError)
	}))
	t.Cleanup(slow.Close)
	defer close(release)

	r := newRig(t, tb.Options{}, slowTarget(slow.URL))
	for i := range unknowns {
		r.payer.Start(slowPayment(i))
	}
	r.Stop(tb.Patience)
	hangs.Store(true)
	r.Replica = r.Start(limited(admission.Limits{MaxInFlight: 2 * share, MaxPerTarget: share}).Configure)
	r.payer = r.As("payer")
	tb.Eventually(t, "recovery to hang", func() bool { return readbacks.Load() > recoveryShare/2 })
	for i := range share {
		r.payer.Start(slowPayment(unknowns + i))
	}
	_, err := r.payer.Intents.Execute(t.Context(), tb.Executing(slowPayment(-1), 0))
	tb.Refused(t, err, codes.ResourceExhausted, "OVERLOADED")

	// After a rate limit, only a sweep makes the next attempt.
	r.Bank.Fail(bank.Status(429), bank.LoseReply)
	tb.Is(t, r.execute(tb.Payment("a", 100)), succeeded)
	r.Paid(1, 2)
	if n := readbacks.Load(); n > recoveryShare {
		t.Errorf("one target holds %d places in recovery", n)
	}
	r.end()
}

func TestDrainingRecordsWhatIsOutAndLeavesTheRest(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{}, tb.Timeout("60s"))
	r.Bank.HideRecords(true) // so only the draining replica can know the outcome
	id, pay := r.startHeld()
	waiting := tb.Is(t, r.execute(tb.Payment("large", 60000)), awaiting)

	r.Parts().Drain()
	_, err := r.payer.Intents.Execute(t.Context(), tb.Executing(tb.Payment("a", 100), 0))
	tb.Refused(t, err, codes.Unavailable, "STOPPING")
	if ready := probe(t, r.Replica, "/readyz"); ready != 503 {
		t.Errorf("/readyz is %d", ready)
	}
	var stopped sync.WaitGroup
	first := r.Replica
	stopped.Go(func() { first.Stop(tb.Patience) })
	pay()
	stopped.Wait()

	r.Replica = r.Start()
	tb.Is(t, r.As("payer").Get(id), succeeded)
	r.As("approver-a").Approve(waiting)
	r.As("approver-b").Approve(waiting)
	r.As("payer").Await(waiting.GetId(), succeeded)
	r.Paid(2, 2)
	r.end()
}
