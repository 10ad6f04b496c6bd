package run

import (
	"cmp"
	"time"

	"github.com/remit/remit/internal/topology"
)

// usage is what one subgraph has used of its limits.
type usage struct {
	messages int
	tokens   int64
	// bound is the limit that halted it, and haltedAt when.
	bound    string
	haltedAt time.Time
}

func (r *Run) usageOf(subgraph string) *usage {
	if r.subgraphs[subgraph] == nil {
		r.subgraphs[subgraph] = &usage{}
	}
	return r.subgraphs[subgraph]
}

func (r *Run) countInSubgraphs(e Event) {
	switch {
	case e.Sent != nil:
		r.use(e.Sent.Task, len(e.Sent.Messages), e.Sent.Costs)
	case e.Halted != nil && e.Halted.Subgraph != "":
		r.use(e.Halted.Task, 0, e.Halted.Costs)
		r.usageOf(e.Halted.Subgraph).bound = e.Halted.Bound
		r.usageOf(e.Halted.Subgraph).haltedAt = e.At
	}
}

func (r *Run) use(task string, messages int, costs []Cost) {
	for _, subgraph := range r.Plan.Node(task).Inside {
		r.usageOf(subgraph).messages += messages
		r.usageOf(subgraph).tokens += tokensOf(costs)
	}
}

func tokensOf(costs []Cost) (tokens int64) {
	for _, cost := range costs {
		tokens += cost.TokensIn + cost.TokensOut
	}
	return tokens
}

// room is what is left of the run's limits, or of one subgraph's.
type room struct {
	subgraph string
	messages int
	tokens   int64
}

// rooms gives the run's and then those of the subgraphs around the task, less the tokens that the Send claims.
func (d *draft) rooms() []*room {
	left := func(subgraph string, limits topology.Limits, used usage) *room {
		return &room{
			subgraph: subgraph,
			messages: cmp.Or(limits.Messages, topology.MaxMessages) - used.messages,
			tokens:   cmp.Or(limits.Tokens, topology.MaxTokens) - used.tokens - tokensOf(d.Costs),
		}
	}
	rooms := []*room{left("", d.run.Plan.Limits, usage{messages: d.run.Messages(), tokens: d.run.tokens})}
	for _, subgraph := range d.node.Inside {
		// An effect's outcome is known, and a subgraph that ended without it would say otherwise.
		if d.Intent == "" {
			rooms = append(rooms, left(subgraph, d.run.Plan.Subgraphs[subgraph].Limits, *d.run.usageOf(subgraph)))
		}
	}
	return rooms
}

// overrun names the limit that the Send would pass, if any.
func (d *draft) overrun() *Halting {
	bytes := d.run.bytes
	for _, m := range d.Messages {
		bytes += len(m.Summary)
	}
	for _, left := range d.rooms() {
		halting := &Halting{Subgraph: left.subgraph, Task: d.Task, Costs: d.Costs}
		switch {
		case len(d.Messages) > left.messages:
			halting.Bound = "messages"
		case left.tokens < 0:
			halting.Bound = "tokens"
		case bytes > maxBytes:
			halting.Bound = "bytes"
		default:
			continue
		}
		return halting
	}
	return nil
}

// Subgraph is where one stands. Before it has started it has neither field.
type Subgraph struct {
	// Deadline is when its limit on time ends it.
	Deadline time.Time
	// Bound is the other limit that has halted it, if one has.
	Bound string
}

// cutoff is when the subgraphs around a task end its tries, and as what.
type cutoff struct {
	at  time.Time
	why TaskState
}

// cutoffOf is for a task whose inputs are in, so that its subgraphs have started.
func (v *View) cutoffOf(n *topology.Node) cutoff {
	var first cutoff
	earlier := func(at time.Time, why TaskState) {
		if !at.IsZero() && (first.at.IsZero() || at.Before(first.at)) {
			first = cutoff{at, why}
		}
	}
	for _, name := range n.Inside {
		var used usage
		if known := v.run.subgraphs[name]; known != nil {
			used = *known
		}
		subgraph, started := v.Subgraphs[name]
		if planned := v.run.Plan.Subgraphs[name]; !started && planned.Time > 0 && v.run.isAwake(planned.Entry) {
			subgraph.Deadline = v.inputsOf(planned.Entry).at.Add(time.Duration(planned.Time))
		}
		subgraph.Bound = used.bound
		v.Subgraphs[name] = subgraph
		earlier(subgraph.Deadline, TimedOut)
		earlier(used.haltedAt, Failed)
	}
	if n.Effect != "" {
		return cutoff{} // its intent may still take effect
	}
	return first
}
