package mcp_test

import (
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/server/mcp"
)

func TestRepeatsThatRaceOnTwoReplicasPayOnce(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{}, noBusinessKey)
	agents := []agent{connect(t, bed.HTTPAddr(), bed.Token("payer")), connect(t, bed.Start().HTTPAddr(), bed.Token("payer"))}
	// The first round has no earlier intent to derive its key from. The third is the A of A, B, A.
	for round, cents := range []int{100, 200, 100} {
		reports := make([]report, 8)
		var calls sync.WaitGroup
		for i := range reports {
			calls.Go(func() { reports[i] = agents[i%2].pay(cents, "") })
		}
		calls.Wait()
		for _, r := range reports {
			if r.is(t, "SUCCEEDED", false).ID != reports[0].ID {
				t.Fatalf("round %d made intents %s and %s", round, r.ID, reports[0].ID)
			}
		}
		bed.Paid(round+1, round+1)
	}
}

func TestTheLatestIntentIsJoinedOnlyWithinTheWindow(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{}, noBusinessKey, testbed.File("reads.yaml", `actions:
  payment.list: {target: bank, policy: open, read_only: true, resource: '"account/ops"', call: {method: GET, path: "/payments?reference=none"}}`), openPolicy)
	payer := connect(t, bed.HTTPAddr(), bed.Token("payer"))
	first := payer.pay(100, "").is(t, "SUCCEEDED", false)
	read := payer.call("payment_list", `{}`).is(t, "SUCCEEDED", false, `"payments"`)
	if again := payer.call("payment_list", `null`).is(t, "SUCCEEDED", false, `"payments"`); again.ID == read.ID {
		t.Fatal("a second read got the first one's intent")
	}
	if again := payer.pay(100, `, "note": "in other words", "idempotency_key": null`); again.ID != first.ID || !again.Joined {
		t.Fatalf("a repeat after a read gave %s", again.Text)
	}
	bed.Paid(1, 1)

	later := httptest.NewServer(mcp.HandlerAhead(bed.As("payer"), 3*time.Minute))
	t.Cleanup(later.Close)
	connect(t, later.Listener.Addr().String(), "").pay(100, "").is(t, "SUCCEEDED", false)
	bed.Paid(2, 2)
	payer.pay(100, `, "idempotency_key": "on purpose"`).is(t, "SUCCEEDED", false)
	payer.pay(100, `, "idempotency_key": "on purpose"`).is(t, "SUCCEEDED", false)
	bed.Paid(3, 3)
}

func TestAnUnfinishedIntentIsJoinedAtAnyAge(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{}, noBusinessKey)
	payer := connect(t, bed.HTTPAddr(), bed.Token("payer"))
	first := payer.pay(60000, "").is(t, "AWAITING_APPROVAL", false)
	payer.pay(100, "").is(t, "SUCCEEDED", false)
	later := httptest.NewServer(mcp.HandlerAhead(bed.As("payer"), 100*time.Hour))
	t.Cleanup(later.Close)
	if again := connect(t, later.Listener.Addr().String(), "").pay(60000, ""); again.ID != first.ID {
		t.Fatalf("the repeat gave %s", again.Text)
	}
}

func TestBusySubAgentsDoNotHideTheLatestIntent(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{}, noBusinessKey, testbed.Replace("[propose, execute]", "[propose, execute, delegate]"))
	made, err := bed.As("payer").Authority.Delegate(t.Context(), &remitv1.DelegateRequest{Parent: "pay-invoices", Subject: &remitv1.DelegateRequest_NewPrincipal{NewPrincipal: "worker"}})
	if err != nil {
		t.Fatal(err)
	}
	payer, worker := connect(t, bed.HTTPAddr(), bed.Token("payer")), bed.With(made.GetToken())
	payer.pay(100, "").is(t, "SUCCEEDED", false)
	for i := range 101 {
		worker.Propose(testbed.Payment(strconv.Itoa(i), 1))
	}
	payer.pay(100, "").is(t, "SUCCEEDED", false)
	bed.Paid(1, 1)
}

func TestNobodyJoinsAnothersIntent(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{}, noBusinessKey, testbed.File("more.yaml", `grants:
  too: {to: stranger, rights: [propose, execute, inspect], actions: ["*"], resources: ["*"]}`))
	connect(t, bed.HTTPAddr(), bed.Token("payer")).pay(100, "").is(t, "SUCCEEDED", false)
	connect(t, bed.HTTPAddr(), bed.Token("stranger")).pay(100, "").is(t, "SUCCEEDED", false)
	bed.Paid(2, 2)
}

func TestNoRepeatPaysTwiceHoweverDeepItsParams(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{}, noBusinessKey, testbed.Replace("        to: {type: string}\n", "        to: {type: string}\n        memo: {type: array}\n"))
	payer := connect(t, bed.HTTPAddr(), bed.Token("payer"))
	for levels := 28; levels < 33; levels++ {
		before := len(bed.Bank.Payments())
		memo := `, "memo": ` + strings.Repeat("[", levels) + strings.Repeat("]", levels)
		payer.pay(100, memo)
		again := payer.pay(100, memo)
		if paid := len(bed.Bank.Payments()) - before; paid > 1 || paid == 0 && levels == 28 {
			t.Errorf("with %d levels, %d payments: %s", levels, paid, again.Text)
		}
	}
}

func TestAModelIsToldToReviseAndItsChangedCallIsNewWork(t *testing.T) {
	t.Parallel()
	bed := testbed.New(t, testbed.Options{})
	payer := connect(t, bed.HTTPAddr(), bed.Token("payer"))
	first := payer.pay(60000, "").is(t, "AWAITING_APPROVAL", false)
	if _, err := bed.As("approver-a").Intents.Reject(t.Context(), &remitv1.RejectRequest{IntentId: first.ID, Note: "pay 400", Revise: true}); err != nil {
		t.Fatal(err)
	}
	if told := payer.call("remit_wait", `{"intent_id": "`+first.ID+`"}`).is(t, "REJECTED", true, "pay 400", "Make the changes"); strings.Contains(told.Text, "do not ask again") {
		t.Error(told.Text)
	}
	payer.pay(40000, "").is(t, "SUCCEEDED", false)
	bed.Paid(1, 1)
}
