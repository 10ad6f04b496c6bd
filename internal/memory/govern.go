package memory

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// usualLimit leaves room under 700 MiB for the program's own code and for a collection that runs late.
	usualLimit  = 520 * MiB
	governEvery = 250 * time.Millisecond
)

// Govern has garbage collected before the process outgrows what the pools allow, until ctx is done.
//
// An installation whose grants alone fill that much would then collect without pause, so the limit
// stays a little above what is live. It never passes GOMEMLIMIT.
func Govern(ctx context.Context) {
	ceiling := debug.SetMemoryLimit(-1)
	defer debug.SetMemoryLimit(ceiling)
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	ticker := time.NewTicker(governEvery)
	defer ticker.Stop()
	for {
		metrics.Read(samples)
		live := int64(samples[0].Value.Uint64() + samples[1].Value.Uint64())
		debug.SetMemoryLimit(min(ceiling, max(usualLimit, live+live/5)))
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}
