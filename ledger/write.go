package ledger

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

// guardsHold keeps a part of writeSQL from writing unless the verdict is true.
const guardsHold = `(SELECT holds FROM verdict)`

// writeSQL is one statement that stores the writes if verdict, a condition in SQL, is true. It returns
// the verdict and the database's time.
//
// Every batch touches the tables in the order of parts, and rows in the order of their keys, so that two
// replicas do not deadlock.
func writeSQL(q *query, verdict string, writes []*write) string {
	var created, updated []*write
	var receipts []*encodedReceipt
	for _, w := range writes {
		for i := range w.receipts {
			receipts = append(receipts, &w.receipts[i])
		}
		if w.Intent.Version == 0 {
			created = append(created, w)
		} else {
			updated = append(updated, w)
		}
	}
	// The largest values are bound last, since pgx copies all before them whenever its buffer grows.
	parts := []struct{ name, sql string }{
		{`created`, createIntents(q, created)},
		{`updated`, updateIntents(q, updated)},
		{`described`, insertFields(q, created)},
		{`claimed`, claimKeys(q, writes)},
		{`charged`, chargeMeters(q, writes)},
		{`recorded`, insertReceipts(q, receipts, guardsHold)},
	}
	sql := []string{`WITH verdict AS MATERIALIZED (SELECT `, verdict, ` AS holds)`}
	// Postgres runs them from the last to the first.
	for _, part := range slices.Backward(parts) {
		if part.sql != "" {
			sql = append(sql, `, `, part.name, ` AS (`, part.sql, `)`)
		}
	}
	return strings.Join(append(sql, ` SELECT holds, clock_timestamp() FROM verdict`), "")
}

func byID(a, b *write) int { return cmp.Compare(a.next.ID, b.next.ID) }

// lines joins a list into one string, since unnest cannot carry an array of arrays. No name or resource has a line break.
func lines(list []string) string { return strings.Join(list, "\n") }

// The columns that every version of an intent sets: their names, their types on the way in, and their values in a row n.
const (
	changingColumns = `version, state, updated_at, due, held, unheld_key, parties, approvers, progress, result, mac, ` + derivedColumns
	changingTypes   = `bigint, text, timestamptz, timestamptz, boolean, text, text, text, bytea, bytea, bytea, ` + derivedTypes
	changingValues  = `n.version, n.state, n.updated_at, n.due, n.held, nullif(n.unheld_key, ''),
		string_to_array(n.parties, E'\n'), string_to_array(n.approvers, E'\n'), n.progress, n.result, n.mac, ` + derivedValues
)

func changingArrays(ws []*write) []any {
	return append([]any{
		field(ws, func(w *write) int64 { return w.next.Version }),
		field(ws, func(w *write) string { return string(w.next.State) }),
		field(ws, func(w *write) time.Time { return w.next.UpdatedAt }),
		field(ws, func(w *write) *time.Time { return nullable(w.due) }),
		field(ws, func(w *write) bool { return w.next.HoldReason != nil }),
		field(ws, func(w *write) string { return unheldKey(&w.next) }),
		field(ws, func(w *write) string { return lines(w.next.Parties) }),
		field(ws, func(w *write) string { return approverLines(&w.next) }),
		field(ws, func(w *write) []byte { return w.progress }),
		field(ws, func(w *write) []byte { return w.next.Result }),
		field(ws, func(w *write) []byte { return w.mac }),
	}, derivedArrays(field(ws, func(w *write) derived { return w.derived }))...)
}

func approverLines(in *intent.Intent) string {
	return lines(column(in.Approvals, func(a *intent.Approval) string { return a.By.ID }))
}

// unheldKey is the first business key of an intent that has not claimed it yet, or has given it up.
func unheldKey(in *intent.Intent) string {
	if !in.State.Holds() || in.FreedKeys != nil {
		return cmp.Or(in.BusinessKeys...)
	}
	return ""
}

