package ledger

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

// chained is a receipt in its final bytes.
type chained struct {
	receipts.Receipt
	body, mac, detail []byte
}

// head is the end of a chain.
type head struct {
	length int64
	hash   string
}

// NewDetail salts data, which is JSON, for a place beside a receipt.
func NewDetail(data json.RawMessage) []byte {
	return fmt.Appendf(nil, `{"salt":"%s","data":%s}`, rand.Text(), bytes.ToValidUTF8(data, []byte("\uFFFD")))
}

// chain encodes steps, once and for all, after h. A step that already names a detail gets content.
func (l *Ledger) chain(h *head, steps []intent.Step, content []byte) ([]chained, error) {
	out := make([]chained, len(steps))
	for i, step := range steps {
		r := &out[i]
		r.Receipt = step.Receipt
		r.Version, r.Seq, r.Prev = receipts.Version, h.length, h.hash
		if r.Detail != "" {
			r.detail = content
		} else if !step.Notes.Empty() {
			notes, err := json.Marshal(step.Notes)
			if err != nil {
				return nil, fmt.Errorf("encoding a receipt's detail: %w", err)
			}
			r.detail = NewDetail(notes)
			r.Detail = receipts.Hash(r.detail)
		}
		var err error
		if r.body, err = json.Marshal(&r.Receipt); err != nil {
			return nil, fmt.Errorf("encoding a receipt: %w", err)
		}
		r.mac = l.keys.MAC(r.body)
		h.length, h.hash = h.length+1, receipts.Hash(r.body)
	}
	return out, nil
}

func queueReceipts(b *pgx.Batch, list []chained) {
	if len(list) == 0 {
		return
	}
	b.Queue(`INSERT INTO receipts (time, seq, chain, kind, actor, mac, body, detail)
		SELECT * FROM unnest($1::timestamptz[], $2::bigint[], $3::text[], $4::text[], $5::text[], $6::bytea[], $7::bytea[], $8::bytea[])`,
		column(list, func(r *chained) time.Time { return r.Time }),
		column(list, func(r *chained) int64 { return r.Seq }),
		column(list, func(r *chained) string { return r.Chain }),
		column(list, func(r *chained) string { return string(r.Kind) }),
		column(list, func(r *chained) string { return r.Actor }),
		column(list, func(r *chained) []byte { return r.mac }),
		column(list, func(r *chained) []byte { return r.body }),
		column(list, func(r *chained) []byte { return r.detail }))
}

// column gathers one field of every row, as an argument for unnest.
func column[Row, Value any](rows []Row, field func(*Row) Value) []Value {
	values := make([]Value, len(rows))
	for i := range rows {
		values[i] = field(&rows[i])
	}
	return values
}
