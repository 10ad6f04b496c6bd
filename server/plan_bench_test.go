package server_test

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"

	"github.com/remit/remit/internal/bundle"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// BenchmarkPlan replays real payments through gRPC and Postgres, under a candidate with another policy and
// budget, and under one that also edits the action. held-MB is the most live heap that the plan added, which must not grow with the history.
func BenchmarkPlan(b *testing.B) {
	const callers = 50
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // as `remit serve` does
	bed := tb.New(b, tb.Options{})
	payer, operator := bed.As("payer"), bed.As("operator")
	policy := tb.Bundle(b, tb.Replace("> 50000", "> 49"), budgetOf(4_000_000))
	action := tb.Bundle(b, tb.Replace("> 50000", "> 49"), budgetOf(4_000_000), tb.Replace("minimum: 1", "minimum: 0"))
	made := 0
	for _, decisions := range []int{10_000, 40_000} {
		together(callers, func(caller int) {
			for i := made + caller; i < decisions; i += callers {
				payer.Execute(tb.Payment(fmt.Sprint(i), int64(1+caller)))
			}
		})
		made = decisions
		b.Run(fmt.Sprint("policy/", decisions), func(b *testing.B) { measurePlan(b, operator, policy, decisions) })
		b.Run(fmt.Sprint("action/", decisions), func(b *testing.B) { measurePlan(b, operator, action, decisions) })
	}
}

func measurePlan(b *testing.B, c *tb.Caller, candidate bundle.Files, decisions int) {
	runtime.GC()
	before, most := liveHeap(), 0.0
	for b.Loop() {
		most = max(most, planOnce(b, c, candidate, int64(decisions)))
	}
	b.ReportMetric(float64(b.N*decisions)/b.Elapsed().Seconds(), "decisions/s")
	b.ReportMetric((most-before)/1e6, "held-MB")
}

func planOnce(b *testing.B, c *tb.Caller, candidate bundle.Files, decisions int64) (mostHeap float64) {
	stream := must(c.Authority.PlanBundle(b.Context(), &remitv1.PlanBundleRequest{Files: candidate}))
	for {
		p := must(stream.Recv()).GetPlan()
		if mostHeap = max(mostHeap, liveHeap()); p == nil {
			continue
		}
		if p.GetReplay().GetReplayed() != decisions || len(p.GetReplay().GetTotals()) == 0 {
			b.Fatalf("the plan is %v", p)
		}
		return mostHeap
	}
}

func liveHeap() float64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return float64(sample[0].Value.Uint64())
}
