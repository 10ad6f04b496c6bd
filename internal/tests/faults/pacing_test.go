package faults_test

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var backlog = flag.Int("backlog", 300, "how many intents an outage leaves unknown")

func rate(text string) tb.Edit {
	return tb.Replace("    timeout: 20s", "    timeout: 20s\n    rate: "+text)
}

// front puts a handler before the bank, which calls next to let a request through.
func (r *rig) front(handle func(w http.ResponseWriter, req *http.Request, next func())) {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		handle(w, req, func() { r.Bank.ServeHTTP(w, req) })
	}))
	r.t.Cleanup(s.Close)
	r.Env.Store("BANK_URL", s.URL)
}

func (r *rig) count(state remitv1.State) (n int) {
	conn := r.admin()
	defer conn.Close(r.t.Context())
	if err := conn.QueryRow(r.t.Context(), `SELECT count(*) FROM intents WHERE 'STATE_' || state = $1`, state.String()).Scan(&n); err != nil {
		r.t.Fatal(err)
	}
	return n
}

// payAll pays at once, through the callers in turn, and wants each to succeed.
func (r *rig) payAll(prefix string, n int, callers ...*tb.Caller) {
	var payers sync.WaitGroup
	for i := range n {
		payers.Go(func() {
			resp, err := callers[i%len(callers)].Intents.Execute(r.t.Context(), tb.Executing(tb.Payment(fmt.Sprint(prefix, i), 100), tb.Patience))
			if in := resp.GetIntent(); in.GetState() != succeeded {
				r.t.Errorf("a payment is %v with %v: %v", in.GetState(), in.GetReasons(), err)
			}
		})
	}
	payers.Wait()
}

func TestP10ABacklogDrainsIntoARateLimitedBank(t *testing.T) {
	t.Parallel()
	for _, retryAfter := range []time.Duration{0, time.Second} {
		t.Run(fmt.Sprint("Retry-After ", retryAfter), func(t *testing.T) {
			t.Parallel()
			r := newRig(t, tb.Options{}, tb.Recovery(tb.Fence))
			var down atomic.Bool
			down.Store(true)
			r.front(func(w http.ResponseWriter, _ *http.Request, next func()) {
				if down.Load() {
					w.WriteHeader(http.StatusBadGateway)
					return
				}
				next()
			})
			for i := range *backlog {
				r.payer.Start(tb.Payment(fmt.Sprint("old", i), 100))
			}
			tb.Eventually(t, "the backlog", func() bool { return r.count(unknown) == *backlog })
			r.Bank.Limit(100, retryAfter)
			down.Store(false)
			began := time.Now()
			tb.Eventually(t, "a refusal", func() bool { _, refused := r.Bank.Traffic(); return refused > 0 })

			r.payAll("new", 40, r.payer)
			if done := r.count(succeeded); done > 40+*backlog/2 {
				t.Errorf("the new payments had to wait until %d were done", done)
			}
			for done := 0; done < *backlog+40; {
				before := done
				tb.Eventually(t, "progress", func() bool {
					time.Sleep(200 * time.Millisecond)
					done = r.count(succeeded) + r.count(failed)
					return done > before
				})
			}
			served, refused := r.Bank.Traffic()
			t.Logf("%d requests, %d refused, in %s", served+refused, refused, time.Since(began))
			// Up to 128 are on their way when the first refusal comes, however short the backlog.
			if r.count(failed) > 0 || refused > 128+served/20 {
				t.Errorf("%d intents FAILED, and the bank refused %d requests and served %d", r.count(failed), refused, served)
			}
			r.Paid(*backlog+40, *backlog+40)
			r.end()
		})
	}
}

const spentFact = `    facts: {spent: {path: "/accounts/{params.from}", value: response.body.spent}}
    deadlines:`

func TestReplicasShareADeclaredRate(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{}, rate("20/s"), tb.Replace("    deadlines:", spentFact))
	began := time.Now()
	r.payAll("", 30, r.payer, r.other().As("payer"))
	// A floor, which no slow machine can break.
	if served, _ := r.Bank.Traffic(); served < 60 || time.Since(began) < time.Duration(served-1)*time.Second/20 {
		t.Errorf("the bank got %d requests in %s", served, time.Since(began))
	}
	r.Paid(30, 30)
	r.end()
}

