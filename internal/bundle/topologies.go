package bundle

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/topology"
	"github.com/remit/remit/internal/topology/shape"
	"github.com/remit/remit/policy"
)

// Topology is a compiled topology, with the schemas and conditions that its runs are held to.
type Topology struct {
	*topology.Plan
	Profile *shape.Profile
	// Schemas are by artefact, and Triggers by route.
	Schemas  map[string]*action.Artefact
	Triggers map[string]*action.Trigger
	// Declared has been expanded, so it holds its subgraphs.
	Declared topology.Topology
}

// SameTopology reports whether both bundles declare a topology alike, with the same parties and artefacts.
func (b *Bundle) SameTopology(other *Bundle, name string) bool {
	t := b.Topologies[name]
	o := other.Topologies[name]
	if t == nil || o == nil {
		return false
	}
	if t == o {
		return true
	}
	differs := func(artefact string) bool {
		return !reflect.DeepEqual(b.Artefacts[artefact], other.Artefacts[artefact])
	}
	for _, task := range t.Declared.Tasks {
		if differs(task.Makes) || slices.ContainsFunc(task.Needs, func(n topology.Need) bool { return differs(n.Carries) }) {
			return false
		}
	}
	return reflect.DeepEqual(t.Declared, o.Declared) && slices.EqualFunc(t.Edges, o.Edges, func(x, y topology.Edge) bool {
		return slices.Equal(x.From, y.From) && slices.Equal(x.To, y.To) && !differs(x.Artefact)
	})
}

// graphs is what the loader holds until the grants are read and the topologies can be compiled against them.
type graphs struct {
	world    topology.World
	schemas  map[string]*action.Artefact
	declared map[string]topology.Topology
	nodes    []*node
	program  *policy.Program
}

type artefactSpec struct {
	Schema   map[string]any `yaml:"schema,required"`
	MaxBytes *int           `yaml:"max_bytes"`
	MaxBody  int            `yaml:"max_body"`
}

func (l *loader) artefacts(declarations []*node) {
	l.graphs.world = topology.World{Artefacts: map[string]topology.Artefact{}, Actions: map[string]topology.Action{}}
	l.graphs.schemas = map[string]*action.Artefact{}
	l.bundle.Artefacts = l.graphs.world.Artefacts
	for _, n := range declarations {
		l.refuseLongNumbers(n.child("schema"))
		spec := decode[artefactSpec](l, n)
		compiled, problems := action.CompileArtefact(spec.Schema)
		l.addProblems(n, problems)
		artefact := topology.Artefact{Schema: compiled.Schema(), MaxBytes: *cmp.Or(spec.MaxBytes, new(topology.DefaultSummary)), MaxBody: spec.MaxBody}
		if artefact.MaxBytes < 1 || artefact.MaxBytes > topology.MaxSummary {
			l.errorf(n.at("max_bytes"), "it must be between 1 and %d; put the bulk in a body, with max_body", topology.MaxSummary)
		}
		if artefact.MaxBody > topology.MaxBody {
			l.errorf(n.at("max_body"), "the most is %d; keep larger things in a store of your own, and send their address and hash", topology.MaxBody)
		}
		l.graphs.world.Artefacts[n.name] = artefact
		l.graphs.schemas[n.name] = compiled
	}
}

func (l *loader) topologies(declarations []*node) {
	l.graphs.declared = map[string]topology.Topology{}
	l.bundle.Topologies = map[string]*Topology{}
	l.bundle.Evidence = map[string]*topology.Evidence{}
	var readable []*node
	for _, n := range declarations {
		before := len(l.errors)
		// Compiling what could not be read would only repeat its problems in other words.
		l.graphs.declared[n.name] = decode[topology.Topology](l, n)
		if len(l.errors) == before {
			readable = append(readable, n)
		}
	}
	expanded := topology.Expand(l.graphs.declared)
	for _, n := range readable {
		e := expanded[n.name]
		l.graphs.declared[n.name] = e.Topology
		l.addFindings(n, e.Problems)
		l.declareOutcome(n, e.Topology)
		if len(e.Problems) == 0 {
			l.graphs.nodes = append(l.graphs.nodes, n)
		}
	}
}

