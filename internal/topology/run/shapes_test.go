package run_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/topology/run"
)

// senders lists who sent a Gather's inputs.
func senders(g run.Gathered) string {
	var from []string
	for _, m := range g.Messages {
		from = append(from, m.From.String())
	}
	return strings.Join(from, " ")
}

const managers = `tasks:
  top: {}
  manager: {needs: [{task: top, kind: allocation, max: 2}]}
  leaf: {needs: [{task: manager, kind: allocation, max: 2}]}
  end: {needs: [leaf], gather: {partial: fail}}`

func TestEachAllocatorHasItsOwnMaxInEitherOrder(t *testing.T) {
	for _, order := range [][]string{{"manager/1", "manager/2"}, {"manager/2", "manager/1"}} {
		m := start(t, managers)
		m.do("top", to("manager", ""), to("manager", ""))
		for _, manager := range order {
			sent := m.do(manager, to("leaf", ""), to("leaf", ""))
			m.check(len(sent.Skipped) == 0, "%s lost %v", manager, sent.Skipped)
		}
		for _, leaf := range []string{"1.1", "1.2", "2.1", "2.2"} {
			m.do("leaf/" + leaf)
		}
		g := m.gather("end")
		m.check(senders(g) == "leaf[1.1] leaf[1.2] leaf[2.1] leaf[2.2]" && !g.Incomplete, "gathered %s", senders(g))
	}
}

func TestASlotSkippedAtAnyLevelMarksTheResult(t *testing.T) {
	for _, asked := range [][2]int{{3, 1}, {1, 3}} {
		m := start(t, managers)
		for _, manager := range m.do("top", slices.Repeat([]run.Item{to("manager", "")}, asked[0])...).Messages {
			for _, leaf := range m.do("manager/"+manager.To.Slot, slices.Repeat([]run.Item{to("leaf", "")}, asked[1])...).Messages {
				m.do("leaf/" + leaf.To.Slot)
			}
		}
		g := m.gather("end")
		m.check(g.Incomplete && len(g.Skipped) == 1 && m.Message(m.result("end")).Incomplete, "asked for %v, and gathered %+v", asked, g)
	}
}

func TestARunOfRelease1KeepsItsRules(t *testing.T) {
	m := start(t, managers)
	var opening run.Event
	m.check(json.Unmarshal([]byte(`{"at":"2030-01-01T00:00:00Z","by":"opener","opened":{"topology":"test","subject":"s"}}`), &opening) == nil, "unreadable")
	m.Run = run.Replay("run", m.Plan, []run.Event{opening})
	m.do("top", to("manager", ""), to("manager", ""))
	m.do("manager/1", to("leaf", ""), to("leaf", ""))
	m.check(len(m.do("manager/2", to("leaf", "")).Skipped) == 1, "the managers did not share their max")
	m.do("leaf/1.1")
	m.do("leaf/1.2")
	g := m.gather("end")
	m.check(len(g.Skipped) == 1 && !g.Incomplete, "gathered %+v", g)
}

const supervised = `tasks:
  brief: {needs: [{task: end, kind: revision, rounds: 1, carries: note}]}
  boss: {within: 1h, needs: [brief], gather: {partial: {disclose: 1}}}
  work: {within: 10m, needs: [{task: boss, kind: allocation, max: 4, waves: 2}]}
  end: {needs: [boss, work], gather: {partial: {disclose: 1}}}`

func TestASupervisorHandsOutWavesWithinItsBounds(t *testing.T) {
	m := start(t, supervised)
	m.do("brief")
	first := m.gather("boss")
	m.check(fmt.Sprint(first.Allowances) == "[{work [] 4 2}]", "it may hand out %v", first.Allowances)
	m.refused(run.BadItem, "send the slots alone")(m.try("boss", to("work", ""), says("all")))
	m.do("boss", to("work", ""), to("work", ""))
	m.do("work/1")
	m.expect("OPEN boss=waiting work/2=ready end=waiting")
	m.wait(5 * time.Minute)
	m.do("work/2")
	second := m.gather("boss")
	m.check(senders(second) == "brief work[1] work[2]" && second.Deadline.Equal(m.now.Add(time.Hour)), "gathered %s until %s", senders(second), second.Deadline)
	m.refused(run.BadBasis, "not a Gather")(m.Send("boss", run.Request{Task: "boss", Basis: first.Handle, Items: []run.Item{to("work", "")}}, m.now, judge{}))

	sent := m.do("boss", to("work", ""), to("work", ""), to("work", ""))
	m.check(sent.Wave == 2 && fmt.Sprint(sent.Skipped) == "[work[5]]", "the second wave is %+v", sent)
	m.do("work/3")
	m.wait(10 * time.Minute)
	last := m.gather("boss")
	m.check(last.Incomplete && len(last.Missing) == 1 && len(last.Skipped) == 1 && len(last.Allowances) == 0, "gathered %+v", last)
	m.refused(run.WavesExhausted, "all 2 of its waves")(m.try("boss", to("work", "")))
	m.expect("end=waiting")
	m.do("boss")
	m.check(senders(m.gather("end")) == "boss work[1] work[2] work[3]", "the end gathered %s", senders(m.gather("end")))
	checkReplay(m)
}

