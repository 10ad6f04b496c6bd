package batches

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/remit/remit/ledger"
)

const (
	sweepEvery = 100 * time.Millisecond
	// lease is how long the sweep leaves a batch to the replica that carries it. It only saves double work.
	lease       = 5 * time.Second
	claimSize   = 64
	maxCarriers = 1024
)

// Start begins carrying batches on.
func (s *Service) Start() {
	s.Jobs.Every(sweepEvery, "carrying batches on", s.sweep)
	s.Jobs.Every(lease/3, "renewing leases of batches", s.renewLeases)
}

// Shut lets no more batches be taken up. Those that are being carried stop by themselves as the replica drains.
func (s *Service) Shut() { s.carriers.Shut() }

// Wake has a batch looked at soon, because one of its members has changed. If this replica dies first, the
// batch is looked at when it is next due anyway.
func (s *Service) Wake(id string) { s.woken.add(id) }

// carrySoon is Wake without the wait for the next sweep.
func (s *Service) carrySoon(ctx context.Context, id string) {
	s.Wake(id)
	_ = s.sweep(context.WithoutCancel(ctx)) // the next one tries again, and reports it
}

func (s *Service) sweep(ctx context.Context) error {
	if err := s.flushWoken(ctx); err != nil {
		return err
	}
	for {
		if fits, _ := s.carriers.Room(claimSize); !fits || s.Jobs.Draining() {
			return nil
		}
		claimed, err := s.Ledger.ClaimBatches(ctx, claimSize, lease)
		for _, id := range claimed {
			s.inBackground(func(ctx context.Context) { s.carryLeased(ctx, id) })
		}
		if len(claimed) < claimSize {
			return err
		}
	}
}

func (s *Service) flushWoken(ctx context.Context) error {
	woken := s.woken.take()
	if woken == nil {
		return nil
	}
	locked, err := s.Ledger.WakeBatches(ctx, woken)
	if err != nil {
		locked = woken
	}
	s.woken.add(locked...)
	return err
}

// inBackground does nothing if there is no room. The batch is then due again once its lease is over.
func (s *Service) inBackground(carry func(context.Context)) {
	leave, err := s.carriers.Enter("")
	if err != nil {
		return
	}
	s.Jobs.Go("carrying a batch on", func() {
		defer leave()
		carry(s.Jobs.UntilDrain())
	})
}

func (s *Service) carryLeased(ctx context.Context, id string) {
	s.leased.add(id)
	defer s.leased.remove(id)
	b, err := s.carry(ctx, id)
	now := s.Ledger.Now()
	wait := b.Due(now).Sub(now)
	switch {
	case ctx.Err() != nil:
		wait = 0
	case errors.Is(err, errCrowded):
		wait = lease
	case errors.Is(err, ledger.ErrUnavailable):
		s.Jobs.Log.Warn("a batch is left for later", "batch", id, "error", err)
		wait = time.Second
	case err != nil:
		s.Jobs.Log.Error("a batch is left for later", "batch", id, "error", err)
		wait = lease
	case b.State.Final():
		return
	}
	// If this fails, the lease runs out.
	_ = s.Ledger.ReleaseBatch(s.Jobs.UntilAbandon(), id, wait)
}

func (s *Service) renewLeases(ctx context.Context) error {
	leased := s.leased.list()
	if leased == nil {
		return nil
	}
	return s.Ledger.RenewBatches(ctx, leased, lease)
}

// idSet is safe for concurrent use. The zero value is empty.
type idSet struct {
	mu  sync.Mutex
	ids map[string]bool
}

func (s *idSet) add(ids ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ids == nil {
		s.ids = map[string]bool{}
	}
	for _, id := range ids {
		s.ids[id] = true
	}
}

func (s *idSet) remove(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.ids, id)
}

func (s *idSet) list() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.ids))
}

// take lists the ids, and empties the set.
func (s *idSet) take() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer clear(s.ids)
	return slices.Collect(maps.Keys(s.ids))
}
