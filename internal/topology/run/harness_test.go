package run_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/tests/topologytest"
	"github.com/remit/remit/internal/topology"
	"github.com/remit/remit/internal/topology/run"
)

// judge takes any summary without the word "bad", and wakes a route on the word "conflict".
type judge struct{}

func (judge) Validate(_ string, summary json.RawMessage) error {
	if strings.Contains(string(summary), "bad") {
		return errors.New("it is bad")
	}
	return nil
}

func (judge) Triggers(_ string, summary json.RawMessage) (bool, error) {
	if strings.Contains(string(summary), "unclear") {
		return false, errors.New("it is unclear")
	}
	return strings.Contains(string(summary), "conflict"), nil
}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

// team drives a run in which, unless a test says otherwise, each task's owner has the task's name.
type team struct {
	*run.Run
	t   failer
	now time.Time
}

func compile(t testing.TB, source string) *topology.Plan {
	t.Helper()
	plan := topologytest.Compile(t, source, topology.World{Actions: map[string]topology.Action{"pay": {}}})
	if plan.Broken() {
		t.Fatal(plan.Findings)
	}
	return plan
}

func open(t failer, plan *topology.Plan, without ...run.Edge) *team {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	r, err := run.Open("run", plan, "opener", run.Opening{Topology: plan.Name, Subject: "case-1", Without: without}, now)
	if err != nil {
		t.Fatalf("opening: %v", err)
	}
	return &team{r, t, now}
}

func start(t *testing.T, source string) *team { return open(t, compile(t, source)) }

func place(name string) run.Place {
	task, slot, _ := strings.Cut(name, "/")
	return run.Place{Task: task, Slot: slot}
}

func says(text string) run.Item { return run.Item{Summary: json.RawMessage(`{"text":"` + text + `"}`)} }

func to(task, slot string) run.Item {
	item := says("for " + task)
	item.To, item.Slot = task, slot
	return item
}

func (m *team) wait(d time.Duration) { m.now = m.now.Add(d) }

func (m *team) gather(name string) run.Gathered {
	m.t.Helper()
	g, err := m.Gather(m.Plan.Node(place(name).Task).Owners[0], place(name), m.now)
	if err != nil {
		m.t.Fatalf("gathering %s: %v", name, err)
	}
	return g
}

// try gathers for a place and sends on that basis.
func (m *team) try(name string, items ...run.Item) (*run.Sending, error) {
	owner := m.Plan.Node(place(name).Task).Owners[0]
	g, _ := m.Gather(owner, place(name), m.now)
	return m.Send(owner, run.Request{Task: place(name).Task, Basis: g.Handle, Items: items}, m.now, judge{})
}

func (m *team) do(name string, items ...run.Item) *run.Sending {
	m.t.Helper()
	if len(items) == 0 {
		items = []run.Item{says(name)}
	}
	sent, err := m.try(name, items...)
	if err != nil {
		m.t.Fatalf("sending as %s: %v", name, err)
	}
	return sent
}

func (m *team) result(name string, items ...run.Item) string {
	m.t.Helper()
	return m.do(name, items...).Messages[0].Handle
}

func (m *team) refused(code run.Code, text string) func(any, error) {
	return func(_ any, err error) {
		m.t.Helper()
		if refusal, ok := errors.AsType[*run.Refusal](err); !ok || refusal.Code != code || !strings.Contains(refusal.Message, text) {
			m.t.Fatalf("got %#v, want %s with %q", err, code, text)
		}
	}
}

// expect checks the run's state and those of some places, as in "OPEN a=done b/1=ready".
func (m *team) expect(want string) {
	m.t.Helper()
	v := m.View(m.now)
	got := map[string]bool{string(v.State): true}
	for _, statuses := range v.Tasks {
		for _, s := range statuses {
			got[strings.TrimSuffix(s.Task+"/"+s.Slot, "/")+"="+string(s.State)] = true
		}
	}
	for part := range strings.FieldsSeq(want) {
		if !got[part] {
			m.t.Fatalf("want %s in %v", part, got)
		}
	}
}

func (m *team) check(ok bool, format string, args ...any) {
	m.t.Helper()
	if !ok {
		m.t.Fatalf(format, args...)
	}
}
