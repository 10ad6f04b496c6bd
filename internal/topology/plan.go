package topology

import (
	"fmt"
	"math/big"
	"slices"
)

// Plan is a compiled topology. It never changes, and only one with no errors may be run.
type Plan struct {
	Name           string
	OpenedBy       []string
	Output         *Node
	RunsPerSubject int
	Limits         Limits
	// Subgraphs are by the name of the task that uses each.
	Subgraphs map[string]Subgraph
	// Nodes are in an order in which every task follows its inputs.
	Nodes []*Node
	// Links are the task graph's dependencies; Edges are those that cross between owners.
	Links     []*Link
	Edges     []Edge
	Routes    map[string]Route
	Artefacts map[string]Artefact
	Leaks     []Leak
	Findings  []Finding
	// Sketch is set when nobody owns the tasks yet.
	Sketch bool

	participants []string
	byName       map[string]*Node
	effects      []claim
	holdings     []Holding
	// cited lists, for each task, the actions that demand it as evidence.
	cited map[*Node][]string
}

// Subgraph is a topology inside another.
type Subgraph struct {
	// Limits are its own. Zero means none.
	Limits
	// Entry is a task with no inputs from inside it. Its clock starts once that task's inputs are in.
	Entry *Node
}

// Node is a compiled task.
type Node struct {
	Task
	Name string
	// Index is the task's place in Plan.Nodes.
	Index  int
	Owners []string
	// In and Out are the links along which results and slots flow.
	In, Out []*Link
	// Allocation is the link that hands this task its slots, if one does.
	Allocation *Link
	// Revises are the back edges on which this task may ask for a new result.
	Revises []*Link
	// Returns bring a supervisor the results of its waves. They are in the workers' Out, and not in its In.
	Returns []*Link
	// Routes are those that wake the task. With none it is awake from the start.
	Routes []string

	// upstream holds the index of every task whose work can flow here, and awaited of those
	// that are always over by the time this one starts.
	upstream, awaited big.Int
	slots             int
}

// Link is a compiled need: To depends on From.
type Link struct {
	Need
	From, To *Node
	// Artefact is the type that travels along it.
	Artefact string
}

// Edge is the contract for one dependency between different owners.
type Edge struct {
	From     []string `json:"from"`
	To       []string `json:"to"`
	FromTask string   `json:"from_task"`
	ToTask   string   `json:"to_task"`
	Kind     Kind     `json:"kind"`
	Artefact string   `json:"artefact"`
	MaxBytes int      `json:"max_bytes"`
	MaxBody  int      `json:"max_body"`
	Messages int      `json:"max_messages"`
	// Deadline is the sender's time for one try, or else the run's.
	Deadline Duration `json:"deadline"`
	Dormant  bool     `json:"dormant"`
	Routes   []string `json:"routes,omitempty"`

	link *Link
}

// Severity says how much a finding matters.
type Severity string

// The severities. What a sketch merely lacks is Missing.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Missing Severity = "missing"
)

// Finding is a problem with a topology, and its cure.
type Finding struct {
	Severity Severity `json:"severity"`
	Code     string   `json:"code"`
	Task     string   `json:"task,omitempty"`
	Message  string   `json:"message"`
}

func (f Finding) String() string {
	if f.Task == "" {
		return f.Message
	}
	return fmt.Sprintf("task %s: %s", f.Task, f.Message)
}

// Node finds a task, or returns nil.
func (p *Plan) Node(name string) *Node { return p.byName[name] }

// Broken reports whether any finding is an error.
func (p *Plan) Broken() bool {
	return slices.ContainsFunc(p.Findings, func(f Finding) bool { return f.Severity == Error })
}

// Owners lists everyone who owns a task.
func (p *Plan) Owners() []string {
	var owners []string
	for _, n := range p.Nodes {
		owners = append(owners, n.Owners...)
	}
	return sorted(owners)
}

// Participants lists everyone who may open a run, own a task in it or wake a route.
func (p *Plan) Participants() []string { return slices.Clone(p.participants) }

// TakesPart reports whether a principal is one of the Participants.
func (p *Plan) TakesPart(principal string) bool {
	_, found := slices.BinarySearch(p.participants, principal)
	return found
}

// OwnedBy reports whether a principal may do the task.
func (n *Node) OwnedBy(principal string) bool {
	_, found := slices.BinarySearch(n.Owners, principal)
	return found
}

// Dormant reports whether the task waits for a route.
func (n *Node) Dormant() bool { return len(n.Routes) > 0 }

// Retries is how many more tries the task gets after its first: the most that any reader offers.
func (n *Node) Retries() int {
	retries := 0
	for _, l := range n.Out {
		if partial := l.To.Gather.Partial; partial != nil && !l.Optional {
			retries = max(retries, partial.Retry)
		}
	}
	return retries
}

// Slots is the most instances that the task has at one time: max for each instance of its allocator.
func (n *Node) Slots() int { return max(n.slots, 1) }

// Follows reports whether the other task's work can flow to this one.
func (n *Node) Follows(other *Node) bool { return n.upstream.Bit(other.Index) == 1 }
func (n *Node) awaits(other *Node) bool  { return n.awaited.Bit(other.Index) == 1 }

// Forward reports whether results or slots flow along the link.
func (l *Link) Forward() bool { return l.forward() }

// Pooled reports whether the link brings some of several inputs, which a partial policy may go without.
func (l *Link) Pooled() bool {
	return !l.Optional && (l.Kind == Aggregation || l.Kind == Contest || l.Kind == Precedence && l.From.Allocation != nil)
}

// Dormant reports whether either end waits for a route.
func (l *Link) Dormant() bool { return l.From.Dormant() || l.To.Dormant() }

func sorted(names []string) []string {
	names = slices.Clone(names)
	slices.Sort(names)
	return slices.Compact(names)
}
