package ledger

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
)

// appendOnly are the tables whose rows a replica only ever adds.
var appendOnly = []string{"receipts", "bundles", "bundle_files", "part_files", "file_contents", "delegated_grants", "revoked_grants"}

// GrantServing gives a role just what a replica needs. It cannot change the schema, nor change or
// delete a receipt. Call it as the tables' owner after every migration.
func GrantServing(ctx context.Context, url, role string) error {
	pool, err := connect(ctx, url)
	if err != nil {
		return err
	}
	defer pool.Close()
	err = pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
		var schema string
		var tables []string
		var owns bool
		err := tx.QueryRow(ctx, `SELECT current_schema(), array_agg(tablename::text), bool_or(pg_has_role($1, tableowner, 'MEMBER'))
			FROM pg_tables WHERE schemaname = current_schema()`, role).Scan(&schema, &tables, &owns)
		if err != nil {
			return err
		}
		if owns {
			return fmt.Errorf("it owns the tables or can act as their owner, so nothing would limit it")
		}
		to := pgx.Identifier{role}.Sanitize()
		statements := `GRANT USAGE ON SCHEMA ` + pgx.Identifier{schema}.Sanitize() + ` TO ` + to + `; GRANT EXECUTE ON FUNCTION erase_details, erase_note, merge_field_index TO ` + to
		for _, table := range tables {
			rights := "SELECT, INSERT, UPDATE, DELETE"
			if table == versionTable {
				rights = "SELECT"
			} else if slices.Contains(appendOnly, table) {
				rights = "SELECT, INSERT"
			}
			statements += fmt.Sprintf(`; REVOKE ALL ON %[1]s FROM %[2]s; GRANT %[3]s ON %[1]s TO %[2]s`, pgx.Identifier{schema, table}.Sanitize(), to, rights)
		}
		_, err = tx.Exec(ctx, statements)
		return err
	})
	if err != nil {
		return fmt.Errorf("granting role %q its rights: %w", role, err)
	}
	return nil
}
