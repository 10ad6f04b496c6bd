package topology_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/tests/topologytest"
	"github.com/remit/remit/internal/topology"
)

func grant(name, to string, right authority.Right, actions ...string) authority.Grant {
	return authority.Grant{Name: name, To: to, Rights: []authority.Right{right}, Actions: actions, Resources: []string{"*"}}
}

// paying has an action that demands the result of task a.
func paying(grants ...authority.Grant) topology.World {
	return topology.World{
		Principals: []authority.Principal{{ID: "end", Groups: []string{"staff"}}, {ID: "outsider"}},
		Grants:     grants,
		Actions: map[string]topology.Action{
			"pay":  {Readback: true, OncePer: true, Evidence: &topology.Evidence{Topology: "test", Slots: []string{"a"}}},
			"post": {},
		},
	}
}

const (
	pair    = "tasks: {a: {}, end: {needs: [a]}}\n"
	judged  = "end: {needs: [{task: x, kind: contest}, {task: y, kind: contest}], gather: {partial: fail}}"
	bothEnd = "end: {needs: [a, b], gather: {partial: fail}}"
)

func TestFindingsNameTheTaskAndTheCure(t *testing.T) {
	for _, c := range []struct {
		source string
		world  topology.World
		// want is the severity, code and task of the only finding, and cure is part of its message.
		want, cure string
	}{
		{source: "tasks: {a: {needs: [end]}, end: {needs: [a]}}", want: "error cycle a", cure: "(a needs end needs a); make the need that points back a revision"},
		{source: "tasks: {end: {needs: [end]}}", want: "error cycle end", cure: "end needs end"},
		{source: "tasks: {a: {needs: [{task: end, kind: revision, carries: note}]}, end: {needs: [a]}}", want: "error unbounded_revision a", cure: "give that need rounds"},
		{source: "tasks: {a: {needs: [{task: end, kind: mutual_constraint, rounds: 1}]}, end: {needs: [a]}}", want: "error no_artefact a", cure: "carries"},
		{source: "tasks: {a: {needs: [{task: b, kind: revision, rounds: 1, carries: note}]}, b: {}, " + bothEnd + "}", want: "error no_loop a", cure: "have b need a"},
		{source: "tasks: {a: {}, b: {needs: [{task: a, kind: allocation}]}, end: {needs: [b], gather: {partial: fail}}}", want: "error unbounded_allocation b", cure: "give that need a max"},
		{source: "tasks: {a: {}, b: {needs: [{task: a, kind: allocation, max: 1001}]}, end: {needs: [b], gather: {partial: fail}}}", want: "error out_of_range b", cure: "from 1 to 1000"},
		{source: "tasks: {a: {}, b: {needs: [{task: a, kind: allocation, max: 2}]}, end: {needs: [b]}}", want: "error no_partial_policy end", cure: "set gather.partial"},
		{source: "tasks: {a: {}, end: {needs: [{task: a, kind: allocation, max: 2}]}}", want: "error bad_output end", cure: "add a task that gathers them"},
		{source: "tasks: {a: {}, b: {}, end: {needs: [a, b]}}", want: "error no_partial_policy end", cure: "fail, {retry: N} or {disclose: MIN}"},
		{source: "tasks: {a: {}, b: {}, end: {needs: [a, b], gather: {partial: {disclose: 1}}}}", want: "error bad_partial_policy end", cure: "change the kinds"},
		{source: "tasks: {a: {}, b: {}, end: {needs: [a, b], gather: {partial: {disclose: 1, retry: 1}}}}", want: "error bad_partial_policy end", cure: "must be one of"},
		{source: "tasks: {a: {}, b: {}, end: {needs: [a, b], gather: {partial: {retry: 0}}}}", want: "error bad_partial_policy end", cure: "from 1 up"},
		{source: "tasks: {a: {}, b: {needs: [{task: a, kind: shared_resource}]}, " + bothEnd + "}", want: "error unmanaged_contention b", cure: "once_per"},
		{source: "tasks: {a: {}, b: {needs: [{task: a, kind: contention, via: post}]}, " + bothEnd + "}", world: paying(), want: "error unmanaged_contention b", cure: "budget"},
		{source: "tasks: {a: {}, end: {}}", want: "error dead_end a", cure: "have a later task need it"},
		{source: "tasks: {draft: {}, end: {needs: [drfat]}}", want: "error unknown_task end", cure: `did you mean "draft"?`},
		{source: "tasks: {a: {}, end: {needs: [a, a]}}", want: "error repeated_need end", cure: "keep one"},
		{source: "tasks: {a: {}, end: {needs: [{task: a, kind: after}]}}", want: "error unknown_kind end", cure: "use precedence"},
		{source: "tasks: {a: {}, end: {needs: [{task: a, max: 3}]}}", want: "error misplaced_key end", cure: "set kind: allocation"},
		{source: "tasks: {a: {}, end: {needs: [{task: a, kind: soft_predecessor}]}}", want: "error no_deadline end", cure: "give a a within"},
		{source: "tasks: {end: {by: nobody}}", want: "error unknown_principal end", cure: "declare them"},
		{source: "tasks: {end: {makes: noet}}", want: "error unknown_artefact end", cure: `did you mean "note"?`},
		{source: "tasks: {}", want: "error no_tasks ", cure: "declare at least one"},

		{source: "tasks: {x: {by: p}, y: {by: p}, " + judged + "}", want: "error shared_owner end", cure: "give each its own owner"},
		{source: "tasks: {x: {}, tip: {by: x}, relay: {needs: [tip]}, y: {needs: [relay]}, " + judged + "}", want: "error contestants_connected end", cure: "x can reach y"},
		{source: "tasks: {x: {}, y: {needs: [{task: x, kind: contest}], gather: {partial: fail}}, " + judged + "}", want: "error contestants_connected end", cure: "x can reach y"},
		{source: "tasks: {x: {}, peek: {needs: [x]}, end: {needs: [{task: x, kind: contest}, peek], gather: {partial: fail}}}", want: "error broken_seal peek", cure: "need the task that judges it"},
		{source: "tasks: {x: {sources: [wiki]}, y: {sources: [mail, wiki]}, " + judged + "}", want: "warning same_sources end", cure: `"wiki"`},

		{source: "tasks: {a: {}, b: {needs: [a]}, review: {needs: [a]}, mid: {needs: [review]}, end: {needs: [mid, b], gather: {partial: fail}}}\n" +
			"routes: {r: {after: b, when: x, wakes: review}}", want: "error route_race mid", cure: "have it need b"},
		{source: pair + "routes: {r: {wakes: a}}", want: "error bad_route ", cure: "after and when, or by"},
		{source: pair + "routes: {r: {by: a, wakes: end}}", want: "error bad_output end", cure: "take it out of the route"},

		{source: pair, want: "warning one_worker ", cure: "one worker with functions"},
		{source: "tasks: {a: {}, b: {needs: [a]}, " + bothEnd + "}", want: "warning idle_edge end", cure: "already waits for that through b"},
		{source: pair, world: paying(grant("g", "group:staff", authority.Execute, "pa*")), want: "error leak end", cure: "end may execute pay through the grant g"},
		{source: pair, world: paying(grant("g", "opener", authority.Administer)), want: "error leak ", cure: "opener may administer *"},
		{source: pair + "effects: {pay: {propose: end}}", world: paying(grant("g", "end", authority.Propose, "*")), want: "error leak end", cure: "end may propose post"},
		{source: pair + "effects: {pay: {propose: end}}", world: paying(), want: "warning unheld_right ", cure: "add a grant"},
		{source: pair + "effects: {pay: {propose: end}}", world: paying(grant("g", "end", authority.Propose, "pay"), grant("h", "outsider", authority.Execute, "pay")),
			want: "warning outside_holder ", cure: "outsider takes no part"},
		{source: pair + "effects: {pay: {propose: outsider}}", world: paying(grant("g", "outsider", authority.Propose, "pay")), want: "error unreachable_evidence a", cure: "have a task of theirs need a"},
		{source: pair + "effects: {pay: {propose: a}}", world: paying(grant("g", "a", authority.Propose, "pay")), want: "warning own_evidence a", cure: "another owner"},
		{source: pair + "effects: {post: {execute: end}}", world: paying(grant("g", "end", authority.Execute, "post")), want: "warning no_readback ", cure: "add a readback"},
		{source: pair + "effects: {pay: {execute: [a, end]}}", world: paying(grant("g", "a", authority.Execute, "pay"), grant("h", "end", authority.Execute, "pay")),
			want: "warning several_executors ", cure: "one executor"},
		{source: pair + "effects: {pya: {execute: end}}", world: paying(), want: "error unknown_action ", cure: `did you mean "pay"?`},
		{source: "tasks: {a: {}, end: {needs: [{task: a, kind: aggregation}], gather: {partial: fail, merge: {items: hits, order_by: -scroe}}}}",
			world: topology.World{Artefacts: map[string]topology.Artefact{"note": {Schema: []byte(`{"properties": {"hits": {"type": "array", "items": {"properties": {"score": {}}}}}}`)}}},
			want:  "error bad_merge end", cure: `merges by "-scroe"`},
	} {
		t.Run(c.want, func(t *testing.T) {
			findings := topologytest.Compile(t, c.source, c.world).Findings
			if len(findings) != 1 {
				t.Fatalf("%s\nfindings: %v", c.source, findings)
			}
			if f := findings[0]; fmt.Sprint(f.Severity, " ", f.Code, " ", f.Task) != c.want || !strings.Contains(f.Message, c.cure) {
				t.Errorf("%s\ngot %#v, want %q", c.source, f, c.cure)
			}
		})
	}
}

