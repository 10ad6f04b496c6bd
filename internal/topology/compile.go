package topology

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/suggest"
)

const (
	defaultTime = Duration(24 * time.Hour)
	maxTime     = Duration(366 * 24 * time.Hour)
)

var validName = regexp.MustCompile(`^[\pL\pN][\pL\pN_.-]{0,63}$`)

const nameRule = "use up to 64 letters, digits, dots, dashes and underscores"

type compiler struct {
	*Plan
	declared Topology
	world    World
	// members maps a principal to itself, and a group with its prefix to those in it.
	members map[string][]string
}

// Compile checks a topology that has been through Expand, and derives its edges. The plan's findings say what is wrong with it.
func Compile(name string, t Topology, world World) *Plan {
	c := newCompiler(name, t, world)
	if c.checkTasks() {
		c.checkOwners()
	}
	return c.Plan
}

func newCompiler(name string, t Topology, world World) *compiler {
	plan := &Plan{
		Name:           name,
		RunsPerSubject: cmp.Or(t.RunsPerSubject, DefaultRunsPerSubject),
		Limits:         Limits{cmp.Or(t.Limits.Messages, MaxMessages), t.Limits.Tokens, cmp.Or(t.Limits.Time, defaultTime)},
		Subgraphs:      map[string]Subgraph{},
		Routes:         maps.Clone(t.Routes),
		Artefacts:      world.Artefacts,
		byName:         map[string]*Node{},
		cited:          map[*Node][]string{},
	}
	return &compiler{Plan: plan, declared: t, world: world, members: membersOf(world.Principals)}
}

// checkTasks is the first pass. It reports whether the graph is whole enough for the second.
func (c *compiler) checkTasks() bool {
	if !c.checkSize() {
		return false
	}
	c.buildGraph()
	if c.Broken() || !c.order() {
		return false
	}
	c.linkReturns()
	c.markRoutes()
	c.findEntries()
	c.trace()
	for _, l := range c.Links {
		c.checkLink(l)
	}
	for _, n := range c.Nodes {
		c.checkGather(n)
	}
	c.checkRoutes()
	c.checkOutput()
	return true
}

func (c *compiler) checkSize() bool {
	needs := 0
	for _, task := range c.declared.Tasks {
		needs += len(task.Needs)
	}
	if tasks := len(c.declared.Tasks); tasks == 0 {
		c.fail("no_tasks", nil, "there are no tasks; declare at least one")
	} else if tasks > MaxTasks || needs > MaxNeeds {
		c.fail("too_large", nil, "%d tasks with %d needs are past the limits of %d and %d; split the topology", tasks, needs, MaxTasks, MaxNeeds)
	}
	c.checkRange(nil, "limits.messages", int64(c.Limits.Messages), MaxMessages)
	c.checkRange(nil, "limits.tokens", c.Limits.Tokens, MaxTokens)
	c.checkRange(nil, "runs_per_subject", int64(c.RunsPerSubject), MaxMessages)
	if c.Limits.Time > maxTime {
		c.fail("out_of_range", nil, "limits.time is %s; the most is %s", c.Limits.Time, maxTime)
	}
	return !c.Broken()
}

func (c *compiler) checkRange(n *Node, key string, value, most int64) {
	if value < 0 || value > most {
		c.fail("out_of_range", n, "%s is %d; give a number from 1 to %d", key, value, most)
	}
}

func (c *compiler) note(severity Severity, code string, n *Node, format string, args ...any) {
	finding := Finding{Severity: severity, Code: code, Message: fmt.Sprintf(format, args...)}
	if n != nil {
		finding.Task = n.Name
	}
	c.Findings = append(c.Findings, finding)
}

func (c *compiler) fail(code string, n *Node, format string, args ...any) {
	c.note(Error, code, n, format, args...)
}

func (c *compiler) warn(code string, n *Node, format string, args ...any) {
	c.note(Warning, code, n, format, args...)
}

// lack reports something left unsaid, which a sketch is allowed to do.
func (c *compiler) lack(code string, n *Node, format string, args ...any) {
	if c.Sketch {
		c.note(Missing, code, n, format, args...)
	} else {
		c.fail(code, n, format, args...)
	}
}

// hint suggests the known name that was probably meant, or else gives the cure.
func hint[V any](c *compiler, name string, known map[string]V, cure string) string {
	const enough = 20 // each search reads every name
	if len(c.Findings) >= enough {
		return cure
	}
	if closest := suggest.Closest(name, keys(known)); closest != "" {
		return fmt.Sprintf("did you mean %q?", closest)
	}
	return cure
}

func keys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

// list joins names for a message, and cuts a long list short.
func list(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
