package kernel

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// span times a step of the turn, in the trace of the request that began the turn, if one did. Its
// attributes name the intent and hold none of its content.
func (t *turn) span(ctx context.Context, name string) (_ context.Context, end func()) {
	if t.k.Tracer == nil {
		return ctx, func() {}
	}
	if !t.trace.IsValid() {
		t.trace = trace.SpanContextFromContext(ctx)
	}
	ctx, span := t.k.Tracer.Start(trace.ContextWithSpanContext(ctx, t.trace), name,
		trace.WithAttributes(attribute.String("remit.intent", t.in.ID), attribute.String("remit.action", t.in.Action)))
	return ctx, func() { span.End() }
}
