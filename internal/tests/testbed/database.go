package testbed

import (
	"testing"

	"github.com/remit/remit/internal/tests/pgtest"
	"github.com/remit/remit/ledger"
)

var migrated = pgtest.Schema{
	Create: ledger.Migrate,
	Seed:   `INSERT INTO installation DEFAULT VALUES; INSERT INTO log_head DEFAULT VALUES`,
	Keep:   []string{"schema_versions", "read_lock"},
}

// Database returns the address of a ledger that has been migrated and never opened.
func Database(t testing.TB) string {
	t.Helper()
	return migrated.URL(t)
}
