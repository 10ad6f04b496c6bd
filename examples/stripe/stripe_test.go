package stripe_test

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/remit/remit/internal/tests/pgtest"
	tb "github.com/remit/remit/internal/tests/testbed"
	v1 "github.com/remit/remit/proto/remit/v1"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type shop struct {
	tb.Example
	*standIn
	t       *testing.T
	support *tb.Caller
}

// open serves the bundle as it is, but for the address. Of ch_1, 9,000 of 10,000 cents were captured.
func open(t *testing.T, faults ...fault) shop { return openEdited(t, nil, faults) }

// openWithDedupe makes the change that the README offers for a key whose refunds Stripe never holds.
func openWithDedupe(t *testing.T, faults ...fault) shop {
	return openEdited(t, []tb.Edit{tb.Replace("recovery: {", "recovery: {dedupe: 23h, ")}, faults)
}

func openEdited(t *testing.T, edits []tb.Edit, faults []fault) shop {
	t.Parallel()
	s := &standIn{faults: faults, keys: map[string]*keyUse{}, charges: map[string]*charge{
		"ch_1": {Currency: "usd", Amount: 10000, Captured: 9000}, "ch_yen": {Currency: "jpy", Amount: 500, Captured: 500},
	}}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	bed := tb.Serve(t, ".", map[string]string{"STRIPE_KEY": apiKey}, append(edits, tb.Replace("https://api.stripe.com", server.URL))...)
	return shop{bed, s, t, bed.As("support")}
}

func refunding(ticket string, amount int) *v1.Proposal {
	return tb.Asking("refund.create", ticket, fmt.Sprintf(`{"ticket":%q,"charge":"ch_1","amount":%d}`, ticket, amount))
}

// booked checks the amounts of the refunds that Remit made.
func (s shop) booked(want ...int) {
	s.t.Helper()
	var got []int
	s.with(func() {
		for _, r := range s.refunds {
			if r.Metadata["remit_intent"] != "" {
				got = append(got, r.Amount)
			}
		}
	})
	if !slices.Equal(got, want) {
		s.t.Fatalf("the books hold refunds of %v; want %v", got, want)
	}
}

// answered waits until the POSTs so far begin with these statuses.
func (s shop) answered(want ...int) {
	s.t.Helper()
	var got []int
	tb.Eventually(s.t, "the attempts", func() bool {
		s.with(func() { got = slices.Clone(s.answers) })
		return len(got) >= len(want)
	})
	if !slices.Equal(got[:len(want)], want) {
		s.t.Fatalf("the attempts got %v; want %v", got, want)
	}
}

func TestARefundIsMadeOncePerTicket(t *testing.T) {
	s := open(t)
	const ticket = "T&amount=1 [é]"
	in := tb.Is(t, s.support.Execute(refunding(ticket, 1200)), v1.State_STATE_SUCCEEDED)
	again := refunding(ticket, 1300)
	again.IdempotencyKey = "another plan"
	tb.Is(t, s.support.Execute(again), v1.State_STATE_DUPLICATE)
	s.booked(1200)
	if got := s.refunds[0].Metadata; got["ticket"] != ticket || got["remit_intent"] != in.GetId() || in.GetUnit() != "USD" || s.keys[in.GetId()] == nil {
		t.Errorf("metadata %v, unit %s", got, in.GetUnit())
	}
}

func TestNeverMoreThanIsLeft(t *testing.T) {
	s := open(t)
	tb.Is(t, s.support.Execute(refunding("captured", 9001)), v1.State_STATE_DENIED, "POLICY_DENIED")
	waiting := tb.Is(t, s.support.Execute(refunding("large", 6000)), v1.State_STATE_AWAITING_APPROVAL)
	tb.Is(t, s.support.Execute(refunding("meanwhile", 4000)), v1.State_STATE_SUCCEEDED)
	s.As("lead").Approve(waiting)
	if in := s.support.Await(waiting.GetId(), v1.State_STATE_DENIED); !strings.Contains(in.GetReasons()[0].GetMessage(), "only USD 50.00 is left") {
		t.Errorf("reasons: %v", in.GetReasons())
	}
	tb.Is(t, s.support.Execute(tb.Asking("refund.create", "yen", `{"ticket":"y","charge":"ch_yen","amount":1}`)), v1.State_STATE_DENIED)
	if s.booked(4000); len(s.answers) != 1 {
		t.Errorf("denied refunds were sent: %v", s.answers)
	}

	// Racers all read that there is room, so the last word is Stripe's.
	var racers sync.WaitGroup
	states := make([]v1.State, 6)
	for i := range states {
		racers.Go(func() { states[i] = s.support.Execute(refunding(fmt.Sprint("race", i), 2000)).GetState() })
	}
	racers.Wait()
	s.booked(4000, 2000, 2000)
	if slices.Sort(states); states[1] != v1.State_STATE_SUCCEEDED || states[2] == v1.State_STATE_SUCCEEDED || states[0] != states[1] {
		t.Errorf("the racers ended as %v", states)
	}
}

