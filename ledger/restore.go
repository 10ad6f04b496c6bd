package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Restore is a restore that an operator has marked and not yet finished. The zero value means none.
type Restore struct {
	At time.Time
	// Since is a time up to which the ledger has forgotten nothing.
	Since time.Time
}

// Restore reads the restore in progress, and the time of the newest receipt.
func (l *Ledger) Restore(ctx context.Context) (r Restore, newest time.Time, err error) {
	var at, since *time.Time
	err = l.db.row(ctx, `SELECT restored_at, forgotten_since, coalesce((SELECT time FROM receipts ORDER BY id DESC LIMIT 1), now())
		FROM installation`).Scan(&at, &since, &newest)
	if err != nil {
		return r, newest, while("reading the installation", err)
	}
	if at != nil {
		r = Restore{At: *at, Since: *since}
	}
	return r, newest, nil
}

func (a *Amendment) queueRestore(b *pgx.Batch) {
	if r := a.Restore; r != nil {
		b.Queue(`UPDATE installation SET restored_at = $1, forgotten_since = $2`, nullable(r.At), nullable(r.Since))
	}
}
