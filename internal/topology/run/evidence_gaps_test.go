package run_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/tests/topologytest"
	"github.com/remit/remit/internal/topology"
	"github.com/remit/remit/internal/topology/run"
)

// judged checks one result as its own author would cite it, beside slots that are required only if woken.
func (m *team) judged(handle string, ifWoken ...string) run.Verdict {
	cited := m.Message(handle)
	slot := cited.From.Task
	return run.Citation{
		Demand:  topology.Evidence{Topology: "test", MaxAge: topology.Duration(time.Hour), Slots: append([]string{slot}, ifWoken...), IfWoken: ifWoken},
		Subject: "case-1", Proposer: cited.Author, Handles: map[string]string{slot: handle},
		Agrees: func(string, *run.Message) error { return nil },
	}.Check(m.Run, m.now)
}

func slots(task string, n int) (items []run.Item) {
	for range n {
		items = append(items, to(task, ""))
	}
	return items
}

const twoLevels = `tasks:
  top: {}
  manager: {needs: [{task: top, kind: allocation, max: 1}]}
  leaf: {needs: [{task: manager, kind: allocation, max: 2}]}
  sum: {needs: [leaf], gather: {partial: {disclose: 1}}}
  end: {needs: [sum]}`

func TestGapsComeFromAnywhereBehindAResult(t *testing.T) {
	m := start(t, twoLevels)
	m.do("top", slots("manager", 2)...)
	m.do("manager/1", slots("leaf", 9)...)
	m.do("leaf/1.1")
	m.do("leaf/1.2", failure)
	m.do("sum")
	verdict := m.judged(m.result("end"))
	const want = "7 slots of leaf (1.3, 1.4, 1.5, 1.6, 1.7, ...) were asked for, and skipped at the limit on max; " +
		"manager[2] was asked for, and skipped at the limit on max; leaf[1.2] was missing (failed)"
	m.check(authority.Join(verdict.Gaps["end"]) == want, "gaps %v", verdict.Gaps)
	m.check(strings.Contains(verdict.Refusals[0].Message, want), "refused with %v", verdict.Refusals)
}

func TestARunOfRelease1ShowsItsCutsAndIsNotDeniedForThem(t *testing.T) {
	m := start(t, twoLevels)
	opening := m.Events()[0]
	opening.Opened.Rules = run.Release1
	m.Run = run.Replay(m.ID, m.Plan, []run.Event{opening})
	m.do("top", slots("manager", 2)...)
	m.do("manager/1", slots("leaf", 3)...)
	m.do("leaf/1.1")
	m.do("leaf/1.2")
	verdict := m.judged(m.result("sum"))
	m.check(verdict.Refusals == nil && len(verdict.Gaps["sum"]) == 2, "verdict %+v", verdict)
}

func TestGapsAreBounded(t *testing.T) {
	var tasks, needs string
	for i := range 25 {
		tasks += fmt.Sprintf("t%d: {}, ", i)
		needs += fmt.Sprintf("{task: t%d, kind: aggregation}, ", i)
	}
	m := start(t, "tasks: {"+tasks+"end: {needs: ["+needs+"], gather: {partial: {disclose: 1}}}}")
	m.do("t0")
	for i := 1; i < 25; i++ {
		m.do(fmt.Sprint("t", i), failure)
	}
	gaps := m.judged(m.result("end")).Gaps["end"]
	m.check(len(gaps) == 21 && gaps[20].Code == run.MoreGaps && strings.HasSuffix(gaps[20].Message, " 4"), "gaps %v", gaps)
}

func TestAnEffectIsRemitsOwnWordAndSaysIfItIsOutdated(t *testing.T) {
	plan := topologytest.Compile(t, `tasks:
  price: {needs: [{task: check, kind: revision, carries: note, rounds: 1}]}
  check: {needs: [price]}
  pay: {effect: pay, needs: [price]}
  end: {needs: [pay, check], gather: {partial: fail}}`, topology.World{Actions: map[string]topology.Action{"pay": {}}})
	m := open(t, plan)
	m.do("price")
	key := m.gather("pay").EffectKey
	ending := run.Ending{Intent: "in_1", Happened: true, ProposedAt: m.now}
	m.wait(time.Second)
	m.do("check", to("price", ""))
	m.do("price")
	m.check(m.Settle(place("pay"), key, ending, m.now, judge{}) == nil, "settling")
	m.do("check")
	end := m.result("end")
	gaps := m.judged(end).Gaps["end"]
	m.check(authority.Join(gaps) == "pay was perhaps proposed without its present inputs", "gaps %v", gaps)

	var parts string
	for _, author := range m.Authors(topology.Evidence{}, []string{end}, m.now) {
		parts += author.ID + " "
	}
	// Without an Actor, each message stands for itself: the last two are the revision, and the price that it read.
	m.check(parts == "end check price check price ", "authors %s", parts)
}
