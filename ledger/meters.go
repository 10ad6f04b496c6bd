package ledger

import (
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/stored"
)

// Peek tells which conflict a change's business keys and charges would meet now. It locks nothing.
func (l *Ledger) Peek(ctx context.Context, c *intent.Change) (*Conflict, error) {
	s := newSnapshot()
	var err error
	s.holders, s.usage, err = l.Holdings(ctx, c.Intent.BusinessKeys, c.MustFit)
	if err != nil {
		return nil, err
	}
	return s.check(&write{Change: c, next: c.Intent}), nil
}

// Holdings reads who holds some business keys, and what the meters of some charges have counted.
func (l *Ledger) Holdings(ctx context.Context, keys []string, charges []authority.Charge) (holders map[string]string, usage authority.Usage, err error) {
	holders = map[string]string{}
	usage = authority.Usage{}
	b := &pgx.Batch{}
	b.Queue(holdersSQL, keys).Query(intoMap(holders))
	if charges != nil {
		queueUsage(b, charges, usage)
	}
	return holders, usage, while("reading business keys and budgets", l.db.send(ctx, b))
}

// Spending reads, at one moment, what some budgets have counted from a time on, for all their
// subjects, and how much of that is reserved by intents that are not final.
func (l *Ledger) Spending(ctx context.Context, budgets []authority.Charge) (used, reserved authority.Usage, err error) {
	used = authority.Usage{}
	reserved = authority.Usage{}
	b := &pgx.Batch{}
	b.Queue(`SELECT m.* FROM unnest($1::text[], $2::text[], $3::timestamptz[]) w (grant_name, budget, oldest),
		LATERAL (SELECT * FROM meters WHERE (grant_name, budget) = (w.grant_name, w.budget) AND subject = '' AND bucket >= w.oldest
			UNION ALL SELECT * FROM meters WHERE (grant_name, budget) = (w.grant_name, w.budget) AND subject <> '' AND bucket >= w.oldest
			ORDER BY subject, bucket) m`,
		column(budgets, func(c *authority.Charge) string { return c.Grant }),
		column(budgets, func(c *authority.Charge) string { return c.Budget }),
		column(budgets, func(c *authority.Charge) time.Time { return c.Oldest() }),
	).Query(func(rows pgx.Rows) error { return scanUsage(rows, used) })
	b.Queue(`SELECT progress FROM intents WHERE state IN ('EXECUTING', 'PROCESSING', 'UNKNOWN', 'ESCALATED')`).Query(func(rows pgx.Rows) error {
		var progress []byte
		_, err := pgx.ForEachRow(rows, []any{&progress}, func() error {
			p, _ := stored.Decode(progress) // if it is unreadable, what it has reserved shows as spent
			for _, c := range p.Charges {
				reserved[c.Meter] = append(reserved[c.Meter], authority.Bucket{Start: c.Bucket, Used: c.Amount})
			}
			return nil
		})
		return err
	})
	if err := l.db.sendAtOneMoment(ctx, b); err != nil {
		return nil, nil, while("reading budgets", err)
	}
	return used, reserved, nil
}

// BudgetWindow is the buckets of one meter that start from Since to Until, both included.
type BudgetWindow struct {
	authority.Meter
	Since, Until time.Time
}

// Charged stands for the intents that a budget's window counts.
type Charged struct {
	keys  []int64
	since time.Time
}

// MaxBuckets is far more than any budget's window has.
const MaxBuckets = 1000

// ErrWideWindow says that a window has more than MaxBuckets.
var ErrWideWindow = errors.New("no budget has so wide a window")

// ChargedIn prepares a filter for the intents that a window counts.
func (l *Ledger) ChargedIn(ctx context.Context, w BudgetWindow) (*Charged, error) {
	buckets, err := collect(ctx, l.unconfirmed, pgx.RowTo[time.Time], `SELECT bucket FROM meters
		WHERE (grant_name, budget, subject) = ($1, $2, $3) AND bucket BETWEEN $4 AND $5 LIMIT $6`, w.Grant, w.Budget, w.Subject, w.Since, w.Until, MaxBuckets+1)
	if len(buckets) > MaxBuckets {
		return nil, ErrWideWindow
	}
	keys := column(buckets, func(bucket *time.Time) int64 { return chargeKey(w.Meter, *bucket) })
	return &Charged{keys: keys, since: w.Since}, while("reading budgets", err)
}

func (c *Charged) restrict(q *query) {
	if len(c.keys) == 0 {
		q.and(`false`)
		return
	}
	// An index of charges would tax every commit. An intent is charged before it takes effect, so two others serve.
	q.and(`i.charges && ?::bigint[] AND (i.effect_at >= ? OR i.state = ANY(?::text[]))`,
		arrayText(c.keys), c.since, column(reservingStates, func(s *intent.State) string { return string(*s) }))
}
