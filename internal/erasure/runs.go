package erasure

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/safely"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

const (
	// runsAtOnce is how many runs are erased at once.
	runsAtOnce = 4
	// longestRecheck is how soon a run is looked at again while an open intent cites it.
	longestRecheck = 10 * time.Minute
	// eraseRunsFor is how long one pass goes on taking pages.
	eraseRunsFor = 10 * time.Second
)

// eraseOldRuns erases the runs that have been over for longer than the retention, and that no intent needs.
func (s *Service) eraseOldRuns(ctx context.Context) error {
	for began := time.Now(); time.Since(began) < eraseRunsFor; {
		old, err := s.Runs.Store().ClaimEnded(ctx, s.Ledger.Now().Add(-s.Retain), pageSize, min(s.Retain, longestRecheck))
		if err != nil || len(old) == 0 {
			return err
		}
		// A bundle that raises a max_age may have been applied on another replica.
		if err := s.Authority.Sync(ctx); err != nil {
			return err
		}
		err = safely.ForEach(old, runsAtOnce, func(id string) error { return s.eraseOldRun(ctx, id) })
		if err != nil || len(old) < pageSize {
			return err
		}
	}
	return nil
}

// eraseOldRun goes by the run itself, and not by the index that proposed it.
func (s *Service) eraseOldRun(ctx context.Context, id string) error {
	var until time.Time
	err := s.Runs.Exchange().Read(ctx, "", id, func(h *exchange.Held) error {
		until = s.keptUntil(h)
		return nil
	})
	switch {
	case errors.Is(err, ledger.ErrNotFound):
		return nil
	case err != nil:
		return err
	case s.Ledger.Now().Before(until):
		return s.Runs.Store().Keep(ctx, id, until)
	}
	// From here on a new citation would be denied as stale, so none that counts can slip in before the erasure.
	cited, err := s.citedByOpenIntent(ctx, id)
	if err != nil || cited {
		return err
	}
	return s.Runs.Exchange().Erase(ctx, "", "", id, "")
}

// keptUntil is the end of a run's retention or, if that is later, of the time in which it could be cited.
func (s *Service) keptUntil(h *exchange.Held) time.Time {
	v := h.View(h.Now)
	if v.State == run.StateOpen {
		return h.Now.Add(s.Retain)
	}
	keep := s.Retain
	for _, demand := range s.Authority.Bundle().Evidence {
		if demand.Topology == h.Topology && v.State == run.StateDone && !h.IsTrial() {
			keep = max(keep, time.Duration(demand.MaxAge))
		}
	}
	return v.EndedAt().Add(keep)
}

// citedByOpenIntent takes an intent that it cannot read for an open one.
func (s *Service) citedByOpenIntent(ctx context.Context, id string) (bool, error) {
	for after := ""; ; {
		citations, err := s.Runs.Store().Citations(ctx, id, after, pageSize)
		if err != nil || len(citations) == 0 {
			return false, err
		}
		anyVersion := map[string]int64{}
		for _, c := range citations {
			anyVersion[c.Intent] = 0
			after = c.Intent
		}
		intents, err := s.Ledger.SomeNewer(ctx, anyVersion, pageSize)
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(intents, func(in intent.Intent) bool { return in.Unreadable != nil || !in.State.Final() }) {
			return true, nil
		}
	}
}
