package telemetry

import (
	"slices"
	"sync/atomic"

	"go.opentelemetry.io/contrib/propagators/b3"
	"go.opentelemetry.io/otel/propagation"
)

// propagator is for the whole process, as the variable that chooses it is.
var propagator atomic.Pointer[propagation.TextMapPropagator]

// Propagator reads a caller's trace from headers, and writes Remit's own to a target's.
func Propagator() propagation.TextMapPropagator {
	if chosen := propagator.Load(); chosen != nil {
		return *chosen
	}
	return propagation.TraceContext{}
}

// choosePropagator accepts baggage, which is in OpenTelemetry's default, but never carries it: an agent
// could use it to send a target what no approver saw.
func choosePropagator() error {
	names, err := choices("OTEL_PROPAGATORS", "tracecontext", "baggage", "b3", "b3multi", "none")
	if err != nil || names == nil {
		return err
	}
	var chosen []propagation.TextMapPropagator
	for _, name := range names {
		switch name {
		case "tracecontext":
			chosen = append(chosen, propagation.TraceContext{})
		case "b3":
			chosen = append(chosen, b3.New(b3.WithInjectEncoding(b3.B3SingleHeader)))
		case "b3multi":
			chosen = append(chosen, b3.New(b3.WithInjectEncoding(b3.B3MultipleHeader)))
		}
	}
	if slices.Contains(names, "none") {
		chosen = nil
	}
	propagator.Store(new(propagation.NewCompositeTextMapPropagator(chosen...)))
	return nil
}
