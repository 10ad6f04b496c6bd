package run_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/remit/remit/internal/topology"
	"github.com/remit/remit/internal/topology/run"
)

const audited = `tasks:
  claim: {}
  extra: {within: 1m}
  amount: {needs: [claim, {task: extra, optional: true}, {task: end, kind: revision, carries: note, rounds: 1}]}
  vote: {}
  end: {needs: [amount, {task: vote, kind: aggregation}, {task: claim, kind: aggregation}], gather: {partial: {disclose: 1}}}
limits: {time: 3h}`

func TestEvidence(t *testing.T) {
	plan := compile(t, audited)
	for name, c := range map[string]struct {
		spoil func(*team, *run.Citation)
		want  run.Code
	}{
		"sound":             {func(*team, *run.Citation) {}, ""},
		"from a done run":   {func(m *team, _ *run.Citation) { m.do("vote"); m.do("end") }, ""},
		"left out":          {func(_ *team, c *run.Citation) { delete(c.Handles, "amount") }, run.EvidenceMissing},
		"made up":           {func(_ *team, c *run.Citation) { c.Handles["amount"] = "run.0000" }, run.EvidenceUnknown},
		"a gather's handle": {func(m *team, c *run.Citation) { c.Handles["amount"] = m.gather("amount").Handle }, run.EvidenceUnknown},
		"not the reader":    {func(_ *team, c *run.Citation) { c.Proposer = "vote" }, run.EvidenceUnknown},
		"two runs": {func(_ *team, c *run.Citation) {
			c.Demand.Slots, c.Handles["claim"] = []string{"amount", "claim"}, "other.0000"
		}, run.EvidenceWrongRun},
		"another subject":  {func(_ *team, c *run.Citation) { c.Subject = "case-2" }, run.EvidenceWrongRun},
		"another topology": {func(_ *team, c *run.Citation) { c.Demand.Topology = "other" }, run.EvidenceWrongRun},
		"another task":     {func(m *team, c *run.Citation) { c.Handles["amount"] = m.result("vote") }, run.EvidenceWrongTask},
		"superseded":       {func(m *team, _ *run.Citation) { m.do("vote"); m.do("end", to("amount", "")) }, run.EvidenceSuperseded},
		"a revision's note": {func(m *team, c *run.Citation) {
			m.do("vote")
			c.Demand.Slots, c.Handles["end"] = []string{"end"}, m.result("end", to("amount", ""))
		}, run.EvidenceWrongTask},
		"abstained": {func(m *team, c *run.Citation) {
			c.Demand.Slots, c.Handles["vote"] = []string{"vote"}, m.result("vote", run.Item{Outcome: run.OutcomeAbstain})
		}, run.EvidenceAbstained},
		"incomplete": {func(m *team, c *run.Citation) {
			m.do("vote", failure)
			c.Demand.Slots, c.Handles["end"] = []string{"end"}, m.result("end")
		}, run.EvidenceIncomplete},
		"fresh, on a stale input": {func(m *team, _ *run.Citation) { m.wait(time.Minute) }, run.EvidenceStale},
		"halted":                  {func(m *team, _ *run.Citation) { m.wait(3 * time.Hour) }, run.EvidenceRunClosed},
		"failed":                  {func(m *team, _ *run.Citation) { m.do("vote"); m.do("end", failure) }, run.EvidenceRunClosed},
		"disagrees": {func(_ *team, c *run.Citation) {
			c.Agrees = func(string, *run.Message) error { return errors.New("no") }
		}, run.EvidenceDisagrees},
	} {
		t.Run(name, func(t *testing.T) {
			m := open(t, plan)
			m.do("claim")
			m.do("extra")
			m.wait(59 * time.Minute)
			citation := run.Citation{
				Demand:  topology.Evidence{Topology: "test", MaxAge: topology.Duration(time.Hour), Slots: []string{"amount"}},
				Subject: "case-1", Proposer: "end", Handles: map[string]string{"amount": m.result("amount")},
				Agrees: func(string, *run.Message) error { return nil },
			}
			c.spoil(m, &citation)
			verdict := citation.Check(m.Run, m.now)
			if c.want == "" {
				m.check(len(verdict.Refusals) == 0 && verdict.Until.Equal(m.OpenedAt.Add(time.Hour)), "verdict %+v", verdict)
			} else {
				m.check(len(verdict.Refusals) == 1 && verdict.Refusals[0].Code == c.want, "got %v, want %s", verdict.Refusals, c.want)
			}
		})
	}
}

func TestAnAuthorCannotUnsealByCiting(t *testing.T) {
	m := start(t, contest)
	citation := run.Citation{
		Demand:  topology.Evidence{Topology: "test", Slots: []string{"x"}},
		Subject: "case-1", Proposer: "x", Handles: map[string]string{"x": m.result("x")},
	}
	verdict := citation.Check(m.Run, m.now)
	m.check(len(verdict.Cited) == 0 && verdict.Refusals[0].Code == run.EvidenceSealed, "verdict %+v", verdict)
	m.check(citation.Check(nil, m.now).Refusals[0].Code == run.EvidenceUnknown, "a run that does not exist")
}

func TestAncestry(t *testing.T) {
	m := start(t, audited)
	claim, extra, vote, amount := m.result("claim"), m.result("extra"), m.result("vote"), m.result("amount")
	got := m.Ancestry(amount)
	m.check(slices.Equal(got, []string{amount, m.gather("amount").Handle, claim, extra, m.gather("claim").Handle, m.gather("extra").Handle}), "ancestry %v, with vote %s", got, vote)
}
