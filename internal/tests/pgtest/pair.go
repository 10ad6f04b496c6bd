package pgtest

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/localpg"
)

// Pair is a primary with a synchronous standby, for one test.
type Pair struct {
	t                testing.TB
	primary, standby *localpg.Cluster
}

// NewPair returns once commits wait for the standby. settings are the servers' own.
func NewPair(t testing.TB, settings map[string]string) *Pair {
	t.Helper()
	p := &Pair{t: t}
	p.primary = p.start(localpg.Options{Settings: settings})
	p.standby = p.start(localpg.Options{Settings: settings, StandbyOf: p.primary})
	p.exec(p.primary, `ALTER SYSTEM SET synchronous_standby_names = '*'`)
	p.exec(p.primary, `SELECT pg_reload_conf()`)
	p.await(`SELECT FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'`)
	return p
}

// URL is the address of the present primary.
func (p *Pair) URL() string { return p.primary.URL() }

// CutStandby makes every commit from now on wait for a standby that never gets it.
func (p *Pair) CutStandby() { p.must(p.standby.Crash()) }

// RejoinStandby lets the standby catch up.
func (p *Pair) RejoinStandby() { p.must(p.standby.Restart(context.Background())) }

// CancelWaits acts as an administrator who cancels each commit that waits for the standby, until stop is called.
func (p *Pair) CancelWaits() (stop func()) {
	ctx, cancel := context.WithCancel(p.t.Context())
	conn, err := pgx.Connect(ctx, p.URL())
	p.must(err)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer conn.Close(context.Background())
		for ctx.Err() == nil {
			_, _ = conn.Exec(ctx, `SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'`)
			time.Sleep(10 * time.Millisecond)
		}
	}()
	return func() {
		cancel()
		<-done
	}
}

// FailOver follows CutStandby. It loses whatever the primary has done since.
func (p *Pair) FailOver() {
	p.must(p.primary.Crash())
	p.RejoinStandby()
	p.exec(p.standby, `SELECT pg_promote()`)
	p.primary = p.standby
}

func (p *Pair) start(options localpg.Options) *localpg.Cluster {
	c, err := localpg.Start(context.Background(), options)
	p.must(err)
	p.t.Cleanup(func() { _ = c.Stop() })
	return c
}

func (p *Pair) exec(c *localpg.Cluster, sql string) (rows int64) {
	conn, err := pgx.Connect(p.t.Context(), c.URL())
	p.must(err)
	defer conn.Close(context.Background())
	tag, err := conn.Exec(p.t.Context(), sql)
	p.must(err)
	return tag.RowsAffected()
}

func (p *Pair) await(sql string) {
	for end := time.Now().Add(time.Minute); p.exec(p.primary, sql) == 0; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(end) {
			p.t.Fatalf("still no row from %s", sql)
		}
	}
}

func (p *Pair) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}
