package effort

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// inBubble runs a test on a fake clock, with lanes of its own.
func inBubble(t *testing.T, test func(*testing.T)) {
	outside := lanes
	defer func() { lanes = outside }()
	synctest.Test(t, func(t *testing.T) {
		for i := range lanes {
			lanes[i].places = make(chan struct{}, cap(lanes[i].places))
		}
		test(t)
	})
}

// holding is a job that takes so many bytes for so long.
func holding(bytes int64, duration time.Duration) func(*Meter) error {
	return func(m *Meter) error {
		if m.Hold(bytes) {
			time.Sleep(duration)
		}
		return nil
	}
}

func TestTheLimitsAreExactWhateverTheLoadAndMemoryIsBounded(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var queue Queue
		var all sync.WaitGroup
		var held atomic.Int64
		for i := range 600 {
			steps := []int64{10, 100_000, MaxSteps, MaxSteps + 1}[i%4]
			bytes := []int64{100 << 10, 512 << 10, 4 << 20, MaxBytes, MaxBytes + 1}[i%5]
			all.Go(func() {
				err := queue.Run(t.Context(), func(m *Meter) error {
					if !m.Step(steps) || !m.Hold(bytes) {
						return errors.New("what a stopped job returns is ignored")
					}
					if total := held.Add(bytes); total > 104<<20 {
						t.Errorf("jobs hold %d MiB", total>>20)
					}
					time.Sleep(time.Minute)
					held.Add(-bytes)
					return nil
				})
				if tooLarge := steps > MaxSteps || bytes > MaxBytes; TooLarge(err) != tooLarge || !tooLarge && err != nil {
					t.Errorf("%d steps and %d bytes gave %v", steps, bytes, err)
				}
			})
		}
		all.Wait()
	})
}

func TestAFloodDelaysSmallJobsNotAtAllAndOtherKindsByATurn(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var flood, other Queue
		var all sync.WaitGroup
		defer all.Wait()
		for range 100 {
			all.Go(func() { _ = flood.Run(t.Context(), holding(MaxBytes, time.Second)) })
		}
		synctest.Wait()
		began := time.Now()
		if err := flood.Run(t.Context(), holding(1, 0)); err != nil || time.Since(began) > 0 {
			t.Errorf("a small job waited %s: %v", time.Since(began), err)
		}
		if err := other.Run(t.Context(), holding(MaxBytes, 0)); err != nil || time.Since(began) > 2*time.Second {
			t.Errorf("a job of another kind waited %s: %v", time.Since(began), err)
		}
	})
}

func TestPromptlyGivesErrBusyWhateverTheWorkMadeOfIt(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var queue Queue
		var all sync.WaitGroup
		defer all.Wait()
		all.Go(func() { _ = queue.Run(t.Context(), holding(MaxBytes, time.Hour)) })
		synctest.Wait()
		began := time.Now()
		err := Promptly(t.Context(), func(ctx context.Context) error {
			_ = queue.Run(ctx, holding(MaxBytes, 0))
			return nil
		})
		if !errors.Is(err, ErrBusy) || time.Since(began) != patience {
			t.Errorf("after %s: %v", time.Since(began), err)
		}
	})
}

func TestOnlyPromptWorkIsGivenUpForTakingLong(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		starved := func(ctx context.Context) error {
			return new(Queue).Run(ctx, func(m *Meter) error {
				time.Sleep(time.Hour)
				m.Step(stepsPerLook)
				return nil
			})
		}
		if err := starved(t.Context()); err != nil {
			t.Error(err)
		}
		if err := Promptly(t.Context(), starved); !errors.Is(err, ErrBusy) {
			t.Error(err)
		}
	})
}

func TestAJobThatPanicsGivesUpItsPlace(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		func() {
			defer func() { _ = recover() }()
			_ = new(Queue).Run(t.Context(), func(m *Meter) error {
				m.Hold(MaxBytes)
				panic("a bug")
			})
		}()
		if err := new(Queue).Run(t.Context(), holding(MaxBytes, 0)); err != nil {
			t.Error(err)
		}
	})
}

func TestATeamsManyPoliciesTakeOneTurn(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		defer teamQueues.Clear()
		var all sync.WaitGroup
		defer all.Wait()
		var guardrails Queue
		slow := holding(MaxBytes, time.Second)
		for range 50 {
			all.Go(func() { _ = (&Queue{Team: "billing"}).Run(t.Context(), slow) })
			all.Go(func() { _ = guardrails.Run(ForTeam(t.Context(), "billing"), slow) })
		}
		synctest.Wait()
		err := Promptly(ForTeam(t.Context(), "payroll"), func(ctx context.Context) error { return guardrails.Run(ctx, slow) })
		if err != nil {
			t.Errorf("payroll's job: %v", err)
		}
	})
}
