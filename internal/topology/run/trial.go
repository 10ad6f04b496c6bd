package run

import (
	"cmp"
	"slices"

	"github.com/remit/remit/internal/topology"
)

// IsTrial reports whether the run was opened without some of its edges.
func (o Opening) IsTrial() bool { return len(o.Without) > 0 }

// AsksSame reports whether two requests to open a run are the same.
func (o Opening) AsksSame(other Opening) bool {
	return o.Topology == other.Topology && o.Subject == other.Subject && slices.Equal(inOrder(o.Without), inOrder(other.Without))
}

func inOrder(edges []Edge) []Edge {
	return slices.Compact(slices.SortedFunc(slices.Values(edges), func(a, b Edge) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To))
	}))
}

func checkEdges(plan *topology.Plan, edges []Edge) error {
	known := map[Edge]bool{}
	for l := range linksOf(plan, edges) {
		known[edgeOf(l)] = true
	}
	for _, edge := range edges {
		if !known[edge] {
			return refuse(UnknownEdge, "the topology %s has no edge from %.80q to %.80q; name two tasks as `remit topology compile` lists them", plan.Name, edge.From, edge.To)
		}
	}
	return nil
}

func linksOf(plan *topology.Plan, edges []Edge) map[*topology.Link]bool {
	if len(edges) == 0 {
		return nil
	}
	wanted := map[Edge]bool{}
	for _, edge := range edges {
		wanted[edge] = true
	}
	links := map[*topology.Link]bool{}
	for _, l := range plan.Links {
		if l.Kind != topology.Contention && wanted[edgeOf(l)] {
			links[l] = true
		}
	}
	return links
}

func edgeOf(l *topology.Link) Edge { return Edge{l.From.Name, l.To.Name} }

// open gives those of the links that the run has.
func (r *Run) open(links []*topology.Link) []*topology.Link {
	if len(r.without) == 0 {
		return links
	}
	return slices.DeleteFunc(slices.Clone(links), func(l *topology.Link) bool { return r.without[l] })
}
