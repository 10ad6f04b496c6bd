//go:build integration || slow

package faultrun_test

import (
	"context"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/localpg"
	"github.com/remit/remit/internal/tests/pgproxy"
	tb "github.com/remit/remit/internal/tests/testbed"
)

// database is a way to run Postgres. It is all that differs between the kinds of fault run.
type database interface {
	// prepare does what an operator does before the first replica starts, and returns the replicas' URL.
	prepare(*site) (url string)
	// proxies carry all of the replicas' connections.
	proxies() []*pgproxy.Proxy
	// addFaults puts this database's own faults among the others.
	addFaults(r *run, others []fault) []fault
	// awaitRecovery waits until the database is over its faults.
	awaitRecovery()
}

// pair is a primary with a synchronous standby, which the test promotes by hand.
type pair struct {
	t                *testing.T
	primary, standby *localpg.Cluster
	proxy            *pgproxy.Proxy
}

func (p *pair) prepare(s *site) string {
	p.t = s.t
	p.primary = p.start(nil)
	p.standby = p.start(p.primary)
	p.sql(p.primary, `ALTER SYSTEM SET synchronous_standby_names = '*'`)
	p.sql(p.primary, `SELECT pg_reload_conf()`)
	p.awaitRecovery()
	p.proxy = pgproxy.Start(p.t, p.primary.URL())
	return p.proxy.URL()
}

func (p *pair) start(standbyOf *localpg.Cluster) *localpg.Cluster {
	// Only processes crash here, so the kernel's cache is as good as the disk.
	c, err := localpg.Start(context.Background(), localpg.Options{StandbyOf: standbyOf, Settings: map[string]string{
		"max_connections": "200", "wal_keep_size": "256MB", "max_wal_size": "256MB", "wal_retrieve_retry_interval": "100ms",
	}})
	must(p.t, err)
	p.t.Cleanup(func() { _ = c.Stop() })
	return c
}

func (p *pair) proxies() []*pgproxy.Proxy { return []*pgproxy.Proxy{p.proxy} }

func (p *pair) addFaults(r *run, others []fault) []fault {
	crash := r.outage("Postgres crash", p.crash)
	list := append(others, slices.Repeat([]fault{crash}, 2+r.kills/50)...)
	r.shuffle(list)
	// A standby slows everything, so the failover comes early; but not before its primary has crashed once.
	third := len(list) / 3
	return slices.Concat([]fault{crash}, list[:third], []fault{r.outage("failover", p.failOver)}, list[third:])
}

func (p *pair) awaitRecovery() {
	tb.Eventually(p.t, "a synchronous standby", func() bool {
		return p.standby == nil || p.sql(p.primary, `SELECT FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'`) == 1
	})
}

// sql returns the number of rows.
func (p *pair) sql(c *localpg.Cluster, sql string) int64 {
	p.t.Helper()
	conn, err := pgx.Connect(p.t.Context(), c.URL())
	must(p.t, err)
	defer conn.Close(p.t.Context())
	tag, err := conn.Exec(p.t.Context(), sql)
	must(p.t, err)
	return tag.RowsAffected()
}

func (p *pair) crash() {
	must(p.t, p.primary.Crash())
	must(p.t, p.primary.Restart(p.t.Context()))
	p.awaitRecovery()
}

func (p *pair) failOver() {
	must(p.t, p.primary.Crash())
	p.sql(p.standby, `SELECT pg_promote()`)
	p.primary = p.standby
	p.standby = nil
	p.proxy.PointAt(p.primary.URL())
}
