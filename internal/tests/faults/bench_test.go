package faults_test

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/demo/bank"
	"github.com/remit/remit/internal/localpg"
	tb "github.com/remit/remit/internal/tests/testbed"
)

// losingReplies is a bed whose Postgres flushes every commit, and whose bank pays and never answers.
func losingReplies(b *testing.B) *tb.Bed {
	cluster, err := localpg.Start(context.Background(), localpg.Options{Fsync: true})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = cluster.Stop() })
	bed := tb.New(b, tb.Options{DatabaseURL: cluster.URL()})
	bed.Bank.SetChaos(func(bank.Request) bank.Fault { return bank.LoseReply })
	return bed
}

// BenchmarkLostReply times a whole Execute: decision, attempt, the lost reply, readback and three commits.
func BenchmarkLostReply(b *testing.B) {
	bed := losingReplies(b)
	payer := bed.As("payer")
	var took []time.Duration
	for b.Loop() {
		began := time.Now()
		tb.Is(b, payer.Execute(tb.Payment(strconv.Itoa(len(took)), 1)), succeeded)
		took = append(took, time.Since(began))
	}
	slices.Sort(took)
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
	bed.Paid(len(took), len(took))
}

// BenchmarkDrainUnknown times one fresh replica that finds 10,000 UNKNOWN intents and a healthy target.
func BenchmarkDrainUnknown(b *testing.B) {
	const intents, clients = 10_000, 50
	for range b.N {
		b.StopTimer()
		bed := losingReplies(b)
		bed.Bank.HideRecords(true)
		payer := bed.As("payer")
		var load sync.WaitGroup
		for client := range clients {
			load.Go(func() {
				for i := client; i < intents; i += clients {
					if _, err := payer.Intents.Execute(b.Context(), tb.Executing(tb.Payment(strconv.Itoa(i), 1), 0)); err != nil {
						b.Error(err)
					}
				}
			})
		}
		load.Wait()
		bed.Stop(tb.Patience)
		if n := countIn(b, bed, "UNKNOWN"); n != intents {
			b.Fatalf("%d intents are UNKNOWN", n)
		}
		bed.Bank.HideRecords(false)

		b.StartTimer()
		bed.Start()
		for countIn(b, bed, "UNKNOWN") > 0 {
			time.Sleep(200 * time.Millisecond)
		}
		b.StopTimer()
		if n := countIn(b, bed, "SUCCEEDED"); n != intents {
			b.Fatalf("%d intents have SUCCEEDED", n)
		}
		bed.Paid(intents, intents)
	}
	b.ReportMetric(b.Elapsed().Seconds()/float64(b.N), "s/drain")
}

func countIn(b *testing.B, bed *tb.Bed, state string) (n int) {
	conn, err := pgx.Connect(b.Context(), bed.DatabaseURL)
	if err != nil {
		b.Fatal(err)
	}
	defer conn.Close(b.Context())
	if err := conn.QueryRow(b.Context(), `SELECT count(*) FROM intents WHERE state = $1`, state).Scan(&n); err != nil {
		b.Fatal(err)
	}
	return n
}
