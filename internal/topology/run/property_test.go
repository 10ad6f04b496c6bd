package run_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/remit/remit/internal/topology"
	"github.com/remit/remit/internal/topology/run"
)

const merging = `tasks:
  plan: {}
  search: {needs: [{task: plan, kind: allocation, max: 6}]}
  end: {needs: [search], gather: {partial: fail, merge: {items: hits, unique_by: url, order_by: -score, limit: 3}}}`

func mergeInOrder(m *team, summaries []string, order []int) run.Gathered {
	var slots []run.Item
	for range summaries {
		slots = append(slots, to("search", ""))
	}
	m.do("plan", slots...)
	for _, i := range order {
		m.wait(time.Second)
		m.do(fmt.Sprint("search/", i+1), run.Item{Summary: json.RawMessage(summaries[i])})
	}
	return m.gather("end")
}

func TestMergeKeepsTheBestAndSaysWhatItDropped(t *testing.T) {
	m := start(t, merging)
	g := mergeInOrder(m, []string{
		`{"hits":[{"url":"a","score":2},{"url":"b","score":10},{"url":"e"}]}`,
		`{"hits":[{"url":"a","score":9},{"url":"c","score":3},{"url":"d","score":1}]}`,
	}, []int{1, 0})
	m.check(string(g.Merged) == `[{"score":10,"url":"b"},{"score":9,"url":"a"},{"score":3,"url":"c"}]`, "merged %s", g.Merged)
	want := []run.Drop{
		{Place: place("search/1"), Index: 0, Reason: "duplicate"},
		{Place: place("search/2"), Index: 2, Reason: "limit"},
		{Place: place("search/1"), Index: 2, Reason: "limit"},
	}
	m.check(reflect.DeepEqual(g.Dropped, want), "dropped %v", g.Dropped)
}

func TestAnyArrivalOrderGivesTheSameMerge(t *testing.T) {
	plan := compile(t, merging)
	// Few values, so that ties and duplicates are the rule.
	hit := rapid.MapOf(rapid.SampledFrom([]string{"url", "score", "title"}), rapid.SampledFrom([]any{1, 2, 2.5, "a", "b", true, nil}))
	rapid.Check(t, func(t *rapid.T) {
		var summaries []string
		var order []int
		total := 0
		for i, hits := range rapid.SliceOfN(rapid.SliceOfN(hit, 0, 4), 1, 6).Draw(t, "inputs") {
			summary, _ := json.Marshal(map[string]any{"hits": hits})
			summaries, order, total = append(summaries, string(summary)), append(order, i), total+len(hits)
		}
		a := mergeInOrder(open(t, plan), summaries, order)
		b := mergeInOrder(open(t, plan), summaries, rapid.Permutation(order).Draw(t, "order"))
		var kept []any
		if err := json.Unmarshal(a.Merged, &kept); err != nil || len(kept)+len(a.Dropped) != total {
			t.Fatalf("%d items became %s and %v (%v)", total, a.Merged, a.Dropped, err)
		}
		if string(a.Merged) != string(b.Merged) || !reflect.DeepEqual(a.Dropped, b.Dropped) {
			t.Fatalf("%s %v\n%s %v", a.Merged, a.Dropped, b.Merged, b.Dropped)
		}
	})
}

const everything = `tasks:
  plan: {needs: [{task: judge, kind: revision, carries: note, rounds: 1}]}
  work: {within: 1h, needs: [{task: plan, kind: allocation, max: 2, max_open: 1}, {task: sum, kind: revision, carries: note, rounds: 1}]}
  sum: {needs: [work], gather: {partial: {disclose: 1}}}
  x: {within: 1h, needs: [sum]}
  y: {within: 1h, needs: [sum]}
  audit: {needs: [sum]}
  judge: {needs: [{task: x, kind: contest}, {task: y, kind: contest}, audit], gather: {partial: {retry: 2}}}
  end: {needs: [judge]}
routes:
  doubt: {after: sum, when: x, by: end, wakes: audit}
limits: {messages: 30}`

const everyShape = `tasks:
  plan: {needs: [{task: judge, kind: revision, carries: note, rounds: 1}], gather: {partial: {disclose: 1}}}
  work: {within: 1h, needs: [{task: plan, kind: allocation, max: 3, max_open: 1, waves: 2}]}
  sum: {uses: inner, needs: [plan]}
  x: {within: 1h, needs: [sum]}
  y: {within: 1h, needs: [sum]}
  judge: {needs: [{task: x, kind: contest, rounds: 2}, {task: y, kind: contest, rounds: 2}], gather: {partial: {retry: 2}}}
  end: {needs: [judge]}
limits: {messages: 30}
---
limits: {messages: 3, time: 1h}
tasks: {part: {}, end: {by: summer, needs: [part]}}`

