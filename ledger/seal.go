package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/receipts"
)

// Sealing is one transaction in which nobody else can extend the log.
type Sealing struct {
	LogReader
	Head receipts.Checkpoint

	ledger *Ledger
	writes *pgx.Batch
}

// Seal calls extend under the log's lock. When it returns nil, what extend added is durable.
func (l *Ledger) Seal(ctx context.Context, extend func(context.Context, *Sealing) error) error {
	const doing = "sealing receipts"
	s := &Sealing{ledger: l, writes: &pgx.Batch{}}
	err := inTransaction(ctx, l.general, doing, func(ctx context.Context, tx transaction) (err error) {
		s.LogReader = LogReader{db: tx, belowHead: tx}
		s.Head, err = l.lockHead(ctx, tx)
		if err != nil {
			return err
		}
		if err := extend(ctx, s); err != nil {
			return err
		}
		return while(doing, tx.send(ctx, s.writes))
	})
	if err == nil {
		l.confirmedHead.Store(new(s.Head))
	}
	return err
}

// Unsealed is a row of receipts that has no position yet. Nothing about it has been checked.
type Unsealed struct {
	ID, Seq            int64
	Time               time.Time
	Chain, Kind, Actor string
	Body, MAC          []byte
}

// Take removes the oldest INSERTs from the queue, until it has about limit receipts, and returns those
// in the order of their ids. That keeps each chain in order, and each change of authority after the
// commits that did not see it.
func (s *Sealing) Take(ctx context.Context, limit int) ([]Unsealed, error) {
	var u Unsealed
	targets := []any{&u.ID, &u.Seq, &u.Time, &u.Chain, &u.Kind, &u.Actor, &u.Body, &u.MAC}
	return collect(ctx, s.db, func(row pgx.CollectableRow) (Unsealed, error) {
		err := row.Scan(targets...)
		return u, err
	}, `
		WITH oldest AS (SELECT first_id, sum(cardinality(ids)) OVER (ORDER BY first_id) - cardinality(ids) AS ahead
			FROM unsealed ORDER BY first_id LIMIT $1),
		taken AS (DELETE FROM unsealed WHERE first_id = ANY(ARRAY(SELECT first_id FROM oldest WHERE ahead < $1)) RETURNING ids)
		SELECT id, seq, CASE WHEN isfinite(time) THEN time ELSE 'epoch' END, chain, kind, actor, body, mac FROM receipts
		WHERE id = ANY(ARRAY(SELECT unnest(ids) FROM taken)) ORDER BY id`, limit)
}

// LeavesAt reads the hashes of every tile that may hold a receipt with one of these times.
func (s *Sealing) LeavesAt(ctx context.Context, times []time.Time) ([][]byte, error) {
	return collect(ctx, s.db, pgx.RowTo[[]byte], `SELECT (SELECT hashes FROM log_tiles WHERE level = 0 AND number = tile) FROM log_summaries
		WHERE latest >= (SELECT min(t) FROM unnest($1::timestamptz[]) t)
		AND EXISTS (SELECT FROM unnest($1::timestamptz[]) t WHERE t BETWEEN earliest AND latest OFFSET 0)`, times)
}

// Leaf is what the log keeps of a receipt beside its hash.
type Leaf struct {
	id, seq   int64
	time      time.Time
	amount    *int64
	chain     string
	terms     leafTerms
	resources []string
}

// NewLeaf takes the receipt that has this id.
func NewLeaf(id int64, r *receipts.Receipt) Leaf {
	return Leaf{id, r.Seq, r.Time, r.Amount, r.Chain, leafTerms{string(r.Kind), r.Actor, r.Action, r.State, r.Unit}, r.Resources}
}

// Extend gives the leaves the positions after the head, and stores the tiles and the head that result.
func (s *Sealing) Extend(ctx context.Context, leaves []Leaf, tiles map[TileID][]byte, head receipts.Checkpoint) error {
	if err := s.summarize(ctx, leaves); err != nil {
		return err
	}
	s.queueSpans(leaves)
	for id, hashes := range tiles {
		s.writes.Queue(`INSERT INTO log_tiles (level, number, hashes) VALUES ($1, $2, $3)
			ON CONFLICT (level, number) DO UPDATE SET hashes = excluded.hashes`, id.Level, id.Number, hashes)
	}
	s.Head = head
	s.ledger.queueHead(s.writes, head)
	return nil
}

type span struct{ position, firstID, length int64 }

func (s *Sealing) queueSpans(leaves []Leaf) {
	var spans []span
	for i, leaf := range leaves {
		position := s.Head.Size + int64(i)
		if i == 0 || position%receipts.TileWidth == 0 || leaf.id != leaves[i-1].id+1 {
			spans = append(spans, span{position: position, firstID: leaf.id})
		}
		spans[len(spans)-1].length++
	}
	// The first span joins the one before it if it can, or a quiet log would need a row for each commit.
	s.writes.Queue(`WITH joined AS (UPDATE log_spans SET length = length + ($3::bigint[])[1]
			WHERE position = (SELECT max(position) FROM log_spans) AND first_id + length = ($2::bigint[])[1] AND ($1::bigint[])[1] % $4 <> 0
			RETURNING 1)
		INSERT INTO log_spans (position, first_id, length) SELECT * FROM unnest($1, $2, $3) OFFSET (SELECT count(*) FROM joined)`,
		column(spans, func(s *span) int64 { return s.position }),
		column(spans, func(s *span) int64 { return s.firstID }),
		column(spans, func(s *span) int64 { return s.length }), receipts.TileWidth)
}

const openAlarm = `INSERT INTO breaks (opened_at, kind, intent_id, action, message)
	SELECT now(), $1, '', '', $2 WHERE NOT EXISTS (SELECT FROM breaks WHERE kind = $1 AND message = $2)`

// Alarm opens a break with this commit.
func (s *Sealing) Alarm(kind, message string) { s.writes.Queue(openAlarm, kind, message) }

// Alarm opens a break that belongs to no intent, unless the same one is there.
func (l *Ledger) Alarm(ctx context.Context, kind, message string) error {
	err := l.db.exec(ctx, openAlarm, kind, message)
	return while("opening a break", err)
}
