package background

import (
	"context"
	"log/slog"
	"testing"
	"time"
)

func TestALoopGoesOnAfterAPanic(t *testing.T) {
	jobs := New(t.Context(), slog.New(slog.DiscardHandler))
	runs := 0
	jobs.Every(time.Millisecond, "testing", func(context.Context) error {
		runs++
		if runs == 1 {
			panic("bug")
		}
		jobs.Drain()
		return nil
	})
	jobs.Wait()
	if runs != 2 {
		t.Errorf("it ran %d times", runs)
	}
}
