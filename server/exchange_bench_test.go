package server_test

import (
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

// BenchmarkSend has 64 clients, each of which opens a run, sends the results of its 20 tasks and opens the
// next. Clients and server share this process, and only Sends are counted.
func BenchmarkSend(b *testing.B) {
	const clients, perRun = 64, 20
	var tasks, needs string
	for i := range perRun {
		tasks += fmt.Sprintf("      t%d: {by: asker, makes: note}\n", i)
		needs += fmt.Sprintf("t%d, ", i)
	}
	wide := strings.NewReplacer("      check:", tasks+"      check:", "needs: [ask, check]", "needs: ["+needs+"ask, check]").Replace(smallTeam)
	bed := tb.New(b, tb.Options{DatabaseURL: durable(b)}, tb.File("team.yaml", wide))
	asker, items := bed.As("asker").Exchange, []*remitv1.Item{{Summary: object(`{"text": "a short result"}`)}}
	var next atomic.Int64
	b.ResetTimer()
	together(clients, func(int) {
		var run team
		for i, n := 0, next.Add(1); n <= int64(b.N); i, n = i+1, next.Add(1) {
			if i%perRun == 0 {
				run = openRun(bed, "asker", "team", strconv.FormatInt(n, 10))
			}
			must(asker.Send(b.Context(), &remitv1.SendRequest{Run: run.id, Task: fmt.Sprint("t", i%perRun), IdempotencyKey: strconv.Itoa(i), Items: items}))
		}
	})
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "sends/s")
}

// BenchmarkWithoutEvidence executes an action that demands no evidence, with and without a topology in its bundle.
func BenchmarkWithoutEvidence(b *testing.B) {
	for name, edits := range map[string][]tb.Edit{"alone": nil, "beside-a-topology": {tb.File("team.yaml", smallTeam)}} {
		b.Run(name, func(b *testing.B) {
			payer := tb.New(b, tb.Options{DatabaseURL: durable(b)}, edits...).As("payer")
			for n := 0; b.Loop(); n++ {
				tb.Is(b, payer.Execute(tb.Payment(strconv.Itoa(n), 1)), succeeded)
			}
		})
	}
}
