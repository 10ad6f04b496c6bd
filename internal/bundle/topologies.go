package bundle

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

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
	for _, n := range declarations {
		before := len(l.errors)
		// Compiling what could not be read would only repeat its problems in other words.
		l.graphs.declared[n.name] = decode[topology.Topology](l, n)
		if len(l.errors) == before {
			l.graphs.nodes = append(l.graphs.nodes, n)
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
		l.bundle.Evidence[n.name] = &topology.Evidence{Topology: e.Topology, MaxAge: topology.Duration(e.MaxAge), Slots: slices.Sorted(maps.Keys(e.Slots))}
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
	world.Grants = l.bundle.Grants
	world.Units = l.bundle.Units
	for _, n := range l.graphs.nodes {
		declared := l.graphs.declared[n.name]
		t := &Topology{topology.Compile(n.name, declared, world), declared.Profile, l.graphs.schemas, map[string]*action.Trigger{}, declared}
		for _, f := range t.Findings {
			at := cmp.Or(n.at("tasks").child(f.Task), n)
			if f.Severity == topology.Error {
				l.errorf(at, "%s", f.Message)
			} else {
				l.warnf(at, "%s", f.Message)
			}
		}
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
			l.addProblems(n.at("routes").child(name), problems)
			t.Triggers[name] = trigger
		}
	}
}

// Draft loads a bundle as far as it goes, for a designer: a topology that leaks a right still has its reports.
// The bundle must not be served.
func Draft(f Files) (topologies map[string]*Topology, errors Problems) {
	l := load(f, false)
	return l.bundle.Topologies, l.errors.sorted()
}
