package testbed

import (
	"maps"
	"slices"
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

// Vouch gives every row of intents a MAC, for a test that has made or changed rows in SQL as a replica might have.
func (b *Bed) Vouch() {
	b.t.Helper()
	ctx := b.t.Context()
	store, err := ledger.Open(ctx, b.DatabaseURL, b.Keys)
	b.must(err)
	defer store.Close()
	for ids := []string{""}; len(ids) > 0; {
		var rows map[string]*ledger.InspectedIntent
		b.must(store.Inspect(ctx, func(i *ledger.Inspection) (err error) {
			ids, err = i.IDs(ctx, ledger.IntentsTable, ids[len(ids)-1], 10_000)
			if err == nil {
				rows, err = i.Intents(ctx, ids)
			}
			return err
		}))
		_, err = store.Vouch(ctx, slices.Collect(maps.Values(rows)), nil)
		b.must(err)
	}
}
