package ledger

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/ids"
)

// Declarations gives the names in the bundle that each chain is of: an intent's action, the actions of a batch's
// members, or a run's topology. It leaves out the chains that do not exist.
func (l *Ledger) Declarations(ctx context.Context, chains []string) (map[string][]string, error) {
	var intents, batches, runs []string
	for _, id := range chains {
		switch {
		case ids.IsIntent(id):
			intents = append(intents, id)
		case ids.IsBatch(id):
			batches = append(batches, id)
		case ids.IsRun(id):
			runs = append(runs, id)
		}
	}
	names := map[string][]string{}
	_, err := collect(ctx, l.db, func(row pgx.CollectableRow) (chain string, err error) {
		var name string
		err = row.Scan(&chain, &name)
		names[chain] = append(names[chain], name)
		return chain, err
	}, `SELECT w.id, action FROM unnest($1::text[]) w (id), LATERAL (SELECT action FROM intents WHERE id = w.id OFFSET 0) i
		UNION ALL SELECT w.id, action FROM unnest($2::text[]) w (id), LATERAL (SELECT DISTINCT action FROM intents WHERE batch_id = w.id) i
		UNION ALL SELECT w.id, coalesce(convert_from(body, 'UTF8')::json->>'subject', '')
			FROM unnest($3::text[]) w (id), LATERAL (SELECT body FROM receipts WHERE chain = w.id AND seq = 0 OFFSET 0) r`, intents, batches, runs)
	return names, while("reading what chains are of", err)
}
