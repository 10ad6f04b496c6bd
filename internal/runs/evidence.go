package runs

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/ids"
	"github.com/remit/remit/internal/topology"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

// Judge checks a citation against the latest state of its run, and says how many events that had.
func (s *Service) Judge(ctx context.Context, active *bundle.Bundle, citation run.Citation, now time.Time) (verdict run.Verdict, seen int64, err error) {
	err = ledger.ErrNotFound
	if ids.IsRun(citation.Run()) {
		err = s.exchange.Read(ctx, "", citation.Run(), func(h *exchange.Held) error {
			if h.Bundle != active.Digest {
				pinned, err := s.authority.Bundles.Declaring(ctx, h.Bundle, h.Topology)
				if err != nil {
					return err
				}
				citation.Outdated = !active.SameTopology(pinned, h.Topology)
			}
			verdict = citation.Check(h.Run, now)
			seen = int64(len(h.Events()))
			return nil
		})
	}
	if errors.Is(err, ledger.ErrNotFound) {
		return citation.Check(nil, now), 0, nil
	}
	return verdict, seen, err
}

// AuthorsCitedBy lists those on whose messages a stored intent's evidence rests. A run that is gone or
// cannot be read has none, and the intent's next decision says what follows from that.
func (s *Service) AuthorsCitedBy(ctx context.Context, intent string, demand topology.Evidence) (authors []authority.Author, err error) {
	citations, err := s.ledger.CitedBy(ctx, intent)
	if err != nil || len(citations) == 0 {
		return nil, err
	}
	err = s.exchange.Read(ctx, "", citations[0].Run, func(h *exchange.Held) error {
		authors = h.Authors(demand, citations[0].Handles, h.Now)
		return nil
	})
	if ledger.Failed(err) {
		return nil, err
	}
	return authors, nil
}
