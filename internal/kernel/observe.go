package kernel

import (
	"context"
	"net/http"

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
	b := k.edition().bundle
	for name := range b.Actions {
		k.metrics.Declare(name)
	}
	var grants []*authority.Grant
	for i, series := 0, 0; i < len(b.Grants) && series < maxBudgetSeries; i++ {
		grants, series = append(grants, &b.Grants[i]), series+len(b.Grants[i].Budgets)
	}
	uses, err := k.readBudgets(ctx, grants)
	for _, use := range uses {
		// A series shows the fullest of a budget's subjects, and the lowest of its limits.
		name := telemetry.Budget{Grant: use.Grant, Budget: use.Budget.Key()}
		if series, ok := s.Budgets[name]; ok {
			s.Budgets[name] = telemetry.Use{Used: max(series.Used, use.Spent+use.Reserved), Limit: min(series.Limit, use.Budget.Limit)}
		} else if len(s.Budgets) < maxBudgetSeries {
			s.Budgets[name] = telemetry.Use{Used: use.Spent + use.Reserved, Limit: use.Budget.Limit}
		}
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
