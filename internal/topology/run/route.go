package run

import (
	"slices"
	"time"
)

// MaxReason bounds the reason given for waking a route, in bytes.
const MaxReason = 1024

// Activate wakes a route for one of the principals in its by. Waking it again changes nothing.
func (r *Run) Activate(by, name, reason string, now time.Time) error {
	return r.Refuse(by, "", now, r.activate(by, name, reason, r.View(now)))
}

func (r *Run) activate(by, name, reason string, v *View) error {
	route, known := r.Plan.Routes[name]
	_, awake := r.awake[name]
	switch {
	case !known:
		return refuse(UnknownRoute, "the topology %s has no route %.80q; no call can add one", r.Topology, name)
	case !slices.Contains(route.By, by):
		return refuse(NotOwner, "%s may not wake the route %s; only those in its by may", by, name)
	case len(reason) > MaxReason:
		return refuse(TooLarge, "the reason is %d bytes, and the most is %d", len(reason), MaxReason)
	case awake:
		return nil
	case v.State == StateDone:
		return refuse(RunClosed, "the run is done; to stop what is built on it, cancel it")
	case v.State != StateOpen:
		return v.closed()
	case route.After != "" && !slices.ContainsFunc(v.Tasks[r.Plan.Node(route.After).Index], func(s *Status) bool { return s.State == Done }):
		return refuse(MissingInput, "the route %s comes after %s, which has no result yet", name, route.After)
	}
	for _, task := range route.Wakes {
		if n := r.Plan.Node(task); !r.isAwake(n) {
			if err := r.refuseRestart(n); err != nil {
				return err
			}
		}
	}
	r.Apply(Event{At: v.now, By: by, Woke: &Waking{Route: name, Reason: reason}})
	return nil
}

// EndedUnwokenBy reports whether the run ended while a route that the principal could have woken was dormant.
func (r *Run) EndedUnwokenBy(principal string) bool {
	if r.endedAt.IsZero() {
		return false
	}
	for name, route := range r.Plan.Routes {
		if _, awake := r.awake[name]; !awake && slices.Contains(route.By, principal) {
			return true
		}
	}
	return false
}
