package query

import (
	"context"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/ledger"
)

const (
	maxPeriods = 1000
	maxCounted = 100 * 365 * 24 * time.Hour
)

// Outcomes counts intents by period and state. A count cannot be checked intent by intent, so it is
// only for those who may inspect everything.
func (q *Intents) Outcomes(ctx context.Context, caller authority.Actor, periods ledger.Periods, action string) ([]ledger.OutcomeCount, error) {
	who, err := q.authority.Identify(ctx, caller)
	switch {
	case err != nil:
		return nil, err
	case !who.InspectsAll():
		return nil, refusal.New(refusal.Forbidden, authority.NoGrant, "%s needs the right to inspect every action and resource", who.ID)
	case periods.Since.IsZero():
		return nil, refusal.InvalidField("since", "it is required")
	case periods.Count < 1 || periods.Count > maxPeriods:
		return nil, refusal.InvalidField("periods", "it must be from 1 to %d", maxPeriods)
	case periods.Step < time.Second || periods.Step > maxCounted/time.Duration(periods.Count):
		return nil, refusal.InvalidField("step", "it must be at least a second, and all periods together at most 100 years")
	}
	if err := refusal.CheckName("action", action); err != nil {
		return nil, err
	}
	return q.ledger.CountOutcomes(ctx, periods, action)
}
