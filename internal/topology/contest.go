package topology

import "slices"

// Contestants lists the tasks whose results this one judges.
func (n *Node) Contestants() []*Node {
	var contestants []*Node
	for _, l := range n.In {
		if isContest(l) && !l.Rival {
			contestants = append(contestants, l.From)
		}
	}
	return contestants
}

// Unseals reports whether some of the task's inputs are sealed until its Gather closes.
func (n *Node) Unseals() bool { return slices.ContainsFunc(n.In, isContest) }

// checkContest makes sure that a judge hears independent answers.
func (c *compiler) checkContest(judge *Node) {
	contestants := judge.Contestants()
	if len(contestants) == 0 {
		return
	}
	entered := map[string]*Node{}
	for _, n := range contestants {
		if n.Allocation != nil {
			c.fail("shared_owner", judge, "one owner could fill several slots of the contestant %s; declare a task for each contestant", n.Name)
			return
		}
		for _, owner := range n.Owners {
			if other := entered[owner]; other != nil {
				c.fail("shared_owner", judge, "%s owns both contestants %s and %s; give each its own owner", owner, other.Name, n.Name)
				return
			}
			entered[owner] = n
		}
	}
	if a, b := c.collusion(judge, contestants, entered); a != nil {
		c.fail("contestants_connected", judge, "the contestant %s can reach %s before the contest closes; "+
			"remove the needs that lead from one's owner to the other's", a.Name, b.Name)
	}
	if pairs, source := correlated(contestants); pairs > 0 {
		c.warn("same_sources", judge, "its contestants share the source %q, so they may only echo each other; give each its own sources", source)
	}
}

// collusion finds a contestant that can get word to another, through tasks or through their owners.
func (c *compiler) collusion(judge *Node, contestants []*Node, entered map[string]*Node) (from, to *Node) {
	open := map[string][]string{}
	for _, e := range c.Edges {
		if source := e.link.From; e.Kind != Contest && source != judge && !source.awaits(judge) {
			for _, owner := range e.From {
				open[owner] = append(open[owner], e.To...)
			}
		}
	}
	for _, a := range contestants {
		if i := slices.IndexFunc(contestants, func(b *Node) bool { return b.Follows(a) }); i >= 0 {
			return a, contestants[i]
		}
		seen := map[string]bool{}
		for queue := slices.Clone(a.Owners); len(queue) > 0; queue = queue[1:] {
			if b := entered[queue[0]]; b != nil && b != a {
				return a, b
			}
			if !seen[queue[0]] {
				seen[queue[0]] = true
				queue = append(queue, open[queue[0]]...)
			}
		}
	}
	return nil, nil
}

// correlated counts the pairs of contestants that draw on a common source, and names one such source.
func correlated(contestants []*Node) (pairs int, source string) {
	for i, a := range contestants {
		for _, b := range contestants[:i] {
			if j := slices.IndexFunc(a.Sources, func(s string) bool { return slices.Contains(b.Sources, s) }); j >= 0 {
				pairs++
				source = a.Sources[j]
			}
		}
	}
	return pairs, source
}
