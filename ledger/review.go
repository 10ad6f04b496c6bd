package ledger

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/intent"
)

// SameKey reads the intents that hold a business key and the latest of the others that have it, newest first.
// They may need Complete.
func (l *Ledger) SameKey(ctx context.Context, key string, others int) ([]intent.Intent, error) {
	return l.queryIntents(ctx, `SELECT `+outlineColumns+` FROM intents i WHERE id = ANY(ARRAY(
			SELECT unnest(intent_id || sharers) FROM business_keys WHERE key = $1::text
			UNION ALL
			(SELECT id FROM intents WHERE unheld_key = $1::text ORDER BY proposed_at DESC LIMIT $2)))
		ORDER BY proposed_at DESC, id DESC`, key, others)
}

// NumberedRun is a run with its place in the order of opening, from 1.
type NumberedRun struct {
	Number int64
	ID     string
}

// Latest reads the runs before a number, or the very latest if that is zero, newest first.
func (r *Runs) Latest(ctx context.Context, before int64, limit int) ([]NumberedRun, error) {
	list, err := collect(ctx, r.db, pgx.RowToStructByPos[NumberedRun], `SELECT number, id FROM runs WHERE number < coalesce(nullif($1::bigint, 0), 1::bigint << 62)
		ORDER BY number DESC LIMIT $2`, before, limit)
	return list, while("listing runs", err)
}
