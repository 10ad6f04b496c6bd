package ledger

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5"
)

// Receipt is a stored receipt.
type Receipt struct {
	// ID orders the receipts of one chain, and pages.
	ID     int64
	Chain  string
	Body   []byte
	Detail []byte
}

// Receipts reads one page, oldest first: of one chain, or of all if chain is empty.
func (l *Ledger) Receipts(ctx context.Context, chain string, after int64, limit int) ([]Receipt, error) {
	var q query
	q.and(`id > ?`, after)
	if chain != "" {
		q.and(`chain = ?`, chain)
	}
	rows, _ := l.pool.Query(ctx, `SELECT id, chain, body, detail FROM receipts`+q.where()+` ORDER BY id LIMIT `+strconv.Itoa(limit), q.planned()...)
	list, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Receipt])
	if err != nil {
		return nil, unavailable("reading receipts", err)
	}
	return list, nil
}
