package ledger

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/authority"
)

// NoPosition is the position of a receipt that has not been sealed yet.
const NoPosition = -1

// Receipt is a stored receipt.
type Receipt struct {
	// Position is its place in the log, and Seq its place in its chain. Both count from 0.
	Position, Seq int64
	Chain         string
	Body          []byte
	Detail        []byte
}

// Chain reads up to limit of the receipts of f.Chain that pass f, from seq on. It leaves out any that is
// not sealed and lacks a replica's MAC.
func (l *Ledger) Chain(ctx context.Context, f ReceiptFilter, seq int64, limit int) ([]Receipt, error) {
	q := query{args: []any{NoPosition, limit}}
	q.and(`r.seq >= ?::bigint`, seq)
	f.restrict(&q)
	list, err := collect(ctx, l.db, l.scanChained, `SELECT coalesce(`+receiptPosition+`, $1), seq, chain, body, detail, mac
		FROM receipts r`+q.where()+` ORDER BY seq LIMIT $2`, q.planned()...)
	return slices.DeleteFunc(list, func(r Receipt) bool { return r.Body == nil }), err
}

// scanChained leaves out the body of a receipt that is not sealed and lacks a replica's MAC.
func (l *Ledger) scanChained(row pgx.CollectableRow) (r Receipt, err error) {
	var mac []byte
	err = row.Scan(&r.Position, &r.Seq, &r.Chain, &r.Body, &r.Detail, &mac)
	if r.Position == NoPosition && !l.keys.VerifyMAC(r.Body, mac) {
		r.Body = nil
	}
	return r, err
}

// Requests reads what each of these intents asks for. It leaves out the ids that name no intent.
func (l *Ledger) Requests(ctx context.Context, ids []string) (map[string]authority.Request, error) {
	requests := map[string]authority.Request{}
	_, err := collect(ctx, l.db, func(row pgx.CollectableRow) (id string, err error) {
		var r authority.Request
		err = row.Scan(&id, &r.Action, &r.Target, &r.Resources, &r.Purpose, &r.Amount, &r.Unit)
		requests[id] = r
		return id, err
	}, `SELECT id, action, target, resources, purpose, amount, unit FROM intents WHERE id = ANY($1)`, pgx.QueryExecModeExec, ids)
	return requests, err
}
