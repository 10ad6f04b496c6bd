package claims

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/remit/remit/ledger"
)

// waitingRoom holds this replica's claims, in one line for each want. One query serves all lines, and
// wakes one claim in each. That wakes the next only if it got a task, so one task does not stir a thousand.
type waitingRoom struct {
	mu    sync.Mutex
	lines map[ledger.Want]*line
}

type line struct {
	// claims is guarded by waitingRoom.mu.
	claims int
	wake   chan struct{}
}

func (l *line) wakeOne() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (r *waitingRoom) join(want ledger.Want) (l *line, leave func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lines == nil {
		r.lines = map[ledger.Want]*line{}
	}
	l = r.lines[want]
	if l == nil {
		l = &line{wake: make(chan struct{}, 1)}
		r.lines[want] = l
	}
	l.claims++
	return l, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		l.claims--
		if l.claims == 0 {
			delete(r.lines, want)
		}
	}
}

func (r *waitingRoom) snapshot() map[ledger.Want]*line {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.lines)
}

func (s *Service) wakeWaiters(ctx context.Context) error {
	lines := s.waiting.snapshot()
	if len(lines) == 0 {
		return nil
	}
	wants, err := s.Store.Satisfiable(ctx, slices.Collect(maps.Keys(lines)))
	for _, want := range wants {
		lines[want].wakeOne()
	}
	return err
}
