package pgtest_test

import (
	"context"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/tests/pgtest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

func TestEachTestHasItsOwnDatabase(t *testing.T) {
	for range 4 {
		t.Run("", func(t *testing.T) {
			t.Parallel()
			conn, err := pgx.Connect(t.Context(), pgtest.URL(t))
			if err != nil {
				t.Fatal(err)
			}
			defer conn.Close(t.Context())
			if _, err := conn.Exec(t.Context(), "CREATE TABLE mine ()"); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestADatabaseIsLentAgainOnlyAsItWasMade(t *testing.T) {
	made := 0
	run := func(ctx context.Context, url, sql string) error {
		conn, err := pgx.Connect(ctx, url)
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		_, err = conn.Exec(ctx, sql)
		return err
	}
	schema := pgtest.Schema{Keep: []string{"kept"}, Create: func(ctx context.Context, url string) error {
		made++
		return run(ctx, url, `CREATE TABLE once (n int PRIMARY KEY); CREATE TABLE kept AS SELECT 1 AS n`)
	}}
	for _, c := range []struct {
		sql  string
		made int
	}{{``, 1}, {`ALTER TABLE once ADD more int`, 1}, {`DELETE FROM kept`, 2}, {``, 3}, {``, 3}} {
		t.Run("", func(t *testing.T) {
			if err := run(t.Context(), schema.URL(t), `INSERT INTO once VALUES (1);`+c.sql); err != nil || made != c.made {
				t.Errorf("%d databases were made, not %d: %v", made, c.made, err)
			}
		})
	}
}
