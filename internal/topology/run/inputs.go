package run

import (
	"slices"
	"time"

	"github.com/remit/remit/internal/topology"
)

// inputs is what a task's needs have brought.
type inputs struct {
	// state is Waiting, Ready or Blocked, and at is when it became one of the last two.
	state   TaskState
	at      time.Time
	present []*Message
	missing []Gap
	ignored []string
}

// collector sorts a task's inputs by what has become of them.
type collector struct {
	inputs
	partial        topology.Partial
	pending, fatal []Gap
	blockedAt      time.Time
	// pooled counts the pooled inputs that are here. unused are pooled needs that got no slot.
	pooled int
	unused []Gap
}

// collector holds what the task's own needs have brought.
func (v *View) collector(n *topology.Node) *collector {
	c := &collector{}
	if n.Gather.Partial != nil {
		c.partial = *n.Gather.Partial
	}
	for _, l := range v.run.open(n.In) {
		if l.Kind == topology.Allocation {
			continue
		}
		for _, source := range v.Tasks[l.From.Index] {
			c.add(l, source)
		}
	}
	return c
}

func (c *collector) add(l *topology.Link, source *Status) {
	// A source's tries are shared by all who need it, but each waits only for as many as it offers.
	patience := c.partial.Retry
	if l.To.Gather.Partial == nil && !l.Optional {
		patience = l.From.Retries()
	} else if l.Optional {
		patience = 0
	}
	switch {
	case source.State == Dormant:
		c.ignored = append(c.ignored, source.Task)
	case len(source.misses) > patience:
		c.lose(l, Gap{source.Place, source.misses[patience].why}, source.misses[patience].at)
	case !source.over():
		c.pending = append(c.pending, Gap{source.Place, source.State})
	case source.State == Done:
		c.present = append(c.present, source.Result)
		c.at = later(c.at, source.overAt)
		if l.Pooled() {
			c.pooled++
		}
	case source.State == Unused && l.Kind == topology.Aggregation:
		c.unused = append(c.unused, Gap{source.Place, Unused})
		c.at = later(c.at, source.overAt)
	default:
		c.lose(l, Gap{source.Place, source.State}, source.overAt)
	}
}

func (c *collector) lose(l *topology.Link, gap Gap, at time.Time) {
	if l.Optional || c.partial.Disclose > 0 && l.Pooled() && gap.Why != Unused {
		c.missing = append(c.missing, gap)
		c.at = later(c.at, at)
		return
	}
	if len(c.fatal) == 0 || at.Before(c.blockedAt) {
		c.blockedAt = at
	}
	c.fatal = append(c.fatal, gap)
}

func (c *collector) close() inputs {
	switch {
	case len(c.fatal) > 0:
		return inputs{state: Blocked, at: c.blockedAt, missing: c.fatal}
	case len(c.pending) > 0:
		return inputs{state: Waiting, missing: c.pending}
	case c.pooled < c.partial.Disclose && len(c.missing)+len(c.unused) > 0, c.pooled == 0 && len(c.unused) > 0:
		return inputs{state: Blocked, at: c.at, missing: slices.Concat(c.missing, c.unused)}
	}
	c.state = Ready
	return c.inputs
}
