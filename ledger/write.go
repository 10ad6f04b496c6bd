package ledger

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

// writeAndCommit touches each table once, and rows in the order of their keys, so that two replicas'
// batches cannot deadlock.
func writeAndCommit(ctx context.Context, conn *pgxpool.Conn, writes []*write) error {
	var created, updated []write
	var receipts []chained
	for _, w := range writes {
		receipts = append(receipts, w.receipts...)
		if w.Intent.Version == 0 {
			created = append(created, *w)
		} else {
			updated = append(updated, *w)
		}
	}
	b := &pgx.Batch{}
	queueCreates(b, created)
	queueCitations(b, created)
	queueUpdates(b, updated)
	queueBusinessKeys(b, writes)
	queueMeters(b, writes)
	queueReceipts(b, receipts)
	for _, w := range writes {
		if w.Forget {
			b.Queue(`SELECT erase_details($1, $2)`, w.next.ID, w.Intent.Receipts)
		}
		for _, br := range w.Breaks {
			b.Queue(`INSERT INTO breaks (opened_at, kind, intent_id, action, message) VALUES ($1, $2, $3, $4, $5)`,
				w.Now(), br.Kind, w.next.ID, w.next.Action, br.Message)
		}
	}
	b.Queue(`COMMIT`)
	return conn.SendBatch(ctx, b).Close()
}

// lines carries a list through unnest, which cannot nest arrays. No name or resource has a line break.
func lines(list []string) string { return strings.Join(list, "\n") }

// changing gives the columns that every version of an intent sets.
func changing(ws []write) []any {
	return []any{
		column(ws, func(w *write) string { return w.next.ID }),
		column(ws, func(w *write) int64 { return w.next.Version }),
		column(ws, func(w *write) string { return string(w.next.State) }),
		column(ws, func(w *write) time.Time { return w.next.UpdatedAt }),
		column(ws, func(w *write) *time.Time { return nullable(w.due) }),
		column(ws, func(w *write) bool { return w.next.Held != nil }),
		column(ws, func(w *write) string { return lines(w.next.Parties) }),
		column(ws, func(w *write) string {
			return lines(column(w.next.Approvals, func(a *intent.Approval) string { return a.By.ID }))
		}),
		column(ws, func(w *write) []byte { return w.progress }),
		column(ws, func(w *write) []byte { return w.next.Result }),
	}
}

func queueCreates(b *pgx.Batch, ws []write) {
	if len(ws) == 0 {
		return
	}
	slices.SortFunc(ws, func(a, b write) int { return cmp.Compare(a.next.ID, b.next.ID) })
	b.Queue(`INSERT INTO intents (id, version, state, updated_at, due, held, parties, approvers, progress, result,
			proposed_at, action, target, purpose, amount, unit, resources)
		SELECT id, version, state, updated_at, due, held, string_to_array(parties, E'\n'), string_to_array(approvers, E'\n'), progress, result,
			proposed_at, action, target, purpose, amount, unit, string_to_array(resources, E'\n')
		FROM unnest($1::text[], $2::bigint[], $3::text[], $4::timestamptz[], $5::timestamptz[], $6::boolean[], $7::text[], $8::text[], $9::bytea[], $10::bytea[],
			$11::timestamptz[], $12::text[], $13::text[], $14::text[], $15::bigint[], $16::text[], $17::text[])
		AS n (id, version, state, updated_at, due, held, parties, approvers, progress, result,
			proposed_at, action, target, purpose, amount, unit, resources)`,
		append(changing(ws),
			column(ws, func(w *write) time.Time { return w.next.ProposedAt }),
			column(ws, func(w *write) string { return w.next.Action }),
			column(ws, func(w *write) string { return w.next.Target }),
			column(ws, func(w *write) string { return w.next.Purpose }),
			column(ws, func(w *write) *int64 { return w.next.Amount }),
			column(ws, func(w *write) string { return w.next.Unit }),
			column(ws, func(w *write) string { return lines(w.next.Resources) }),
		)...)
}

