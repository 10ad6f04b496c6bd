package run

import (
	"slices"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/topology"
)

// whyAsleep gives the results on which every route that could wake a task by itself was decided against it.
// It objects if the task is awake, or if one of those routes is still open.
func (v *View) whyAsleep(task string) ([]*Message, *Refusal) {
	n := v.run.Plan.Node(task)
	if n == nil || v.run.isAwake(n) {
		return nil, objection(EvidenceMissing, "its task is awake, so it is required; wait for that task's result, and cite it in a new proposal")
	}
	s := sleep{View: v, visited: map[*topology.Node]bool{}}
	refusal := s.explain(n)
	return s.grounds, refusal
}

// sleep is the search for what keeps a task dormant.
type sleep struct {
	*View
	grounds []*Message
	// visited also ends a ring of dormant triggers, none of which can wake the others.
	visited map[*topology.Node]bool
}

// explain is for a task that is dormant.
func (s *sleep) explain(n *topology.Node) *Refusal {
	if s.visited[n] {
		return nil
	}
	s.visited[n] = true
	if slices.ContainsFunc(n.Routes, s.hasWoken) {
		// Its own route has woken, so it sleeps only because the task that hands out its slots does.
		return s.explain(n.Allocation.From)
	}
	for _, name := range n.Routes {
		if route := s.run.Plan.Routes[name]; route.When != "" {
			if refusal := s.decided(name, s.run.Plan.Node(route.After)); refusal != nil {
				return refusal
			}
		}
	}
	return nil
}

func (s *sleep) hasWoken(route string) bool {
	_, woken := s.run.Woken(route)
	return woken
}

// decided wants a whole answer from a route's trigger. Anything less could have hidden what wakes the route.
func (s *sleep) decided(route string, trigger *topology.Node) *Refusal {
	if !s.run.isAwake(trigger) {
		return s.explain(trigger)
	}
	if s.visited[trigger] {
		return nil
	}
	s.visited[trigger] = true
	lost := newLosses()
	results := s.allocations(trigger, lost)
	for _, status := range s.Tasks[trigger.Index] {
		if status.State != Done || status.Result == nil {
			return objection(EvidenceUndecided, "the route %s could wake it, and is not decided without %s; propose again if that comes, or else open another run",
				route, describe([]Gap{{status.Place, status.State}}))
		}
		results = append(results, status.Result)
	}
	s.grounds = append(s.grounds, results...)
	lost.addBehind(s.run, results...)
	if gaps := lost.reasons(); gaps != nil {
		return objection(EvidenceUndecided, "the route %s could wake it, and was decided on incomplete work: %s; open another run", route, authority.Join(gaps))
	}
	return nil
}

// allocations notes the slots that were skipped of a task, and of those that hand out its slots. It gives
// the results of those allocators, since one that handed out no slot has had its say in the route too.
func (s *sleep) allocations(n *topology.Node, lost *losses) (results []*Message) {
	for ; n.Allocation != nil; n = n.Allocation.From {
		other := func(skip Skip) bool { return skip.Task != n.Name }
		for _, allocator := range s.Tasks[n.Allocation.From.Index] {
			if allocator.Result != nil {
				results = append(results, allocator.Result)
			}
			if p := s.run.places[allocator.Place]; p != nil {
				for _, e := range slices.Concat(p.waves, p.tries) {
					lost.addSkips(slices.DeleteFunc(slices.Clone(e.Sent.Skipped), other))
				}
			}
		}
	}
	return results
}
