package ledger

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/rowmac"
	"github.com/remit/remit/internal/stored"
)

// These read an intent from a row named i. A read of many takes outlineColumns, which leave out a content
// of more than 256 KiB, since a page of the largest would not fit in memory.
const (
	ownColumns = `i.id, i.version, i.state, i.proposed_at, i.updated_at, i.action, i.target, i.purpose, i.amount, i.unit,
		i.resources, i.parties, i.progress, i.result, i.mac, ` + effectTime
	// bareColumns leave out the content altogether.
	bareColumns      = ownColumns + `, ''::bytea, 0`
	fromFirstReceipt = ` FROM receipts WHERE chain = i.id AND seq = 0)`
	intentColumns    = ownColumns + `, (SELECT detail` + fromFirstReceipt + `, 0`
	contentLength    = `, coalesce((SELECT length(detail)` + fromFirstReceipt + `, 0)`
	outlineColumns   = ownColumns + `, (SELECT CASE WHEN length(detail) > 262144 THEN '' ELSE detail END` + fromFirstReceipt + contentLength
	// memberColumns leave out more, since very many batches may each hold a page at once.
	memberColumns = ownColumns + `, (SELECT CASE WHEN length(detail) > 8192 THEN '' ELSE detail END` + fromFirstReceipt + contentLength
)

// intentDigest covers every column that a replica acts on or answers with. The content is covered by
// the digest in progress. The other columns only say when and where to look.
func intentDigest(in *intent.Intent, progress []byte) rowmac.Digest {
	f := rowmac.Of("intents").Text(in.ID, string(in.State), in.Action, in.Target, in.Purpose, in.Unit).Int(in.Version)
	f = f.Time(in.ProposedAt).Time(in.UpdatedAt).List(in.Resources).List(in.Parties).Flag(in.Amount != nil)
	if in.Amount != nil {
		f = f.Int(*in.Amount)
	}
	return f.Bytes(progress).Bytes(in.Result).Digest()
}

// intentRow is an intent as its row tells it, true or not.
type intentRow struct {
	intent.Intent
	digest rowmac.Digest
	mac    []byte
	// damage says why it could not be read whole.
	damage error
}

// scan reads the row's columns of an intent, and any that follow them into more.
func (r *intentRow) scan(row pgx.CollectableRow, more ...any) {
	in := &r.Intent
	var progress []byte
	var contentBytes int
	var effectAt *time.Time
	r.damage = pgx.ScanRow(row.(pgx.Rows).Conn().TypeMap(), row.FieldDescriptions(), row.RawValues(), append([]any{
		&in.ID, &in.Version, &in.State, &in.ProposedAt, &in.UpdatedAt, &in.Action, &in.Target, &in.Purpose, &in.Amount, &in.Unit,
		&in.Resources, &in.Parties, &progress, (*[]byte)(&in.Result), &r.mac, &effectAt, &in.Content, &contentBytes,
	}, more...)...)
	if len(in.Content) == 0 {
		in.UnreadBytes = contentBytes
	}
	in.ProposedAt = in.ProposedAt.UTC()
	in.UpdatedAt = in.UpdatedAt.UTC()
	if effectAt != nil {
		in.EffectAt = effectAt.UTC()
	}
	if r.damage == nil {
		r.digest = intentDigest(in, progress)
		in.Progress, r.damage = stored.Decode(progress)
	}
}

// errLaterKey marks a row that is not believed, and that is left alone in case this replica is only behind.
var errLaterKey = errors.Join(intent.ErrForged, intent.ErrNewer)

// scanIntent never fails, or one bad row would hide all that are read with it. It marks that one instead.
func (l *Ledger) scanIntent(row pgx.CollectableRow) (intent.Intent, error) {
	var r intentRow
	r.scan(row)
	if keys := l.rowKeys.Load(); keys.Required {
		switch err := keys.Check(r.mac, r.digest); {
		case errors.Is(err, rowmac.ErrLater):
			r.damage = errLaterKey
		case err != nil:
			r.damage = intent.ErrForged
		}
	}
	if r.damage != nil {
		r.MarkUnreadable(r.damage)
	}
	return r.Intent, nil
}

func (l *Ledger) queryIntents(ctx context.Context, sql string, args ...any) ([]intent.Intent, error) {
	list, err := collect(ctx, l.db, l.scanIntent, sql, args...)
	if err == nil && slices.ContainsFunc(list, func(in intent.Intent) bool { return errors.Is(in.Unreadable, errLaterKey) }) {
		if err := l.catchUpRowKeys(ctx); err != nil {
			return nil, err
		}
		list, err = collect(ctx, l.db, l.scanIntent, sql, args...)
	}
	return list, while("reading intents", err)
}