func TestARevisionSupersedesEveryWave(t *testing.T) {
	m := start(t, supervised)
	m.do("brief")
	var handles []string
	for _, slot := range []string{"1", "2"} {
		handles = append(handles, m.gather("boss").Handle, m.result("boss", to("work", "")), m.result("work/"+slot))
	}
	handles = append(handles, m.result("boss"))
	m.do("end", to("brief", ""))
	for i, handle := range handles {
		m.check(m.Superseded(handle), "handle %d stands", i)
	}
	m.do("brief")
	m.check(senders(m.gather("boss")) == "brief" && m.do("boss", to("work", "")).Wave == 1, "the supervisor did not start again")
}

func TestASupervisorCanBeTheOutput(t *testing.T) {
	m := start(t, "tasks: {end: {gather: {partial: fail}}, work: {needs: [{task: end, kind: allocation, max: 2, waves: 2}]}}")
	m.do("end", to("work", ""))
	m.do("work/1")
	m.do("end")
	m.expect("DONE")
}

const debating = `tasks:
  motion: {}
  pro: {within: 1h, needs: [motion]}
  con: {within: 1h, needs: [motion]}
  end: {needs: [{task: pro, kind: contest, rounds: 3}, {task: con, kind: contest, rounds: 3}], gather: {partial: fail}}`

func TestEntriesAreSealedWithinARoundAndOpenInTheNext(t *testing.T) {
	m := start(t, debating)
	m.check(len(m.Plan.Findings) == 0, "findings: %v", m.Plan.Findings)
	m.do("motion")
	for _, round := range []string{"@1", "@2"} {
		entry := m.result("pro" + round)
		m.check(!m.MayRead("con", entry) && !m.MayRead("end", entry), "the entry of round %s is not sealed", round)
		m.refused(run.MissingInput, "con"+round)(m.try("pro", says("early")))
		m.do("con" + round)
		m.check(m.MayRead("con", entry), "the entry of round %s is still sealed", round)
	}
	m.check(senders(m.gather("con")) == "con@1 con@2 motion pro@1 pro@2", "con heard %s", senders(m.gather("con")))
	last := m.result("pro")
	m.do("con")
	m.check(m.MayRead("end", last) && !m.MayRead("con", last), "the last entries are for the judge alone")
	m.refused(run.AlreadyDone, "")(m.try("pro", says("a fourth")))
	g := m.gather("end")
	m.check(senders(g) == "con con@1 con@2 pro pro@1 pro@2" && !g.Incomplete, "the judge heard %s", senders(g))
}

func TestAMissedRoundIsDisclosedAndTheDebateGoesOn(t *testing.T) {
	m := start(t, debating)
	m.do("motion")
	m.do("pro@1")
	m.wait(time.Hour)
	m.refused(run.TooLate, "")(m.try("con@1", says("late")))
	g := m.gather("con@2")
	m.check(g.Incomplete && fmt.Sprint(g.Missing) == "[con@1]", "gathered %+v", g)
}

const nested = `tasks:
  claim: {}
  check: {uses: inner, needs: [claim]}
  other: {needs: [claim]}
  end: {needs: [{task: check, kind: aggregation}, {task: other, kind: aggregation}], gather: {partial: {disclose: 1}}}
---
limits: {messages: 6, tokens: 100, time: 1h}
routes: {doubt: {after: plan, when: x, wakes: audit}}
tasks:
  plan: {}
  audit: {needs: [plan]}
  work: {needs: [{task: plan, kind: allocation, max: 9}]}
  end: {by: checker, needs: [plan, work, audit], gather: {partial: fail}}`

func startNested(t *testing.T) *team {
	m := start(t, nested)
	m.wait(2 * time.Hour) // its clock has not started
	m.do("claim")
	m.do("other")
	return m
}

func TestASubgraphTakesItsUsersInputsAndGivesItsResult(t *testing.T) {
	m := startNested(t)
	m.check(senders(m.gather("check.plan")) == "claim", "its first task gathered %s", senders(m.gather("check.plan")))
	m.do("check.plan", says("conflict"), to("check.work", ""))
	m.do("check.work/1")
	m.do("check.audit")
	m.do("check")
	g := m.gather("end")
	m.check(senders(g) == "check other" && !g.Incomplete, "the end gathered %s", senders(g))
}

