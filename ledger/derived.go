package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
)

// Some columns of intents only repeat, for searches, what its progress and its receipts say. Every commit
// writes them. Rows that an earlier release wrote lack them until CatchUp has passed.

// Their names, their types on the way in, and their values in a row n.
const (
	derivedColumns = `effect_at, proposer, decimals, charges`
	derivedTypes   = `timestamptz, text, smallint, text`
	derivedValues  = `n.effect_at, n.proposer, n.decimals, nullif(n.charges, '{}')::bigint[]`
)

// effectTime reads it from a row named i, or from the receipts if that lacks it. Inside a JSON string every
// quote is escaped, so only the field itself can match.
const effectTime = `coalesce(i.effect_at, CASE WHEN i.state = 'SUCCEEDED' THEN
	(SELECT time FROM receipts WHERE chain = i.id AND body LIKE '%,"state":"SUCCEEDED"%' ORDER BY seq LIMIT 1) END)`

// derived is one row's values.
type derived struct {
	effectAt *time.Time
	proposer string
	decimals *int16
	charges  string
}

func derive(in *intent.Intent) derived {
	d := derived{effectAt: nullable(in.EffectAt), proposer: in.Proposer.ID}
	if places, declared := in.Units[in.Unit]; declared {
		d.decimals = new(int16(places))
	}
	var keys []int64
	if in.State == intent.Succeeded || slices.Contains(reservingStates, in.State) {
		keys = column(in.Charges, func(c *authority.Charge) int64 { return chargeKey(c.Meter, c.Bucket) })
	}
	d.charges = arrayText(keys)
	return d
}

func derivedArrays(rows []derived) []any {
	return []any{
		column(rows, func(d *derived) *time.Time { return d.effectAt }),
		column(rows, func(d *derived) string { return d.proposer }),
		column(rows, func(d *derived) *int16 { return d.decimals }),
		column(rows, func(d *derived) string { return d.charges }),
	}
}

// reservingStates are those in which an intent's charges are reserved, and not yet spent.
var reservingStates = []intent.State{intent.Executing, intent.Processing, intent.Unknown, intent.Escalated}

// chargeKey stands for one row of meters. It is stored, so it may not change.
func chargeKey(m authority.Meter, bucket time.Time) int64 {
	sum := sha256.Sum256([]byte(lines([]string{m.Grant, m.Budget, m.Subject, strconv.FormatInt(bucket.UnixMicro(), 10)})))
	return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}

// ErrBehind says that a question cannot be answered truly until CatchUp has finished.
var ErrBehind = errors.New("the intents of an earlier release are still being prepared for this search")

const (
	catchUpBatch = 500
	underived    = ` FROM intents i WHERE derived_version IS DISTINCT FROM version`
)

// CatchUp derives the columns of some of the rows that lack them. It returns ErrBehind if more are left.
func (l *Ledger) CatchUp(ctx context.Context) error {
	const doing = "preparing older intents for searches"
	// Only the index of these rows has this order, so the planner takes it whatever it expects of the condition.
	_, err := first(ctx, l.unconfirmed, pgx.RowTo[bool], `SELECT true`+underived+` ORDER BY version LIMIT 1`)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	if err != nil {
		return while(doing, err)
	}
	var list []intent.Intent
	err = inTransaction(ctx, l.general, doing, func(ctx context.Context, tx transaction) error {
		// One at a time, so that a row which is passed over is one that is being changed right now.
		b := &pgx.Batch{}
		b.Queue(`SELECT `+longLockWait+`, pg_advisory_xact_lock($1, 0)`, lockCatchUp)
		b.Queue(`SELECT `+bareColumns+underived+` ORDER BY version LIMIT $1 FOR NO KEY UPDATE OF i SKIP LOCKED`, catchUpBatch).Query(into(&list, l.scanIntent))
		if err := tx.send(ctx, b); err != nil {
			return while(doing, err)
		}
		var q query
		ids := column(list, func(in *intent.Intent) string { return in.ID })
		sql := q.bind(`UPDATE intents i SET derived_version = version, (`+derivedColumns+`) = (`+derivedValues+`)
			FROM `+unnested(derivedTypes+`, text`)+` n (`+derivedColumns+`, id) WHERE i.id = ANY(?) AND i.id || '' = n.id`,
			append(derivedArrays(column(list, derive)), ids, ids)...)
		b = &pgx.Batch{}
		b.Queue(sql, q.args...)
		return while(doing, tx.send(ctx, b))
	})
	if err == nil && len(list) == catchUpBatch {
		return ErrBehind
	}
	return err
}
