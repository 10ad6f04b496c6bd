package run_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/topology/run"
)

const chain = "tasks: {a: {}, b: {needs: [a]}, end: {needs: [b]}}\n"

var failure = run.Item{Outcome: run.OutcomeFailed}

func TestEdgesDecideWhoReads(t *testing.T) {
	m := start(t, chain)
	a := m.result("a")
	m.check(m.MayRead("a", a) && m.MayRead("b", a) && !m.MayRead("end", a) && !m.MayRead("opener", a), "readers of a: %v", m.Deliveries())
	m.expect("OPEN a=done b=ready end=waiting")
	m.do("b")
	m.do("end")
	m.wait(48 * time.Hour)
	m.expect("DONE")
	m.refused(run.RunClosed, "done")(m.try("a", says("more")))
}

func TestRefusals(t *testing.T) {
	m := start(t, chain)
	send := func(by, task, basis string, items ...run.Item) (*run.Sending, error) {
		return m.Send(by, run.Request{Task: task, Basis: basis, Items: items}, m.now, judge{})
	}
	m.refused(run.NotOwner, "b does not own the task a")(send("b", "a", "", says("x")))
	m.refused(run.UnknownTask, "secret")(send("a", "secret", "", says("x")))
	m.refused(run.MissingInput, "b still needs a (not sent yet)")(send("b", "b", "", says("x")))
	m.refused(run.BadSchema, "it is bad")(send("a", "a", "", says("bad")))
	m.refused(run.BadSchema, "no summary")(send("a", "a", "", run.Item{}))
	m.refused(run.BadSchema, "it is bad")(send("a", "a", "", run.Item{Outcome: run.OutcomeFailed, Summary: says("bad").Summary}))
	m.refused(run.TooLarge, "may have 512")(send("a", "a", "", says(strings.Repeat("x", 512))))
	m.refused(run.TooLarge, "may have 16")(send("a", "a", "", run.Item{Summary: says("x").Summary, BodySize: 17}))
	m.refused(run.NoEdge, `to "end"`)(send("a", "a", "", to("end", "")))
	m.refused(run.BadItem, "one result")(send("a", "a", "", says("x"), says("y")))
	m.refused(run.BadItem, "no count of tokens")(send("a", "a", "", run.Item{Cost: run.Cost{TokensIn: -1}}))
	m.refused(run.BadItem, "from 1 to")(send("a", "a", ""))
	a := m.result("a", to("b", ""))
	m.refused(run.AlreadyDone, "revision")(send("a", "a", "", says("x")))
	m.refused(run.BadBasis, "Gather them")(send("b", "b", "", says("x")))
	m.refused(run.BadBasis, "not a Gather of b")(send("b", "b", a, says("x")))
	m.check(m.Messages() == 1 && len(m.Refusals()) == 15, "%d messages, %d refusals", m.Messages(), len(m.Refusals()))
	m.check(!strings.Contains(fmt.Sprintf("%+v", *m.Refusals()[1].Refused), "secret"), "a refusal carries the caller's text to others")
	for range 100 {
		m.refused(run.NotOwner, "")(send("stranger", "a", "", says("x")))
	}
	m.check(len(m.Refusals()) == 15+25, "%d refusals were recorded", len(m.Refusals()))
}

func TestAKeyGivesTheFirstAnswerAgain(t *testing.T) {
	m := start(t, "tasks: {end: {}}")
	req := run.Request{Task: "end", Key: "k", Items: []run.Item{says("x")}}
	first, _ := m.Send("end", req, m.now, judge{})
	again, err := m.Send("end", req, m.now.Add(time.Hour), judge{})
	m.check(err == nil && first == again && len(m.Events()) == 2, "the second Send gave %v, %v", again, err)
	m.refused(run.NotOwner, "")(m.Send("opener", req, m.now, judge{}))
	req.Items = []run.Item{says("y")}
	m.refused(run.KeyReused, "new key")(m.Send("end", req, m.now, judge{}))
}

