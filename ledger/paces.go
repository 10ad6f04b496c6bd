package ledger

import (
	"context"
	"time"
)

// BookPace takes the next stretch of a schedule that all replicas share, and says how soon it begins.
// The table is not replicated, so this waits for no standby.
func (l *Ledger) BookPace(ctx context.Context, schedule string, stretch time.Duration) (time.Duration, error) {
	var wait time.Duration
	err := l.unconfirmed.row(ctx, `INSERT INTO paces AS p (schedule, next_call) VALUES ($1, clock_timestamp() + $2::interval)
		ON CONFLICT (schedule) DO UPDATE SET next_call = greatest(p.next_call, clock_timestamp()) + $2::interval
		RETURNING next_call - $2::interval - clock_timestamp()`, schedule, stretch).Scan(&wait)
	return wait, while("booking a call", err)
}
