package ledger

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/receipts"
)

// LogReader reads what has been sealed. That only grows, so its reads need no common snapshot.
type LogReader struct {
	db querier
	// belowHead is for reads that stop at a head which is known to be durable.
	belowHead querier
}

// Log reads the log outside any transaction.
func (l *Ledger) Log() LogReader { return LogReader{db: l.db, belowHead: l.unconfirmed} }

// TileID names a tile. Those of level 0 hold the hashes of receipts.
type TileID struct {
	Level  int
	Number int64
}

// Tiles reads the hashes of those of the tiles that exist.
func (r LogReader) Tiles(ctx context.Context, ids []TileID) (map[TileID][]byte, error) {
	tiles := map[TileID][]byte{}
	_, err := collect(ctx, r.belowHead, func(row pgx.CollectableRow) (id TileID, err error) {
		var hashes []byte
		err = row.Scan(&id.Level, &id.Number, &hashes)
		tiles[id] = hashes
		return id, err
	}, `SELECT t.* FROM unnest($1::integer[], $2::bigint[]) w (level, number),
		LATERAL (SELECT level, number, hashes FROM log_tiles WHERE level = w.level AND number = w.number OFFSET 0) t`,
		column(ids, func(id *TileID) int { return id.Level }), column(ids, func(id *TileID) int64 { return id.Number }))
	return tiles, err
}

// maxReadBytes cuts a read short when its receipts have large details.
const maxReadBytes = 4 << 20

// Range reads the receipts with positions from first up to end, in order. It stops early at the end of
// first's tile or after some megabytes, and end must not lie beyond a head. A receipt that was deleted from the database leaves a gap.
func (r LogReader) Range(ctx context.Context, first, end int64) ([]Receipt, error) {
	tile := first - first%receipts.TileWidth
	return collect(ctx, r.belowHead, pgx.RowToStructByPos[Receipt], `SELECT position, seq, chain, body, detail FROM (
			SELECT p.position + r.id - p.first_id AS position, seq, chain, body, detail,
				sum(r.size) OVER (ORDER BY p.position, r.id) - r.size AS ahead
			FROM log_spans p, LATERAL (SELECT *, length(body) + coalesce(length(detail), 0) AS size FROM receipts
				WHERE id >= p.first_id + greatest(0, $2 - p.position) AND id < p.first_id + least(p.length, $3 - p.position) OFFSET 0) r
			WHERE p.position >= $1 AND p.position < $3) found
		WHERE ahead < $4 ORDER BY position`, tile, first, min(end, tile+receipts.TileWidth), maxReadBytes)
}
