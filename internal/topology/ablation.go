package topology

import (
	"fmt"
	"slices"

	"github.com/remit/remit/internal/authority"
)

// Ablation says what would be lost without one edge.
type Ablation struct {
	From string   `json:"from_task"`
	To   string   `json:"to_task"`
	Lost []string `json:"lost"`
}

func (p *Plan) lostWithout(l *Link) []string {
	from := l.From.Name
	to := l.To.Name
	var lost []string
	switch {
	case l.Kind == Revision:
		return []string{fmt.Sprintf("%s cannot send %s back", from, to)}
	case l.Kind == Allocation:
		lost = append(lost, fmt.Sprintf("%s gets no slots", to))
	case l.Kind == Contest:
		lost = append(lost, fmt.Sprintf("%s hears one contestant fewer", to))
	case l.Pooled() || l.To.Gather.Merge != nil && l.Merges():
		lost = append(lost, fmt.Sprintf("%s gathers nothing from %s", to, from))
	case bypass(l) == nil:
		lost = append(lost, fmt.Sprintf("%s no longer waits for %s", to, from))
	}
	if len(l.From.Out) == 1 {
		lost = append(lost, fmt.Sprintf("%s no longer reaches the output", from))
	}
	for _, action := range p.cited[l.From] {
		for _, proposer := range p.holders(authority.Propose, action) {
			elsewhere := slices.ContainsFunc(l.From.Out, func(other *Link) bool { return other != l && delivers(other, proposer) })
			if delivers(l, proposer) && !elsewhere && !l.From.OwnedBy(proposer) {
				lost = append(lost, fmt.Sprintf("%s cannot cite %s for %s", proposer, from, action))
			}
		}
	}
	return lost
}

// bypass finds another input through which the link's task already waits for its source.
func bypass(l *Link) *Node {
	for _, other := range l.To.In {
		if other != l && !other.Optional && wakesWith(other.From, l.To) && other.From.awaits(l.From) {
			return other.From
		}
	}
	return nil
}

func (c *compiler) checkAblation() {
	for _, e := range c.Edges {
		if len(c.lostWithout(e.link)) == 0 {
			c.warn("idle_edge", e.link.To, "nothing is lost without its need on %s: it already waits for that through %s. "+
				"Drop the need, or make it an aggregation if the task reads that artefact itself", e.FromTask, bypass(e.link).Name)
		}
	}
}
