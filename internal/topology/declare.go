// Package topology compiles tasks and their needs into a communication graph, and holds that graph
// against the grants beside it. It is pure, and nothing in it grants a right.
package topology

import (
	"encoding/json"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/money"
	"github.com/remit/remit/internal/topology/shape"
)

// The limits on what may be declared, and the defaults.
const (
	MaxTasks    = 2000
	MaxNeeds    = 20000
	MaxMessages = 10000
	MaxSlots    = 1000
	MaxRounds   = 100
	MaxRetries  = 10
	MaxSummary  = 64 << 10
	MaxBody     = 2 << 20
	MaxTokens   = 1 << 40

	MaxDebateRounds = 10
	MaxDebaters     = 10

	DefaultSummary        = 4096
	DefaultRunsPerSubject = 100
)

// Topology is a team's tasks as a bundle declares them.
type Topology struct {
	OpenedBy       []string         `yaml:"opened_by"`
	Output         string           `yaml:"output"`
	RunsPerSubject int              `yaml:"runs_per_subject,nonzero"`
	Limits         Limits           `yaml:"limits"`
	Profile        *shape.Profile   `yaml:"profile"`
	Tasks          map[string]Task  `yaml:"tasks"`
	Routes         map[string]Route `yaml:"routes"`
	// Effects claims who should hold which right over which actions. It grants nothing.
	Effects map[string]map[string][]string `yaml:"effects"`
	// Subgraphs holds the limits of those that Expand has put in, by name.
	Subgraphs map[string]Limits
}

// Limits bound one run. No tokens means that they are counted but not limited.
type Limits struct {
	Messages int      `yaml:"messages,nonzero" json:"messages"`
	Tokens   int64    `yaml:"tokens,nonzero" json:"tokens,omitempty"`
	Time     Duration `yaml:"time" json:"time"`
}

// Task is one piece of work.
type Task struct {
	By    []string `yaml:"by"`
	Makes string   `yaml:"makes"`
	Needs []Need   `yaml:"needs"`
	// Within is the time for one try, counted from when the task's inputs are in.
	Within  Duration `yaml:"within"`
	Sources []string `yaml:"sources"`
	Gather  Gather   `yaml:"gather"`
	// Uses names a topology that does the task, as a subgraph.
	Uses string `yaml:"uses"`
	// Effect names an action. The task's result is then the outcome of its owner's intent.
	Effect string `yaml:"effect"`
	// Inside lists the subgraphs that the task came from, outermost first.
	Inside []string
}

// Kind is the way in which one task depends on another.
type Kind string

// The kinds of need.
const (
	Precedence  Kind = "precedence"
	Aggregation Kind = "aggregation"
	Allocation  Kind = "allocation"
	Contest     Kind = "contest"
	Revision    Kind = "revision"
	Contention  Kind = "contention"
)

// Need is a dependency on another task.
type Need struct {
	Task     string `yaml:"task,required"`
	Kind     Kind   `yaml:"kind"`
	Optional bool   `yaml:"optional"`
	Max      int    `yaml:"max"`
	MaxOpen  int    `yaml:"max_open,nonzero"`
	Rounds   int    `yaml:"rounds"`
	Waves    int    `yaml:"waves,nonzero"`
	// Carries is the artefact of a revision, or of a slot when that is not what the source makes.
	Carries string `yaml:"carries"`
	Via     string `yaml:"via"`
	// Rival marks an entry from an earlier round of a debate, without which the task goes on.
	Rival bool
}

// forward reports whether results or slots flow along the need.
func (n Need) forward() bool {
	return n.canonical().Kind != Revision && n.canonical().Kind != Contention
}

func (n Need) allocates() bool { return n.Kind == Allocation }

// Gather says what a task does about missing inputs, and how it combines the rest.
type Gather struct {
	Partial *Partial `yaml:"partial"`
	Merge   *Merge   `yaml:"merge"`
}

// Partial is a policy for missing inputs. Exactly one field is set.
type Partial struct {
	Fail bool
	// Retry gives each input this many more tries, and then fails.
	Retry int `yaml:"retry"`
	// Disclose goes on with at least this many inputs, and marks the result as incomplete.
	Disclose int `yaml:"disclose"`
}

// Merge combines lists from several inputs. It names fields; a dot descends into an object.
type Merge struct {
	// Items is the list in each summary. Empty means that each summary is one item.
	Items    string   `yaml:"items"`
	UniqueBy []string `yaml:"unique_by"`
	// OrderBy sorts upwards, or downwards by a field that starts with a minus sign.
	OrderBy []string `yaml:"order_by"`
	Limit   int      `yaml:"limit,nonzero"`
}

// Route wakes dormant tasks: when a result of After satisfies When, or when one of By asks.
type Route struct {
	After string   `yaml:"after" json:"after,omitempty"`
	When  string   `yaml:"when" json:"when,omitempty"`
	By    []string `yaml:"by" json:"by,omitempty"`
	Wakes []string `yaml:"wakes" json:"wakes"`
}

// Artefact is a type of message.
type Artefact struct {
	Schema json.RawMessage
	// MaxBytes bounds the summary and MaxBody the opaque body. No MaxBody means no body.
	MaxBytes int
	MaxBody  int
}

// Evidence is what an action demands of a run.
type Evidence struct {
	Topology string
	MaxAge   Duration
	// Slots are named after tasks, and sorted.
	Slots []string
	// IfWoken lists those that may be empty while their task is dormant, and MayBeIncomplete those whose
	// result may have gone without something.
	IfWoken, MayBeIncomplete []string
}

// Action is what the compiler needs to know about an action.
type Action struct {
	OncePer, Undo, Readback, ReadOnly bool
	Evidence                          *Evidence
}

// World is the rest of the bundle.
type World struct {
	Artefacts  map[string]Artefact
	Principals []authority.Principal
	Grants     []authority.Grant
	Actions    map[string]Action
	Units      money.Units
}
