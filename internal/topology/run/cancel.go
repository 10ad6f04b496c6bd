package run

import "time"

// Cancel ends a run, and the evidence of one that is open or done. The caller has checked who may.
// It reports false if the run had no evidence left to end.
func (r *Run) Cancel(by, reason string, now time.Time) bool {
	v := r.View(now)
	if v.State != StateOpen && v.State != StateDone {
		return false
	}
	r.Apply(Event{At: r.clock(now), By: by, Cancelled: &Cancelling{Reason: reason}})
	return true
}
