package kernel

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

const (
	maxPeriods = 1000
	maxCounted = 100 * 365 * 24 * time.Hour
)

// Outcomes counts intents by period and state. A count cannot be checked intent by intent, so it is
// only for those who may inspect everything.
func (k *Kernel) Outcomes(ctx context.Context, caller authority.Actor, periods ledger.Periods, action string) ([]ledger.OutcomeCount, error) {
	p, err := k.identify(ctx, caller)
	switch {
	case err != nil:
		return nil, err
	case !k.inspectsAll(p):
		return nil, fail(Forbidden, authority.NoGrant, "%s needs the right to inspect every action and resource", p.ID)
	case periods.Since.IsZero():
		return nil, InvalidField("since", "it is required")
	case periods.Count < 1 || periods.Count > maxPeriods:
		return nil, InvalidField("periods", "it must be from 1 to %d", maxPeriods)
	case periods.Step < time.Second || periods.Step > maxCounted/time.Duration(periods.Count):
		return nil, InvalidField("step", "it must be at least a second, and all periods together at most 100 years")
	}
	if err := checkName("action", action); err != nil {
		return nil, err
	}
	return k.ledger.CountOutcomes(ctx, periods, action)
}

// RunSummary is a run in brief.
type RunSummary struct {
	ID, Topology, Subject string
	State                 run.State
	OpenedAt              time.Time
	Messages              int
}

// maxRunsRead bounds the runs that are loaded for one page.
const maxRunsRead = 100

// Runs reads a page of the runs that ReadRun would show. A zero cursor in return means that it is the last.
func (k *Kernel) Runs(ctx context.Context, caller authority.Actor, before int64, limit int) ([]RunSummary, int64, error) {
	if _, err := k.identify(ctx, caller); err != nil {
		return nil, 0, err
	}
	found, err := k.runs.Latest(ctx, before, maxRunsRead+1)
	if err != nil {
		return nil, 0, err
	}
	var page []RunSummary
	for i, r := range found {
		if i == maxRunsRead || len(page) == limit {
			return page, found[i-1].Number, nil
		}
		var s RunSummary
		err := k.ReadRun(ctx, caller, r.ID, func(h *exchange.Held, _ []string) {
			s = RunSummary{h.ID, h.Topology, h.Subject, h.View(h.Now).State, h.OpenedAt, h.Messages()}
		})
		if refusal, ok := errors.AsType[*Error](err); ok && refusal.Kind == NotFound {
			continue
		} else if err != nil {
			return nil, 0, err
		}
		page = append(page, s)
	}
	return page, 0, nil
}

// Oversees reports whether the caller may see the whole authority graph and the bundle.
func (k *Kernel) Oversees(ctx context.Context, caller authority.Actor) (bool, error) {
	p, err := k.identify(ctx, caller)
	return err == nil && k.oversees(p), err
}

func (k *Kernel) oversees(p authority.Principal) bool {
	return ask(k, func(g *authority.Graph, now time.Time) bool { return g.SeesEverything(p, now) })
}
