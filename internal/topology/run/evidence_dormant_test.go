package run_test

import (
	"slices"
	"testing"
	"time"

	"github.com/remit/remit/internal/topology/run"
)

const chainedScreens = `tasks:
  price: {}
  split: {}
  scan: {needs: [{task: split, kind: allocation, max: 2}]}
  look: {needs: [scan], gather: {partial: {disclose: 1}}}
  fraud: {needs: [look, scan], gather: {partial: {disclose: 1}}}
  end: {needs: [price, {task: scan, kind: aggregation}, look, fraud], gather: {partial: {disclose: 1}}}
routes:
  odd: {after: scan, when: conflict, wakes: [look]}
  risky: {after: look, when: conflict, wakes: [fraud]}
limits: {time: 3h}`

func TestASlotIsEmptyOnlyOnceEveryRouteToItIsDecided(t *testing.T) {
	plan := compile(t, chainedScreens)
	scanned := func(m *team, second run.Item) {
		m.do("split", slots("scan", 2)...)
		m.do("scan/1")
		m.do("scan/2", second)
	}
	for name, c := range map[string]struct {
		play func(*team)
		want run.Code
	}{
		"no slots yet": {func(*team) {}, run.EvidenceUndecided},
		"a slot is open": {func(m *team) {
			m.do("split", slots("scan", 2)...)
			m.do("scan/1")
		}, run.EvidenceUndecided},
		"a slot was cut": {func(m *team) {
			m.do("split", slots("scan", 3)...)
			m.do("scan/1")
			m.do("scan/2")
		}, run.EvidenceUndecided},
		"no slot was handed out":      {func(m *team) { m.do("split") }, run.EvidenceUndecided},
		"a slot failed":               {func(m *team) { scanned(m, failure) }, run.EvidenceUndecided},
		"the first route is decided":  {func(m *team) { scanned(m, says("fine")) }, ""},
		"the second route is open":    {func(m *team) { scanned(m, says("conflict")) }, run.EvidenceUndecided},
		"the second route is decided": {func(m *team) { scanned(m, says("conflict")); m.do("look") }, ""},
		"the second route has woken":  {func(m *team) { scanned(m, says("conflict")); m.do("look", says("conflict")) }, run.EvidenceMissing},
		"decided too long ago":        {func(m *team) { scanned(m, says("fine")); m.wait(59 * time.Minute) }, run.EvidenceStale},
	} {
		t.Run(name, func(t *testing.T) {
			m := open(t, plan)
			c.play(m)
			m.wait(time.Minute)
			verdict := m.judged(m.result("price"), "fraud")
			wanted := func(r *run.Refusal) bool { return r.Task == "fraud" && r.Code == c.want }
			if c.want == "" {
				m.check(verdict.Refusals == nil && len(verdict.Dormant) == 1 && verdict.Until.Equal(m.OpenedAt.Add(time.Hour)), "verdict %+v", verdict)
			} else {
				m.check(slices.ContainsFunc(verdict.Refusals, wanted), "got %v, want %s", verdict.Refusals, c.want)
			}
		})
	}
}