func TestWaitingForAPlaceUsesUpNeitherTimeoutNorAttempts(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{}, rate("1/s"), tb.Timeout("3s"), tb.Recovery("attempts: 1"))
	r.payAll("", 7, r.payer)
	r.Paid(7, 7)
	r.end()
}

func TestAnIntentThatWaitsForAPlaceCanBeCancelledOrExpire(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{}, rate("1/h"))
	tb.Is(t, r.execute(tb.Payment("first", 100)), succeeded)
	withdrawn := tb.Is(t, r.payer.Start(tb.Payment("withdrawn", 100)), remitv1.State_STATE_APPROVED, "TARGET_BUSY")
	if _, err := r.payer.Intents.Cancel(t.Context(), &remitv1.CancelRequest{IntentId: withdrawn.GetId()}); err != nil {
		t.Fatal(err)
	}
	hasty := tb.Bundle(t, rate("1/h"), tb.Replace("execute: 1h", "execute: 2s"))
	if _, err := r.As("operator").Authority.ApplyBundle(t.Context(), &remitv1.ApplyBundleRequest{Files: hasty}); err != nil {
		t.Fatal(err)
	}
	tb.Is(t, r.execute(tb.Payment("late", 100)), remitv1.State_STATE_EXPIRED)
	tb.Is(t, r.execute(tb.Payment("first", 100)), succeeded)
	r.Paid(1, 1)
	r.end()
}

func TestRetryAfterHoldsEveryCallToTheTarget(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{}, tb.Recovery("attempts: 1"))
	var refusedAt atomic.Pointer[time.Time]
	r.front(func(w http.ResponseWriter, _ *http.Request, next func()) {
		if refusedAt.CompareAndSwap(nil, new(time.Now())) {
			w.Header().Set("Retry-After", "2")
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		if since := time.Since(*refusedAt.Load()); since < 2*time.Second {
			t.Errorf("a request came after %s", since)
		}
		next()
	})
	first := r.payer.Start(tb.Payment("first", 100)).GetId()
	tb.Eventually(t, "the refusal", func() bool { return slices.Contains(story(r.payer, first), "effect retry") })
	r.payAll("", 5, r.payer)
	r.await(first, succeeded)
	r.Paid(6, 6)
	r.end()
}

func TestAProposalWhoseFactsMeetALimitIsRefusedWithNothingStored(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{}, tb.Replace("    deadlines:", spentFact))
	var requests atomic.Int64
	r.front(func(w http.ResponseWriter, _ *http.Request, _ func()) {
		requests.Add(1)
		w.Header().Set("Retry-After", "600")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	for range 3 {
		_, err := r.payer.Intents.Execute(t.Context(), tb.Executing(tb.Payment("a", 100), 0))
		tb.Refused(t, err, codes.ResourceExhausted, "OVERLOADED")
	}
	if list, _ := r.payer.Intents.ListIntents(t.Context(), &remitv1.ListIntentsRequest{}); len(list.GetIntents()) > 0 || requests.Load() != 1 {
		t.Errorf("%d intents are stored, after %d requests", len(list.GetIntents()), requests.Load())
	}
}

func TestA429DoesNotCountAgainstAttempts(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{}, tb.Recovery("attempts: 1"))
	r.Bank.Fail(bank.Status(429), bank.Status(429))
	tb.Is(t, r.execute(tb.Payment("a", 100)), succeeded)
	r.Paid(1, 3)
	if last := r.Bank.Requests()[2]; last.Attempt != 3 {
		t.Errorf("the last request was attempt %d", last.Attempt)
	}
	r.end()
}

func TestIntentsThatAreAlwaysRefusedDoNotHoldUpTheOthers(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{})
	var refusals atomic.Int64
	r.front(func(w http.ResponseWriter, req *http.Request, next func()) {
		body, _ := io.ReadAll(req.Body)
		req.Body = io.NopCloser(bytes.NewReader(body))
		if !bytes.Contains(body, []byte(":777")) {
			next()
			return
		}
		if refusals.Add(1) > 3 {
			w.Header().Set("Retry-After", "600")
		}
		w.WriteHeader(http.StatusTooManyRequests)
	})
	id := r.payer.Start(tb.Payment("locked", 777)).GetId()
	tb.Eventually(t, "three refusals", func() bool {
		return strings.Count(strings.Join(story(r.payer, id), ","), "effect retry") == 3
	})
	r.payAll("before", 3, r.payer)
	tb.Eventually(t, "the long refusal", func() bool { return refusals.Load() == 4 })
	r.payAll("after", 20, r.payer)
	r.Paid(23, 23)
}

