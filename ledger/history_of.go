package ledger

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// This file reads the history of some actions only. They are given as patterns, and nil means all.

var patternToLike = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`, `*`, `%`)

func likeActions(patterns []string) []string {
	if patterns == nil {
		return []string{"%"}
	}
	return column(patterns, func(pattern *string) string { return patternToLike.Replace(*pattern) })
}

// HistoryOf is History for some actions. It looks at every receipt of the stretch.
func (l *Ledger) HistoryOf(ctx context.Context, actions []string, s Stretch, since time.Time) ([]Recorded, Stretch, error) {
	if actions == nil {
		return l.History(ctx, s, since)
	}
	return l.history(ctx, s, since, `AND (SELECT action LIKE ANY($4) FROM intents WHERE id = chain)`, likeActions(actions))
}

// HistoryAt is History for the receipts with these ids, which are in order.
func (l *Ledger) HistoryAt(ctx context.Context, ids []int64, since time.Time) ([]Recorded, Stretch, error) {
	return l.history(ctx, Stretch{First: ids[0], End: ids[len(ids)-1] + 1}, since, `AND id = ANY($4)`, ids)
}

// ReceiptsOf gives the ids of the first receipts in a stretch that History would read for some actions. It
// reads no others. Counted says how many in the whole stretch are decisions on the actions that match one pattern.
func (l *Ledger) ReceiptsOf(ctx context.Context, actions []string, s Stretch, limit int, counting string) (ids []int64, counted int64, err error) {
	ids, err = collect(ctx, l.db, func(row pgx.CollectableRow) (id int64, err error) {
		err = row.Scan(&id, &counted)
		return id, err
	}, `SELECT r.id, count(*) FILTER (WHERE r.kind = 'decision' AND i.action LIKE $5) OVER () FROM intents i,
			LATERAL (SELECT id, kind FROM receipts WHERE chain = i.id AND `+replayed+` OFFSET 0) r
		WHERE i.action LIKE ANY($1) AND r.id >= $2 AND r.id < $3 ORDER BY r.id LIMIT $4`,
		likeActions(actions), s.First, s.End, limit, patternToLike.Replace(counting))
	return ids, counted, while("reading history", err)
}

// OpenDecisionsOf is OpenDecisions for some actions.
func (l *Ledger) OpenDecisionsOf(ctx context.Context, actions []string, after string, limit int) ([]Recorded, error) {
	list, _, err := l.readRecorded(ctx, `SELECT latest.* FROM (SELECT id FROM intents
			WHERE state IN ('AWAITING_APPROVAL', 'APPROVED', 'EXECUTING', 'UNKNOWN') AND action LIKE ANY($4) AND id || '' > $2 ORDER BY id || '' LIMIT $3) open,
		LATERAL (SELECT * FROM receipts WHERE chain = open.id AND kind = 'decision' ORDER BY seq DESC LIMIT 1) latest OFFSET 0`,
		time.Time{}, after, limit, likeActions(actions))
	return list, err
}

// ProposedBackOf is ProposedBack for some actions.
func (l *Ledger) ProposedBackOf(ctx context.Context, actions []string, n int) (time.Time, error) {
	times, err := collect(ctx, l.db, pgx.RowTo[time.Time], `SELECT proposed_at FROM intents WHERE action LIKE ANY($2)
		ORDER BY proposed_at DESC OFFSET $1 LIMIT 1`, n-1, likeActions(actions))
	if len(times) == 0 {
		return time.Time{}, err
	}
	return times[0].UTC(), nil
}
