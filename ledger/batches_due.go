package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// ClaimBatches lists up to limit batches that are due, and hides them from other claims for the lease.
func (l *Ledger) ClaimBatches(ctx context.Context, limit int, lease time.Duration) ([]string, error) {
	ids, err := collect(ctx, l.unconfirmed, pgx.RowTo[string], `UPDATE batches SET due = now() + $2::bigint * interval '1 microsecond', leased_until = now() + $2::bigint * interval '1 microsecond'
		WHERE id = ANY(ARRAY(SELECT id FROM batches WHERE due <= now() AND leased_until <= now() ORDER BY due LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED))
		RETURNING id`, limit, lease.Microseconds())
	return ids, while("claiming batches", err)
}

// WakeBatches makes those of the batches that are open due now. It waits for no row, and lists the batches
// that it has passed over for that reason.
func (l *Ledger) WakeBatches(ctx context.Context, ids []string) (locked []string, err error) {
	locked, err = collect(ctx, l.unconfirmed, pgx.RowTo[string], `WITH woken AS (UPDATE batches SET due = least(due, now())
			WHERE id = ANY(ARRAY(SELECT id FROM batches WHERE id = ANY($1) AND due IS NOT NULL FOR NO KEY UPDATE SKIP LOCKED)) RETURNING id)
		SELECT id FROM batches WHERE id = ANY($1) AND due IS NOT NULL EXCEPT SELECT id FROM woken`, ids)
	return locked, while("waking batches", err)
}

// A claim sets due to the lease's end, so an earlier one says that the batch has been woken since.
const unlessWoken = `due = CASE WHEN due IS NULL OR due < leased_until THEN due ELSE now() + $2::bigint * interval '1 microsecond' END`

// RenewBatches extends the leases of claimed batches.
func (l *Ledger) RenewBatches(ctx context.Context, ids []string, lease time.Duration) error {
	err := l.unconfirmed.exec(ctx, `UPDATE batches SET `+unlessWoken+`, leased_until = now() + $2::bigint * interval '1 microsecond'
		WHERE id = ANY(ARRAY(SELECT id FROM batches WHERE id = ANY($1) AND leased_until > now() FOR NO KEY UPDATE SKIP LOCKED))`, ids, lease.Microseconds())
	return while("renewing leases of batches", err)
}

// ReleaseBatch ends a lease, and makes the batch due after a wait unless it has been woken.
func (l *Ledger) ReleaseBatch(ctx context.Context, id string, wait time.Duration) error {
	err := l.unconfirmed.exec(ctx, `UPDATE batches SET `+unlessWoken+`, leased_until = '-infinity' WHERE id = $1`, id, wait.Microseconds())
	return while("releasing a batch", err)
}