func TestASubgraphHasItsOwnBoundsAndTheRunGoesOn(t *testing.T) {
	t.Run("messages", func(t *testing.T) {
		m := startNested(t)
		sent := m.do("check.plan", says("fine"), to("check.work", ""), to("check.work", ""), to("check.work", ""))
		m.check(len(sent.Skipped) == 1 && sent.Skipped[0].Reason == "messages", "skipped %+v", sent.Skipped)
	})
	t.Run("tokens", func(t *testing.T) {
		m := startNested(t)
		m.do("check.plan", says("fine"), to("check.work", ""))
		costly := says("long")
		costly.Cost.TokensOut = 101
		m.refused(run.LimitReached, "of the subgraph check")(m.try("check.work/1", costly))
		m.expect("OPEN check.plan=done check.work/1=failed check=blocked end=ready")
		m.check(m.gather("end").Incomplete && m.View(m.now).Subgraphs["check"].Bound == "tokens", "it is not marked")
		checkReplay(m)
	})
	t.Run("time", func(t *testing.T) {
		m := startNested(t)
		m.wait(59 * time.Minute)
		m.do("check.plan", says("fine"), to("check.work", ""))
		m.check(m.View(m.now).Next.Equal(m.now.Add(time.Minute)), "the next change is at %s", m.View(m.now).Next)
		m.wait(time.Minute)
		m.expect("OPEN check.work/1=timed_out check=blocked end=ready")
	})
}

func TestARouteWakesAWholeSubgraphAndSubgraphsNest(t *testing.T) {
	m := start(t, `routes: {more: {by: end, wakes: deep}}
tasks: {deep: {uses: inner}, end: {needs: [deep]}}
---
tasks: {a: {uses: innermost}, end: {by: b, needs: [a]}}
---
limits: {time: 1h}
tasks: {x: {}, end: {by: y, needs: [x]}}`)
	m.expect("deep.a.x=dormant deep.a=dormant deep=dormant end=ready")
	m.wait(3 * time.Hour)
	m.check(m.Activate("end", "more", "", m.now) == nil, "it did not wake")
	m.do("deep.a.x")
	m.do("deep.a")
	m.wait(3 * time.Hour)
	m.expect("deep=ready end=waiting")
}

const paying = `tasks:
  amount: {needs: [{task: review, kind: revision, rounds: 2, carries: note}]}
  review: {needs: [amount]}
  pay: {effect: pay, needs: [amount]}
  end: {needs: [pay, review], gather: {partial: {retry: 1}}}`

func (m *team) settle(key string, happened bool, proposedAt time.Time) {
	m.t.Helper()
	err := m.Settle(place("pay"), key, run.Ending{Intent: "in_1", Action: "pay", State: "X", Happened: happened, ProposedAt: proposedAt}, m.now, judge{})
	m.check(err == nil, "settling: %v", err)
}

func TestAnEffectsResultIsItsIntentsOutcome(t *testing.T) {
	m := start(t, paying)
	m.settle(m.EffectKey(place("pay")), true, m.now)
	m.expect("pay=waiting")
	m.do("amount")
	first := m.gather("pay").EffectKey
	m.refused(run.IsEffect, "under the key")(m.try("pay", says("paid")))
	m.refused(run.IsEffect, "under the key")(m.try("pay", failure))
	m.settle(first, false, m.now)
	m.settle(first, false, m.now)
	m.expect("pay=ready")
	second := m.gather("pay").EffectKey
	m.check(second != first, "a try that had no effect kept its key")
	m.settle(second, true, m.now)
	m.do("review")
	g := m.gather("end")
	m.check(string(g.Messages[0].Summary) == `{"intent_id":"in_1","action":"pay","state":"X"}` && !g.Incomplete, "gathered %s", g.Messages[0].Summary)
	checkReplay(m)
}

func TestARevisionNeverRepeatsAnEffect(t *testing.T) {
	for _, happened := range []bool{true, false} {
		m := start(t, paying)
		m.do("amount")
		key := m.gather("pay").EffectKey
		proposedAt := m.now
		m.wait(time.Minute)
		m.do("review", to("amount", ""))
		m.do("amount")
		m.check(m.gather("pay").EffectKey == key, "an intent that may be open lost its key")
		m.settle(key, happened, proposedAt)
		s := m.View(m.now).Tasks[m.Plan.Node("pay").Index][0]
		if happened {
			m.check(s.State == run.Done && s.Result.Incomplete && m.EffectKey(place("pay")) == key, "an effect of the old inputs is %+v", s)
		} else {
			m.check(s.State == run.Ready && s.Try == 1 && m.EffectKey(place("pay")) != key, "a try of the old inputs counts: %+v", s)
		}
	}
}