func TestAProposalGetsAllItsFactsAtASlowRate(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{}, rate("1/11s"), tb.Replace("    deadlines:", `    facts:
      spent: {path: "/accounts/{params.from}", value: response.body.spent}
      again: {path: "/accounts/{params.from}", value: response.body.spent}
    deadlines:`))
	tb.Is(t, r.payer.Propose(tb.Payment("a", 100)), remitv1.State_STATE_APPROVED)
}

func hookRig(t *testing.T, receive http.HandlerFunc) *rig {
	s := httptest.NewServer(receive)
	t.Cleanup(s.Close)
	return newRig(t, tb.Options{}, tb.File("notify.yaml", `
targets:
  chat: {http: {url: "`+s.URL+`"}}
notify:
  people: {target: chat, states: [awaiting_approval]}`))
}

func TestAWebhookHonoursRetryAfter(t *testing.T) {
	t.Parallel()
	arrivals := make(chan time.Time, 10)
	var requests atomic.Int64
	r := hookRig(t, func(w http.ResponseWriter, _ *http.Request) {
		arrivals <- time.Now()
		if requests.Add(1) == 1 {
			w.Header().Set("Retry-After", "3")
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	r.payer.Propose(tb.Payment("a", 60000))
	tb.Eventually(t, "a second try", func() bool { return len(arrivals) == 2 })
	if first, second := <-arrivals, <-arrivals; second.Sub(first) < 3*time.Second {
		t.Errorf("it came after %s", second.Sub(first))
	}
}

func TestAWebhookStopsOn410UntilItsBreakIsClosed(t *testing.T) {
	t.Parallel()
	var requests atomic.Int64
	r := hookRig(t, func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusGone)
		}
	})
	operator := r.As("operator")
	r.payer.Propose(tb.Payment("a", 60000))
	var breaks []*remitv1.Break
	tb.Eventually(t, "a break or a second request", func() bool {
		list, _ := operator.Audit.ListBreaks(t.Context(), &remitv1.ListBreaksRequest{})
		breaks = list.GetBreaks()
		return len(breaks) > 0 || requests.Load() > 1
	})
	r.other().As("payer").Propose(tb.Payment("b", 60000))
	admin := r.admin()
	tb.Eventually(t, "both to come up twice", func() bool {
		tag, _ := admin.Exec(t.Context(), `SELECT FROM notifications WHERE tries >= 2`)
		return tag.RowsAffected() == 2 || requests.Load() > 1
	})
	if requests.Load() != 1 || breaks[0].GetKind() != "webhook_gone" {
		t.Fatalf("after %d requests, the breaks are %v", requests.Load(), breaks)
	}
	if _, err := operator.Audit.CloseBreak(t.Context(), &remitv1.CloseBreakRequest{BreakId: breaks[0].GetId(), Note: "the channel is back"}); err != nil {
		t.Fatal(err)
	}
	tb.Eventually(t, "both events", func() bool { return requests.Load() == 3 })
}

func TestALongInventoryIsReadToItsEndUnderARateLimit(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{Bank: bank.Options{PageSize: 1}}, tb.Replace("    status:", `    inventory:
      path: /payments?since={since}&until={until}
      records: response.body.payments
      more: response.body.next != null
      next: response.body.next
      id: record.id
      intent: record.reference
    status:`))
	r.payAll("", 40, r.payer)
	r.Bank.Limit(20, 0)
	resp, err := r.As("auditor").Audit.Reconcile(t.Context(), &remitv1.ReconcileRequest{})
	if err != nil || resp.GetReconciliations()[0].GetError() != "" || resp.GetReconciliations()[0].GetRecords() != 40 {
		t.Errorf("got %v, %v", resp, err)
	}
}
