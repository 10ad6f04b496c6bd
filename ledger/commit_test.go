package ledger

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/keyring"
	"github.com/remit/remit/internal/tests/pgtest"
	"github.com/remit/remit/receipts"
)

func TestMain(m *testing.M) {
	check(flag.Set("rapid.seed", "1"))
	// The seed repeats a failure, and a planted bug must leave no file in the tree.
	check(flag.Set("rapid.nofailfile", "true"))
	pgtest.Main(m)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func open(t *testing.T, url string, keys *keyring.Keyring) *Ledger {
	check(Migrate(t.Context(), url))
	l := must(Open(t.Context(), url, keys))
	t.Cleanup(l.Close)
	return l
}

func newKeys() *keyring.Keyring {
	secret, _, err := keyring.Generate()
	check(err)
	return must(keyring.Parse(secret))
}

func change(id string, version int64, guards intent.Guards, keys ...string) *intent.Change {
	return &intent.Change{
		Guards: guards, Steps: []intent.Step{{Receipt: receipts.Receipt{Chain: id, Kind: receipts.KindDecision}}},
		Intent: intent.Intent{ID: id, Version: version, Progress: intent.Progress{ReceiptCount: version, BusinessKeys: keys, Charges: guards.MustFit}},
	}
}

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func rows(ctx context.Context, conn *pgxpool.Conn) (summary string) {
	check(conn.QueryRow(ctx, `SELECT concat_ws(' ', (SELECT sum(version) FROM intents), (SELECT count(*) FROM receipts),
		(SELECT count(*) FROM business_keys), (SELECT sum(used) FROM meters))`).Scan(&summary))
	return summary
}

func TestTheDatabasesClockDecidesThatAChangeIsLate(t *testing.T) {
	t.Parallel()
	l := open(t, pgtest.URL(t), newKeys())
	deadline := l.Now()
	l.clock.best.at = l.clock.best.at.Add(-time.Hour)
	if _, err := l.Commit(change("a", 0, intent.Guards{CommitBefore: deadline}), 0, time.Time{}); fmt.Sprint(err) != (&Conflict{Late: true}).Error() {
		t.Errorf("got %v", err)
	}
}

func TestReplicasThatRaceTakeEachKeyOnceAndKeepToTheBudget(t *testing.T) {
	t.Parallel()
	url, keys := pgtest.URL(t), newKeys()
	replicas := []*Ledger{open(t, url, keys), open(t, url, keys), open(t, url, keys)}
	charge := authority.Charge{Meter: authority.Meter{Grant: "hot"}, Window: authority.Window{Bucket: noon}, Amount: 1, Limit: 100}
	won := make([]bool, 600)
	var callers sync.WaitGroup
	for caller := range 30 {
		callers.Go(func() {
			for i := caller; i < len(won); i += 30 {
				guards := intent.Guards{CheckKeys: true, Reserve: true, MustFit: []authority.Charge{charge}}
				_, err := replicas[i%3].Commit(change(fmt.Sprint(i), 0, guards, fmt.Sprint(i/2)), 0, time.Time{})
				won[i] = err == nil
				if err != nil && !errors.As(err, new(*Conflict)) {
					t.Error(err)
				}
			}
		})
	}
	callers.Wait()
	conn := must(replicas[0].general.Acquire(t.Context()))
	defer conn.Release()
	if n, stored := len(slices.DeleteFunc(won, func(w bool) bool { return !w })), rows(t.Context(), conn); n != 100 || stored != "100 100 100 100" {
		t.Errorf("%d won, and the tables hold %s", n, stored)
	}
}

func TestABadValueFailsOnlyItsOwnChange(t *testing.T) {
	t.Parallel()
	l := open(t, pgtest.URL(t), newKeys())
	var batch []*write
	for _, id := range []string{"a", "nul\x00", "b"} {
		w := &write{Change: change(id, 0, intent.Guards{})}
		w.next = w.Intent
		check(l.encode(w))
		batch = append(batch, w)
	}
	if got := l.commitChanges(batch); got[0] != nil || got[1] == nil || got[2] != nil {
		t.Errorf("got %v", got)
	}
}

func TestAPanicInABatchStrandsNobody(t *testing.T) {
	t.Parallel()
	b := batcher[string]{commit: func(writes []string) []error {
		if writes[0] == "bug" {
			panic("bug")
		}
		return make([]error, len(writes))
	}}
	func() {
		defer func() { _ = recover() }()
		t.Error("it returned", b.submit("bug", 0))
	}()
	if err := b.submit("next", 0); err != nil {
		t.Error(err)
	}
}

func TestACommitReadsNoMoreRowsOnceTheTablesHaveGrown(t *testing.T) {
	t.Parallel()
	ctx, l := t.Context(), open(t, pgtest.URL(t), newKeys())
	conn := must(l.general.Acquire(ctx))
	defer conn.Release()
	// live takes some intents through two commits, and counts the rows that the second read.
	live := func(first, n int) (read int) {
		for version := range int64(2) {
			var batch []*write
			for i := first; i < first+n; i++ {
				w := &write{Change: change(fmt.Sprint(i), version, intent.Guards{})}
				w.next = w.Intent
				check(l.encode(w))
				batch = append(batch, w)
			}
			const count = `SELECT sum(seq_tup_read + coalesce(idx_tup_fetch, 0)) FROM pg_stat_xact_user_tables`
			var q query
			var before int
			guards, _ := mergeGuards(batch, l.Now())
			b, sql := begin(batch), writeSQL(&q, guards.condition(&q), batch)
			b.Queue(count).QueryRow(func(row pgx.Row) error { return row.Scan(&before) })
			b.Queue(sql, q.args...)
			b.Queue(count).QueryRow(func(row pgx.Row) error { return row.Scan(&read) })
			b.Queue(`COMMIT`)
			check(conn.SendBatch(ctx, b).Close())
			read -= before
		}
		return read
	}
	live(0, 20)
	must(conn.Exec(ctx, `VACUUM ANALYZE`))
	small := live(20, 5)
	live(100, 500)
	if large := live(30, 5); small == 0 || large > small {
		t.Errorf("it read %d rows, and then %d", small, large)
	}
}
