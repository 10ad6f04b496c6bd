package topology

import "slices"

// Supervises reports whether the task hands out its slots in waves, and hears their results in between.
func (n *Node) Supervises() bool { return len(n.Returns) > 0 }

// Hears lists the links whose results can be among the task's inputs.
func (n *Node) Hears() []*Link { return slices.Concat(n.In, n.Returns) }

// linkReturns leads results back to each supervisor. It comes after the tasks have been ordered, since
// those links point backwards.
func (c *compiler) linkReturns() {
	for _, n := range c.Nodes {
		if n.Allocation == nil || n.Allocation.Waves == 0 {
			continue
		}
		supervisor := n.Allocation.From
		back := &Link{Need: Need{Task: n.Name, Kind: Aggregation}, From: n, To: supervisor, Artefact: n.Makes}
		n.Out = append(n.Out, back)
		supervisor.Returns = append(supervisor.Returns, back)
		c.Links = append(c.Links, back)
	}
}

// checkWaves makes sure that a supervisor and its workers cannot wait for each other.
func (c *compiler) checkWaves(l *Link) {
	worker := l.To
	supervisor := l.From
	c.checkRange(worker, "waves", int64(l.Waves), MaxRounds)
	if l.Waves == 0 {
		if supervisor.Supervises() {
			c.fail("bad_waves", worker, "takes slots from %s, which works in waves; give that need waves too", supervisor.Name)
		}
		return
	}
	for _, other := range worker.In {
		if other != l && (other.From.Index >= supervisor.Index || !supervisor.Follows(other.From)) {
			c.fail("bad_waves", worker, "works in waves and needs %s, which %s does not; have %[2]s need it too", other.From.Name, supervisor.Name)
		}
	}
	if slices.ContainsFunc(worker.Needs, func(need Need) bool { return need.canonical().Kind == Revision }) {
		c.fail("bad_waves", worker, "works in waves, so it cannot be sent back; have %s hand out another slot instead", supervisor.Name)
	}
}
