package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/remit/remit/internal/localpg"
)

// rig is what all systems share: one Postgres, with a database for each, and one target.
type rig struct {
	dir       string
	cluster   *localpg.Cluster
	databases map[string]string
	target    *httptest.Server
	calls     atomic.Int64
	invoices  atomic.Int64
	// held is how many calls a slow target has in hand.
	held, mostHeld atomic.Int64
	// edits are pairs of old and new text for Remit's bundle. It and the tokens are made once, with its database.
	edits  []string
	tokens map[string]string
}

func newRig(ctx context.Context, settings map[string]string, walMB int, delay time.Duration) (_ *rig, err error) {
	r := &rig{databases: map[string]string{}}
	r.dir, err = os.MkdirTemp("", "remit-bench")
	if err != nil {
		return nil, err
	}
	// Any server that is used in earnest has changed these. Durability is untouched.
	all := map[string]string{"shared_buffers": "1GB", "min_wal_size": strconv.Itoa(walMB), "max_wal_size": strconv.Itoa(walMB)}
	maps.Copy(all, settings)
	r.cluster, err = localpg.Start(ctx, localpg.Options{Fsync: true, Settings: all})
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(r.dir))
	}
	r.target = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if _, err := io.Copy(io.Discard, req.Body); err != nil || req.Method != http.MethodPost {
			http.Error(w, "this target only takes payments", http.StatusBadRequest)
			return
		}
		n := r.calls.Add(1)
		if delay > 0 {
			r.hold(delay)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"id":"pay_%d","status":"settled"}`, n)
	}))
	if err := r.growWAL(ctx, walMB); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

// growWAL leaves Postgres with files of log to reuse, as it has after its first hours. Until then every
// commit stops while the next file is filled with zeros.
func (r *rig) growWAL(ctx context.Context, megabytes int) error {
	const segmentMB = 16
	pool, err := r.pool(ctx, "setup", 1, nil)
	if err != nil {
		return err
	}
	defer pool.Close()
	_, err = pool.Exec(ctx, `SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal() FROM generate_series(1, $1::int)`, megabytes/segmentMB)
	if err == nil {
		_, err = pool.Exec(ctx, `CHECKPOINT`)
	}
	return err
}

func (r *rig) hold(delay time.Duration) {
	held := r.held.Add(1)
	defer r.held.Add(-1)
	for most := r.mostHeld.Load(); held > most; most = r.mostHeld.Load() {
		r.mostHeld.CompareAndSwap(most, held)
	}
	time.Sleep(delay)
}

func (r *rig) close() {
	r.target.Close()
	if err := errors.Join(r.cluster.Stop(), os.RemoveAll(r.dir)); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
	}
}

// database gives a system's own database, and makes it the first time.
func (r *rig) database(ctx context.Context, system string) (url string, err error) {
	if r.databases[system] == "" {
		r.databases[system], err = r.cluster.CreateDatabase(ctx, system)
	}
	return r.databases[system], err
}

func (r *rig) pool(ctx context.Context, system string, size int32, settings map[string]string) (*pgxpool.Pool, error) {
	url, err := r.database(ctx, system)
	if err != nil {
		return nil, err
	}
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, err
	}
	config.MaxConns = size
	maps.Copy(config.ConnConfig.RuntimeParams, settings)
	return pgxpool.NewWithConfig(ctx, config)
}

// payment is one action, the same for every system.
type payment struct {
	Invoice string `json:"invoice"`
	From    string `json:"from"`
	To      string `json:"to"`
	Cents   int64  `json:"cents"`
}

func (r *rig) nextPayment() payment {
	return payment{Invoice: "INV-" + strconv.FormatInt(r.invoices.Add(1), 10), From: "ops", To: "acme", Cents: 1}
}
