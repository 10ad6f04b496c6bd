package server_test

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	tb "github.com/remit/remit/internal/tests/testbed"
)

// BenchmarkBatch proposes, approves and pays one batch, while another payment is made every 100 ms. held-MB is the
// most live heap that the run added, the toy bank's books included.
func BenchmarkBatch(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // as `remit serve` does
	for _, size := range []int{1_000, 10_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			bed := tb.New(b, tb.Options{}, tb.Budgets("[]"), tb.Replace(`"count": 2`, `"count": 1`))
			for round := 0; b.Loop(); round++ {
				measureBatch(b, bed, fmt.Sprint(round), size)
			}
		})
	}
}

func measureBatch(b *testing.B, bed *tb.Bed, key string, size int) {
	began := time.Now()
	lap := func(unit string) {
		b.ReportMetric(time.Since(began).Seconds(), unit)
		began = time.Now()
	}
	payer := bed.As("payer")
	request := tb.Payments(key, slices.Repeat([]int64{60000}, size)...)
	batch := payer.ProposeBatch(request)
	lap("propose-s")
	bed.As("approver-a").ApproveBatch(batch)
	lap("approve-s")
	payer.StartBatch(request)
	runtime.GC()
	before, most := liveHeap(), 0.0
	var singles []time.Duration
	for paid := len(bed.Bank.Payments()); len(bed.Bank.Payments()) < paid+size*9/10; time.Sleep(100 * time.Millisecond) {
		asked := time.Now()
		tb.Is(b, payer.Execute(tb.Payment(fmt.Sprint(key, " single ", len(singles)), 1)), succeeded)
		singles = append(singles, time.Since(asked))
		most = max(most, liveHeap())
	}
	payer.AwaitBatch(batch.GetId(), batchDone)
	lap("run-s")
	b.ReportMetric((most-before)/1e6, "held-MB")
	b.ReportMetric(float64(slices.Max(singles).Milliseconds()), "slowest-single-ms")
}
