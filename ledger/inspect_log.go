package ledger

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/receipts"
)

// SealedRow is a row of receipts that has a position.
type SealedRow struct {
	Position, ID, Seq  int64
	Chain, Kind, Actor string
	Time               time.Time
	Body               []byte
	// DetailHash is empty if the row has no detail. Event is the detail of a run's event that names a body.
	DetailHash string
	Event      []byte
}

// Describes reports whether the row's columns say what its receipt does.
func (row *SealedRow) Describes(r *receipts.Receipt) bool {
	return r.Chain == row.Chain && r.Seq == row.Seq && string(r.Kind) == row.Kind && r.Actor == row.Actor && r.Time.Sub(row.Time).Abs() < time.Microsecond
}

// inRange joins the spans p and the receipts r from position $2 up to $3, in the tile that starts at $1.
const inRange = ` FROM log_spans p, LATERAL (SELECT * FROM receipts
		WHERE id >= p.first_id + greatest(0, $2 - p.position) AND id < p.first_id + least(p.length, $3 - p.position) OFFSET 0) r
	WHERE p.position >= $1 AND p.position < $3`

// boundedBody is far longer than any receipt, so that a forged row cannot fill the replica's memory.
const boundedBody = `substring(body FOR 1048576)`

// SealedRows reads, in order, the rows from a position up to another in the same tile.
func (i *Inspection) SealedRows(ctx context.Context, first, end int64) ([]SealedRow, error) {
	return collect(ctx, i.tx, func(row pgx.CollectableRow) (r SealedRow, err error) {
		err = row.Scan(&r.Position, &r.ID, &r.Seq, &r.Chain, &r.Kind, &r.Actor, &r.Time, &r.Body, &r.DetailHash, &r.Event)
		return r, err
	}, `SELECT p.position + r.id - p.first_id, id, seq, chain, kind, actor, CASE WHEN isfinite(time) THEN time ELSE 'epoch' END, `+boundedBody+`,
		coalesce(encode(sha256(detail), 'hex'), ''), CASE WHEN kind = 'exchange' AND length(detail) < 262144 AND detail LIKE '%"body":"%' THEN detail END`+
		inRange+` ORDER BY 1`, first-first%receipts.TileWidth, first, end)
}

// Bodies is SealedRows for a reader that needs only Position, ID and Body.
func (r LogReader) Bodies(ctx context.Context, first, end int64) ([]SealedRow, error) {
	return collect(ctx, r.belowHead, func(row pgx.CollectableRow) (r SealedRow, err error) {
		err = row.Scan(&r.Position, &r.ID, &r.Body)
		return r, err
	}, `SELECT p.position + r.id - p.first_id, id, `+boundedBody+inRange+` ORDER BY 1`, first-first%receipts.TileWidth, first, end)
}

// ChainBefore reads, in order, the bodies of a chain's receipts that were written before the one with this id.
func (r LogReader) ChainBefore(ctx context.Context, chain string, id int64) ([][]byte, error) {
	return collect(ctx, r.belowHead, pgx.RowTo[[]byte], `SELECT `+boundedBody+` FROM (SELECT * FROM receipts WHERE chain = $1 OFFSET 0) r WHERE id < $2 ORDER BY seq`, chain, id)
}

// Orphans looks at up to n rows of receipts, those after an id or with nil the newest, and lists those
// that neither are among the first size of the log nor wait to be sealed. last is nil at the table's end.
func (i *Inspection) Orphans(ctx context.Context, after *int64, n int, size int64) (orphans []int64, last *int64, err error) {
	page := `SELECT id FROM receipts WHERE id > $3 ORDER BY id LIMIT $1`
	if after == nil {
		page = `SELECT id FROM receipts WHERE $3::bigint IS NULL ORDER BY id DESC LIMIT $1`
	}
	type found struct {
		Orphans []int64
		Last    *int64
	}
	f, err := first(ctx, i.tx, pgx.RowToStructByPos[found], `SELECT array_agg(id) FILTER (WHERE coalesce(`+receiptPosition+`, $2) NOT BETWEEN 0 AND $2 - 1
			AND id NOT IN (SELECT id FROM unsealed, unnest(ids) id WHERE id IS NOT NULL)), CASE WHEN count(*) = $1 THEN max(id) END FROM (`+page+`) r`, n, size, after)
	return f.Orphans, f.Last, err
}

// BeyondHead lists the log's tables that have a row outside a log of this size. It would be in the way of the next.
func (i *Inspection) BeyondHead(ctx context.Context, size int64) ([]string, error) {
	return collect(ctx, i.tx, pgx.RowTo[string], `
		SELECT 'log_spans' WHERE (SELECT position + length FROM log_spans ORDER BY position DESC LIMIT 1) > $1 OR (SELECT min(position) FROM log_spans) < 0
		UNION ALL SELECT 'log_summaries' WHERE (SELECT max(tile) FROM log_summaries) * $2 >= $1`, size, int64(receipts.TileWidth))
}

// ErrFarBehind says that too many receipts lie past a position, or wait to be sealed, to be read at once.
var ErrFarBehind = errors.New("too many receipts have not been followed yet")

// HoldingsFrom reads the receipts that take or return something and that a replica wrote, from a position
// on, in order. Those that wait to be sealed come last. It returns ErrFarBehind if there are too many.
func (i *Inspection) HoldingsFrom(ctx context.Context, position int64) ([]receipts.Receipt, error) {
	const most = 50_000
	rows, err := collect(ctx, i.tx, pgx.RowToStructByPos[markedReceipt], `SELECT `+boundedBody+`, mac FROM receipts WHERE id = ANY(ARRAY(
			SELECT generate_series(first_id + greatest(0, $1 - position), first_id + least(length, $2) - 1) FROM log_spans WHERE position > $1::bigint - $2::bigint
			UNION ALL SELECT unnest(ids) FROM unsealed))
		AND (body LIKE '%,"takes":{%' OR body LIKE '%,"returns":{%') ORDER BY id LIMIT $3`, position, receipts.TileWidth, most)
	if len(rows) == most {
		return nil, ErrFarBehind
	}
	rows = slices.DeleteFunc(rows, func(r markedReceipt) bool { return !i.ledger.keys.VerifyMAC(r.Body, r.MAC) })
	list := make([]receipts.Receipt, len(rows))
	for n := 0; n < len(rows) && err == nil; n++ {
		list[n], err = receipts.Parse(rows[n].Body)
	}
	return list, err
}

// BundleDigestOf gives the digest that a stored bundle's files really have.
func (i *Inspection) BundleDigestOf(ctx context.Context, digest string) (string, error) {
	files := map[string][]byte{}
	err := i.tx.query(ctx, intoMap(files), selectBundleFiles, digest)
	return receipts.BundleDigest(files), err
}
