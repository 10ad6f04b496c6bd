package kernel

import (
	"context"
	"maps"
	"net/http"
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/telemetry"
)

// Metrics serves this replica's metrics.
func (k *Kernel) Metrics() http.Handler { return k.metrics.Handler() }

// maxBudgetSeries bounds the budgets that metrics show: the first by grant name.
const maxBudgetSeries = 1000

func (k *Kernel) standing(ctx context.Context) (telemetry.Standing, error) {
	backlog, err := k.ledger.Backlog(ctx)
	if err != nil {
		return telemetry.Standing{}, err
	}
	s := telemetry.Standing{
		Open: backlog.Open, OldestUnknown: backlog.OldestUnknown, LogLag: backlog.LogLag, Breaks: backlog.Breaks,
		Budgets: map[telemetry.Budget]telemetry.Use{},
	}
	b, now := k.edition().bundle, k.ledger.Now()
	for name := range b.Actions {
		k.metrics.Declare(name)
	}
	windows := map[authority.Meter]authority.Charge{}
	for _, grant := range b.Grants {
		for _, budget := range grant.Budgets {
			meter := authority.Meter{Grant: grant.Name, Budget: budget.Key()}
			// Of two limits on one meter, the lower is met first.
			if earlier, ok := windows[meter]; (!ok && len(windows) < maxBudgetSeries) || budget.Limit < earlier.Limit {
				windows[meter] = authority.Charge{Meter: meter, Window: budget.Window(now), Limit: budget.Limit}
				s.Budgets[telemetry.Budget{Grant: meter.Grant, Budget: meter.Budget}] = telemetry.Use{Limit: budget.Limit}
			}
		}
	}
	used, _, err := k.ledger.Spending(ctx, slices.Collect(maps.Values(windows)))
	for meter, buckets := range used {
		name, window := telemetry.Budget{Grant: meter.Grant, Budget: meter.Budget}, windows[authority.Meter{Grant: meter.Grant, Budget: meter.Budget}]
		s.Budgets[name] = telemetry.Use{Used: max(s.Budgets[name].Used, window.Used(buckets)), Limit: window.Limit}
	}
	return s, err
}

// span times a step of the turn, in the trace of the request that began the turn, if one did. Its
// attributes name the intent and hold none of its content.
func (t *turn) span(ctx context.Context, name string) (_ context.Context, end func()) {
	if t.k.tracer == nil {
		return ctx, func() {}
	}
	if !t.trace.IsValid() {
		t.trace = trace.SpanContextFromContext(ctx)
	}
	ctx, span := t.k.tracer.Start(trace.ContextWithSpanContext(ctx, t.trace), name,
		trace.WithAttributes(attribute.String("remit.intent", t.in.ID), attribute.String("remit.action", t.in.Action)))
	return ctx, func() { span.End() }
}
