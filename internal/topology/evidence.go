package topology

import (
	"slices"

	"github.com/remit/remit/internal/authority"
)

// checkEvidence makes sure that whoever may propose an action can get what it demands.
func (c *compiler) checkEvidence(action string) {
	evidence := c.world.Actions[action].Evidence
	if evidence == nil || evidence.Topology != c.Name {
		return
	}
	for _, task := range evidence.Slots {
		n := c.byName[task]
		if n == nil {
			c.fail("unknown_task", nil, "%s demands evidence from %q, which is not a task; %s", action, task, hint(c, task, c.byName, "name each slot after a task"))
			continue
		}
		c.cited[n] = append(c.cited[n], action)
		c.checkDormancy(action, n, slices.Contains(evidence.IfWoken, task))
		for _, proposer := range c.holders(authority.Propose, action) {
			if n.OwnedBy(proposer) {
				c.warn("own_evidence", n, "%s proposes %s and writes this evidence for it; give the task another owner", proposer, action)
			} else if !slices.ContainsFunc(n.Out, func(l *Link) bool { return delivers(l, proposer) }) {
				c.fail("unreachable_evidence", n, "%s proposes %s but never receives this evidence for it; have a task of theirs need %s, or remove their right", proposer, action, task)
			}
		}
	}
}

func (c *compiler) checkDormancy(action string, n *Node, ifWoken bool) {
	switch {
	case n.Dormant() && !ifWoken:
		c.warn("dormant_evidence", n, "is evidence for %s but dormant, so the action is denied unless a route wakes it; give its slot required: if_woken", action)
	case !n.Dormant() && ifWoken:
		c.warn("always_woken", n, "is always awake, so %s always requires it; take required: if_woken off its slot, or have a route wake it", action)
	}
}

// delivers reports whether a result always reaches the principal along the link.
func delivers(l *Link, principal string) bool {
	return l.Kind != Allocation && l.To.OwnedBy(principal) && wakesWith(l.To, l.From)
}

// checkRecovery warns of an effect that cannot be taken back and is not well guarded.
func (c *compiler) checkRecovery(name string) {
	action := c.world.Actions[name]
	ours := c.concerns(name) || action.Evidence != nil && action.Evidence.Topology == c.Name
	if !ours || action.Undo || action.ReadOnly {
		return
	}
	if !action.Readback {
		c.warn("no_readback", nil, "%s has no undo and no readback, so a person must settle every lost reply; add a readback", name)
	}
	if executors := c.holders(authority.Execute, name); len(executors) > 1 {
		c.warn("several_executors", nil, "%s has no undo and %s may each execute it; put it behind one executor", name, list(executors))
	}
}
