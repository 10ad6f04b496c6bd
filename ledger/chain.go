package ledger

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

// encodedReceipt is a receipt in its final bytes.
type encodedReceipt struct {
	*receipts.Receipt
	seq               int64
	body, mac, detail []byte
}

func sizeOf(list []encodedReceipt) (size int) {
	for i := range list {
		size += len(list[i].body) + len(list[i].detail)
	}
	return size
}

// Tip is the end of a chain.
type Tip struct {
	Length int64
	Hash   string
}

// NewDetail salts data, which is JSON, for a place beside a receipt.
func NewDetail(data []byte) []byte {
	if !utf8.Valid(data) {
		data = bytes.ToValidUTF8(data, []byte("\uFFFD"))
	}
	return slices.Concat([]byte(`{"salt":"`), []byte(rand.Text()), []byte(`","data":`), data, []byte(`}`))
}

// encodeReceipts turns steps into the receipts that follow h, and moves h past them. These bytes are what
// is stored and hashed. A step that already names the hash of its detail gets content as that detail.
func (l *Ledger) encodeReceipts(h *Tip, steps []intent.Step, content []byte) ([]encodedReceipt, error) {
	out := make([]encodedReceipt, len(steps))
	r := new(receipts.Receipt)
	for i := range steps {
		step := &steps[i]
		c := &out[i]
		c.Receipt = &step.Receipt
		c.seq = h.Length
		*r = step.Receipt
		r.Version = receipts.Version
		r.Seq = h.Length
		r.Prev = h.Hash
		if r.Detail != "" {
			c.detail = content
		} else if !step.Notes.Empty() {
			notes, err := json.Marshal(&step.Notes)
			if err != nil {
				return nil, fmt.Errorf("encoding a receipt's detail: %w", err)
			}
			c.detail = NewDetail(notes)
			r.Detail = receipts.Hash(c.detail)
		}
		var err error
		c.body, err = json.Marshal(r)
		if err != nil {
			return nil, fmt.Errorf("encoding a receipt: %w", err)
		}
		c.mac = l.keys.MAC(c.body)
		h.Length++
		h.Hash = receipts.Hash(c.body)
	}
	return out, nil
}

func queueReceipts(b *pgx.Batch, list []encodedReceipt) {
	var q query
	if sql := insertReceipts(&q, column(list, func(c *encodedReceipt) *encodedReceipt { return c }), `true`); sql != "" {
		b.Queue(sql, q.args...)
	}
}

func insertReceipts(q *query, list []*encodedReceipt, condition string) string {
	if len(list) == 0 {
		return ""
	}
	return q.bind(`INSERT INTO receipts (time, seq, chain, kind, actor, mac, detail, body)
		SELECT * FROM `+unnested(`timestamptz, bigint, text, text, text, bytea, bytea, bytea`)+` n WHERE `+condition,
		field(list, func(r *encodedReceipt) time.Time { return r.Time }),
		field(list, func(r *encodedReceipt) int64 { return r.seq }),
		field(list, func(r *encodedReceipt) string { return r.Chain }),
		field(list, func(r *encodedReceipt) string { return string(r.Kind) }),
		field(list, func(r *encodedReceipt) string { return r.Actor }),
		field(list, func(r *encodedReceipt) []byte { return r.mac }),
		field(list, func(r *encodedReceipt) []byte { return r.detail }),
		field(list, func(r *encodedReceipt) []byte { return r.body }))
}