func TestSoundDesignsHaveNoFindings(t *testing.T) {
	budgeted := grant("till", "outsider", authority.Execute, "post")
	budgeted.Budgets = []authority.Budget{{Limit: 1, Per: authority.Day}}
	for name, source := range map[string]string{
		"contention":  "tasks: {a: {}, b: {needs: [{task: a, kind: contention, via: pay}, {task: a, kind: contention, via: till}]}, " + bothEnd + "}",
		"award":       "tasks: {x: {}, y: {}, " + strings.Replace(judged, "end", "a", 1) + ", work: {by: [x, y], needs: [{task: a, kind: allocation, max: 1}]}, end: {needs: [work], gather: {partial: fail}}}",
		"two rounds":  "tasks: {a: {by: x}, b: {by: y}, x: {needs: &both [{task: a, kind: contest}, {task: b, kind: contest}], gather: {partial: fail}}, y: {needs: *both, gather: {partial: fail}}, " + judged + "}",
		"single task": "output: a\ntasks: {a: {}}",
	} {
		if plan := topologytest.Compile(t, source, paying(budgeted)); len(plan.Findings) > 0 {
			t.Errorf("%s: %v", name, plan.Findings)
		}
	}
}

func TestContentionMakesNoEdge(t *testing.T) {
	plan := topologytest.Compile(t, "tasks: {a: {}, b: {needs: [{task: a, kind: contention, via: pay}]}, "+bothEnd+"}", paying())
	if len(plan.Links) != 3 || len(plan.Edges) != 2 {
		t.Errorf("%d dependencies and %d edges, want 3 and 2", len(plan.Links), len(plan.Edges))
	}
}

