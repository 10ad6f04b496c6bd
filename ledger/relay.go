package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Unrelayed is a run with deliveries that no relay has published.
type Unrelayed struct {
	Run string
	// Relayed counts those that have been.
	Relayed int
}

// ClaimUnrelayed reads up to limit such runs, and hides them from other relays for the lease.
func (r *Runs) ClaimUnrelayed(ctx context.Context, limit int, lease time.Duration) ([]Unrelayed, error) {
	list, err := collect(ctx, r.unconfirmed, pgx.RowToStructByPos[Unrelayed], `UPDATE runs SET leased = now() + $2::bigint * interval '1 microsecond'
		WHERE id = ANY(ARRAY(
			SELECT id FROM runs WHERE relayed < delivered AND leased <= now() ORDER BY leased LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED))
		RETURNING id, relayed`, limit, lease.Microseconds())
	return list, while("finding messages to relay", err)
}

// MarkRelayed records how many of a run's deliveries have been published, and ends its lease.
func (r *Runs) MarkRelayed(ctx context.Context, run string, relayed int) error {
	err := r.db.exec(ctx, `UPDATE runs SET relayed = greatest(relayed, $2), leased = now() WHERE id = $1`, run, relayed)
	return while("recording relayed messages", err)
}
