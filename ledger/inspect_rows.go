package ledger

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
)

// InspectedIntent is an intent as its row tells it, with what other tables say of it.
type InspectedIntent struct {
	// Intent has its Content only if that is small.
	intent.Intent
	// Vouched says that a replica made the row's MAC. Understood says that this release can read all of it.
	Vouched, Understood bool
	// Findable says that the columns for searches agree with the rest.
	Findable bool
	// Last is the end of its chain, as the table receipts has it.
	Last Tip
	// Cites has a line for each row of citations: the run and the handles, with spaces between them.
	Cites string

	row    intentRow
	fields fieldRow
}

// IndexedAs reports whether searches would find the intent by just these fields.
func (r *InspectedIntent) IndexedAs(fields map[string]string) bool {
	if want := newFieldRow(fields); want != nil {
		return *want == r.fields
	}
	return r.fields == fieldRow{}
}

// lastReceipt joins the end of the chain of a row named i.
const (
	lastReceipt        = ` LEFT JOIN LATERAL (SELECT seq, body FROM receipts WHERE chain = i.id ORDER BY seq DESC LIMIT 1) last ON true`
	lastReceiptColumns = `coalesce(last.seq::bigint + 1, 0), coalesce(encode(sha256(last.body), 'hex'), '')`
)

// Intents reads those of the intents that have a row.
func (i *Inspection) Intents(ctx context.Context, ids []string) (map[string]*InspectedIntent, error) {
	found := map[string]*InspectedIntent{}
	_, err := collect(ctx, i.tx, func(row pgx.CollectableRow) (*InspectedIntent, error) {
		r := i.scanInspected(row)
		found[r.ID] = r
		return r, nil
	}, `SELECT `+ownColumns+`, CASE WHEN length(first.detail) > 16384 THEN '' ELSE first.detail END, coalesce(length(first.detail), 0), `+lastReceiptColumns+`,
			array_to_string(i.approvers, E'\n'), coalesce(i.unheld_key, ''), i.held, coalesce(i.batch_id, ''), coalesce(i.batch_index, -1),
			i.derived_version IS NOT DISTINCT FROM i.version, i.effect_at IS NOT NULL, coalesce(i.proposer, ''), i.decimals, coalesce(i.charges::text, '{}'),
			coalesce(array_to_string(f.names, E'\n'), ''), coalesce(f.words, ''), coalesce(f.grams::text, ''),
			coalesce((SELECT string_agg(run || ' ' || array_to_string(handles, ' '), E'\n') FROM citations WHERE intent_id = i.id), '')
		FROM unnest($1::text[]) w (id) JOIN LATERAL (SELECT * FROM intents WHERE id = w.id OFFSET 0) i ON true
		LEFT JOIN LATERAL (SELECT detail FROM receipts WHERE chain = i.id AND seq = 0 OFFSET 0) first ON true
		LEFT JOIN LATERAL (SELECT * FROM intent_fields WHERE proposed_at = i.proposed_at AND id = i.id OFFSET 0) f ON true`+lastReceipt, ids)
	return found, err
}

func (i *Inspection) scanInspected(row pgx.CollectableRow) *InspectedIntent {
	r := &InspectedIntent{}
	var approvers, unheld string
	var held, caughtUp, hasEffect bool
	var d derived
	var at place
	r.row.scan(row, &r.Last.Length, &r.Last.Hash, &approvers, &unheld, &held, &at.batch, &at.index, &caughtUp, &hasEffect, &d.proposer, &d.decimals, &d.charges,
		&r.fields.names, &r.fields.words, &r.fields.grams, &r.Cites)
	r.Intent = r.row.Intent
	r.Vouched = i.vouchedFor(r.row.mac, r.row.digest)
	r.Understood = r.row.damage == nil
	want := derive(&r.Intent)
	sameDecimals := d.decimals == want.decimals || (d.decimals != nil && want.decimals != nil && *d.decimals == *want.decimals)
	r.Findable = approvers == approverLines(&r.Intent) && unheld == unheldKey(&r.Intent) && held == (r.HoldReason != nil) && at == placeOf(&r.Intent) &&
		(!caughtUp || (d.proposer == want.proposer && d.charges == want.charges && sameDecimals && hasEffect == (r.State == intent.Succeeded)))
	return r
}

// InspectedRun is a run as its row tells it.
type InspectedRun struct {
	ID, Bundle      string
	Vouched, Erased bool
	// Tip is the end of its chain as the row has it, and Last as the table receipts has it.
	Tip, Last Tip

	row runRow
}

// Runs reads those of the runs that have a row.
func (i *Inspection) Runs(ctx context.Context, ids []string) (map[string]*InspectedRun, error) {
	rows, err := collect(ctx, i.tx, scanRun, `SELECT `+runColumns+` FROM runs WHERE id = ANY($1)`, ids)
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	found := map[string]*InspectedRun{}
	for _, r := range rows {
		found[r.id] = &InspectedRun{ID: r.id, Bundle: r.bundle, Vouched: i.vouchedFor(r.mac, r.digest()), Erased: r.erased, Tip: r.tip, row: r}
	}
	_, err = collect(ctx, i.tx, func(row pgx.CollectableRow) (id string, err error) {
		var last Tip
		err = row.Scan(&id, &last.Length, &last.Hash)
		if err == nil {
			found[id].Last = last
		}
		return id, err
	}, `SELECT i.id, `+lastReceiptColumns+` FROM runs i`+lastReceipt+` WHERE i.id = ANY($1)`, ids)
	return found, err
}

// InspectedBatch is a batch as its row tells it.
type InspectedBatch struct {
	batch.Batch
	// These four are as for an intent.
	Vouched, Understood, Findable bool
	Last                          Tip
}

