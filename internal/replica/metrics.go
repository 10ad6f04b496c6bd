package replica

import (
	"context"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/telemetry"
	"github.com/remit/remit/ledger"
)

// Metrics show at most maxBudgetSeries budgets, of which the root and each team have an equal share: its
// first by grant name. With very many teams, each still has leastBudgetSeries.
const (
	maxBudgetSeries   = 1000
	leastBudgetSeries = 20
)

func (r *Replica) standing(ctx context.Context) (standing telemetry.Standing, err error) {
	backlog, err := r.ledger.Backlog(ctx)
	if err != nil {
		return standing, err
	}
	b := r.Authority.Bundle()
	byTeam := map[string]*ledger.Backlog{"": &backlog}
	if len(b.Teams) > 0 {
		byTeam, err = r.ledger.TeamBacklogs(ctx, b.TeamNames())
		if err != nil {
			return standing, err
		}
	}
	standing = telemetry.Standing{LogLag: backlog.LogLag, Work: map[string]telemetry.Work{}}
	for team, own := range byTeam {
		standing.Work[team] = telemetry.Work{Open: own.Open, OldestUnknown: own.OldestUnknown, Breaks: own.Breaks}
	}
	standing.SinceRound, standing.SinceLap = r.Tamper.Ages()
	for name := range b.Actions {
		r.Metrics.Declare(name)
	}
	standing.Budgets, err = r.budgetSeries(ctx, b)
	return standing, err
}

func (r *Replica) budgetSeries(ctx context.Context, b *bundle.Bundle) (map[telemetry.Budget]telemetry.Use, error) {
	share := max(maxBudgetSeries/(len(b.Teams)+1), leastBudgetSeries)
	var grants []*authority.Grant
	asked := map[string]int{}
	for i := range b.Grants {
		grant := &b.Grants[i]
		if team := b.TeamOf(grant.Name); asked[team] < share {
			grants = append(grants, grant)
			asked[team] += len(grant.Budgets)
		}
	}
	uses, err := r.Budgets.Of(ctx, grants)
	all := map[telemetry.Budget]telemetry.Use{}
	shown := map[string]int{}
	for _, use := range uses {
		// A series shows the fullest of a budget's subjects, and the lowest of its limits.
		name := telemetry.Budget{Grant: use.Grant, Budget: use.Budget.Key()}
		if series, ok := all[name]; ok {
			all[name] = telemetry.Use{Used: max(series.Used, use.Spent+use.Reserved), Limit: min(series.Limit, use.Budget.Limit)}
		} else if team := b.TeamOf(use.Grant); shown[team] < share {
			all[name] = telemetry.Use{Used: use.Spent + use.Reserved, Limit: use.Budget.Limit}
			shown[team]++
		}
	}
	return all, err
}