func fanIn(partial string) string {
	return "tasks: {a: {within: 1m}, b: {within: 1m}, end: {needs: [{task: a, kind: aggregation}, {task: b, kind: aggregation}], gather: {partial: " + partial + "}}}"
}

func TestPartialFail(t *testing.T) {
	m := start(t, fanIn("fail"))
	m.do("a")
	m.wait(time.Minute - 1)
	m.expect("OPEN b=ready end=waiting")
	m.wait(1)
	m.expect("FAILED b=timed_out end=blocked")
	m.check(m.View(m.now).Why == "end cannot go on without b (timed out)", "why: %s", m.View(m.now).Why)
	m.refused(run.TooLate, "timed out")(m.try("b", says("late")))
	m.refused(run.MissingInput, "b (timed out)")(m.try("end", says("anyway")))
	g := m.gather("end")
	m.check(g.State == run.Blocked && g.Handle == "", "gathered %+v", g)
}

func TestPartialRetry(t *testing.T) {
	m := start(t, fanIn("{retry: 2}"))
	m.do("a", failure)
	m.wait(time.Minute)
	m.do("a")
	m.wait(2*time.Minute - 1)
	m.expect("OPEN a=done b=ready")
	m.do("b")
	m.check(!m.gather("end").Incomplete, "a retry that worked left a gap")

	m = start(t, fanIn("{retry: 1}"))
	m.do("a", failure)
	m.do("a", failure)
	m.expect("FAILED a=failed end=blocked")
}

func TestPartialDisclose(t *testing.T) {
	m := start(t, fanIn("{disclose: 1}"))
	m.do("a")
	m.wait(time.Minute)
	first := m.gather("end")
	m.check(first.Incomplete && reflect.DeepEqual(first.Missing, []run.Gap{{Place: place("b"), Why: run.TimedOut}}), "gathered %+v", first)
	m.wait(time.Hour)
	m.check(reflect.DeepEqual(first, m.gather("end")), "a closed Gather changed")
	m.check(m.do("end").Messages[0].Incomplete, "the result hides the gap")

	m = start(t, fanIn("{disclose: 1}"))
	m.do("a", run.Item{Outcome: run.OutcomeAbstain})
	m.do("b", failure)
	m.expect("FAILED a=abstained end=blocked")
}

func TestARetryForOneReaderDoesNotReopenAnother(t *testing.T) {
	m := start(t, `tasks:
  a: {within: 1m}
  patient: {needs: [a], gather: {partial: {retry: 1}}}
  hasty: {needs: [{task: a, optional: true}]}
  end: {needs: [patient, hasty], gather: {partial: fail}}`)
	m.wait(90 * time.Second)
	m.do("a")
	hasty, patient := m.gather("hasty"), m.gather("patient")
	m.check(hasty.Incomplete && len(hasty.Inputs) == 0 && !patient.Incomplete && len(patient.Inputs) == 1, "hasty %+v, patient %+v", hasty, patient)
}

const search = `tasks:
  plan: {}
  search: {within: 1m, needs: [{task: plan, kind: allocation, max: 3, max_open: 2}]}
  end: {needs: [search], gather: {partial: {disclose: 1}}}
`