// Batches reads those of the batches that have a row.
func (i *Inspection) Batches(ctx context.Context, ids []string) (map[string]*InspectedBatch, error) {
	found := map[string]*InspectedBatch{}
	_, err := collect(ctx, i.tx, func(row pgx.CollectableRow) (*InspectedBatch, error) {
		var r batchRow
		var root string
		var size int
		var scheduled bool
		b := &InspectedBatch{}
		err := row.Scan(append(r.targets(), &root, &size, &scheduled, &b.Last.Length, &b.Last.Hash)...)
		var damage error
		b.Batch, damage = r.decode()
		b.Vouched = i.vouchedFor(r.mac, r.digest())
		b.Understood = damage == nil
		b.Findable = root == authority.Root(b.Proposer.ID) && size == b.Size && scheduled != b.State.Final()
		found[r.id] = b
		return b, err
	}, `SELECT `+batchColumns+`, i.root, i.size, i.due IS NOT NULL, `+lastReceiptColumns+` FROM batches i`+lastReceipt+` WHERE i.id = ANY($1)`, ids)
	return found, err
}

// HasBodies reports whether a run has each of these bodies, unaltered. The digests are distinct.
func (i *Inspection) HasBodies(ctx context.Context, run string, digests []string) (bool, error) {
	return first(ctx, i.tx, pgx.RowTo[bool], `SELECT count(*) = cardinality($2::text[]) FROM artefact_bodies
		WHERE run = $1 AND digest = ANY($2) AND encode(sha256(content), 'hex') = digest`, run, digests)
}

// HasBreak reports whether an intent has a break of this kind, open or closed.
func (i *Inspection) HasBreak(ctx context.Context, intentID, kind string) (bool, error) {
	return first(ctx, i.tx, pgx.RowTo[bool], `SELECT EXISTS (SELECT FROM breaks WHERE intent_id = $1 AND kind = $2)`, intentID, kind)
}

// KeyRow is a row of business_keys. Intents lists its holder, and then those that share it.
type KeyRow struct {
	Key     string
	Intents []string
}

const selectKeyRows = `SELECT key, array_remove(intent_id || sharers, NULL) FROM business_keys`

// KeyRows reads the rows of these business keys.
func (i *Inspection) KeyRows(ctx context.Context, keys []string) (map[string][]string, error) {
	rows := map[string][]string{}
	return rows, i.tx.query(ctx, intoMap(rows), selectKeyRows+` WHERE key = ANY($1)`, keys)
}

// KeyRowsAfter reads up to n rows of business_keys, in order.
func (i *Inspection) KeyRowsAfter(ctx context.Context, after string, n int) ([]KeyRow, error) {
	return collect(ctx, i.tx, pgx.RowToStructByPos[KeyRow], selectKeyRows+` WHERE key > $1 ORDER BY key LIMIT $2`, after, n)
}

// OpenIntents lists up to n of the intents whose rows say that they are open, the newest of each state first.
func (i *Inspection) OpenIntents(ctx context.Context, n int) ([]string, error) {
	return collect(ctx, i.tx, pgx.RowTo[string], `SELECT id FROM unnest('{EXECUTING,UNKNOWN,PROCESSING,ESCALATED,APPROVED,AWAITING_APPROVAL}'::text[]) s,
		LATERAL (SELECT id FROM intents WHERE state = s AND state <> 'SUCCEEDED' ORDER BY proposed_at DESC LIMIT $1) i LIMIT $1`, n)
}

// Chained is a table whose rows each have a chain of receipts.
type Chained string

// Those tables.
const (
	IntentsTable Chained = "intents"
	RunsTable    Chained = "runs"
	BatchesTable Chained = "batches"
)

// IDs lists up to n ids of a table, in order.
func (i *Inspection) IDs(ctx context.Context, table Chained, after string, n int) ([]string, error) {
	return collect(ctx, i.tx, pgx.RowTo[string], `SELECT id FROM `+string(table)+` WHERE id > $1 ORDER BY id LIMIT $2`, after, n)
}

// Chainless lists those of the ids that no chain of receipts has.
func (i *Inspection) Chainless(ctx context.Context, ids []string) ([]string, error) {
	return collect(ctx, i.tx, pgx.RowTo[string], `SELECT w.id FROM unnest($1::text[]) w (id)
		WHERE (SELECT true FROM receipts WHERE chain = w.id AND seq = 0) IS NULL`, ids)
}

// Chains reads the bodies of whole chains, each in order.
func (i *Inspection) Chains(ctx context.Context, ids []string) (map[string][][]byte, error) {
	chains := map[string][][]byte{}
	return chains, i.tx.query(ctx, intoMap(chains), `SELECT chain, array_agg(`+boundedBody+` ORDER BY seq) FROM receipts WHERE chain = ANY($1) GROUP BY chain`, ids)
}

// Meters calls each with every row of meters, and keeps none.
func (i *Inspection) Meters(ctx context.Context, each func(authority.Meter, authority.Bucket)) error {
	var m authority.Meter
	var b authority.Bucket
	return i.tx.query(ctx, func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, []any{&m.Grant, &m.Budget, &m.Subject, &b.Start, &b.Used}, func() error {
			each(m, b)
			return nil
		})
		return err
	}, `SELECT grant_name, budget, subject, bucket, used FROM meters WHERE used <> 0`)
}

// StateOf names the code with which Postgres refused a statement, to follow a message. The error's own
// text could quote a row.
func StateOf(err error) string {
	if state := sqlState(err); state != "" {
		return " (SQLSTATE " + state + ")"
	}
	return ""
}

// Unreadable reports whether err says that a table holds something which no replica could have put there.
func Unreadable(err error) bool {
	return errors.Is(err, ErrStatement) && sqlState(err) != noPrivilege
}
