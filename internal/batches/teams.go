package batches

import (
	"context"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
)

// A batch may mix teams. To someone who has nothing to do with one of them, that team's members are not there:
// they are not even counted as hidden.

// isForeign reports whether a member is of a team that the principal has nothing to do with.
func (s *Seen) isForeign(m *intent.Intent) bool { return !s.Shows(m) && !s.Who.Knows(m.Action) }

// withoutForeign gives the batch as it is to be shown. It is no longer fit to read members by.
func (s *Service) withoutForeign(ctx context.Context, seen *Seen) (batch.Batch, error) {
	shown := seen.Batch
	if seen.Whole || len(s.Authority.Bundle().Teams) == 0 {
		return shown, nil
	}
	err := s.each(ctx, &seen.Batch, nil, func(m *intent.Intent) {
		if seen.isForeign(m) {
			shown.Size--
		}
	})
	if shown.Size < seen.Size {
		shown.Content = nil
		shown.Reasons = nil
		shown.Undone = 0
	}
	return shown, err
}

// HasForeign reports whether a batch has members of a team that the caller has nothing to do with.
func (s *Service) HasForeign(ctx context.Context, who access.Caller, id string) (bool, error) {
	if len(s.Authority.Bundle().Teams) == 0 {
		return false, nil
	}
	seen := Seen{Batch: batch.Batch{ID: id}, Who: who}
	foreign, err := s.find(ctx, &seen.Batch, nil, seen.isForeign)
	return foreign != nil, err
}

// WaitingFor is Waiting for the members that await one approver, as that one may see the batch.
func (s *Service) WaitingFor(ctx context.Context, who access.Caller, id string) (Waiting, error) {
	w, err := s.Waiting(ctx, id, who.IsAwaited)
	if err != nil || w.First == nil {
		return w, err
	}
	w.Batch, err = s.withoutForeign(ctx, new(see(w.Batch, who)))
	return w, err
}
