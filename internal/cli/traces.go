package cli

import (
	"context"
	"time"

	"github.com/remit/remit/internal/telemetry"
	"github.com/remit/remit/server"
)

// startTraces gives a replica the traces that the environment asks for. flush sends the last of them.
func startTraces(ctx context.Context, config *server.Config) (flush func(), err error) {
	traces, err := telemetry.Traces(ctx, buildVersion(), config.Log)
	if err != nil {
		return nil, usagef("%w", err)
	}
	if traces == nil {
		return func() {}, nil
	}
	config.Traces = traces
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
		defer cancel()
		_ = traces.Shutdown(ctx)
	}, nil
}
