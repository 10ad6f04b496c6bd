package ledger

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/remit/remit/internal/durable"
)

const (
	defaultConnections = 16
	connectTimeout     = 5 * time.Second
	// writers is how many may write at once: a batch of intents, a batch of runs and an amendment.
	writers = 3
)

// connections shares out a replica's connections, so that no amount of slow queries keeps a payment or
// a freeze waiting for one. Each pool has at least one, and opens them as they are needed.
type connections struct {
	writing, authority, general *pgxpool.Pool
	heartbeat                   *heartbeat
}

func openConnections(ctx context.Context, url string) (*connections, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	c := &connections{heartbeat: startHeartbeat(config)}
	forAuthority := config.MaxConns / 4
	const forHeartbeat = 1
	shares := map[**pgxpool.Pool]int32{
		&c.writing:   writers,
		&c.authority: forAuthority,
		&c.general:   config.MaxConns - writers - forAuthority - forHeartbeat,
	}
	for pool, share := range shares {
		own := config.Copy()
		own.MaxConns = max(share, 1)
		own.MinConns = config.MinConns * own.MaxConns / config.MaxConns
		own.MinIdleConns = config.MinIdleConns * own.MaxConns / config.MaxConns
		*pool, err = pgxpool.NewWithConfig(ctx, own)
		if err != nil {
			c.close()
			return nil, err
		}
	}
	return c, nil
}

func (c *connections) close() {
	for _, pool := range []*pgxpool.Pool{c.writing, c.authority, c.general} {
		if pool != nil {
			pool.Close()
		}
	}
	c.heartbeat.stop()
}

// connect opens a plain pool, for the owner's work on the schema.
func connect(ctx context.Context, url string) (*pgxpool.Pool, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	return pgxpool.NewWithConfig(ctx, config)
}

func parseURL(url string) (*pgxpool.Config, error) {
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
		return err.Code != readOnly && keeps(conn, err)
	}
	durable.Watch(&config.ConnConfig.Config)
	return config, nil
}
