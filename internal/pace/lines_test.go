package pace

import (
	"fmt"
	"testing"
	"time"

	"github.com/remit/remit/internal/intent"
)

var (
	payments = Line{Action: "pay", Stage: Fresh}
	refunds  = Line{Action: "refund", Stage: Fresh}
	recovery = Line{Action: "pay"}

	ok      = intent.Reply{Outcome: intent.OutcomeSucceeded}
	tooMany = intent.Reply{Outcome: intent.OutcomeRetry, Status: 429}
)

// crowd keeps one caller in each line for so long, and counts the calls of each.
func crowd(ls *lines, d time.Duration, answer func(Line, time.Time) intent.Reply, names ...Line) map[Line]int {
	calls := map[Line]int{}
	waiters := map[Line]chan error{}
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for now := start; now.Sub(start) < d; now = now.Add(10 * time.Millisecond) {
		for _, name := range names {
			if waiters[name] == nil {
				waiters[name] = make(chan error, 1)
				ls.join(name, false, waiters[name], now)
			}
		}
		if _, wait := ls.next(now); wait <= 0 {
			ls.serve(nil, now)
		}
		for _, name := range names {
			if len(waiters[name]) == 0 {
				continue
			}
			if <-waiters[name] == nil {
				calls[name]++
				ls.answered(name, answer(name, now), now, now.Add(time.Millisecond))
			}
			waiters[name] = nil
		}
	}
	return calls
}

func TestALineWithALimitOfItsOwnDoesNotSlowTheOthers(t *testing.T) {
	for _, retryAfter := range []time.Duration{0, time.Second, time.Minute} {
		calls := crowd(&lines{}, 10*time.Minute, func(name Line, _ time.Time) intent.Reply {
			if name == payments {
				return ok
			}
			refusal := tooMany
			refusal.RetryAfter = retryAfter
			return refusal
		}, refunds, payments)
		// There are 60,000 places. The first refusals hold everyone, and it takes time to regain the pace.
		if calls[payments] < 40_000 || calls[refunds] > 40 {
			t.Errorf("with a Retry-After of %s there were %d payments and %d refunds", retryAfter, calls[payments], calls[refunds])
		}
	}
}

func TestLinesShareALimitThatTheyAllMeet(t *testing.T) {
	for kind, limit := range limits {
		t.Run(kind, func(t *testing.T) {
			serves := limit(10)
			refused := 0
			calls := crowd(&lines{}, 10*time.Minute, func(_ Line, now time.Time) intent.Reply {
				if serves(now) {
					return ok
				}
				refused++
				return tooMany
			}, payments, refunds, recovery)
			served := calls[payments] + calls[refunds] + calls[recovery] - refused
			t.Log(calls, refused)
			if served < 4200 || refused > served/10 || calls[recovery] < served/3 || min(calls[payments], calls[refunds]) < served/6 {
				t.Fail()
			}
		})
	}
}

func TestErrorsDoNotRaiseThePace(t *testing.T) {
	ls := &lines{}
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	ls.answered(payments, tooMany, now, now)
	before := ls.target.interval()
	for range 100 {
		now = now.Add(before)
		ls.answered(payments, intent.Reply{Outcome: intent.OutcomeUnknown, Status: 502}, now, now)
	}
	if ls.target.interval() != before {
		t.Errorf("calls were %s apart, and are now %s apart", before, ls.target.interval())
	}
}

func TestALineThatIsSingledOutSendsMostOfItsWaitersAway(t *testing.T) {
	ls := &lines{}
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	told := make(chan error, 100)
	for range cap(told) {
		ls.join(refunds, false, told, now)
	}
	for i, reply := range []intent.Reply{tooMany, ok, tooMany} {
		now = now.Add(time.Second)
		ls.answered([]Line{refunds, payments, refunds}[i], reply, now, now)
	}
	if waiting, _ := ls.next(now); waiting != mostSingledOut || len(told) != cap(told)-waiting {
		t.Errorf("%d wait, and %d were sent away", waiting, len(told))
	}
}

func TestLinesAreForgotten(t *testing.T) {
	ls := &lines{}
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for i := range 100 {
		ls.answered(Line{Principal: fmt.Sprint(i)}, tooMany, now, now)
	}
	if ls.rest(now) || !ls.rest(now.Add(2*forgetAfter)) || len(ls.byName) > 0 {
		t.Errorf("%d lines are left", len(ls.byName))
	}
}