func TestFanOutAdmitsWhatFits(t *testing.T) {
	m := start(t, search+"limits: {tokens: 1000}")
	var items []run.Item
	for _, estimate := range []int64{500, 600, 200, 100, 50} {
		item := to("search", "")
		item.Estimate, item.Cost = estimate, run.Cost{TokensOut: 20, Model: "m"}
		items = append(items, item)
	}
	sent := m.do("plan", items...)
	want := []run.Skip{{Place: place("search/2"), Index: 1, Reason: "tokens"}, {Place: place("search/5"), Index: 4, Reason: "max"}}
	m.check(len(sent.Messages) == 3 && reflect.DeepEqual(sent.Skipped, want), "sent %+v", sent)
	m.check(reflect.DeepEqual(m.Spends(), []run.Spend{{Task: "plan", Principal: "plan", Cost: run.Cost{TokensOut: 100, Model: "m"}}}), "spent %v", m.Spends())
	m.expect("search/1=ready search/3=ready search/4=waiting")
	m.refused(run.UnknownSlot, `"2"`)(m.Gather("search", place("search/2"), m.now))
	m.wait(30 * time.Second)
	m.do("search/3")
	m.wait(45 * time.Second)
	m.expect("search/1=timed_out search/4=ready end=waiting")
	m.do("search/4")
	g := m.gather("end")
	m.check(len(g.Inputs) == 2 && len(g.Missing) == 1 && reflect.DeepEqual(g.Skipped, want), "gathered %+v", g)
}

func TestAnAllocatorThatFailsBlocksItsSlots(t *testing.T) {
	m := start(t, search)
	m.check(m.gather("search/1").State == run.Waiting, "a slot that may yet come does not wait")
	m.do("plan", failure)
	m.expect("FAILED search=blocked end=blocked")
}

func TestNestedSlotsDiscloseALostBranch(t *testing.T) {
	m := start(t, `tasks:
  top: {}
  mid: {needs: [{task: top, kind: allocation, max: 2}]}
  leaf: {needs: [{task: mid, kind: allocation, max: 4}]}
  end: {needs: [leaf], gather: {partial: {disclose: 1}}}`)
	m.do("top", to("mid", "eu"), to("mid", "us"))
	m.do("mid/eu", to("leaf", ""))
	m.do("leaf/eu.1")
	m.expect("end=waiting")
	m.do("mid/us", failure)
	m.check(m.gather("end").Incomplete, "a lost branch is not disclosed")
}

func TestAnAwardGoesToItsWinnerAlone(t *testing.T) {
	m := start(t, "tasks: {award: {}, work: {by: [p, q], needs: [{task: award, kind: allocation, max: 1}]}, end: {needs: [work], gather: {partial: fail}}}")
	slot := m.result("award", to("q", ""), to("p", ""))
	m.check(m.MayRead("q", slot) && !m.MayRead("p", slot), "deliveries: %v", m.Deliveries())
	m.refused(run.NotOwner, "another owner")(m.Gather("p", place("work"), m.now))
	g, _ := m.Gather("q", place("work"), m.now)
	req := run.Request{Task: "work", Basis: g.Handle, Items: []run.Item{says("done")}}
	m.refused(run.NotOwner, "another owner")(m.Send("p", req, m.now, judge{}))
	_, err := m.Send("q", req, m.now, judge{})
	m.check(err == nil, "the winner: %v", err)
}

const contest = "tasks: {x: {within: 1m}, y: {within: 1m}, end: {needs: [{task: x, kind: contest}, {task: y, kind: contest}], gather: {partial: {disclose: 1}}}}"

func TestAContestIsSealedUntilItCloses(t *testing.T) {
	m := start(t, contest)
	x := m.result("x")
	m.check(len(m.gather("end").Messages) == 0 && !m.MayRead("end", x) && m.MayRead("x", x) && len(m.Deliveries()) == 0, "the seal leaks")
	m.do("y")
	m.check(m.MayRead("end", x) && !m.MayRead("y", x), "deliveries: %v", m.Deliveries())

	m = start(t, contest)
	x = m.result("x")
	m.wait(time.Minute)
	m.CloseContests("end", m.now)
	m.check(m.MayRead("end", x), "a contest that time closed is still sealed")
}

const loop = `tasks:
  facts: {}
  draft: {within: 1m, needs: [facts, {task: review, kind: revision, carries: note, rounds: 2}]}
  side: {needs: [draft]}
  review: {needs: [draft]}
  end: {needs: [side, review], gather: {partial: fail}}
`

