package ledger

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/intent"
)

// intentColumns reads an intent from a row named i.
const intentColumns = `i.id, i.version, i.state, i.proposed_at, i.updated_at, i.action, i.target, i.purpose, i.amount, i.unit,
	i.resources, i.parties, i.progress, i.result, (SELECT detail FROM receipts WHERE chain = i.id AND seq = 0)`

func scanIntent(row pgx.CollectableRow) (intent.Intent, error) {
	var in intent.Intent
	var progress, result []byte
	err := row.Scan(&in.ID, &in.Version, &in.State, &in.ProposedAt, &in.UpdatedAt, &in.Action, &in.Target, &in.Purpose,
		&in.Amount, &in.Unit, &in.Resources, &in.Parties, &progress, &result, &in.Content)
	if err != nil {
		return in, err
	}
	in.ProposedAt, in.UpdatedAt, in.Result = in.ProposedAt.UTC(), in.UpdatedAt.UTC(), result
	if err := in.Decode(progress); err != nil {
		return in, fmt.Errorf("intent %s: %w", in.ID, err)
	}
	return in, nil
}

func (l *Ledger) queryIntents(ctx context.Context, sql string, args ...any) ([]intent.Intent, error) {
	rows, _ := l.pool.Query(ctx, sql, args...)
	list, err := pgx.CollectRows(rows, scanIntent)
	if err != nil {
		return nil, unavailable("reading intents", err)
	}
	return list, nil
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

// Newer reads those of the intents whose version is above the one given.
func (l *Ledger) Newer(ctx context.Context, versions map[string]int64) ([]intent.Intent, error) {
	var ids []string
	var seen []int64
	for id, version := range versions {
		ids, seen = append(ids, id), append(seen, version)
	}
	return l.queryIntents(ctx, `SELECT `+intentColumns+` FROM unnest($1::text[], $2::bigint[]) w (id, version),
		LATERAL (SELECT * FROM intents WHERE id = w.id AND version > w.version OFFSET 0) i`, ids, seen)
}

// ClaimDue reads up to limit intents that are due, longest overdue first, and hides them from other
// claims for the lease. It passes over the busy targets.
func (l *Ledger) ClaimDue(ctx context.Context, limit int, lease time.Duration, busy []string) ([]intent.Intent, error) {
	return l.queryIntents(ctx, `UPDATE intents i SET due = now() + $2::bigint * interval '1 microsecond'
		WHERE id = ANY(ARRAY(
			SELECT id FROM intents WHERE due <= now() AND target <> ALL(coalesce($3::text[], '{}'))
			ORDER BY due LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED))
		RETURNING `+intentColumns, limit, lease.Microseconds(), busy)
}

// CountAwaiting counts the intents that await approval and have a party with one of these ids.
func (l *Ledger) CountAwaiting(ctx context.Context, ids []string) (int, error) {
	var n int
	err := l.pool.QueryRow(ctx, `SELECT count(*) FROM intents WHERE state = 'AWAITING_APPROVAL' AND parties && $1::text[]`, ids).Scan(&n)
	if err != nil {
		return 0, unavailable("counting intents", err)
	}
	return n, nil
}
