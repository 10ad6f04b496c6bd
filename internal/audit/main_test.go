package audit_test

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/audit"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/keyring"
	"github.com/remit/remit/internal/tests/pgtest"
	tb "github.com/remit/remit/internal/tests/testbed"
	"github.com/remit/remit/ledger"
	remitv1 "github.com/remit/remit/proto/remit/v1"
	"github.com/remit/remit/receipts"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// owner connects to the bed's database as someone who may change anything in it.
func owner(t testing.TB, bed *tb.Bed) *pgx.Conn {
	conn := must(pgx.Connect(t.Context(), bed.DatabaseURL))
	t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

func count(t testing.TB, db *pgx.Conn, sql string, args ...any) int64 {
	return must(pgx.CollectOneRow(must(db.Query(t.Context(), sql, args...)), pgx.RowTo[int64]))
}

func checkpoint(t testing.TB, r *tb.Replica) *remitv1.GetCheckpointResponse {
	return must(r.As("auditor").Audit.GetCheckpoint(t.Context(), &remitv1.GetCheckpointRequest{}))
}

// pay makes n small payments at once, spread over the replicas.
func pay(prefix string, n int, replicas ...*tb.Replica) {
	var wg sync.WaitGroup
	for i := range n {
		payer := replicas[i%len(replicas)].As("payer")
		wg.Go(func() { payer.Execute(tb.Payment(fmt.Sprint(prefix, i), int64(100+i))) })
	}
	wg.Wait()
}

func openLog(t testing.TB, url string, keys *keyring.Keyring) (*ledger.Ledger, *audit.Log) {
	store := must(ledger.Open(t.Context(), url, keys))
	t.Cleanup(store.Close)
	return store, audit.NewLog(store, keys, slog.New(slog.DiscardHandler))
}

func amend(t testing.TB, bed *tb.Bed, a ledger.Amendment) {
	store, _ := openLog(t, bed.DatabaseURL, bed.Keys)
	a.Steps = []intent.Step{{Receipt: receipts.Receipt{Kind: receipts.KindAuthority, Outcome: "restored"}}}
	if err := store.Amend(t.Context(), func(context.Context, ledger.Standing, time.Time) (ledger.Amendment, error) { return a, nil }); err != nil {
		t.Fatal(err)
	}
}
