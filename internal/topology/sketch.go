package topology

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/topology/shape"
)

// Sketch is a first draft in one file: tasks and rights, with no owners yet.
type Sketch struct {
	TaskID       string             `yaml:"task_id"`
	Dependencies []SketchDependency `yaml:"dependency_edges,required"`
	Authority    []SketchRight      `yaml:"authority_edges"`
	Profile      shape.Inputs       `yaml:"task_profile"`
}

// SketchDependency says that To depends on From.
type SketchDependency struct {
	From string `yaml:"from,required"`
	To   string `yaml:"to,required"`
	Kind Kind   `yaml:"kind"`
}

// SketchRight says that Subject should be able to cause Action.
type SketchRight struct {
	Subject string `yaml:"subject,required"`
	Action  string `yaml:"action,required"`
	// Limit is whatever the author wrote: a number, words or a mapping.
	Limit    any      `yaml:"limit"`
	Requires []string `yaml:"requires"`
}

// CompileSketch runs the first pass, and reports what the sketch lacks as Missing. Its edges are
// those that there would be if every task had an owner of its own.
func CompileSketch(s Sketch) *Plan {
	c := newCompiler(cmp.Or(s.TaskID, "sketch"), s.topology(), World{})
	c.Sketch = true
	if !c.checkTasks() {
		return c.Plan
	}
	var names []string
	for _, n := range c.Nodes {
		n.Owners = []string{n.Name}
		names = append(names, n.Name)
	}
	c.lack("no_owner", nil, "no task has an owner; give each a by (%s)", list(names))
	c.lack("no_artefact", nil, "no task says what it makes; declare artefacts, with a schema and a size")
	c.lack("no_limits", nil, "a run has no limits of its own; set messages, tokens and time")
	c.deriveEdges(c.turns())
	for _, n := range c.Nodes {
		c.checkContest(n)
	}
	for _, right := range s.Authority {
		c.sketchRight(right)
	}
	return c.Plan
}

func (s Sketch) topology() Topology {
	t := Topology{Tasks: map[string]Task{}}
	feeds := map[string]bool{}
	for _, d := range s.Dependencies {
		need := Need{Task: d.From, Kind: d.Kind}.canonical()
		dependent := d.To
		// A mutual constraint has no direction. Unless the sketch shows one, work goes from first
		// to second, and is sent back.
		if need.Kind == Revision && !s.leads(d.To, d.From) {
			if !s.leads(d.From, d.To) {
				t.need(d.To, Need{Task: d.From})
				feeds[d.From] = true
			}
			need.Task = d.To
			dependent = d.From
		}
		t.need(dependent, need)
		feeds[d.From] = feeds[d.From] || need.Kind != Revision && need.Kind != Contention
	}
	if ends := slices.DeleteFunc(keys(t.Tasks), func(name string) bool { return feeds[name] }); len(ends) == 1 {
		t.Output = ends[0]
	}
	return t
}

func (t Topology) need(dependent string, need Need) {
	task := t.Tasks[dependent]
	task.Needs = append(task.Needs, need)
	t.Tasks[dependent] = task
	if _, ok := t.Tasks[need.Task]; !ok {
		t.Tasks[need.Task] = Task{}
	}
}

// leads reports whether work flows from one task to another.
func (s Sketch) leads(from, to string) bool {
	next := map[string][]string{}
	for _, d := range s.Dependencies {
		if kind := (Need{Kind: d.Kind}).canonical().Kind; kind != Revision && kind != Contention {
			next[d.From] = append(next[d.From], d.To)
		}
	}
	for queue := []string{from}; len(queue) > 0; queue = queue[1:] {
		if queue[0] == to {
			return true
		}
		queue = append(queue, next[queue[0]]...)
		delete(next, queue[0])
	}
	return false
}

func (c *compiler) sketchRight(r SketchRight) {
	holding := Holding{Principal: r.Subject, Right: authority.Execute, Action: r.Action}
	if r.Limit == nil || r.Limit == "" {
		c.lack("no_limit", nil, "%s may %s without limit; give its grant a max_amount or a budget", r.Subject, r.Action)
	} else {
		holding.Limits = append(holding.Limits, "up to "+strings.TrimPrefix(fmt.Sprint(r.Limit), "map"))
	}
	for _, required := range r.Requires {
		if n := c.byName[required]; n != nil {
			c.cited[n] = append(c.cited[n], r.Action)
		} else {
			holding.Limits = append(holding.Limits, "requires "+required)
			c.lack("no_evidence", nil, "%s requires %q, which no task makes; add that task, or ask for an approval in policy", r.Action, required)
		}
	}
	c.holdings = append(c.holdings, holding)
	c.effects = append(c.effects, claim{r.Subject, authority.Execute, r.Action})
}