func queueUpdates(b *pgx.Batch, ws []write) {
	if len(ws) == 0 {
		return
	}
	// Without the ANY, the planner may read the whole table to join it.
	b.Queue(`UPDATE intents i SET version = n.version, state = n.state, updated_at = n.updated_at, due = n.due, held = n.held,
			parties = string_to_array(n.parties, E'\n'), approvers = string_to_array(n.approvers, E'\n'), progress = n.progress, result = n.result
		FROM unnest($1::text[], $2::bigint[], $3::text[], $4::timestamptz[], $5::timestamptz[], $6::boolean[], $7::text[], $8::text[], $9::bytea[], $10::bytea[])
		AS n (id, version, state, updated_at, due, held, parties, approvers, progress, result)
		WHERE i.id = ANY($1) AND i.id = n.id`, changing(ws)...)
}

func queueBusinessKeys(b *pgx.Batch, writes []*write) {
	claims := map[string]string{}
	seized := map[string]string{}
	var released, releasers []string
	for _, w := range writes {
		for _, key := range w.next.BusinessKeys {
			switch {
			case w.Release:
				released, releasers = append(released, key), append(releasers, w.next.ID)
			case w.Seize:
				seized[key] = w.next.ID
			case w.claims():
				claims[key] = w.next.ID
			}
		}
	}
	queueHolders(b, claims, ``)
	queueHolders(b, seized, ` ON CONFLICT (key) DO UPDATE SET intent_id = excluded.intent_id
		WHERE NOT EXISTS (SELECT FROM intents WHERE id = business_keys.intent_id AND state = 'SUCCEEDED')`)
	if len(released) > 0 {
		b.Queue(`DELETE FROM business_keys WHERE key = ANY($1) AND intent_id = ANY($2)`, released, releasers)
	}
}

func (w *write) claims() bool { return w.Reserve && w.Unclaimed }

func queueHolders(b *pgx.Batch, holders map[string]string, onConflict string) {
	if keys := slices.Sorted(maps.Keys(holders)); len(keys) > 0 {
		b.Queue(`INSERT INTO business_keys (key, intent_id) SELECT * FROM unnest($1::text[], $2::text[])`+onConflict,
			keys, column(keys, func(key *string) string { return holders[*key] }))
	}
}

// meterRow is the key of a row of meters.
type meterRow struct {
	authority.Meter
	bucket int64 // Unix microseconds, since times do not compare with ==
}

func queueMeters(b *pgx.Batch, writes []*write) {
	deltas := map[meterRow]int64{}
	for _, w := range writes {
		for _, c := range w.next.Charges {
			row := meterRow{c.Meter, c.Bucket.UnixMicro()}
			if w.Reserve {
				deltas[row] += c.Amount
			}
			if w.Release {
				deltas[row] -= c.Amount
			}
		}
	}
	if len(deltas) == 0 {
		return
	}
	rows := slices.SortedFunc(maps.Keys(deltas), func(a, b meterRow) int {
		return cmp.Or(a.Compare(b.Meter), cmp.Compare(a.bucket, b.bucket))
	})
	b.Queue(`INSERT INTO meters (grant_name, budget, subject, bucket, used)
		SELECT * FROM unnest($1::text[], $2::text[], $3::text[], $4::timestamptz[], $5::bigint[])
		ON CONFLICT (grant_name, budget, subject, bucket) DO UPDATE SET used = meters.used + excluded.used`,
		column(rows, func(r *meterRow) string { return r.Grant }),
		column(rows, func(r *meterRow) string { return r.Budget }),
		column(rows, func(r *meterRow) string { return r.Subject }),
		column(rows, func(r *meterRow) time.Time { return time.UnixMicro(r.bucket) }),
		column(rows, func(r *meterRow) int64 { return deltas[*r] }))
}
