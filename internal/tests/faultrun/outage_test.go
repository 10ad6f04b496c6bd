//go:build integration

package faultrun_test

import (
	"testing"
	"time"

	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

func second(n int) time.Time { return time.Date(2030, 1, 1, 0, 0, n, 0, time.UTC) }

// lateRefusal gives the receipts of an intent whose attempt begins at second 0 and gets a 429. At second 20
// another replica finds no answer on record, and at second 21 the sender records it.
func lateRefusal(t *testing.T, rules intent.Rules) (chain []receipts.Receipt) {
	c := intent.Propose(intent.Intent{ID: "i", ProposedAt: second(0), Content: []byte("{}")}, rules)
	commit := func(next time.Time) {
		for _, step := range c.Steps {
			chain = append(chain, step.Receipt)
		}
		c = intent.Begin(c.Intent, rules, next)
	}
	c.RequestExecution(c.Intent.Proposer)
	c.Decide(intent.Decision{Token: "token"})
	commit(second(20))
	c.Tick()
	if rules.Readback {
		c.ReadBack(intent.Readback{Finding: intent.Finding{Found: intent.FoundNothing}, Began: second(20), Attempt: 1})
	}
	commit(second(21))
	c.Replied("token", intent.Reply{Outcome: intent.OutcomeRetry, Status: 429})
	commit(second(21))
	if in := c.Intent; in.State != intent.Failed || in.Reasons[0].Code != intent.NotActed {
		t.Fatalf("the intent is %s: %v", in.State, in.Reasons)
	}
	return chain
}

func TestOnlyAnOutageExcusesAnEscalatedIntentThatDidNotAct(t *testing.T) {
	rules := intent.Rules{ExecuteWithin: time.Hour, Timeout: 2 * time.Second, Attempts: attempts, Readback: true, GiveUp: 10 * time.Second}
	gaveUp := lateRefusal(t, rules)
	rules.Readback = false
	during := []span{{second(1), second(19)}}
	for name, c := range map[string]struct {
		chain   []receipts.Receipt
		outages []span
		excused bool
	}{
		"an outage kept the answer back":     {gaveUp, during, true},
		"there was no outage":                {gaveUp, nil, false},
		"the outage ended before it began":   {gaveUp, []span{{second(-20), second(-1)}}, false},
		"the outage came after it escalated": {gaveUp, []span{{second(21), second(40)}}, false},
		"it did not end on a late answer":    {gaveUp[:len(gaveUp)-1], during, false},
		"it escalated for another reason":    {lateRefusal(t, rules), during, false},
	} {
		if got := escalatedByOutage(c.chain, c.outages); got != c.excused {
			t.Errorf("%s: excused is %v", name, got)
		}
	}
}
