package notify

import (
	"testing"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/ledger"
)

func TestAWaitIsToldOfOnceForEachCause(t *testing.T) {
	start := time.Date(2030, 1, 31, 0, 0, 0, 0, time.UTC)
	finance := action.Seats{Group: "finance", Open: 1}
	widened := action.Seats{Group: "finance", Open: 1, StandIn: "cfo"}
	filled := action.Seats{Group: "finance"}
	legal := action.Seats{Group: "legal", Open: 1}
	w := ledger.Wait{ToldAt: start, Known: []string{"finance"}}
	for _, step := range []struct {
		hour      time.Duration
		seats     []action.Seats
		cause     string
		reminders int
	}{
		{1, []action.Seats{finance}, "", 0},
		{2, []action.Seats{finance}, action.CauseReminder, 1},
		{2, []action.Seats{finance}, "", 1},
		// The fallback opens just as a reminder falls due.
		{4, []action.Seats{widened}, action.CauseFallback, 1},
		{5, []action.Seats{widened}, "", 1},
		// Nobody has looked for a day.
		{30, []action.Seats{widened}, action.CauseReminder, 2},
		{31, []action.Seats{widened}, "", 2},
		{31, []action.Seats{widened, legal}, action.CauseSeatOpened, 2},
		{40, []action.Seats{filled}, "", 2},
		{41, []action.Seats{finance}, action.CauseSeatOpened, 2},
	} {
		var cause string
		w, cause = advance(w, step.seats, 2*time.Hour, start.Add(step.hour*time.Hour))
		if cause != step.cause || w.Reminders != step.reminders {
			t.Fatalf("%+v gave %q after %d reminders", step, cause, w.Reminders)
		}
	}
	w.Reminders = action.MaxReminders
	if _, cause := advance(w, []action.Seats{finance}, time.Hour, start.AddDate(1, 0, 0)); cause != "" {
		t.Errorf("past the limit there is a %s", cause)
	}
}