// declareOutcome adds the artefact of effects, if the topology has one. It is the same in every bundle.
func (l *loader) declareOutcome(n *node, t topology.Topology) {
	if !slices.ContainsFunc(slices.Collect(maps.Values(t.Tasks)), func(task topology.Task) bool { return task.Effect != "" }) {
		return
	}
	if known := l.graphs.schemas[topology.Outcome]; known != nil && known != outcome() {
		l.errorf(n, "its effects make the artefact %s, and the bundle declares one of that name; rename that", topology.Outcome)
	}
	l.graphs.schemas[topology.Outcome] = outcome()
	l.graphs.world.Artefacts[topology.Outcome] = topology.Artefact{Schema: outcome().Schema(), MaxBytes: topology.DefaultSummary}
}

var outcome = sync.OnceValue(func() *action.Artefact {
	var schema map[string]any
	_ = json.Unmarshal([]byte(topology.OutcomeSchema), &schema) // a constant, which every test of an effect uses
	compiled, _ := action.CompileArtefact(schema)
	return compiled
})

// addFindings puts each at the line of its task, or of the one that its task was made from.
func (l *loader) addFindings(n *node, findings []topology.Finding) {
	for _, f := range findings {
		at := n.at("tasks").child(topology.BaseName(f.Task))
		message := f.Message
		if at == nil {
			subgraph, _, _ := strings.Cut(f.Task, ".")
			at = cmp.Or(n.at("tasks").child(subgraph), n)
			message = f.String()
		}
		if f.Severity == topology.Error {
			l.errorf(at, "%s", message)
		} else {
			l.warnf(at, "%s", message)
		}
	}
}

// evidence tells the compiler about an action, and gives the action the types of the evidence that it demands.
func (l *loader) evidence(n *node, spec action.Spec, compiled *action.Action) {
	if e := spec.Evidence; e != nil {
		artefacts := map[string]*action.Artefact{}
		for slot := range e.Slots {
			artefacts[slot] = l.graphs.schemas[l.graphs.declared[e.Topology].Tasks[slot].Makes]
		}
		refer(l, n.at("evidence.topology"), "topology", e.Topology, l.graphs.declared)
		l.addProblems(n, compiled.Demand(*e, artefacts, l.graphs.program))
		l.bundle.Evidence[n.name] = &topology.Evidence{
			Topology: e.Topology, MaxAge: topology.Duration(e.MaxAge), Slots: slices.Sorted(maps.Keys(e.Slots)),
			IfWoken: e.SlotsThat(action.SlotSpec.Conditional), MayBeIncomplete: e.SlotsThat(action.SlotSpec.MayBeIncomplete),
		}
	}
	l.graphs.world.Actions[n.name] = topology.Action{
		OncePer: spec.OncePer != "", Undo: spec.Undo != nil, ReadOnly: spec.ReadOnly,
		Readback: spec.Readback != nil || compiled.Rules.Fence, Evidence: l.bundle.Evidence[n.name],
	}
}

// compileTopologies holds each topology against the grants beside it, so that the two cannot drift apart.
func (l *loader) compileTopologies() {
	if l.incomplete {
		return
	}
	world := l.graphs.world
	world.Principals = slices.Collect(maps.Values(l.bundle.Principals))
	world.Grants = slices.Concat(l.rootGrants, l.bundle.Grants)
	world.Units = l.bundle.Units
	for _, n := range l.graphs.nodes {
		declared := l.graphs.declared[n.name]
		t := &Topology{topology.Compile(n.name, declared, world), declared.Profile, l.graphs.schemas, map[string]*action.Trigger{}, declared}
		l.addFindings(n, t.Findings)
		if t.Profile != nil {
			if _, err := shape.Select(*t.Profile); err != nil {
				l.errorf(n.at("profile"), "%v", err)
			}
		}
		l.triggers(n, declared, t)
		l.bundle.Topologies[n.name] = t
	}
}

func (l *loader) triggers(n *node, declared topology.Topology, t *Topology) {
	for name, route := range declared.Routes {
		if artefact := t.Schemas[declared.Tasks[route.After].Makes]; artefact != nil && route.When != "" {
			trigger, problems := artefact.Trigger(action.Source(route.When), l.graphs.program)
			l.addProblems(cmp.Or(n.at("routes").child(name), n), problems)
			t.Triggers[name] = trigger
		}
	}
}

// Draft loads a bundle as far as it goes, for a designer: a topology that leaks a right still has its reports.
// The bundle must not be served.
func Draft(f Files) (topologies map[string]*Topology, errors Problems) {
	b, refusal, err := assembly{}.draft(f)
	switch {
	case err != nil:
		return nil, problemf("", "%v", err)
	case b == nil:
		return nil, refusal.Errors
	}
	return b.Topologies, refusal.Errors
}