func TestSketchSaysWhatIsMissing(t *testing.T) {
	plan := topology.CompileSketch(topology.Sketch{
		Dependencies: []topology.SketchDependency{
			{From: "plan", To: "search", Kind: "allocation"}, {From: "search", To: "draft", Kind: "aggregation"},
			{From: "draft", To: "review", Kind: "mutual_constraint"}, {From: "search", To: "draft", Kind: "shared_resource"},
		},
		Authority: []topology.SketchRight{{Subject: "editor", Action: "publish", Requires: []string{"review", "legal"}}},
	})
	var got []string
	for _, f := range plan.Report().Missing {
		got = append(got, strings.TrimSpace(f.Code+" "+f.Task))
	}
	slices.Sort(got)
	want := []string{"no_artefact", "no_artefact draft", "no_evidence", "no_limit", "no_limits", "no_owner", "no_partial_policy draft",
		"unbounded_allocation search", "unbounded_revision draft", "unmanaged_contention draft"}
	if plan.Broken() || plan.Output.Name != "review" || !slices.Equal(got, want) {
		t.Errorf("got %q\nfindings: %v", got, plan.Findings)
	}
	cyclic := topology.CompileSketch(topology.Sketch{Dependencies: []topology.SketchDependency{{From: "a", To: "b"}, {From: "b", To: "a"}}})
	if errs := cyclic.Report().Errors; len(errs) != 1 || errs[0].Code != "cycle" {
		t.Errorf("a cycle gave %v", errs)
	}
}

// BenchmarkCompile has 1,000 tasks with as many owners, in layers of ten that each need three of the layer before.
func BenchmarkCompile(b *testing.B) {
	const tasks, width = 1000, 10
	declared := topology.Topology{OpenedBy: []string{"t0"}, Output: "t999", Tasks: map[string]topology.Task{}}
	world := topology.World{Artefacts: map[string]topology.Artefact{"note": {MaxBytes: 512}}}
	for i := range tasks {
		name := fmt.Sprint("t", i)
		task := topology.Task{By: []string{name}, Makes: "note", Gather: topology.Gather{Partial: &topology.Partial{Fail: true}}}
		inputs := []int{i - width, i - width - 1, i - width - 2}
		if i == tasks-1 {
			inputs = []int{i - 1, i - 2, i - 3, i - 4, i - 5, i - 6, i - 7, i - 8, i - 9, i - 10}
		}
		for _, input := range inputs {
			if input >= 0 {
				task.Needs = append(task.Needs, topology.Need{Task: fmt.Sprint("t", input), Kind: topology.Aggregation})
			}
		}
		declared.Tasks[name] = task
		world.Principals = append(world.Principals, authority.Principal{ID: name})
	}
	for b.Loop() {
		if report := topology.Compile("large", declared, world).Report(); len(report.Errors) > 0 {
			b.Fatal(report.Errors)
		}
	}
}
