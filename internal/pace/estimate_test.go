package pace

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/time/rate"
)

// The kinds of limit that targets have. Each reports whether it serves a call at a time.
var limits = map[string]func(perSecond int) func(time.Time) bool{
	"a small bucket": func(perSecond int) func(time.Time) bool {
		bucket := rate.NewLimiter(rate.Limit(perSecond), 1)
		return func(now time.Time) bool { return bucket.AllowN(now, 1) }
	},
	"a bucket of five seconds": func(perSecond int) func(time.Time) bool {
		bucket := rate.NewLimiter(rate.Limit(perSecond), 5*perSecond)
		return func(now time.Time) bool { return bucket.AllowN(now, 1) }
	},
	"a window of a second": func(perSecond int) func(time.Time) bool { return window(perSecond, time.Second) },
	"a window of a minute": func(perSecond int) func(time.Time) bool { return window(60*perSecond, time.Minute) },
}

func window(calls int, length time.Duration) func(time.Time) bool {
	used := map[time.Time]int{}
	return func(now time.Time) bool {
		used[now.Truncate(length)]++
		return used[now.Truncate(length)] <= calls
	}
}

// press calls as fast as the estimate allows, for so long.
func press(e *estimate, now *time.Time, d time.Duration, serves func(time.Time) bool) (served, refused int) {
	for end := now.Add(d); now.Before(end); *now = now.Add(max(e.interval(), 100*time.Microsecond)) {
		if serves(*now) {
			served++
			e.served(*now, *now)
		} else {
			refused++
			e.refused(*now, *now)
		}
	}
	return served, refused
}

func TestTheEstimateUsesMostOfALimitAndIsSeldomRefused(t *testing.T) {
	for name, limit := range limits {
		for _, perSecond := range []int{1, 10, 100, 2000} {
			t.Run(fmt.Sprint(name, " at ", perSecond), func(t *testing.T) {
				const seconds = 600
				now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
				served, refused := press(&estimate{}, &now, seconds*time.Second, limit(perSecond))
				t.Logf("%d%% of the limit used, %d%% refused", 100*served/seconds/perSecond, 100*refused/(served+refused))
				// Finding out when a window opens takes a few refusals a minute, however little it then serves.
				if served < seconds*perSecond*3/4 || refused > max(served/20, 8*seconds/60) {
					t.Fail()
				}
			})
		}
	}
}

func TestTheEstimateFollowsALimitThatChanges(t *testing.T) {
	e := &estimate{}
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, perSecond := range []int{100, 5, 0, 1000} {
		serves := window(perSecond, time.Second)
		press(e, &now, time.Minute, serves)
		if served, refused := press(e, &now, time.Minute, serves); served < 36*perSecond || refused > max(served/10, 10) {
			t.Errorf("a minute after the limit became %d, %d are served and %d refused in the next", perSecond, served, refused)
		}
	}
	e.rest(now.Add(2 * forgetAfter))
	if e.interval() != 0 {
		t.Errorf("after a rest, calls are still %s apart", e.interval())
	}
}
