package server_test

import (
	"context"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/remit/remit/internal/localpg"
	tb "github.com/remit/remit/internal/tests/testbed"
)

// durable starts a Postgres that flushes every commit, unlike the one that tests share.
func durable(b *testing.B) string {
	cluster := must(localpg.Start(context.Background(), localpg.Options{Fsync: true}))
	b.Cleanup(func() { _ = cluster.Stop() })
	return cluster.URL()
}

// BenchmarkExecute runs clients, server and bank in this one process.
func BenchmarkExecute(b *testing.B) {
	for _, clients := range []int{1, 64} {
		b.Run("clients="+strconv.Itoa(clients), func(b *testing.B) {
			bed := tb.New(b, tb.Options{DatabaseURL: durable(b)})
			payer := bed.As("payer")
			var next atomic.Int64
			b.ResetTimer()
			together(clients, func(int) {
				for n := next.Add(1); n <= int64(b.N); n = next.Add(1) {
					resp, err := payer.Intents.Execute(b.Context(), tb.Executing(tb.Payment(strconv.FormatInt(n, 10), 1), tb.Patience))
					if resp.GetIntent().GetState() != succeeded {
						b.Errorf("got %v, %v", resp, err)
						return
					}
				}
			})
			b.StopTimer()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "actions/s")
			bed.Paid(b.N, b.N)
		})
	}
}
