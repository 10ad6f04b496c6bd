package ledger

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/intent"
)

// IntentFilter picks the intents that pass every field that is set.
type IntentFilter struct {
	States []intent.State
	// Action and Resource are patterns.
	Action, Resource     string
	Party, Approver      string
	Since, Until         time.Time
	MinAmount, MaxAmount *int64
	Unit                 string
	// Viewer spares the caller most of the intents that it would have to hide.
	Viewer *Viewer
	IDs    IDs
}

// IDs gives, for a principal that a filter names, every id that it has been stored under.
type IDs map[string][]string

func (ids IDs) of(name string) []string {
	if all := ids[name]; all != nil {
		return all
	}
	return []string{name}
}

// Viewer can see at most the intents that it is a party to and those of some actions.
type Viewer struct {
	Party   string
	Actions []string
}

// IntentCursor is the last intent of a page. The zero value is the start.
type IntentCursor struct {
	ProposedAt time.Time
	ID         string
}

// Intents reads one page, newest first. The intents may need Complete.
func (l *Ledger) Intents(ctx context.Context, f IntentFilter, after IntentCursor, limit int) ([]intent.Intent, error) {
	var q query
	f.restrict(&q)
	if after.ID != "" {
		q.and(`i.proposed_at <= ? AND (i.proposed_at < ? OR i.id < ?)`, after.ProposedAt, after.ProposedAt, after.ID)
	}
	newest := ` ORDER BY i.proposed_at DESC, i.id DESC LIMIT ` + strconv.Itoa(limit)
	sql := `SELECT ` + outlineColumns + ` FROM intents i` + q.where() + newest
	rare, err := l.rare(ctx, IntentFilter{Party: f.party(), IDs: f.IDs, MinAmount: f.MinAmount, MaxAmount: f.MaxAmount}, after)
	if err != nil {
		return nil, err
	}
	if rare {
		// OFFSET 0 keeps the planner from walking back through time in the hope of a match.
		sql = `SELECT ` + outlineColumns + ` FROM (SELECT * FROM (SELECT * FROM intents i` + q.where() + ` OFFSET 0) i` + newest + `) i` + newest
	} else if summarized := q.nested(IntentFilter{Action: f.Action, Resource: f.Resource, Unit: f.Unit}.restrictSummaries); summarized != "" {
		// Each period is read newest first, and they come in that order, so the reading stops at the limit.
		sql = `SELECT ` + outlineColumns + ` FROM (` + periods(summarized) + `) p, LATERAL (SELECT * FROM intents i` + q.where() +
			` AND i.proposed_at BETWEEN lower(period) AND upper(period)` + newest + `) i LIMIT ` + strconv.Itoa(limit)
	}
	return l.queryIntents(ctx, sql, q.planned()...)
}

// party is a principal that every intent which passes the filter has, if there is one.
func (f IntentFilter) party() string {
	if f.Party == "" && f.Viewer != nil && len(f.Viewer.Actions) == 0 {
		return f.Viewer.Party
	}
	return f.Party
}

// A filter is rare if fewer than rareMatches of the latest recentIntents pass it.
const (
	recentIntents = 2000
	rareMatches   = 40
)

// rare reports that the intents which pass indexed are best found through its own indexes. The planner
// cannot tell: it takes a name that it has not seen for a common one, and expects to meet matches soon.
func (l *Ledger) rare(ctx context.Context, indexed IntentFilter, after IntentCursor) (rare bool, err error) {
	q := query{args: []any{nullable(after.ProposedAt), recentIntents, rareMatches}}
	indexed.restrict(&q)
	if q.conditions == nil {
		return false, nil
	}
	err = l.unconfirmed.row(ctx, `SELECT count(*) < $3::bigint FROM (SELECT FROM (
		SELECT parties, amount FROM intents WHERE proposed_at <= coalesce($1::timestamptz, 'infinity') ORDER BY proposed_at DESC LIMIT $2::bigint) i`+
		q.where()+` LIMIT $3) passed`, q.args...).Scan(&rare)
	if err != nil {
		return false, while("reading intents", err)
	}
	return rare, nil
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

func (f IntentFilter) restrict(q *query) {
	if len(f.States) > 0 {
		q.and(`i.state = ANY(?::text[])`, column(f.States, func(s *intent.State) string { return string(*s) }))
	}
	if f.Action != "" {
		q.and(`i.action LIKE ?`, like(f.Action))
	}
	if f.Resource != "" {
		q.and(`EXISTS (SELECT FROM unnest(i.resources) r WHERE r LIKE ?)`, like(f.Resource))
	}
	if f.Party != "" {
		q.and(`i.parties && ?::text[]`, f.IDs.of(f.Party))
	}
	if f.Approver != "" {
		q.and(`i.approvers <> '{}' AND i.approvers && ?::text[]`, f.IDs.of(f.Approver))
	}
	if !f.Since.IsZero() {
		q.and(`i.proposed_at >= ?`, f.Since)
	}
	if !f.Until.IsZero() {
		q.and(`i.proposed_at < ?`, f.Until)
	}
	if f.MinAmount != nil {
		q.and(`i.amount >= ?`, *f.MinAmount)
	}
	if f.MaxAmount != nil {
		q.and(`i.amount <= ?`, *f.MaxAmount)
	}
	if f.Unit != "" {
		q.and(`i.unit = ?`, f.Unit)
	}
	if v := f.Viewer; v != nil {
		q.and(`(i.parties && ?::text[] OR i.action LIKE ANY(?::text[]))`, f.IDs.of(v.Party), column(v.Actions, func(p *string) string { return like(*p) }))
	}
}

var likeEscapes = strings.NewReplacer(`\`, `\\`, `%`, `\%`, `_`, `\_`, `*`, `%`)

// like turns a pattern into one for LIKE.
func like(pattern string) string { return likeEscapes.Replace(pattern) }