func createIntents(q *query, ws []*write) string {
	if ws == nil {
		return ""
	}
	slices.SortFunc(ws, byID)
	const columns = changingColumns + `, id, proposed_at, action, target, purpose, amount, unit, resources, batch_id, batch_index`
	return q.bind(`INSERT INTO intents (after_release_1, derived_version, `+columns+`)
		SELECT true, n.version, `+changingValues+`, id, proposed_at, action, target, purpose, amount, unit, string_to_array(resources, E'\n'),
			nullif(batch_id, ''), nullif(batch_index, -1)
		FROM `+unnested(changingTypes+`, text, timestamptz, text, text, text, bigint, text, text, text, integer`)+` n (`+columns+`)
		WHERE `+guardsHold,
		append(changingArrays(ws),
			field(ws, func(w *write) string { return w.next.ID }),
			field(ws, func(w *write) time.Time { return w.next.ProposedAt }),
			field(ws, func(w *write) string { return w.next.Action }),
			field(ws, func(w *write) string { return w.next.Target }),
			field(ws, func(w *write) string { return w.next.Purpose }),
			field(ws, func(w *write) *int64 { return w.next.Amount }),
			field(ws, func(w *write) string { return w.next.Unit }),
			field(ws, func(w *write) string { return lines(w.next.Resources) }),
			field(ws, func(w *write) string { return placeOf(&w.next).batch }),
			field(ws, func(w *write) int32 { return placeOf(&w.next).index }),
		)...)
}

func updateIntents(q *query, ws []*write) string {
	if ws == nil {
		return ""
	}
	// ANY finds the rows through the index, and || '' keeps the planner from using the join for that.
	// Otherwise a plan that was made while the table was small would go on reading all of it.
	ids := field(ws, func(w *write) string { return w.next.ID })
	return q.bind(`UPDATE intents i SET after_release_1 = true, derived_version = n.version, (`+changingColumns+`) = (`+changingValues+`)
		FROM `+unnested(changingTypes+`, text`)+` n (`+changingColumns+`, id)
		WHERE i.id = ANY(?) AND i.id || '' = n.id AND `+guardsHold, append(changingArrays(ws), ids, ids)...)
}

func (w *write) claimsKeys() bool { return w.Reserve && w.CheckKeys && !w.Release }

func claimKeys(q *query, writes []*write) string {
	holders := map[string]string{}
	for _, w := range writes {
		for _, key := range w.next.BusinessKeys {
			if w.claimsKeys() {
				holders[key] = w.next.ID
			}
		}
	}
	if len(holders) == 0 {
		return ""
	}
	keys := slices.Sorted(maps.Keys(holders))
	return q.bind(`INSERT INTO business_keys (key, intent_id) SELECT * FROM `+unnested(`text, text`)+` n WHERE `+guardsHold,
		keys, column(keys, func(key *string) string { return holders[*key] }))
}

// meterRow is the key of a row of meters.
type meterRow struct {
	authority.Meter
	bucket int64 // Unix microseconds
}

func chargeMeters(q *query, writes []*write) string {
	deltas := map[meterRow]int64{}
	for _, w := range writes {
		for _, c := range w.ExtraCharges {
			deltas[meterRow{c.Meter, c.Bucket.UnixMicro()}] += c.Amount
		}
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
		return ""
	}
	rows := slices.SortedFunc(maps.Keys(deltas), func(a, b meterRow) int {
		return cmp.Or(a.Compare(b.Meter), cmp.Compare(a.bucket, b.bucket))
	})
	return q.bind(`INSERT INTO meters (grant_name, budget, subject, bucket, used)
		SELECT * FROM `+unnested(`text, text, text, timestamptz, bigint`)+` n WHERE `+guardsHold+`
		ON CONFLICT (grant_name, budget, subject, bucket) DO UPDATE SET used = meters.used + excluded.used`,
		column(rows, func(r *meterRow) string { return r.Grant }),
		column(rows, func(r *meterRow) string { return r.Budget }),
		column(rows, func(r *meterRow) string { return r.Subject }),
		column(rows, func(r *meterRow) time.Time { return time.UnixMicro(r.bucket) }),
		column(rows, func(r *meterRow) int64 { return deltas[*r] }))
}
