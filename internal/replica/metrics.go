package replica

import (
	"context"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/telemetry"
)

// maxBudgetSeries bounds the budgets that metrics show: the first by grant name.
const maxBudgetSeries = 1000

func (r *Replica) standing(ctx context.Context) (telemetry.Standing, error) {
	backlog, err := r.ledger.Backlog(ctx)
	if err != nil {
		return telemetry.Standing{}, err
	}
	standing := telemetry.Standing{
		Open: backlog.Open, OldestUnknown: backlog.OldestUnknown, LogLag: backlog.LogLag, Breaks: backlog.Breaks,
		Budgets: map[telemetry.Budget]telemetry.Use{},
	}
	standing.SinceRound, standing.SinceLap = r.Tamper.Ages()
	b := r.Authority.Bundle()
	for name := range b.Actions {
		r.Metrics.Declare(name)
	}
	var grants []*authority.Grant
	for i, series := 0, 0; i < len(b.Grants) && series < maxBudgetSeries; i++ {
		grants = append(grants, &b.Grants[i])
		series += len(b.Grants[i].Budgets)
	}
	uses, err := r.Budgets.Of(ctx, grants)
	for _, use := range uses {
		// A series shows the fullest of a budget's subjects, and the lowest of its limits.
		name := telemetry.Budget{Grant: use.Grant, Budget: use.Budget.Key()}
		if series, ok := standing.Budgets[name]; ok {
			standing.Budgets[name] = telemetry.Use{Used: max(series.Used, use.Spent+use.Reserved), Limit: min(series.Limit, use.Budget.Limit)}
		} else if len(standing.Budgets) < maxBudgetSeries {
			standing.Budgets[name] = telemetry.Use{Used: use.Spent + use.Reserved, Limit: use.Budget.Limit}
		}
	}
	return standing, err
}
