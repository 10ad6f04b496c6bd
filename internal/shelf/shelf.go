// Package shelf keeps compiled bundles, within a number of bytes.
//
// A bundle with a long list takes tens of megabytes once compiled, and open intents may have pinned any
// number of them. The shelf keeps the most recently used. One that it has let go stays in memory for as
// long as anyone uses it, so the shelf goes on counting it, and finding it, until the garbage collector
// has taken it. A large bundle is compiled only when there is room beside all of those, and one at a time.
//
// The active bundle is always needed. It is not counted, and does not wait for room.
package shelf

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"
	"weak"

	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/memory"
)

const (
	maxKept = 32
	// small is the cost up to which a bundle waits for nothing. maxKept of them fit on any shelf.
	small = memory.MiB
	// lookEvery is how often a bundle that lacks room has the garbage collector look for some.
	lookEvery = 500 * time.Millisecond
)

// Shelf is safe for concurrent use.
type Shelf struct {
	size   int
	active func() string
	// next has one place, for the bundle that waits for room. compiling has one too.
	next, compiling *memory.Pool

	mu      sync.Mutex
	entries []*entry // the most recently used last
}

type entry struct {
	digest string
	cost   int
	// kept is nil once the shelf has let it go.
	kept *bundle.Bundle
	seen weak.Pointer[bundle.Bundle]
	// accepted is false for a candidate that is not stored.
	accepted bool
}

// New returns a shelf for size bytes beside the bundle whose digest active gives.
func New(size int, active func() string) *Shelf {
	return &Shelf{size: size, active: active, next: memory.NewPool(1, 1), compiling: memory.NewPool(1, 1)}
}

// Get gives an accepted bundle that is still in memory, or nil.
func (s *Shelf) Get(digest string) *bundle.Bundle {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, e := range slices.Backward(s.entries) {
		if e.digest != digest || !e.accepted {
			continue
		}
		if b := e.seen.Value(); b != nil {
			s.entries = append(slices.Delete(s.entries, i, i+1), e)
			return b
		}
	}
	return nil
}

// Keep has Get find a bundle that has been accepted.
func (s *Shelf) Keep(b *bundle.Bundle) {
	cost := b.Cost()
	active := s.active()
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := weak.Make(b)
	s.entries = slices.DeleteFunc(s.entries, func(e *entry) bool { return e.seen == seen })
	s.entries = append(s.entries, &entry{digest: b.Digest, cost: cost, kept: b, seen: seen, accepted: true})
	s.letGo(max(s.size, cost), active)
}

// letGo keeps the most recently used bundles that fit in so many bytes.
func (s *Shelf) letGo(room int, active string) {
	count := 0
	for _, e := range slices.Backward(s.entries) {
		if e.kept == nil || e.digest == active {
			continue
		}
		count++
		if e.cost > small {
			room -= e.cost
		}
		if count > maxKept || (e.cost > small && room < 0) {
			e.kept = nil
		}
	}
	s.entries = slices.DeleteFunc(s.entries, func(e *entry) bool { return e.seen.Value() == nil })
}

// Large reports whether a bundle of this cost may have to wait.
func Large(cost int) bool { return cost > small }

// Compile calls compile once there is room for a bundle of this cost. If ctx ends first, the error is memory.ErrFull.
func (s *Shelf) Compile(ctx context.Context, cost int, compile func() (*bundle.Bundle, error)) (*bundle.Bundle, error) {
	if !Large(cost) {
		return compile()
	}
	turn, err := s.next.Take(ctx, "", 1)
	if err != nil {
		return nil, err
	}
	defer turn.Release()
	if err := s.makeRoom(ctx, cost); err != nil {
		return nil, err
	}
	return s.CompileActive(ctx, cost, compile)
}

// CompileActive is Compile for a bundle that is, or is about to be, the active one.
func (s *Shelf) CompileActive(ctx context.Context, cost int, compile func() (*bundle.Bundle, error)) (*bundle.Bundle, error) {
	if !Large(cost) {
		return compile()
	}
	turn, err := s.compiling.Take(ctx, "", 1)
	if err != nil {
		return nil, err
	}
	defer turn.Release()
	b, err := compile()
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := weak.Make(b)
	if !slices.ContainsFunc(s.entries, func(e *entry) bool { return e.seen == seen }) {
		s.entries = append(s.entries, &entry{digest: b.Digest, cost: cost, seen: seen})
	}
	return b, nil
}

func (s *Shelf) makeRoom(ctx context.Context, cost int) error {
	// First it lets go of as few as may be enough. Those may be in use, so then of all.
	for keep := s.size - cost; !s.fits(cost, keep); keep = 0 {
		runtime.GC()
		if s.fits(cost, keep) {
			return nil
		}
		select {
		case <-time.After(lookEvery):
		case <-ctx.Done():
			return fmt.Errorf("%w: other large bundles are in use", memory.ErrFull)
		}
	}
	return nil
}

// fits keeps at most keep bytes, and reports whether cost fits beside all that is still in memory.
func (s *Shelf) fits(cost, keep int) bool {
	active := s.active()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.letGo(keep, active)
	used := 0
	count := 0
	for _, e := range s.entries {
		if e.digest != active && Large(e.cost) {
			used += e.cost
			count++
		}
	}
	// Two always fit: a plan or a shadow holds its candidate while it needs an earlier bundle.
	return count < 2 || used+cost <= s.size
}
