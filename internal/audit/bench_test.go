package audit_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/remit/remit/internal/audit"
	tb "github.com/remit/remit/internal/tests/testbed"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

var logSize = flag.Int("receipts", 1_000_000, "the size of the log in BenchmarkLargeLog")

// fill copies one real payment's receipts and row, with other ids, times and amounts, while the replica
// seals them. One payment in 5,000 is large.
func fill(b *testing.B, bed *tb.Bed, start time.Time) {
	db, id := owner(b, bed), bed.As("payer").Execute(tb.Payment("model", 100)).GetId()
	model := bed.As("auditor").Receipts(id)
	var parsed []receipts.Receipt
	for _, r := range model {
		parsed = append(parsed, must(receipts.Parse([]byte(r.GetBody()))))
	}
	must(db.Exec(b.Context(), `SET synchronous_commit = off`))
	const batch = 1000
	for first := 0; first < *logSize/len(model); first += batch {
		var rows [][]any
		var ids []string
		var times []time.Time
		var amounts []int64
		for i := first; i < first+batch; i++ {
			chain, at, amount, prev := fmt.Sprintf("%s%08x", id[:len(id)-8], i), start.Add(time.Duration(i)*time.Second), int64(1+i%997), ""
			if i%5000 == 0 {
				amount = 40_000
			}
			ids, times, amounts = append(ids, chain), append(times, at), append(amounts, amount)
			for seq, r := range parsed {
				r.Chain, r.Time, r.Amount, r.Prev = chain, at, &amount, prev
				body := must(json.Marshal(&r))
				var detail []byte
				if prev = receipts.Hash(body); r.Detail != "" {
					detail = []byte(model[seq].GetDetail())
				}
				rows = append(rows, []any{at, seq, chain, string(r.Kind), r.Actor, bed.Keys.MAC(body), body, detail})
			}
		}
		must(db.Exec(b.Context(), `INSERT INTO intents (id, proposed_at, updated_at, amount, version, held, state, action, target, purpose, unit, resources, parties, approvers, progress, result)
			SELECT n.id, n.at, n.at, n.amount, version, held, state, action, target, purpose, unit, resources, parties, approvers, progress, result
			FROM intents i, unnest($2::text[], $3::timestamptz[], $4::bigint[]) n (id, at, amount) WHERE i.id = $1`, id, ids, times, amounts))
		must(db.CopyFrom(b.Context(), pgx.Identifier{"receipts"}, []string{"time", "seq", "chain", "kind", "actor", "mac", "body", "detail"}, pgx.CopyFromRows(rows)))
	}
	bed.Vouch()
	must(db.Exec(b.Context(), `ANALYZE`))
}

// measure runs a job over the whole log. Its memory is the peak of the heap in use, the replica's included.
// Its CPU time is this process's, without Postgres.
func measure(b *testing.B, size int64, job func()) {
	cpu := func() float64 {
		var usage syscall.Rusage
		must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
	}
	runtime.GC()
	done, peak, before := make(chan struct{}), make(chan uint64), cpu()
	go func() {
		var most uint64
		for stats := new(runtime.MemStats); ; most = max(most, stats.HeapInuse) {
			select {
			case <-done:
				peak <- most
				return
			case <-time.After(100 * time.Millisecond):
				runtime.ReadMemStats(stats)
			}
		}
	}()
	for b.Loop() {
		job()
	}
	close(done)
	b.ReportMetric(float64(<-peak)/1e6, "peak-heap-MB")
	b.ReportMetric(float64(size)*float64(b.N)/b.Elapsed().Seconds(), "receipts/s")
	b.ReportMetric(float64(size)*float64(b.N)/(cpu()-before), "receipts/cpu-s")
}

func BenchmarkLargeLog(b *testing.B) {
	bed, start := tb.New(b, tb.Options{}), time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	fill(b, bed, start)
	auditor, size, path := bed.As("auditor"), checkpoint(b, bed.Replica).GetSize(), filepath.Join(b.TempDir(), "export")
	late, large := timestamppb.New(start.Add(time.Duration(size/5)*time.Second)), new(int64(10_000))
	for name, request := range map[string]*remitv1.ListReceiptsRequest{
		"all": {}, "time": {Since: late}, "kind": {Kinds: []string{"attempt"}}, "state": {States: []remitv1.State{remitv1.State_STATE_SUCCEEDED}},
		"rare amount": {MinAmount: large}, "action": {Action: "payment.*"}, "no principal": {Principal: "x"}, "no approver": {Approver: "x"},
		"no resource": {Resource: "*/x"}, "never together": {Principal: "payer", Kinds: []string{"effect"}},
	} {
		b.Run("receipts/"+name, func(b *testing.B) {
			for b.Loop() {
				must(auditor.Audit.ListReceipts(b.Context(), request))
			}
		})
	}
	for name, request := range map[string]*remitv1.ListIntentsRequest{
		"all": {}, "time": {Until: late}, "no state": {States: []remitv1.State{remitv1.State_STATE_FAILED}}, "rare amount": {MinAmount: large},
		"action": {Action: "payment.*"}, "no action": {Action: "x"}, "principal": {Principal: "payer"}, "no principal": {Principal: "x"},
		"no approver": {Approver: "x"}, "no resource": {Resource: "*/x"},
	} {
		b.Run("intents/"+name, func(b *testing.B) {
			for b.Loop() {
				must(auditor.Intents.ListIntents(b.Context(), request))
			}
		})
	}
	b.Run("proof", func(b *testing.B) {
		for b.Loop() {
			must(auditor.Audit.GetProof(b.Context(), &remitv1.GetProofRequest{Size: size, Claim: &remitv1.GetProofRequest_Position{Position: rand.Int64N(size)}}))
		}
	})
	b.Run("export", func(b *testing.B) { measure(b, size, func() { exportTo(b, auditor, path) }) })
	b.Run("verify", func(b *testing.B) {
		if _, err := os.Stat(path); err != nil {
			exportTo(b, auditor, path)
		}
		measure(b, size, func() {
			file := must(os.Open(path))
			defer file.Close()
			if got := must(audit.Verify(b.Context(), file, audit.Check{Keys: must(receipts.ParseKeys(bed.PublicKey))})).Receipts; got < int64(*logSize) {
				b.Fatalf("verified %d receipts", got)
			}
		})
	})
}

func exportTo(b *testing.B, auditor *tb.Caller, path string) {
	file, stream := must(os.Create(path)), must(auditor.Audit.Export(b.Context(), &remitv1.ExportRequest{}))
	defer file.Close()
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return
		}
		must(file.Write(must(chunk, err).GetData()))
	}
}
