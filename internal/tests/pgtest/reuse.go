package pgtest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Schema lends tests databases that have one schema. Making one costs more than most tests do, so a
// database goes on to the next test, emptied and under a new name, unless its test changed more than rows.
type Schema struct {
	// Create makes the schema in an empty database.
	Create func(ctx context.Context, url string) error
	// Seed is SQL for the rows that Create inserts. Keep names the tables that hold only such rows.
	Seed string
	Keep []string

	mu   sync.Mutex
	idle []lent
}

// lent is a database, with the state of its catalog and of the kept tables when it was made.
type lent struct{ name, url, fingerprint string }

// URL returns the address of a database that is as Create left it.
func (s *Schema) URL(t testing.TB) string {
	t.Helper()
	db, err := s.take(context.Background())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if s.giveBack(context.Background(), db) == nil {
			return
		}
		if err := drop(context.Background(), started.Load(), db.name); err != nil {
			t.Logf("dropping database %s: %v", db.name, err)
		}
	})
	return db.url
}

func (s *Schema) take(ctx context.Context) (db lent, err error) {
	s.mu.Lock()
	if last := len(s.idle) - 1; last >= 0 {
		db = s.idle[last]
		s.idle = s.idle[:last]
	}
	s.mu.Unlock()
	if db.name != "" {
		return db, nil
	}
	c, err := cluster()
	if err != nil {
		return db, err
	}
	db.name = newName()
	db.url, err = c.CreateDatabase(ctx, db.name)
	if err != nil {
		return db, err
	}
	if err := s.Create(ctx, db.url); err != nil {
		return db, err
	}
	return db, connected(ctx, db.url, func(conn *pgx.Conn) error {
		return conn.QueryRow(ctx, s.fingerprintSQL()).Scan(&db.fingerprint)
	})
}

// fingerprintSQL changes with any DDL, grant, setting or statistic, since each writes a row of the catalog.
func (s *Schema) fingerprintSQL() string {
	const here = ` = (SELECT oid FROM pg_database WHERE datname = current_database())`
	tables := append([]string{"pg_class", "pg_proc", "pg_trigger", "pg_constraint", "pg_namespace", "pg_statistic", "pg_db_role_setting WHERE setdatabase" + here}, s.Keep...)
	sql := `SELECT concat((SELECT (datallowconn, datconnlimit, datacl, datdba) FROM pg_database WHERE oid` + here + `)`
	for _, table := range tables {
		sql += `, (SELECT (count(*), sum(xmin::text::bigint)) FROM ` + table + `)`
	}
	return sql + `)`
}

func (s *Schema) giveBack(ctx context.Context, db lent) error {
	err := connected(ctx, db.url, func(conn *pgx.Conn) error { return s.empty(ctx, conn, db) })
	if err != nil {
		return err
	}
	// Whatever the last test left running cannot find the database under its new name.
	name := newName()
	err = connected(ctx, started.Load().URL(), func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, fmt.Sprintf(`ALTER DATABASE %s RENAME TO %s`, db.name, name))
		return err
	})
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.idle = append(s.idle, lent{name, strings.Replace(db.url, "/"+db.name, "/"+name, 1), db.fingerprint})
	return nil
}

func (s *Schema) empty(ctx context.Context, conn *pgx.Conn, db lent) error {
	_, err := conn.Exec(ctx, `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()`)
	if err != nil {
		return err
	}
	var fingerprint, deletes string
	var small bool
	err = conn.QueryRow(ctx, s.fingerprintSQL()+`, string_agg(format('DELETE FROM %s;', oid::regclass), ''), sum(pg_relation_size(oid)) < 2e6
		FROM pg_class WHERE relkind = 'r' AND relnamespace = 'public'::regnamespace AND relname <> ALL($1)`, s.Keep).Scan(&fingerprint, &deletes, &small)
	if err != nil || fingerprint != db.fingerprint || !small {
		return errors.Join(errors.New("it is not fit for another test"), err)
	}
	_, err = conn.Exec(ctx, `SET session_replication_role = replica;`+deletes+s.Seed+
		`; SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S'`)
	return err
}
