package ledger

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
)

//go:embed migrations/*.sql
var migrations embed.FS

const versionTable = "schema_versions"

var errSchemaBehind = errors.New("the database's schema is older than this program; run `remit migrate --serving-role ROLE` as the database's owner")

var errForeignSchema = errors.New("the database was made by another program, or by a build of remit from before its first release, " +
	"and no migration leads from it; check the URL, or export its receipts with the build that made it and start on an empty database")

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
		return while("migrating", unavailable(err))
	}
	defer lock.Close(ctx)
	if _, err := lock.Exec(ctx, fmt.Sprintf(`BEGIN; SELECT pg_advisory_xact_lock(%d, 0)`, lockMigration)); err != nil {
		return while("waiting for another replica's migration", unavailable(err))
	}
	provider, err := migrator(pool)
	if err != nil {
		return err
	}
	defer provider.Close()
	_, err = provider.Up(ctx)
	if sqlState(err) == noPrivilege {
		return fmt.Errorf("%w; this role may not change it: %w", errSchemaBehind, err)
	}
	return while("migrating", err)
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

	have, err := schemaVersion(ctx, pool)
	switch {
	case err != nil:
		return err
	case have < want:
		return errSchemaBehind
	case have > want:
		return fmt.Errorf("the database's schema has version %d and this program knows up to %d; run a newer remit, such as the one that migrated it, "+
			"or restore the backup from before that upgrade", have, want)
	}
	return nil
}

// schemaVersion is zero for an empty database.
func schemaVersion(ctx context.Context, pool *pgxpool.Pool) (int64, error) {
	var version int64
	var released bool
	// Builds before the first release numbered other schemas alike. This column came last, and is in migration 1.
	err := database{pool, confirmWrites}.row(ctx, `SELECT coalesce(max(version_id), 0),
		EXISTS (SELECT FROM pg_attribute WHERE attrelid = to_regclass('tokens') AND attname = 'made_with') FROM `+versionTable).Scan(&version, &released)
	switch {
	case sqlState(err) == undefinedTable:
		return 0, nil
	case sqlState(err) == undefinedColumn, err == nil && version > 0 && !released:
		return 0, errForeignSchema
	}
	return version, while("reading the schema's version", err)
}
