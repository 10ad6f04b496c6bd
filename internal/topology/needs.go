package topology

import (
	"slices"

	"github.com/remit/remit/internal/authority"
)

func (c *compiler) checkLink(l *Link) {
	c.checkKeys(l)
	n := l.To
	from := l.From.Name
	switch l.Kind {
	case Allocation:
		if l.Max == 0 {
			c.lack("unbounded_allocation", n, "takes slots from %s with no bound; give that need a max", from)
		}
		c.checkRange(n, "max", int64(l.Max), MaxSlots)
		c.checkRange(n, "max_open", int64(l.MaxOpen), MaxSlots)
		c.checkWaves(l)
	case Revision:
		c.checkRevision(l)
	case Contention:
		c.checkContention(l)
	case Precedence:
		if l.Optional && l.From.Within == 0 && l.From.Effect == "" {
			c.lack("no_deadline", n, "may skip %s, but would wait for it until the run ends; give %s a within", from, from)
		}
	}
	if l.Forward() && l.Kind != Contest && slices.ContainsFunc(l.From.Out, isContest) {
		c.lack("broken_seal", n, "needs %s, whose result is sealed in a contest; make this need a contest too, or need the task that judges it", from)
	}
}

func isContest(l *Link) bool { return l.Kind == Contest }

// checkKeys refuses a key that the kind would silently ignore.
func (c *compiler) checkKeys(l *Link) {
	for _, key := range []struct {
		name string
		set  bool
		of   []Kind
	}{
		{"optional", l.Optional && !l.Rival, []Kind{Precedence}},
		{"max", l.Max != 0, []Kind{Allocation}},
		{"max_open", l.MaxOpen != 0, []Kind{Allocation}},
		{"waves", l.Waves != 0, []Kind{Allocation}},
		{"rounds", l.Rounds != 0, []Kind{Revision, Contest}},
		{"carries", l.Carries != "", []Kind{Revision, Allocation}},
		{"via", l.Via != "", []Kind{Contention}},
	} {
		if key.set && !slices.Contains(key.of, l.Kind) {
			c.fail("misplaced_key", l.To, "its %s need on %s has no use for %s; remove that, or set kind: %s", l.Kind, l.From.Name, key.name, key.of[0])
		}
	}
}

func (c *compiler) checkRevision(l *Link) {
	n := l.To
	from := l.From.Name
	if l.Rounds == 0 {
		c.lack("unbounded_revision", n, "can be sent back by %s without end; give that need rounds", from)
	}
	c.checkRange(n, "rounds", int64(l.Rounds), MaxRounds)
	if l.Carries == "" {
		c.lack("no_artefact", n, "its revision from %s has no artefact; name one in carries", from)
	}
	if !l.From.Follows(n) {
		c.lack("no_loop", n, "can be sent back by %s, which never sees its work; have %s need %s", from, from, n.Name)
	}
}

func (c *compiler) checkContention(l *Link) {
	if !c.arbitrates(l.Via) {
		c.lack("unmanaged_contention", l.To, "contends with %s and nothing decides between them; "+
			"set via to an action that has once_per, or to a grant that has a budget", l.From.Name)
	}
}

func (c *compiler) arbitrates(via string) bool {
	return c.world.Actions[via].OncePer ||
		slices.ContainsFunc(c.world.Grants, func(g authority.Grant) bool { return g.Name == via && len(g.Budgets) > 0 })
}

func (c *compiler) checkGather(n *Node) {
	required := 0
	pooled := 0
	for _, l := range n.Hears() {
		if l.Pooled() {
			pooled += l.From.Slots()
		} else if l.Kind == Precedence && !l.Optional {
			required++
		}
	}
	partial := n.Gather.Partial
	switch {
	case partial == nil:
		if pooled > 0 || required > 1 {
			c.lack("no_partial_policy", n, "gathers inputs but does not say what happens when one is missing; set gather.partial to %s", policies)
		}
	case partial.Retry < 0 || partial.Disclose < 0 || partial.Fail == (partial.Retry > 0 != (partial.Disclose > 0)):
		c.fail("bad_partial_policy", n, "gather.partial must be one of %s, with a number from 1 up", policies)
	case partial.Disclose > pooled:
		c.fail("bad_partial_policy", n, "asks to disclose with at least %d inputs, but can do without only those of kind aggregation "+
			"or contest, and has %d; lower the number or change the kinds", partial.Disclose, pooled)
	default:
		c.checkRange(n, "gather.partial.retry", int64(partial.Retry), MaxRetries)
	}
	if n.Within > maxTime {
		c.fail("out_of_range", n, "within is %s; the most is %s", n.Within, maxTime)
	}
}
