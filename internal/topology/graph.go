package topology

import (
	"cmp"
	"slices"
	"strings"
)

var kinds = []Kind{Precedence, Aggregation, Allocation, Contest, Revision, Contention}

func (c *compiler) buildGraph() {
	for _, name := range keys(c.declared.Tasks) {
		n := &Node{Task: c.declared.Tasks[name], Name: name}
		if !validName.MatchString(BaseName(name)) {
			c.fail("bad_name", nil, "%q cannot name a task; %s", name, nameRule)
		}
		c.byName[name] = n
		c.Nodes = append(c.Nodes, n)
	}
	for _, n := range c.Nodes {
		seen := map[Need]bool{}
		for _, need := range n.Needs {
			need = need.canonical()
			identity := Need{Task: need.Task, Via: need.Via}
			if seen[identity] && need.Kind != Contention {
				c.fail("repeated_need", n, "needs %s twice; keep one of the two", need.Task)
			}
			seen[identity] = seen[identity] || need.Kind != Contention
			c.link(n, need)
		}
	}
}

func (c *compiler) link(n *Node, need Need) {
	from := c.byName[need.Task]
	switch {
	case from == nil:
		c.fail("unknown_task", n, "needs %q, which is not a task; %s", need.Task, hint(c, need.Task, c.byName, "declare it or drop the need"))
		return
	case !slices.Contains(kinds, need.Kind):
		c.fail("unknown_kind", n, "its need on %s has the kind %q; use precedence, aggregation, allocation, contest, revision or contention", need.Task, need.Kind)
		return
	}
	l := &Link{Need: need, From: from, To: n, Artefact: cmp.Or(need.Carries, from.Makes)}
	c.Links = append(c.Links, l)
	if l.Kind == Revision {
		from.Revises = append(from.Revises, l)
	}
	if l.Forward() {
		from.Out = append(from.Out, l)
		n.In = append(n.In, l)
	}
	if l.Kind == Allocation {
		if n.Allocation != nil {
			c.fail("two_allocators", n, "takes slots from both %s and %s; keep one, or split the task", n.Allocation.From.Name, from.Name)
		}
		n.Allocation = l
	}
}

// order sorts the tasks so that each follows its inputs, or reports a cycle.
func (c *compiler) order() bool {
	waiting := map[*Node]int{}
	var ordered []*Node
	for _, n := range c.Nodes {
		waiting[n] = len(n.In)
		if waiting[n] == 0 {
			ordered = append(ordered, n)
		}
	}
	for i := 0; i < len(ordered); i++ {
		ordered[i].Index = i
		for _, l := range ordered[i].Out {
			if waiting[l.To]--; waiting[l.To] == 0 {
				ordered = append(ordered, l.To)
			}
		}
	}
	if len(ordered) < len(c.Nodes) {
		c.reportCycle(waiting)
		return false
	}
	c.Nodes = ordered
	slices.SortStableFunc(c.Links, func(a, b *Link) int { return a.To.Index - b.To.Index })
	return true
}

// reportCycle walks back from a task that never became ready until it meets its own path.
func (c *compiler) reportCycle(waiting map[*Node]int) {
	n := c.Nodes[slices.IndexFunc(c.Nodes, func(n *Node) bool { return waiting[n] > 0 })]
	var path []string
	for !slices.Contains(path, n.Name) {
		path = append(path, n.Name)
		n = n.In[slices.IndexFunc(n.In, func(l *Link) bool { return waiting[l.From] > 0 })].From
	}
	cycle := append(path[slices.Index(path, n.Name):], n.Name)
	c.fail("cycle", n, "is in a cycle with no bound (%s); make the need that points back a revision, with rounds and carries",
		strings.Join(cycle, " needs "))
}

// trace works out what lies upstream of each task, and how many slots it can have.
func (c *compiler) trace() {
	for _, n := range c.Nodes {
		if l := n.Allocation; l != nil {
			n.slots = min(min(max(l.Max, 1), MaxSlots)*l.From.Slots(), MaxMessages)
		}
		for _, l := range n.Returns {
			n.upstream.SetBit(&n.upstream, l.From.Index, 1)
		}
		for _, l := range n.In {
			n.upstream.Or(&n.upstream, &l.From.upstream).SetBit(&n.upstream, l.From.Index, 1)
			if wakesWith(l.From, n) {
				n.awaited.Or(&n.awaited, &l.From.awaited).SetBit(&n.awaited, l.From.Index, 1)
			}
		}
	}
}

// wakesWith reports whether a is awake whenever b is.
func wakesWith(a, b *Node) bool {
	if !a.Dormant() {
		return true
	}
	return b.Dormant() && !slices.ContainsFunc(b.Routes, func(route string) bool { return !slices.Contains(a.Routes, route) })
}

func (c *compiler) checkOutput() {
	name := c.declared.Output
	c.Output = c.byName[name]
	switch {
	case name == "":
		c.lack("no_output", nil, "no task is the output; name the one whose result ends a run")
	case c.Output == nil:
		c.fail("unknown_task", nil, "the output %q is not a task; %s", name, hint(c, name, c.byName, "name the one whose result ends a run"))
	case c.Output.Dormant():
		c.fail("bad_output", c.Output, "is the output but dormant, so a run might never end; take it out of the route")
	case c.Output.Allocation != nil:
		c.fail("bad_output", c.Output, "is the output but has a result for each slot; add a task that gathers them and make that the output")
	}
	for _, n := range c.Nodes {
		if c.Output != nil && n != c.Output && !c.Output.Follows(n) {
			c.fail("dead_end", n, "cannot reach the output, %s; have a later task need it, or remove it", name)
		}
	}
}

// findEntries prefers a task that waits for no route of the subgraph's own.
func (c *compiler) findEntries() {
	for _, n := range c.Nodes {
		for _, name := range n.Inside {
			inside := func(l *Link) bool { return slices.Contains(l.From.Inside, name) }
			ownRoute := func(route string) bool { return strings.HasPrefix(route, name+".") }
			entry := c.Subgraphs[name].Entry
			if !slices.ContainsFunc(n.In, inside) && (entry == nil || slices.ContainsFunc(entry.Routes, ownRoute)) {
				c.Subgraphs[name] = Subgraph{c.declared.Subgraphs[name], n}
			}
		}
	}
}