func TestAnyCallsKeepTheInvariants(t *testing.T) {
	for name, source := range map[string]string{"plain": everything, "shapes": everyShape} {
		t.Run(name, func(t *testing.T) { callAtRandom(t, compile(t, source)) })
	}
}

// callAtRandom makes most of its calls by a task that is ready.
func callAtRandom(t *testing.T, plan *topology.Plan) {
	moves := map[string][][]run.Item{
		"plan":  {{to("work", "")}, {to("work", ""), to("work", ""), to("work", "")}},
		"sum":   {{says("conflict")}, {to("work", "1")}},
		"judge": {{to("plan", "")}, {to("x", "")}},
	}
	rapid.Check(t, func(t *rapid.T) {
		m := open(t, plan)
		closed := map[string]string{}
		for range 40 {
			before := m.View(m.now)
			names := []string{plan.Nodes[rapid.IntRange(0, len(plan.Nodes)-1).Draw(t, "anyone")].Name}
			for _, statuses := range before.Tasks {
				for _, s := range statuses {
					if s.State == run.Ready {
						names = append([]string{s.Task + "/" + s.Slot, s.Task + "/" + s.Slot}, names...)
					}
				}
			}
			name := rapid.SampledFrom(names).Draw(t, "who")
			switch rapid.IntRange(0, 30).Draw(t, "move") {
			case 27:
				m.wait(40 * time.Minute)
			case 28:
				_ = m.Activate("end", "doubt", "", m.now)
			case 29:
				_, _ = m.try(name, failure)
			default:
				_, _ = m.try(name, rapid.SampledFrom(append(moves[place(name).Task], []run.Item{says("ok")})).Draw(t, "items")...)
			}
			after := m.View(m.now)
			m.check(before.State == run.StateOpen || after.State == before.State, "a %s run became %s", before.State, after.State)
			checkInvariants(m, closed)
			checkNothingIsTakenBack(m, before, after)
		}
		checkReplay(m)
	})
}

func checkInvariants(m *team, closed map[string]string) {
	m.check(m.Messages() <= 30, "%d messages", m.Messages())
	for _, d := range m.Deliveries() {
		linked := d.Reader == d.Author // a contestant hears its own earlier entries
		for _, e := range m.Plan.Edges {
			linked = linked || e.FromTask == d.From.Task && e.To[0] == d.Reader
		}
		m.check(linked, "%s reached %s along no edge", d.From, d.Reader)
	}
	waves := map[run.Place]int{}
	for _, e := range m.Events() {
		if g := e.Gathered; g != nil && !m.Superseded(g.Handle) {
			turn := fmt.Sprint(g.Place, waves[g.Place])
			m.check(closed[turn] == "" || closed[turn] == g.Handle || m.Superseded(closed[turn]), "%s has two live Gathers", g.Place)
			closed[turn] = g.Handle
			for _, input := range g.Inputs {
				m.check(!m.Superseded(input), "%s stands on a superseded input", g.Place)
			}
		}
		if e.Sent == nil {
			continue
		}
		if e.Sent.Wave > 0 {
			waves[e.Sent.Place]++
		}
		for _, sent := range e.Sent.Messages {
			m.check(sent.Role == run.RoleRevision || m.Superseded(sent.Handle) || !m.Superseded(sent.Basis), "%s stands on a superseded basis", sent.From)
		}
	}
}

// checkReplay holds that the stored events alone give the same run.
func checkReplay(m *team) {
	stored, _ := json.Marshal(m.Events())
	var events []run.Event
	m.check(json.Unmarshal(stored, &events) == nil, "the events cannot be read back")
	picture := func(r *run.Run) string {
		encoded, _ := json.Marshal([]any{r.View(m.now), r.Deliveries(), r.Spends()})
		return string(encoded)
	}
	live, replayed := picture(m.Run), picture(run.Replay(m.ID, m.Plan, events))
	m.check(live == replayed, "live:\n%s\nreplayed:\n%s", live, replayed)
}

// checkNothingIsTakenBack holds that only a new round replaces a result.
func checkNothingIsTakenBack(m *team, before, after *run.View) {
	for i, statuses := range before.Tasks {
		for _, s := range statuses {
			if s.Result != nil && !m.Superseded(s.Result.Handle) {
				stands := slices.ContainsFunc(after.Tasks[i], func(now *run.Status) bool { return now.Result == s.Result })
				m.check(stands, "the result of %s has gone", s.Place)
			}
		}
	}
}