// Intent reads one intent, or returns ErrNotFound.
func (l *Ledger) Intent(ctx context.Context, id string) (intent.Intent, error) {
	list, err := l.queryIntents(ctx, `SELECT `+intentColumns+` FROM intents i WHERE id = $1`, id)
	if err != nil {
		return intent.Intent{}, err
	}
	if len(list) == 0 {
		return intent.Intent{}, ErrNotFound
	}
	return list[0], nil
}

// Complete reads the content of an intent, if a read of many has left it out.
func (l *Ledger) Complete(ctx context.Context, in *intent.Intent) error {
	if in.UnreadBytes == 0 {
		return nil
	}
	err := l.db.row(ctx, `SELECT detail FROM receipts WHERE chain = $1 AND seq = 0`, in.ID).Scan(&in.Content)
	if err != nil {
		return while("reading an intent", err)
	}
	in.UnreadBytes = 0
	return nil
}

// newerSQL picks those of the intents $1 whose version is above that in $2.
const newerSQL = ` FROM unnest($1::text[], $2::bigint[]) w (id, version),
	LATERAL (SELECT * FROM intents WHERE id = w.id AND version > w.version OFFSET 0) i`

// Newer reads, whole, those of the intents whose version is above the one given.
func (l *Ledger) Newer(ctx context.Context, versions map[string]int64) ([]intent.Intent, error) {
	ids := slices.Collect(maps.Keys(versions))
	return l.queryIntents(ctx, `SELECT `+intentColumns+newerSQL, ids, column(ids, func(id *string) int64 { return versions[*id] }))
}

// SomeNewer is Newer for at most limit intents, which may need Complete.
func (l *Ledger) SomeNewer(ctx context.Context, versions map[string]int64, limit int) ([]intent.Intent, error) {
	ids := slices.Collect(maps.Keys(versions))
	return l.queryIntents(ctx, `SELECT `+outlineColumns+newerSQL+` LIMIT $3`, ids, column(ids, func(id *string) int64 { return versions[*id] }), limit)
}

// ClaimDue reads up to limit intents that are due, longest overdue first, and hides them from other
// claims for the lease. It passes over the busy targets. The intents may need Complete.
func (l *Ledger) ClaimDue(ctx context.Context, limit int, lease time.Duration, busy []string) ([]intent.Intent, error) {
	list, err := collect(ctx, l.unconfirmed, l.scanIntent, `UPDATE intents i SET due = now() + $2::bigint * interval '1 microsecond'
		WHERE id = ANY(ARRAY(
			SELECT id FROM intents WHERE due <= now() AND target <> ALL(coalesce($3::text[], '{}'))
			AND split_part(target, '.', 1) || '.*' <> ALL(coalesce($3::text[], '{}'))
			ORDER BY due LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED))
		RETURNING `+outlineColumns, limit, lease.Microseconds(), busy)
	return list, while("claiming intents", err)
}

// Postpone keeps claims away from intents for so long, if they still have these versions.
func (l *Ledger) Postpone(ctx context.Context, versions map[string]int64, d time.Duration) error {
	ids := slices.Collect(maps.Keys(versions))
	err := l.unconfirmed.exec(ctx, `UPDATE intents SET due = greatest(due, now() + $3::bigint * interval '1 microsecond')
		WHERE id = ANY(ARRAY(SELECT i.id FROM unnest($1::text[], $2::bigint[]) w (id, version),
			LATERAL (SELECT id FROM intents WHERE id = w.id AND version = w.version AND due IS NOT NULL FOR NO KEY UPDATE SKIP LOCKED) i))`,
		ids, column(ids, func(id *string) int64 { return versions[*id] }), d.Microseconds())
	return while("postponing intents", err)
}

// MembersPerPlace is how many members of a batch that awaits approval count as one intent that does.
const MembersPerPlace = 100

// CountAwaiting counts the intents and batches that await approval for a principal with one of these ids.
func (l *Ledger) CountAwaiting(ctx context.Context, ids []string) (int, error) {
	var n int
	err := l.db.row(ctx, `SELECT (SELECT count(*) FROM intents WHERE state = 'AWAITING_APPROVAL' AND batch_id IS NULL AND parties && $1::text[]) +
		(SELECT coalesce(sum((size + $2 - 1) / $2), 0) FROM batches WHERE state = 'AWAITING_APPROVAL' AND root = ANY($1))`, ids, MembersPerPlace).Scan(&n)
	if err != nil {
		return 0, while("counting intents", err)
	}
	return n, nil
}

// Existing picks the ids that an intent has.
func (l *Ledger) Existing(ctx context.Context, ids []string) ([]string, error) {
	found, err := collect(ctx, l.db, pgx.RowTo[string], `SELECT w.id FROM unnest($1::text[]) w (id) WHERE (SELECT true FROM intents WHERE id = w.id)`, ids)
	return found, while("reading intents", err)
}