func TestALargeRefundNeedsALead(t *testing.T) {
	s := open(t)
	in := tb.Is(t, s.support.Execute(refunding("a", 9000)), v1.State_STATE_AWAITING_APPROVAL)
	s.booked()
	s.As("lead").Approve(in)
	s.support.Await(in.GetId(), v1.State_STATE_SUCCEEDED)
	s.booked(9000)
}

func TestLostRepliesAndRequests(t *testing.T) {
	s := openWithDedupe(t, fault{loseReply: true}, fault{loseRequest: true}, fault{gate: 429})
	if in := tb.Is(t, s.support.Execute(refunding("a", 4000)), v1.State_STATE_SUCCEEDED); in.GetAttempts() != 1 {
		t.Errorf("a lost reply took %d attempts", in.GetAttempts())
	}
	tb.Is(t, s.support.Execute(refunding("b", 5000)), v1.State_STATE_SUCCEEDED)
	s.answered(0, 0, 429, 200)
	s.booked(4000, 5000)
}

func TestNoReplyToAResendSaysThatTheFirstTryFailed(t *testing.T) {
	for name, c := range map[string]struct {
		faults  []fault
		answers []int
	}{
		"a 500 stays under its key": {[]fault{{crash: true}}, []int{500, 500}},
		"409 while in flight":       {[]fault{{stall: true}}, []int{0, 409}},
		"429 and 401":               {[]fault{{stall: true}, {gate: 429}, {gate: 401}}, []int{0, 429, 401}},
	} {
		t.Run(name, func(t *testing.T) {
			s := openWithDedupe(t, c.faults...)
			id := s.support.Start(refunding("a", 700)).GetId()
			s.answered(c.answers...)
			s.support.Await(id, v1.State_STATE_UNKNOWN)
			s.booked()
			s.finish(0)
			s.support.Await(id, v1.State_STATE_SUCCEEDED)
			s.booked(700)
		})
	}
}

func TestTheRefundIsFoundOnPageThree(t *testing.T) {
	s := open(t, fault{crash: true}) // so that no resend can bring the answer
	id := s.support.Start(refunding("a", 700)).GetId()
	s.answered(500)
	s.finish(250)
	if in := s.support.Await(id, v1.State_STATE_SUCCEEDED); in.GetResult().GetStructValue().AsMap()["id"] != "re_0" {
		t.Errorf("the result is %v", in.GetResult())
	}
	s.booked(700)
}

func TestAnIdempotencyErrorIsNoRefusal(t *testing.T) {
	s := open(t, fault{clash: true})
	tb.Is(t, s.support.Execute(refunding("a", 700)), v1.State_STATE_ESCALATED, "RECORDS_CONFLICT")
	s.answered(400)
	s.booked(1)
}

func TestEveryStatusOfARefund(t *testing.T) {
	for _, c := range []struct {
		first, last string
		want        v1.State
	}{
		{"pending", "succeeded", v1.State_STATE_SUCCEEDED},
		{"pending", "failed", v1.State_STATE_FAILED},
		{"requires_action", "canceled", v1.State_STATE_FAILED},
	} {
		t.Run(c.last, func(t *testing.T) {
			s := open(t, fault{status: c.first})
			in := tb.Is(t, s.support.Execute(refunding("a", 700)), v1.State_STATE_PROCESSING)
			s.with(func() { s.refunds[0].Status = c.last })
			s.support.Await(in.GetId(), c.want)
			s.booked(700)
		})
	}
}

func TestDrill(t *testing.T) {
	const params = `{"ticket":"{trial}","charge":"ch_1","amount":100}`
	reviewed := fault{review: true, approve: true}
	t.Run("an agent's key", func(t *testing.T) {
		s := open(t, reviewed, reviewed)
		s.Drill("refund.create", params)
		s.booked(100, 100)
	})
	t.Run("with dedupe", func(t *testing.T) {
		// Only the last trial, which polls, meets a reviewer.
		s := openWithDedupe(t, append(make([]fault, 6), reviewed)...)
		s.Drill("refund.create", params)
		s.booked(100, 100, 100, 100, 100)
	})
}

func TestTheInventoryShowsRefundsMadeAroundRemit(t *testing.T) {
	s := open(t)
	tb.Is(t, s.support.Execute(refunding("a", 700)), v1.State_STATE_SUCCEEDED)
	s.finish(121)
	s.with(func() { s.refunds[1].Created -= 30 * 24 * 60 * 60 })
	reply, err := s.As("auditor").Audit.Reconcile(t.Context(), &v1.ReconcileRequest{})
	if err != nil || len(reply.GetReconciliations()) != 1 {
		t.Fatal(reply, err)
	}
	got := reply.GetReconciliations()[0]
	if got.GetError() != "" || got.GetRecords() != 121 || got.GetIntents() != 1 || got.GetDisagreements() != 120 {
		t.Errorf("got %v; want Remit's refund, and the period's 120 others as strays", got)
	}
}
