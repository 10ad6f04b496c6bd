package run

import "time"

// Mark is where a run stood before a command, for the guards of the commit that follows.
type Mark struct {
	// Until is when time alone may change what the command saw. It is zero once the run is over.
	Until time.Time
	// changes counts what can end evidence: superseded handles, woken routes and a cancellation.
	changes int
}

// Mark notes where the run stands.
func (r *Run) Mark(now time.Time) Mark {
	mark := Mark{changes: r.changes()}
	if v := r.View(now); v.State == StateOpen {
		mark.Until = v.Next
	}
	return mark
}

// NarrowedSince reports whether some evidence that counted at the mark no longer does.
func (r *Run) NarrowedSince(mark Mark, now time.Time) bool {
	if r.changes() > mark.changes {
		return true
	}
	state := r.View(now).State
	return !mark.Until.IsZero() && (state == StateFailed || state == StateHalted)
}

func (r *Run) changes() int {
	changes := len(r.superseded) + len(r.awake)
	if r.cancelledBy != "" {
		changes++
	}
	return changes
}

// Overdue reports whether a deadline has passed since the last event.
func (r *Run) Overdue(now time.Time) bool {
	until := r.Mark(time.Time{}).Until
	return !until.IsZero() && !now.Before(until)
}
