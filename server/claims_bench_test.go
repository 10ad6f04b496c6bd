package server_test

import (
	"flag"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit/remit/internal/authority"
	tb "github.com/remit/remit/internal/tests/testbed"
	"github.com/remit/remit/internal/topology/run"
	remitv1 "github.com/remit/remit/proto/remit/v1"
)

var openRuns = flag.Int("open-runs", 100_000, "how many open runs BenchmarkAmongOpenRuns has")

// BenchmarkAmongOpenRuns times one caller over gRPC, against a Postgres that syncs its commits. Every run has a
// ready task that nobody has read yet. Give it a fixed count, such as -benchtime 1000x, of at most half the runs.
func BenchmarkAmongOpenRuns(b *testing.B) {
	bed := tb.New(b, tb.Options{DatabaseURL: durable(b)}, tb.File("pools.yaml", pools), tb.File("team.yaml", smallTeam))
	openRun(bed, "asker", "team", "the oldest")
	var next atomic.Int64
	together(64, func(int) {
		for n := next.Add(1); n <= int64(*openRuns); n = next.Add(1) {
			subject := strconv.FormatInt(n, 10)
			must(bed.Parts().Runs.Open(b.Context(), authority.Actor{ID: "boss"}, run.Opening{Topology: "job", Subject: subject}, subject))
		}
	})
	db := databaseOf(b, bed)
	tb.Eventually(b, "the log to catch up", func() bool { return rowCount(db, `SELECT count(*) FROM unsealed`) == 0 })
	// A new replica has no run in memory.
	bed.Stop(tb.Patience)
	bed.Replica = bed.Start()

	measure := func(name string, call func() (found int)) {
		b.Run(name, func(b *testing.B) {
			var took []time.Duration
			for b.Loop() {
				began := time.Now()
				if call() == 0 {
					b.Fatal("nothing was found")
				}
				took = append(took, time.Since(began))
			}
			slices.Sort(took)
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
		})
	}
	listRuns := func(by string, request *remitv1.ListRunsRequest) func() int {
		return func() int { return len(must(bed.As(by).Review.ListRuns(b.Context(), request)).GetRuns()) }
	}
	claim := func() int { return len(claimTask(bed.Replica, "ann", "job", "work").GetRun()) }
	measure("claim", claim)
	measure("list-10-tasks", func() int {
		return len(must(bed.As("ann").Exchange.ListTasks(b.Context(), &remitv1.ListTasksRequest{PageSize: 10})).GetTasks())
	})
	measure("list-own-run", listRuns("asker", &remitv1.ListRunsRequest{}))
	measure("list-by-subject", listRuns("auditor", &remitv1.ListRunsRequest{Subject: "1"}))
	measure("list-10-open-runs", listRuns("auditor", &remitv1.ListRunsRequest{State: runOpen, PageSize: 10}))
	must(db.Exec(b.Context(), `UPDATE ready_tasks SET leased_until = now() + interval '1 hour'
		WHERE (run, turn) IN (SELECT run, turn FROM ready_tasks ORDER BY ready_since LIMIT $1)`, *openRuns/10))
	measure("claim-past-a-tenth-leased", claim)
}
