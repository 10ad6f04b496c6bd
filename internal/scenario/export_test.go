package scenario

import (
	"context"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/intent"
)

// Player takes steps in one world, so that a benchmark does not measure building its graph.
func Player(b *bundle.Bundle) func(context.Context, bundle.Step) (*intent.Intent, error) {
	w := newWorld(b, start)
	return func(ctx context.Context, step bundle.Step) (*intent.Intent, error) {
		o, err := w.play(ctx, step)
		return &o.Intent, err
	}
}
