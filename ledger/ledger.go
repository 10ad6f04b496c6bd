// Package ledger is Remit's store in Postgres. It commits what the pure core decided, under the
// guards that came with it, or says which guard failed.
//
// It is a part of the server, not an API for other programs.
package ledger

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/remit/remit/internal/keyring"
)

var (
	// ErrNotFound says that there is no such row.
	ErrNotFound = errors.New("not found")
	// ErrUnavailable says that the database did not do what was asked or did not answer.
	// After a write, the write may or may not have committed.
	ErrUnavailable = errors.New("the database is unavailable")
)

const (
	defaultConnections = 16
	connectTimeout     = 5 * time.Second
	// A write that takes longer than this is given up as in doubt.
	writeTimeout = 30 * time.Second
)

// Ledger is one replica's connection to the store.
type Ledger struct {
	pool         *pgxpool.Pool
	keys         *keyring.Keyring
	installation string
	clock        clock

	changes batcher[*write]
	// contended says that the last batch of changes had a conflict. Only the one under way touches it.
	contended bool
	amending  sync.Mutex
}

// Open connects to a database whose schema is current.
func Open(ctx context.Context, url string, keys *keyring.Keyring) (*Ledger, error) {
	pool, err := connect(ctx, url)
	if err != nil {
		return nil, err
	}
	l := &Ledger{pool: pool, keys: keys}
	l.changes.commit = l.commitChanges
	if err := l.start(ctx); err != nil {
		pool.Close()
		return nil, err
	}
	return l, nil
}

func (l *Ledger) start(ctx context.Context) error {
	if err := checkSchema(ctx, l.pool); err != nil {
		return err
	}
	if err := l.pool.QueryRow(ctx, `SELECT id FROM installation`).Scan(&l.installation); err != nil {
		return unavailable("reading the installation", err)
	}
	if _, err := l.AuthorityVersion(ctx); err != nil {
		return err
	}
	return l.adoptHead(ctx)
}

func connect(ctx context.Context, url string) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil {
		return nil, fmt.Errorf("reading the database URL: %w", err)
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultConnections
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	// A session that refuses writes may do so for good, as on a former primary. A new one finds the writer.
	keeps := config.ConnConfig.OnPgError
	config.ConnConfig.OnPgError = func(conn *pgconn.PgConn, err *pgconn.PgError) bool {
		const readOnly = "25006"
		return err.Code != readOnly && keeps(conn, err)
	}
	config.AfterConnect = packArrays
	return pgxpool.NewWithConfig(ctx, config)
}

// Close finishes the commit that is under way, refuses the rest, and disconnects.
func (l *Ledger) Close() { l.pool.Close() }

// Installation is the id that all replicas of this store share.
func (l *Ledger) Installation() string { return l.installation }

func unavailable(doing string, err error) error {
	if errors.Is(err, pgx.ErrNoRows) {
		return ErrNotFound
	}
	return fmt.Errorf("%s: %w: %w", doing, ErrUnavailable, err)
}

// nullable turns the zero time into NULL.
func nullable(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return &t
}
