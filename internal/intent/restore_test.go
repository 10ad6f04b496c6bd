package intent_test

import (
	"testing"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

// Two replicas read back an intent that a restore left in doubt. The first finds that it was never
// sent, and the second's finding arrives after that.
func TestALateReadbackAfterARestore(t *testing.T) {
	for found, want := range map[intent.Found]struct {
		state  intent.State
		breaks int
	}{
		intent.FoundNothing:    {intent.Approved, 0},
		intent.FoundError:      {intent.Approved, 0},
		intent.FoundGone:       {intent.Approved, 0},
		intent.FoundSucceeded:  {intent.Succeeded, 1},
		intent.FoundProcessing: {intent.Processing, 1},
	} {
		t.Run(string(found), func(t *testing.T) {
			fenced := rules(args{"fence"})
			c := intent.Propose(intent.Intent{ID: "i", ProposedAt: start, Content: []byte("{}")}, fenced)
			c.Decide(intent.Decision{})
			c = intent.Begin(c.Intent, fenced, start)
			c.Restore(nil)
			checkInvariants(t, c)
			look := intent.Readback{Finding: intent.Finding{Found: intent.FoundNothing}, Began: start, Attempt: c.Intent.LatestAttempt(), Fenced: true}
			c = intent.Begin(c.Intent, fenced, start)
			c.ReadBack(look)
			if c.Intent.State != intent.Approved {
				t.Fatalf("once it is known never to have been sent, it is %s", c.Intent.State)
			}
			checkInvariants(t, c)

			c, look.Found = intent.Begin(c.Intent, fenced, start), found
			c.ReadBack(look)
			checkInvariants(t, c)
			if acted := want.breaks > 0; c.Intent.State != want.state || len(c.Breaks) != want.breaks || c.Reserve != acted || (len(c.Steps) > 0) != acted {
				t.Errorf("it is %s with %d breaks and %d receipts, and reserves: %t", c.Intent.State, len(c.Breaks), len(c.Steps), c.Reserve)
			}
		})
	}
}

func TestAbsenceDoesNotEndAnIntentWithNoRecordedAttempt(t *testing.T) {
	settled := rules(args{"settle=1s"})
	c := intent.Propose(intent.Intent{ID: "i", ProposedAt: start, Content: []byte("{}")}, settled)
	c.Decide(intent.Decision{})
	c = intent.Begin(c.Intent, settled, start)
	c.Restore(nil)
	later := start.Add(time.Minute)
	for _, found := range []intent.Found{intent.FoundGone, intent.FoundGone, intent.FoundNothing} {
		c = intent.Begin(c.Intent, settled, later)
		c.ReadBack(intent.Readback{Finding: intent.Finding{Found: found}, Began: later, Attempt: c.Intent.LatestAttempt()})
		checkInvariants(t, c)
		if c.Intent.State != intent.Escalated {
			t.Fatalf("after finding %s, it is %s", found, c.Intent.State)
		}
	}
}

// One backup is restored twice. In between, the intent is sent as often as its rules allow.
func TestASecondRestoreFencesTheAttemptsMadeSinceTheFirst(t *testing.T) {
	fenced := rules(args{"fence", "execute=100h"})
	c := intent.Propose(intent.Intent{ID: "i", ProposedAt: start, Content: []byte("{}")}, fenced)
	c.Decide(intent.Decision{})
	backup := c.Intent
	restore := func(now time.Time) *intent.Change {
		c := intent.Begin(backup, fenced, now)
		c.Restore(nil)
		return c
	}
	c = restore(start)
	c.ReadBack(intent.Readback{Finding: intent.Finding{Found: intent.FoundNothing}, Began: start, Attempt: c.Intent.LatestAttempt(), Fenced: true})
	c.RequestExecution(authority.Actor{ID: "agent"})
	sent := 0
	for now := start; !c.Intent.State.Final(); now = c.Due() {
		c = intent.Begin(c.Intent, fenced, now)
		c.Decide(intent.Decision{Token: "token"})
		if c.Send == nil {
			continue
		}
		sent++
		if fence := restore(now).Intent.LatestAttempt(); fence < c.Send.Number {
			t.Fatalf("after attempt %d, a restore would fence up to %d", c.Send.Number, fence)
		}
		c.Replied("token", intent.Reply{Outcome: intent.OutcomeRetry, Status: 429})
	}
	if sent != 1003 {
		t.Errorf("it was sent %d times", sent)
	}
	checkInvariants(t, c)
}

func TestARecoveredIntentKeepsTheInvariantsUntilItIsErased(t *testing.T) {
	for _, record := range []intent.Outcome{intent.OutcomeSucceeded, intent.OutcomeFailed, intent.OutcomeProcessing} {
		c := intent.Recover(intent.Intent{ID: "i", ProposedAt: start, Content: []byte("{}")}, record)
		c.AddOtherAction("other", []string{"key"})
		checkInvariants(t, c)

		c.Intent.ReceiptCount = int64(len(c.Steps))
		c = intent.Begin(c.Intent, intent.Rules{}, start)
		if err := c.Erase("person", ""); (err == nil) != c.Intent.State.Final() {
			t.Errorf("erasing it while %s gives %v", c.Intent.State, err)
		}
		checkInvariants(t, c)
	}
}

func checkInvariants(t *testing.T, c *intent.Change) {
	t.Helper()
	if err := c.Intent.CheckInvariants(); err != nil {
		t.Error(err)
	}
}
