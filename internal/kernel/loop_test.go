package kernel

import (
	"context"
	"log/slog"
	"testing"
	"time"
)

func TestALoopGoesOnAfterAPanic(t *testing.T) {
	k := &Kernel{log: slog.New(slog.DiscardHandler)}
	k.draining, k.drain = context.WithCancel(t.Context())
	runs := 0
	k.every(time.Millisecond, "testing", func(context.Context) error {
		runs++
		if runs == 1 {
			panic("bug")
		}
		k.drain()
		return nil
	})
	k.loops.Wait()
	if runs != 2 {
		t.Errorf("it ran %d times", runs)
	}
}
