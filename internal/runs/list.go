package runs

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/topology/run"
)

// Summary is a run in brief.
type Summary struct {
	ID, Topology, Subject string
	State                 run.State
	OpenedAt              time.Time
	Messages              int
}

// maxRunsRead bounds the runs that are loaded for one page.
const maxRunsRead = 100

// List reads a page of the runs that Read would show. A zero cursor in return means that it is the last.
func (s *Service) List(ctx context.Context, caller authority.Actor, before int64, limit int) ([]Summary, int64, error) {
	if _, err := s.authority.Identify(ctx, caller); err != nil {
		return nil, 0, err
	}
	found, err := s.runs.Latest(ctx, before, maxRunsRead+1)
	if err != nil {
		return nil, 0, err
	}
	var page []Summary
	for i, r := range found {
		if i == maxRunsRead || len(page) == limit {
			return page, found[i-1].Number, nil
		}
		var summary Summary
		err := s.Read(ctx, caller, r.ID, func(h *exchange.Held, _ []string) {
			summary = Summary{h.ID, h.Topology, h.Subject, h.View(h.Now).State, h.OpenedAt, h.Messages()}
		})
		if refused, ok := errors.AsType[*refusal.Error](err); ok && refused.Kind == refusal.NotFound {
			continue
		} else if err != nil {
			return nil, 0, err
		}
		page = append(page, summary)
	}
	return page, 0, nil
}
