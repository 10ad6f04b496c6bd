package simulation_test

import (
	"slices"
	"time"

	"github.com/remit/remit/internal/intent"
)

var meanings = map[answer]intent.Reply{
	paid:        {Outcome: intent.OutcomeSucceeded},
	working:     {Outcome: intent.OutcomeProcessing},
	declined:    {Outcome: intent.OutcomeFailed},
	refused:     {Outcome: intent.OutcomeRefused},
	busy:        {Outcome: intent.OutcomeRetry, Status: 429},
	lapsed:      {Outcome: intent.OutcomeRetry, Status: 401, TokenLapsed: true},
	notNow:      {Outcome: intent.OutcomeRetry},
	conflict:    {Outcome: intent.OutcomeUnknown},
	serverError: {Outcome: intent.OutcomeUnknown, ServerError: true},
	silence:     {Outcome: intent.OutcomeUnknown},
}

var findings = map[answer]intent.Found{paid: intent.FoundSucceeded, working: intent.FoundProcessing, declined: intent.FoundFailed}

func (t *turn) attempt(a intent.Attempt) {
	w := t.w
	r := &request{attempt: a.Number, deadline: a.Deadline.Sub(origin)}
	if w.now >= r.deadline {
		t.record(a.Token, r, busy)
		return
	}
	waiting := true
	hear := func(got answer) {
		if waiting {
			waiting = false
			t.later(0, func() { t.record(a.Token, r, got) })
		}
	}
	r.reply = func(got answer) {
		if !w.fault(2) {
			w.after(w.hop(), func() { hear(got) })
		}
	}
	w.at(r.deadline, func() { hear(silence) })
	if w.fault(1) {
		w.after(w.hop(), func() { hear(silence) }) // the connection breaks
	}
	w.note("replica %d sends attempt %d", t.name, a.Number)
	w.checkSend()
	w.target.send(r)
}

func (t *turn) record(token string, r *request, got answer) {
	if (got == busy || got == lapsed) && !slices.Contains(t.w.excused, r.attempt) {
		t.w.excused = append(t.w.excused, r.attempt)
	}
	t.run(func() *intent.Change {
		c := t.begin()
		if c.Replied(token, t.w.meaning(got)); len(c.Steps) == 0 {
			return nil
		}
		return c
	}, func(fate result) {
		if fate == inDoubt {
			t.later(20*time.Millisecond, func() { t.record(token, r, got) })
			return
		}
		r.errorKnown = got == serverError
		t.w.heard(r, got)
	})
}

// readBack fences, then notes the time, then reads. Each call can fail, before or after it acts.
func (t *turn) readBack() {
	w := t.w
	rb := intent.Readback{Attempt: t.in.LatestAttempt()}
	if !t.in.NeedsFence(w.rules) {
		t.read(rb)
		return
	}
	if w.fault(1) {
		w.after(w.upTo(5*time.Second), func() { w.target.fence(rb.Attempt) })
		t.later(w.hop(), func() { t.read(rb) })
		return
	}
	w.after(w.hop(), func() {
		w.note("attempts up to %d are fenced", rb.Attempt)
		w.target.fence(rb.Attempt)
		rb.Fenced = true
		t.later(w.hop(), func() { t.read(rb) })
	})
}

func (t *turn) read(rb intent.Readback) {
	w := t.w
	rb.Began = t.clock()
	w.after(w.hop(), func() {
		switch shown := w.target.list(); {
		case w.fault(1):
			rb.Found = intent.FoundError
		case w.level.style != "":
			rb.Found = w.followOverHTTP(t.in.Poll).Found
		case len(shown) == 0:
			rb.Found = intent.FoundNothing
		case len(shown) > 1:
			rb.Found = intent.FoundSeveral
		case w.fault(0.5):
			rb.Found = intent.FoundUnclear
		default:
			rb.Found = findings[shown[0]]
		}
		w.note("replica %d reads back: %s", t.name, rb.Found)
		t.later(w.hop(), func() {
			t.run(func() *intent.Change {
				c := t.begin()
				if c.ReadBack(rb); t.in.State.Final() && len(c.Steps) == 0 {
					return nil
				}
				return c
			}, nil)
		})
	})
}
