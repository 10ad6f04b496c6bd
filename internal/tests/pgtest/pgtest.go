// Package pgtest gives each test a database of its own in one real Postgres for the whole package.
package pgtest

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/localpg"
)

var (
	databases atomic.Int64
	started   atomic.Pointer[localpg.Cluster]
	cluster   = sync.OnceValues(func() (*localpg.Cluster, error) {
		c, err := localpg.Start(context.Background(), localpg.Options{Settings: map[string]string{
			"max_connections":  "1500", // the fault tests run about a hundred replicas at once
			"full_page_writes": "off",
			"autovacuum":       "off",
			"jit":              "off",
			"wal_init_zero":    "off",
		}})
		started.Store(c)
		return c, err
	})
)

// Main is the body of a TestMain: it runs the tests, stops the cluster if one was started, and exits.
func Main(m interface{ Run() int }) {
	// These tests spend about half their time waiting, so more run at once than there are cores.
	// The command line is parsed later, so -parallel still wins.
	_ = flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0))) // package testing has that flag
	debug.SetGCPercent(400)                                              // as `remit serve` does
	code := m.Run()
	if c := started.Load(); c != nil {
		if err := c.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			code = 1
		}
	}
	os.Exit(code)
}

// URL returns the address of an empty database that is dropped when the test ends. Without Postgres
// the test fails.
func URL(t testing.TB) string {
	t.Helper()
	c, err := cluster()
	if err != nil {
		t.Fatal(err)
	}
	name := newName()
	url, err := c.CreateDatabase(context.Background(), name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := drop(context.Background(), c, name); err != nil {
			t.Logf("dropping database %s: %v", name, err)
		}
	})
	return url
}

func newName() string { return fmt.Sprintf("test_%d", databases.Add(1)) }

func drop(ctx context.Context, c *localpg.Cluster, name string) error {
	return connected(ctx, c.URL(), func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "DROP DATABASE "+name+" WITH (FORCE)")
		return err
	})
}

func connected(ctx context.Context, url string, use func(*pgx.Conn) error) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	return use(conn)
}
