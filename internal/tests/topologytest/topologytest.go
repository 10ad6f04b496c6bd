// Package topologytest compiles short topologies for tests.
package topologytest

import (
	"cmp"
	"testing"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/topology"
)

// Compile reads a topology's YAML and fills in what the test leaves out: a task is owned by a principal of
// its own name and makes a note, "opener" opens runs, the output is "end", and every owner but "nobody" is declared.
func Compile(t testing.TB, source string, world topology.World) *topology.Plan {
	t.Helper()
	declared, err := bundle.Decode[topology.Topology]("test.yaml", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	declared.OpenedBy = []string{"opener"}
	declared.Output = cmp.Or(declared.Output, "end")
	if world.Artefacts == nil {
		world.Artefacts = map[string]topology.Artefact{"note": {MaxBytes: 512, MaxBody: 16}}
	}
	named := map[string]bool{"opener": true}
	for name, task := range declared.Tasks {
		if task.By == nil {
			task.By = []string{name}
		}
		if task.Makes == "" {
			task.Makes = "note"
		}
		for _, owner := range task.By {
			named[owner] = true
		}
		declared.Tasks[name] = task
	}
	for _, p := range world.Principals {
		delete(named, p.ID)
	}
	delete(named, "nobody")
	for id := range named {
		world.Principals = append(world.Principals, authority.Principal{ID: id, Kind: authority.Agent})
	}
	return topology.Compile("test", declared, world)
}
