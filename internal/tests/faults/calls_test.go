package faults_test

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit/remit/internal/demo/bank"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// The first two act and are reported as failed; the others do not act.
var callFaults = []bank.Fault{bank.LoseReply, bank.StatusAfter(500), bank.LoseRequest, bank.Status(500)}

func TestEveryCallFailsBothWays(t *testing.T) {
	t.Parallel()
	var cases sync.WaitGroup
	for _, level := range []struct {
		name, recovery string
		// needsPerson lists the faults that this level cannot get past.
		needsPerson []bank.Fault
	}{
		{"none", "give_up: 2s", callFaults[2:]},
		{"settle", "settle: 3s", callFaults[3:]},
		{"dedupe", "dedupe: 1h", nil},
		{"fence", tb.Fence, nil},
	} {
		for _, fault := range callFaults {
			cases.Go(func() {
				t.Run(level.name+", "+fault.String(), func(t *testing.T) {
					recovery, stuck := level.recovery, slices.Contains(level.needsPerson, fault)
					if stuck && !strings.Contains(recovery, "give_up") {
						recovery += ", give_up: 9s"
					}
					r := newRig(t, tb.Options{Bank: bank.Options{Dedupe: level.name == "dedupe"}}, tb.Recovery(recovery), tb.Timeout("4s"))
					r.Bank.Fail(fault)
					id := r.payer.Start(tb.Payment("a", 100)).GetId()
					if stuck {
						r.payer.Await(id, escalated)
						r.Paid(0, 1)
					} else {
						r.paidOnce(id)
					}
					r.end()
				})
			})
		}
	}
	cases.Wait()
}

func (r *rig) paidOnce(id string) {
	r.t.Helper()
	r.payer.Await(id, succeeded)
	if payments := r.Bank.Payments(); len(payments) != 1 {
		r.t.Fatalf("the bank booked %v", payments)
	}
}

// The first request waits inside the bank all along. If a failed fence or readback were taken for a
// good one, it would land beside the second.
func TestEveryFenceAndReadbackFailsBothWays(t *testing.T) {
	t.Parallel()
	var cases sync.WaitGroup
	for call, fail := range map[string]func(*bank.Bank, ...bank.Fault){"fence": (*bank.Bank).FailFence, "readback": (*bank.Bank).FailReadback} {
		for _, fault := range callFaults {
			cases.Go(func() {
				t.Run(call+", "+fault.String(), func(t *testing.T) {
					r := newRig(t, tb.Options{}, tb.Recovery(tb.Fence+", attempts: 10"), tb.Timeout("3s"))
					release, open := latch(t)
					r.Bank.Fail(bank.Hold(release))
					fail(r.Bank, fault, fault)
					in := tb.Is(t, r.execute(tb.Payment("a", 100)), succeeded)
					open()
					r.paidOnce(in.GetId())
					if n := count(r.payer.Receipts(in.GetId()), "readback"); n < 2 {
						t.Errorf("the fault left no trace: %q", story(r.payer, in.GetId()))
					}
					r.end()
				})
			})
		}
	}
	cases.Wait()
}

func count(receipts []*remitv1.Receipt, kind string) int {
	return len(slices.DeleteFunc(receipts, func(r *remitv1.Receipt) bool { return r.GetKind() != kind }))
}

func TestARefusalOfAttemptTwoSaysNothingOfAttemptOne(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{Bank: bank.Options{Dedupe: true}}, tb.Recovery("dedupe: 1h"))
	r.Bank.HideRecords(true)
	r.Bank.Fail(bank.LoseReply, bank.Status(401))
	id := r.payer.Start(tb.Payment("a", 100)).GetId()
	tb.Eventually(t, "the refusal", func() bool { return slices.Contains(story(r.payer, id), "effect refused") })
	tb.Is(t, r.payer.Get(id), unknown, "OUTCOME_UNKNOWN")
	r.Bank.HideRecords(false)
	r.paidOnce(id)
	r.end()
}

// The readback finds nothing, and its answer arrives after the settle time. The request lands in between.
func TestASlowReadbackProvesOnlyWhatWasSoWhenItBegan(t *testing.T) {
	t.Parallel()
	r := newRig(t, tb.Options{}, tb.Recovery("settle: 3s"), tb.Timeout("6s"))
	answer, letAnswer := latch(t)
	r.Bank.FailReadback(bank.HoldReply(answer))
	id, pay := r.startHeld()
	r.payer.Await(id, unknown)
	time.Sleep(time.Second)
	pay()
	time.Sleep(2500 * time.Millisecond)
	letAnswer()
	r.paidOnce(id)
	r.end()
}
