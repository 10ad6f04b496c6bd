package ledger

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/intent"
)

// IntentCursor is the last intent of a page. The zero value is the start.
type IntentCursor struct {
	// ProposedAt is the time of the effect, if the filter goes by that.
	ProposedAt time.Time
	ID         string
}

// CursorAt is the cursor of a page that ends with this intent.
func (f IntentFilter) CursorAt(in *intent.Intent) IntentCursor {
	if f.ByEffect {
		return IntentCursor{ProposedAt: in.EffectAt, ID: in.ID}
	}
	return IntentCursor{ProposedAt: in.ProposedAt, ID: in.ID}
}

// Intents reads one page, newest first. The intents may need Complete.
func (l *Ledger) Intents(ctx context.Context, f IntentFilter, after IntentCursor, limit int) ([]intent.Intent, error) {
	if after.ID != "" && (f.Until.IsZero() || after.ProposedAt.Before(f.Until)) {
		f.Until = after.ProposedAt.Add(time.Microsecond)
	}
	if after.ID != "" && f.way != byIDs {
		// What is common among the newest intents may be rare among these.
		f.way = unplanned
	}
	f, err := l.Plan(ctx, f, limit)
	if err != nil {
		return nil, err
	}
	var q query
	f.restrict(&q)
	if after.ID != "" {
		q.and(`(`+f.time()+` < ? OR i.id < ?)`, after.ProposedAt, after.ID)
	}
	most := ` LIMIT ` + strconv.Itoa(limit)
	newest := ` ORDER BY ` + f.time() + ` DESC, i.id DESC` + most
	page := `SELECT * FROM intents i` + q.where() + newest
	switch {
	case f.way == byFields && !f.ByEffect:
		// The narrow rows are sorted first, so that only the newest of their intents are read.
		page = `SELECT i.* FROM (SELECT * FROM (` + f.matchingFields(&q) + `) w ORDER BY proposed_at DESC, id DESC) w` + intentOfW +
			q.where() + ` ORDER BY w.proposed_at DESC, w.id DESC` + most
	case f.way != byTime:
		// OFFSET 0 keeps the planner from walking back through time in the hope of a match.
		page = `SELECT * FROM (SELECT i.* FROM ` + f.rows(&q) + q.where() + ` OFFSET 0) i` + newest
	case !f.ByEffect:
		if summarized := q.nested(IntentFilter{Action: f.Action, Resource: f.Resource, Unit: f.Unit}.restrictSummaries); summarized != "" {
			// Each period is read newest first, and they come in that order, so the reading stops at the limit.
			page = `SELECT i.* FROM (` + periods(summarized) + `) p, LATERAL (SELECT * FROM intents i` + q.where() +
				` AND i.proposed_at BETWEEN lower(period) AND upper(period)` + newest + `) i` + most
		}
	}
	return l.queryIntents(ctx, `SELECT `+outlineColumns+` FROM (`+page+`) i`+newest, q.planned()...)
}

// periods selects, newest first, the separate stretches of time in which a matching intent can have been
// proposed: those of the tiles whose summaries pass, and that of the receipts that are not sealed yet.
// An intent's first receipt bears the time of its proposal.
func periods(summarized string) string {
	return `SELECT unnest(range_agg(tstzrange(earliest, latest, '[]'))) AS period FROM (
			SELECT earliest, latest FROM log_summaries s` + summarized + `
			UNION ALL SELECT min(time), max(time) FROM receipts WHERE id = ANY(ARRAY(SELECT unnest(ids) FROM unsealed)) HAVING count(*) > 0
		) candidates ORDER BY 1 DESC`
}

// Shorten gives a filter whose intents can be counted by reading about so many rows. If that takes a
// later Since, cut is true.
func (l *Ledger) Shorten(ctx context.Context, f IntentFilter, rows int) (short IntentFilter, cut bool, err error) {
	f, err = l.Plan(ctx, f, 0)
	if err != nil || f.way == byIDs {
		return f, false, err
	}
	// Only what an index gives in the order of time may narrow the rows that are read.
	read := f.span()
	if !f.ByEffect && !slices.Contains(f.States, intent.Succeeded) {
		read.States = f.States
	}
	var q query
	read.restrict(&q)
	horizon, err := first(ctx, l.unconfirmed, pgx.RowTo[time.Time],
		`SELECT `+f.time()+` FROM intents i`+q.where()+` ORDER BY 1 DESC OFFSET `+strconv.Itoa(rows)+` LIMIT 1`, q.planned()...)
	f.way = byTime
	if errors.Is(err, pgx.ErrNoRows) {
		return f, false, nil
	}
	f.Since = horizon
	return f, true, while("counting intents", err)
}
