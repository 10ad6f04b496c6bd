// Package topologytest compiles short topologies for tests.
package topologytest

import (
	"cmp"
	"strings"
	"testing"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/topology"
)

// Compile reads a topology's YAML and fills in what the test leaves out: a task is owned by a principal of
// its own name and makes a note, "opener" opens runs, the output is "end", and every owner but "nobody" is declared.
// After a line of three dashes may come the topology "inner", and after another "innermost".
func Compile(t testing.TB, source string, world topology.World) *topology.Plan {
	t.Helper()
	if world.Artefacts == nil {
		world.Artefacts = map[string]topology.Artefact{"note": {MaxBytes: 512, MaxBody: 16}, topology.Outcome: {MaxBytes: 512}}
	}
	named := map[string]bool{"opener": true}
	declared := map[string]topology.Topology{}
	for i, text := range strings.Split(source, "\n---\n") {
		declared[[]string{"test", "inner", "innermost"}[i]] = read(t, text, named)
	}
	for _, p := range world.Principals {
		delete(named, p.ID)
	}
	delete(named, "nobody")
	for id := range named {
		world.Principals = append(world.Principals, authority.Principal{ID: id, Kind: authority.Agent})
	}
	expanded := topology.Expand(declared)["test"]
	if len(expanded.Problems) > 0 {
		return &topology.Plan{Findings: expanded.Problems}
	}
	return topology.Compile("test", expanded.Topology, world)
}

// read also adds the topology's owners to named.
func read(t testing.TB, source string, named map[string]bool) topology.Topology {
	t.Helper()
	declared, err := bundle.Decode[topology.Topology]("test.yaml", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	declared.OpenedBy = []string{"opener"}
	declared.Output = cmp.Or(declared.Output, "end")
	for name, task := range declared.Tasks {
		if task.By == nil && task.Uses == "" {
			task.By = []string{name}
		}
		if task.Makes == "" && task.Uses == "" && task.Effect == "" {
			task.Makes = "note"
		}
		for _, owner := range task.By {
			named[owner] = true
		}
		declared.Tasks[name] = task
	}
	return declared
}
