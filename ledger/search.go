package ledger

import (
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/receipts"
)

// ReceiptFilter picks the receipts that pass every field that is set.
type ReceiptFilter struct {
	Chain        string
	Since, Until time.Time
	Kinds        []receipts.Kind
	// States picks the receipts that moved an intent to one of them.
	States []intent.State
	Actor  string
	// Approver picks the approvals and rejections that this principal gave.
	Approver string
	IDs      IDs
	// The rest is about the receipt's intent. Action and Resource are patterns.
	Action, Resource     string
	MinAmount, MaxAmount *int64
	Unit                 string
}

// Candidates lists up to limit tiles, from first on, whose summaries do not rule the filter out.
func (r LogReader) Candidates(ctx context.Context, f ReceiptFilter, first int64, limit int) ([]int64, error) {
	var q query
	q.and(`s.tile >= ?`, first)
	if !f.Since.IsZero() {
		q.and(`s.latest >= ?`, f.Since)
	}
	if !f.Until.IsZero() {
		q.and(`s.earliest < ?`, f.Until)
	}
	hasOneOf(&q, termKind, f.Kinds)
	hasOneOf(&q, termState, f.States)
	if f.Actor != "" {
		hasOneOf(&q, termActor, f.IDs.of(f.Actor))
	}
	if f.Approver != "" {
		hasOneOf(&q, termApprover, f.IDs.of(f.Approver))
	}
	f.ofIntent().restrictSummaries(&q)
	return collect(ctx, r.db, pgx.RowTo[int64], `SELECT tile FROM log_summaries s`+q.where()+` ORDER BY tile LIMIT `+strconv.Itoa(limit), q.planned()...)
}

func hasOneOf[Value ~string](q *query, field string, values []Value) {
	if len(values) > 0 {
		q.and(`s.terms LIKE ANY(?::text[])`, column(values, func(v *Value) string { return "%\n" + field + like(string(*v)) + "\n%" }))
	}
}

func (f ReceiptFilter) ofIntent() IntentFilter {
	return IntentFilter{Action: f.Action, Resource: f.Resource, MinAmount: f.MinAmount, MaxAmount: f.MaxAmount, Unit: f.Unit}
}

func (f IntentFilter) restrictSummaries(q *query) {
	q.hasTerm(termAction, f.Action)
	q.hasTerm(termResource, f.Resource)
	q.hasTerm(termUnit, f.Unit)
	q.hasAmount(f.MinAmount, f.MaxAmount)
}

// restrict adds the conditions on a row of receipts named r.
func (f ReceiptFilter) restrict(q *query) {
	if f.Chain != "" {
		q.and(`r.chain = ?`, f.Chain)
	}
	if !f.Since.IsZero() {
		q.and(`r.time >= ?`, f.Since)
	}
	if !f.Until.IsZero() {
		q.and(`r.time < ?`, f.Until)
	}
	if len(f.Kinds) > 0 {
		q.and(`r.kind = ANY(?::text[])`, column(f.Kinds, func(k *receipts.Kind) string { return string(*k) }))
	}
	if len(f.States) > 0 {
		// Inside a JSON string every quote is escaped, so only the field itself can match.
		q.and(`r.body LIKE ANY(?::bytea[])`, column(f.States, func(s *intent.State) []byte { return []byte(`%,"state":"` + like(string(*s)) + `"%`) }))
	}
	if f.Actor != "" {
		q.and(`r.actor = ANY(?::text[])`, f.IDs.of(f.Actor))
	}
	if f.Approver != "" {
		q.and(`r.kind = 'approval' AND r.actor = ANY(?::text[])`, f.IDs.of(f.Approver))
	}
	if inner := q.nested(f.ofIntent().restrict); inner != "" {
		q.and(`EXISTS (SELECT FROM intents i` + inner + ` AND i.id = r.chain OFFSET 0)`)
	}
}

// Search reads, in order, up to limit receipts of these tiles that pass the filter, from a position on.
// It stops early after some megabytes. more says that it may have stopped before the tiles' end.
func (r LogReader) Search(ctx context.Context, f ReceiptFilter, tiles []int64, from int64, limit int) (found []Receipt, more bool, err error) {
	q := query{args: []any{tiles, receipts.TileWidth, limit, maxReadBytes}}
	q.and(`r.id >= p.first_id + greatest(0, ? - p.position) AND r.id < p.first_id + p.length`, from)
	f.restrict(&q)
	found, err = collect(ctx, r.db, pgx.RowToStructByPos[Receipt], `SELECT position, seq, chain, body, detail FROM (
			SELECT p.position + r.id - p.first_id AS position, seq, chain, body, detail,
				sum(r.size) OVER (ORDER BY p.position, r.id) - r.size AS ahead
			FROM unnest($1::bigint[]) tile,
				LATERAL (SELECT * FROM log_spans WHERE position >= tile * $2 AND position < (tile + 1) * $2 OFFSET 0) p,
				LATERAL (SELECT *, length(body) + coalesce(length(detail), 0) AS size FROM receipts r`+q.where()+` OFFSET 0) r) found
		WHERE ahead < $4 ORDER BY position LIMIT $3`, q.planned()...)
	size := 0
	for _, r := range found {
		size += len(r.Body) + len(r.Detail)
	}
	return found, len(found) == limit || size >= maxReadBytes, err
}
