package ledger

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

// Entry is a sealed receipt's place and size, from which a reader can tell what it wants and has room for.
type Entry struct {
	Position, Seq int64
	Chain         string
	Size          int
}

// Entries is Range without the receipts' bytes. It stops early only at the end of first's tile.
func (r LogReader) Entries(ctx context.Context, first, end int64) ([]Entry, error) {
	tile := first - first%receipts.TileWidth
	return collect(ctx, r.belowHead, pgx.RowToStructByPos[Entry], `SELECT p.position + r.id - p.first_id AS position, seq, chain, size
		FROM log_spans p, LATERAL (SELECT id, seq, chain, length(body) + coalesce(length(detail), 0) AS size FROM receipts
			WHERE id >= p.first_id + greatest(0, $2 - p.position) AND id < p.first_id + least(p.length, $3 - p.position) OFFSET 0) r
		WHERE p.position >= $1 AND p.position < $3 ORDER BY position`, tile, first, min(end, tile+receipts.TileWidth))
}

// Brief is enough of an intent to tell who may see it, and how many bytes the whole has.
type Brief struct {
	// Intent has only its ID, its Request and its Parties.
	Intent intent.Intent
	Size   int
}

// Briefs reads those of the intents that exist, in the order of their latest changes.
func (r LogReader) Briefs(ctx context.Context, ids []string) ([]Brief, error) {
	return collect(ctx, r.belowHead, func(row pgx.CollectableRow) (b Brief, err error) {
		in := &b.Intent
		err = row.Scan(&in.ID, &in.Action, &in.Target, &in.Resources, &in.Purpose, &in.Amount, &in.Unit, &in.Parties, &b.Size)
		return b, err
	}, `SELECT i.id, action, target, resources, purpose, amount, unit, parties,
			length(progress) + coalesce(length(result), 0) + coalesce((SELECT length(detail) FROM receipts WHERE chain = i.id AND seq = 0), 0)
		FROM unnest($1::text[]) w (id), LATERAL (SELECT * FROM intents WHERE id = w.id OFFSET 0) i ORDER BY updated_at`, ids)
}