func TestATrialLosesWhatCompilePredicts(t *testing.T) {
	plan := compile(t, `tasks:
  a: {needs: [{task: end, kind: revision, rounds: 1, carries: note}]}
  b: {needs: [a]}
  w: {needs: [{task: a, kind: allocation, max: 2}]}
  end: {needs: [{task: b, kind: aggregation}, {task: w, kind: aggregation}], gather: {partial: fail}}`)
	shows := map[string]func(*team){
		"b no longer waits for a": func(m *team) {
			m.expect("a=ready b=ready")
			m.check(!m.MayRead("b", m.result("a")), "b was given a's result")
		},
		"w gets no slots":            func(m *team) { m.refused(run.NoEdge, "")(m.try("a", says("a"), to("w", ""))); m.expect("w=unused") },
		"end gathers nothing from b": func(m *team) { m.do("a", says("a"), to("w", "")); m.do("w/1"); m.expect("b=ready end=ready") },
		"end gathers nothing from w": func(m *team) { m.do("a", says("a"), to("w", "")); m.do("b"); m.expect("w/1=ready end=ready") },
		"end cannot send a back":     func(m *team) { m.do("a"); m.do("b"); m.refused(run.NoEdge, "")(m.try("end", to("a", ""))) },
	}
	for _, edge := range plan.Report().Ablation {
		shows[edge.Lost[0]](open(t, plan, run.Edge{From: edge.From, To: edge.To}))
		delete(shows, edge.Lost[0])
	}
	if len(shows) > 0 {
		t.Errorf("%d were not predicted", len(shows))
	}
	m := open(t, plan)
	m.refused(run.UnknownEdge, `from "b" to "a"`)(run.Open("run", plan, "opener", run.Opening{Without: []run.Edge{{From: "b", To: "a"}}}, m.now))
}

func TestACancelledRunTakesNothingMoreAndNarrows(t *testing.T) {
	for _, done := range []bool{false, true} {
		m := start(t, "tasks: {a: {}, end: {needs: [a]}}")
		m.do("a")
		m.gather("end")
		if done {
			m.do("end")
		}
		before := m.Mark(m.now)
		m.check(m.Cancel("opener", "a secret", m.now) && m.NarrowedSince(before, m.now) && !m.Cancel("opener", "", m.now), "it was not cancelled just once")
		m.expect("CANCELLED")
		m.refused(run.RunClosed, "opener cancelled it")(m.Gather("end", place("end"), m.now))
		m.refused(run.RunClosed, "opener cancelled it")(m.try("end", says("late")))
	}
}

func TestAnEffectIsNotCompleteUnlessItCanHaveHadOnlyItsPresentInputs(t *testing.T) {
	for name, proposedAt := range map[string]func(*team) time.Time{
		"before any input": func(m *team) time.Time {
			m.wait(time.Minute)
			m.do("amount")
			return m.now.Add(-time.Second)
		},
		"by a worker who gathered before a revision": func(m *team) time.Time {
			m.do("amount")
			m.gather("pay")
			m.do("review", to("amount", ""))
			m.do("amount")
			m.wait(time.Minute)
			return m.now
		},
	} {
		m := start(t, paying)
		m.settle(m.EffectKey(place("pay")), true, proposedAt(m))
		m.do("review")
		m.check(m.gather("end").Incomplete, "an effect that was proposed %s is complete", name)
	}
}

func TestNothingBeforeTheSlotsOfAnEffectCanChange(t *testing.T) {
	m := start(t, `routes: {doubt: {by: end, wakes: check}}
tasks:
  check: {}
  plan: {needs: [check, {task: review, kind: revision, rounds: 2, carries: note}]}
  review: {needs: [plan]}
  pay: {effect: pay, needs: [{task: plan, kind: allocation, max: 3}]}
  end: {needs: [pay, review], gather: {partial: fail}}`)
	m.do("plan", says("two"), to("pay", ""), to("pay", ""))
	m.refused(run.TooLate, "cancel the run")(m.try("review", to("plan", "")))
	m.refused(run.TooLate, "cancel the run")(nil, m.Activate("end", "doubt", "", m.now))
	m.expect("OPEN pay/1=ready pay/2=ready")
}

func TestASupervisorCanMakeUpForAFailedWaveWhileItHasAnother(t *testing.T) {
	m := start(t, supervised)
	m.do("brief")
	m.do("boss", to("work", ""))
	m.do("work/1", failure)
	m.expect("OPEN boss=ready")
	m.do("boss", to("work", ""))
	m.do("work/2", failure)
	m.expect("FAILED boss=blocked")
}
