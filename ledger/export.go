package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/receipts"
)

// receiptPosition is the position of a row of receipts named r, or NULL if it has not been sealed.
const receiptPosition = `(SELECT CASE WHEN r.id < first_id + length THEN position + r.id - first_id END
	FROM log_spans WHERE first_id <= r.id ORDER BY first_id DESC LIMIT 1)`

// Stretch gives the least range of positions below size that holds every receipt of a period. Either
// end of the period may be zero.
func (r LogReader) Stretch(ctx context.Context, since, until time.Time, size int64) (from, to int64, err error) {
	edge := func(aggregate, order string) string {
		return `(SELECT position FROM (SELECT tile FROM log_summaries WHERE latest >= since AND earliest < until ORDER BY tile ` + order + ` OFFSET 0) s,
			LATERAL (SELECT ` + aggregate + `(p.position + r.id - p.first_id) AS position
				FROM log_spans p, LATERAL (SELECT id FROM receipts
					WHERE id >= p.first_id AND id < p.first_id + least(p.length, $3 - p.position) AND time >= since AND time < until OFFSET 0) r
				WHERE p.position >= tile * $4 AND p.position < (tile + 1) * $4) found
			WHERE position IS NOT NULL LIMIT 1)`
	}
	ends, err := collect(ctx, r.db, pgx.RowTo[int64], `SELECT unnest(ARRAY[coalesce(`+edge("min", "ASC")+`, 0), coalesce(`+edge("max", "DESC")+` + 1, 0)])
		FROM coalesce($1::timestamptz, '-infinity') since, coalesce($2::timestamptz, 'infinity') until`, nullable(since), nullable(until), size, receipts.TileWidth)
	if err != nil {
		return 0, 0, err
	}
	return ends[0], ends[1], nil
}

// Around completes the chains that have a receipt in a range of positions. It lists, in order, the
// positions of their other receipts, as far as those are below size.
func (r LogReader) Around(ctx context.Context, from, to, size int64) ([]int64, error) {
	return collect(ctx, r.db, pgx.RowTo[int64], `WITH inside AS (
			SELECT chain, min(seq) AS low, max(seq) AS high FROM log_spans p, LATERAL (SELECT chain, seq FROM receipts
				WHERE id >= p.first_id + greatest(0, $1 - p.position) AND id < p.first_id + least(p.length, $2 - p.position) OFFSET 0) r
			WHERE p.position > $1 - $4 AND p.position < $2 GROUP BY chain)
		SELECT position FROM inside, LATERAL (SELECT `+receiptPosition+` AS position FROM receipts r
			WHERE r.chain = inside.chain AND (r.seq < low OR r.seq > high) OFFSET 0) outside
		WHERE position < $3 ORDER BY position`, from, to, size, int64(receipts.TileWidth))
}

// Positions lists, in order, the positions in a range of the receipts of these chains.
func (r LogReader) Positions(ctx context.Context, chains []string, from, to int64) ([]int64, error) {
	return collect(ctx, r.db, pgx.RowTo[int64], `SELECT position FROM (SELECT `+receiptPosition+` AS position FROM receipts r WHERE chain = ANY($1) OFFSET 0) found
		WHERE position >= $2 AND position < $3 ORDER BY position`, chains, from, to)
}

// Outgrown lists those of the chains whose last receipt is not among the first size of the log.
func (r LogReader) Outgrown(ctx context.Context, chains []string, size int64) ([]string, error) {
	return collect(ctx, r.db, pgx.RowTo[string], `SELECT c FROM unnest($1::text[]) c,
		LATERAL (SELECT id FROM receipts WHERE chain = c ORDER BY seq DESC LIMIT 1) r WHERE coalesce(`+receiptPosition+`, $2) >= $2`, chains, size)
}
