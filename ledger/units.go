package ledger

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/money"
	"github.com/remit/remit/internal/stored"
)

// Units reads what each of these intents keeps of its bundle's units. It leaves out the ids that name no intent with an amount.
func (l *Ledger) Units(ctx context.Context, ids []string) (map[string]money.Units, error) {
	units := map[string]money.Units{}
	_, err := collect(ctx, l.db, func(row pgx.CollectableRow) (id string, err error) {
		var encoded []byte
		err = row.Scan(&id, &encoded)
		// An unreadable intent is shown as far as it was read, and must not hide the receipts of others.
		progress, _ := stored.Decode(encoded)
		units[id] = progress.Units
		return id, err
	}, `SELECT id, progress FROM intents WHERE id = ANY($1) AND amount IS NOT NULL`, pgx.QueryExecModeExec, ids)
	return units, while("reading intents' units", err)
}