func TestARevisionSupersedesAllThatIsBuiltOnIt(t *testing.T) {
	m := start(t, loop)
	facts, draft, side := m.result("facts"), m.result("draft"), m.result("side")
	stale := m.gather("review").Handle
	m.wait(time.Hour)
	note := m.result("review", to("draft", ""))
	m.check(m.Superseded(draft) && m.Superseded(side) && !m.Superseded(facts), "the wrong results are superseded")
	m.expect("facts=done draft=ready side=waiting review=waiting")
	m.check(reflect.DeepEqual(m.gather("draft").Revisions, []string{note}), "the draft is not told why")
	second := m.do("draft").Messages[0]
	m.check(second.Round == 2 && !m.Superseded(second.Handle), "second draft: %+v", second)
	m.refused(run.StaleBasis, "Gather again")(m.Send("review", run.Request{Task: "review", Basis: stale, Items: []run.Item{says("ok")}}, m.now, judge{}))
	m.refused(run.BadItem, "cannot come with a result")(m.try("review", to("draft", ""), says("ok")))
	m.do("review", to("draft", ""))
	m.do("draft")
	m.refused(run.RoundsExhausted, "all 2")(m.try("review", to("draft", "")))
	m.do("review")
	m.do("side")
	m.do("end")
	m.expect("DONE")
}

func TestLimitsHalt(t *testing.T) {
	for bound, reach := range map[string]func(*team){
		"messages": func(m *team) { m.do("b"); m.refused(run.LimitReached, "messages")(m.try("end", says("x"))) },
		"tokens": func(m *team) {
			m.refused(run.LimitReached, "tokens")(m.try("b", run.Item{Outcome: run.OutcomeAbstain, Cost: run.Cost{TokensIn: 6, TokensOut: 5}}))
			m.check(len(m.Spends()) == 1, "the tokens that halted the run were not counted")
		},
		"time": func(m *team) { m.wait(time.Hour) },
	} {
		m := start(t, chain+"limits: {messages: 2, tokens: 10, time: 1h}")
		m.do("a")
		reach(m)
		m.expect("HALTED")
		m.check(m.View(m.now).Bound == bound, "halted by %s, want %s", m.View(m.now).Bound, bound)
		m.refused(run.RunClosed, bound)(m.try("end", says("x")))
	}
}

const routed = `tasks:
  rules: {}
  review: {within: 1m, needs: [rules]}
  verdict: {needs: [rules, review], gather: {partial: fail}}
  end: {needs: [verdict]}
routes:
  dispute: {after: rules, when: x, by: end, wakes: review}
`

func TestARouteWakesWithItsTrigger(t *testing.T) {
	m := start(t, routed)
	m.refused(run.RouteError, "unclear")(m.try("rules", says("unclear")))
	rules := m.result("rules", says("conflict"))
	m.expect("review=ready verdict=waiting")
	m.check(m.MayRead("review", rules), "the woken task cannot read its input")
	m.refused(run.MissingInput, "review")(m.try("verdict", says("skip the review")))
}

func TestARouteWokenByHandSupersedesWhatWentAhead(t *testing.T) {
	m := start(t, routed)
	m.refused(run.MissingInput, "after rules")(nil, m.Activate("end", "dispute", "", m.now))
	rules, verdict := m.result("rules"), m.result("verdict")
	m.check(!m.MayRead("review", rules), "a dormant edge carried a message")
	m.refused(run.TaskDormant, "route")(m.try("review", says("x")))
	m.refused(run.NotOwner, "its by")(nil, m.Activate("rules", "dispute", "", m.now))
	m.refused(run.UnknownRoute, "no call can add one")(nil, m.Activate("end", "shortcut", "", m.now))
	m.wait(time.Hour)
	m.check(m.Activate("end", "dispute", "looks odd", m.now) == nil && m.Superseded(verdict) && !m.Superseded(rules), "the verdict stands without its review")
	m.expect("review=ready verdict=waiting")
}
