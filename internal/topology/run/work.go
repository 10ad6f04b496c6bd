package run

import "time"

// TurnLength is how many hex digits a turn's name has.
const TurnLength = 16

// Work is a place that is ready, in a run that is open.
type Work struct {
	Place
	// Turn names this go at the place. A new try, wave, revision or key of an effect has another.
	Turn string
	// Rank is its place among the slots of its task.
	Rank int
	// Winner is set if only that one of the task's owners may do it.
	Winner     string
	ReadySince time.Time
	// Deadline ends the present try, or the run if that is sooner.
	Deadline time.Time
}

// Work lists what can be done now, in the order of the tasks.
func (v *View) Work() []Work {
	if v.State != StateOpen {
		return nil
	}
	var work []Work
	for _, statuses := range v.Tasks {
		for rank, s := range statuses {
			if s.State == Ready {
				work = append(work, v.workAt(s, rank))
			}
		}
	}
	return work
}

func (v *View) workAt(s *Status, rank int) Work {
	w := Work{Place: s.Place, Rank: rank, ReadySince: s.ReadySince, Deadline: v.run.Deadline()}
	if !s.Deadline.IsZero() && s.Deadline.Before(w.Deadline) {
		w.Deadline = s.Deadline
	}
	slot := ""
	if s.slot != nil {
		slot = s.slot.Handle
		w.Winner = s.slot.Winner
	}
	spent := 0
	if p := v.run.places[s.Place]; p != nil {
		spent = p.spent
	}
	w.Turn = hash(s.Task, slot, s.Round, s.Waves, s.Try, spent)[:TurnLength]
	return w
}

// MayDo reports whether a principal may do some work.
func (r *Run) MayDo(principal string, w Work) bool {
	return r.Plan.Node(w.Task).OwnedBy(principal) && (w.Winner == "" || w.Winner == principal)
}

// PlaceOf gives the place that a request sends as.
func (r *Run) PlaceOf(req Request) Place { return r.placeOf(req) }

// HasAdmitted reports whether a principal has used an idempotency key, so that a Send with it changes nothing.
func (r *Run) HasAdmitted(by, key string) bool { return r.sent[[2]string{by, key}] != nil }

// EndedAt is when the run ceased to be open, or zero if it has not.
func (v *View) EndedAt() time.Time {
	switch v.State {
	case StateOpen:
		return time.Time{}
	case StateFailed:
		return later(v.Tasks[v.run.Plan.Output.Index][0].overAt, v.run.OpenedAt)
	default:
		return v.now // the view's clock stops at the end
	}
}
