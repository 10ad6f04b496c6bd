package ledger

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/money"
)

// Grouping says what a count tells apart, beside states.
type Grouping struct {
	// Amounts tells units apart, and adds up their amounts.
	Amounts bool
	// Proposer needs CatchUp to have finished.
	Proposer bool
	// Access tells apart all that decides who may see an intent.
	Access bool
	// Step, unless zero, tells apart the periods of this length from the filter's Since on.
	Step time.Duration
}

// Group is some intents that are alike.
type Group struct {
	// Like has what they have in common, as far as the grouping asked.
	Like    intent.Intent
	Period  int
	Intents int64
	// Amount is their sum, or the largest int64 if that is less.
	Amount int64
}

// Count calls add with each group of the intents that pass the filter. The groups count only if it returns nil.
func (l *Ledger) Count(ctx context.Context, f IntentFilter, by Grouping, add func(*Group)) error {
	f, err := l.Plan(ctx, f, 0)
	if err != nil {
		return err
	}
	var q query
	var g Group
	var decimals *int
	in := &g.Like
	keys := `i.state`
	targets := []any{&in.State}
	if by.Amounts || by.Access {
		keys += `, i.unit, i.decimals`
		targets = append(targets, &in.Unit, &decimals)
	}
	if by.Proposer {
		keys += `, coalesce(i.proposer, '')`
		targets = append(targets, &in.Proposer.ID)
	}
	if by.Access {
		keys += `, i.action, i.target, i.resources, i.purpose, i.amount, i.parties`
		targets = append(targets, &in.Action, &in.Target, &in.Resources, &in.Purpose, &in.Amount, &in.Parties)
	}
	if by.Step > 0 {
		keys += q.bind(`, floor(date_part('epoch', `+f.time()+` - ?::timestamptz) / ?::float8)::int`, f.Since, by.Step.Seconds())
		targets = append(targets, &g.Period)
	}
	sum := `0::bigint`
	if by.Amounts {
		sum = `least(coalesce(sum(i.amount), 0), 9223372036854775807)::bigint`
	}
	f.restrict(&q)
	sql := `SELECT ` + keys + `, count(*), ` + sum + ` FROM ` + f.rows(&q) + q.where() + ` GROUP BY ` + keys
	err = l.db.query(ctx, func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, append(targets, &g.Intents, &g.Amount), func() error {
			in.Units = nil
			if decimals != nil {
				in.Units = money.Units{in.Unit: *decimals}
			}
			add(&g)
			return nil
		})
		return err
	}, sql, q.planned()...)
	return while("counting intents", err)
}
