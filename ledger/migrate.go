package ledger

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrations embed.FS

const versionTable = "schema_versions"

var errSchemaBehind = errors.New("the database's schema is older than this program; run `remit migrate`")

// Migrate brings the schema up to date. Several replicas may call it at once, and it needs no right to
// change the schema if that is current.
func Migrate(ctx context.Context, url string) error {
	pool, err := connect(ctx, url)
	if err != nil {
		return err
	}
	defer pool.Close()
	if err := checkSchema(ctx, pool); !errors.Is(err, errSchemaBehind) {
		return err
	}
	// A transaction's lock on a connection of its own, since a pooler can break a session's.
	lock, err := pgx.ConnectConfig(ctx, pool.Config().ConnConfig)
	if err != nil {
		return unavailable("migrating", err)
	}
	defer lock.Close(ctx)
	if _, err := lock.Exec(ctx, fmt.Sprintf(`BEGIN; SELECT pg_advisory_xact_lock(%d, 0)`, lockMigration)); err != nil {
		return unavailable("waiting for another replica's migration", err)
	}
	provider, err := migrator(pool)
	if err != nil {
		return err
	}
	defer provider.Close()
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrating: %w", err)
	}
	return nil
}

func migrator(pool *pgxpool.Pool) (*goose.Provider, error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(goose.DialectPostgres, stdlib.OpenDBFromPool(pool), files, goose.WithTableName(versionTable))
}

// checkSchema only reads, unlike goose, which creates its table when it is asked for a version.
func checkSchema(ctx context.Context, pool *pgxpool.Pool) error {
	provider, err := migrator(pool)
	if err != nil {
		return err
	}
	defer provider.Close()
	sources := provider.ListSources()
	want := sources[len(sources)-1].Version

	var have int64
	err = pool.QueryRow(ctx, `SELECT coalesce(max(version_id), 0) FROM `+versionTable).Scan(&have)
	switch {
	case err != nil && sqlState(err) != undefinedTable:
		return unavailable("reading the schema's version", err)
	case have < want:
		return errSchemaBehind
	case have > want:
		return fmt.Errorf("the database's schema has version %d and this program knows up to %d; run a newer remit", have, want)
	}
	return nil
}

const undefinedTable = "42P01"

// sqlState is the code of an error that Postgres itself reported, or empty.
func sqlState(err error) string {
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return pgErr.Code
	}
	return ""
}
