package topology_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/tests/topologytest"
	"github.com/remit/remit/internal/topology"
)

func TestAShapeThatCannotWorkIsRefusedWithItsCure(t *testing.T) {
	const (
		inner   = "\n---\ntasks: {a: {}, end: {needs: [a]}}"
		waves   = "{task: end, kind: allocation, max: 2, waves: 2}"
		failing = "gather: {partial: fail}"
	)
	debate := func(x, y int, more string) string {
		return fmt.Sprintf("tasks: {x: {%s}, y: {}, end: {needs: [{task: x, kind: contest, rounds: %d}, {task: y, kind: contest, rounds: %d}], %s}}", more, x, y, failing)
	}
	for source, want := range map[string]string{
		"tasks: {w: {needs: [" + waves + "]}, end: {}}":                                                                       "no_partial_policy end: set gather.partial",
		"tasks: {a: {}, w: {needs: [a, " + waves + "]}, end: {" + failing + "}}":                                              "bad_waves w: have end need it too",
		"tasks: {w: {needs: [" + waves + "]}, v: {needs: [{task: end, kind: allocation, max: 1}]}, end: {" + failing + "}}":   "bad_waves v: give that need waves too",
		"tasks: {w: {needs: [" + waves + ", {task: v, kind: revision, rounds: 1, carries: note}]}, v: {needs: [w]}, end: {}}": "bad_waves w: another slot instead",
		"tasks: {a: {}, end: {needs: [{task: a, waves: 2}]}}":                                                                 "misplaced_key end: kind: allocation",
		debate(2, 3, ""):                                                      "bad_debate end: give each the same",
		debate(11, 11, ""):                                                    "out_of_range end: from 1 to 10",
		debate(2, 2, "uses: inner") + inner:                                   "bad_debate end: neither a subgraph",
		debate(2, 2, "by: y"):                                                 "shared_owner end: give each its own owner",
		"tasks: {a@1: {}, end: {needs: [a@1]}}":                               "bad_name : cannot name a task",
		"tasks: {end: {uses: test}}":                                          "cycle end: test uses test",
		"tasks: {end: {uses: iner}}" + inner:                                  "unknown_topology end: inner",
		"tasks: {end: {uses: inner, within: 1h}}" + inner:                     "misplaced_key end: keep only uses",
		"tasks: {end.a: {by: b}, end: {uses: inner, needs: [end.a]}}" + inner: "bad_name end: there is one already",
		"tasks: {p: {}, end: {uses: inner, needs: [{task: p, kind: allocation}]}}" + inner:                              "misplaced_key end: hand them out inside",
		"tasks: {end: {uses: inner}}\n---\ntasks: {end: {uses: test}}":                                                  "cycle end: inner uses test uses inner",
		"tasks: {end: {uses: inner}}\n---\ntasks: {a: {}}":                                                              "bad_subgraph end: mend those first",
		"tasks: {end: {effect: pot}}":                                                                                   `unknown_action end: did you mean "post"`,
		"tasks: {end: {effect: post, makes: note}}":                                                                     "misplaced_key end: remove makes",
		"tasks: {end: {effect: post, by: [a, b]}}":                                                                      "bad_effect end: give it one owner",
		"tasks: {end: {effect: post, within: 1h}}":                                                                      "bad_effect end: remove within",
		"tasks: {end: {effect: post}}":                                                                                  "unheld_right end: a task gives no right",
		"tasks: {a: {effect: post, needs: [{task: end, kind: revision, rounds: 1, carries: note}]}, end: {needs: [a]}}": "bad_effect a: undoes it",
	} {
		plan := topologytest.Compile(t, source, topology.World{Actions: map[string]topology.Action{"post": {}}})
		about, cure, _ := strings.Cut(want, ": ")
		found := false
		for _, f := range plan.Findings {
			found = found || f.Code+" "+f.Task == about && strings.Contains(f.Message, cure)
		}
		if !found {
			t.Errorf("%s\nwant %s in %q", source, want, plan.Findings)
		}
	}
}

func TestASubgraphBringsItsClaimsAndItsLeaks(t *testing.T) {
	world := topology.World{Actions: map[string]topology.Action{"post": {Undo: true}}, Grants: []authority.Grant{grant("g", "a", authority.Propose, "post")}}
	const source = "tasks: {end: {uses: inner}}\n---\ntasks: {a: {}, end: {needs: [a]}}"
	if plan := topologytest.Compile(t, source, world); len(plan.Leaks) != 1 {
		t.Errorf("leaks: %v", plan.Leaks)
	}
	if plan := topologytest.Compile(t, source+"\neffects: {post: {propose: [a]}}", world); len(plan.Findings) > 0 {
		t.Errorf("findings: %v", plan.Findings)
	}
}

func TestSubgraphsCannotMultiplyWithoutBound(t *testing.T) {
	declared := map[string]topology.Topology{"t0": {Output: "a", Tasks: map[string]topology.Task{"a": {}}}}
	for i := 1; i < 60; i++ {
		uses := topology.Task{Uses: fmt.Sprint("t", i-1)}
		declared[fmt.Sprint("t", i)] = topology.Topology{Output: "a", Tasks: map[string]topology.Task{"a": uses, "b": uses}}
	}
	tasks := 0
	expanded := topology.Expand(declared)
	for _, e := range expanded {
		tasks += len(e.Tasks)
	}
	if len(expanded["t59"].Problems) == 0 || tasks > 25_000 {
		t.Errorf("%d tasks, and the problems %v", tasks, expanded["t59"].Problems)
	}
}

func TestARouteCanWakeASubgraphThatHasARouteOfItsOwn(t *testing.T) {
	plan := topologytest.Compile(t, `routes: {big: {after: amount, when: x, wakes: screen}}
tasks: {amount: {}, screen: {uses: inner, needs: [amount]}, end: {needs: [amount, screen], gather: {partial: fail}}}
---
routes: {odd: {after: look, when: x, wakes: deep}}
tasks: {look: {}, deep: {needs: [look]}, end: {by: judge, needs: [look, deep], gather: {partial: fail}}}`, topology.World{})
	if plan.Broken() {
		t.Error(plan.Findings)
	}
}

func TestAnEffectThatNoEvidenceHoldsToItsInputsIsWarnedOf(t *testing.T) {
	world := topology.World{Actions: map[string]topology.Action{"post": {Undo: true}}, Grants: []authority.Grant{grant("g", "end", authority.Propose, "post")}}
	plan := topologytest.Compile(t, `routes: {doubt: {by: opener, wakes: check}}
effects: {post: {propose: [end]}}
tasks: {check: {}, end: {effect: post, needs: [check]}}`, world)
	if len(plan.Findings) != 1 || plan.Findings[0].Code != "unbound_effect" {
		t.Error(plan.Findings)
	}
}
