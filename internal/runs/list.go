package runs

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/exchange"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/topology/run"
	"github.com/remit/remit/ledger"
)

// Summary is a run in brief.
type Summary struct {
	ID, Topology, Subject string
	State                 run.State
	OpenedAt              time.Time
	Messages              int
}

// Filter picks runs. A field that is empty picks all.
type Filter struct {
	Topology, Subject string
	State             run.State
}

func (f Filter) picks(s Summary) bool {
	return cmp.Or(f.Topology, s.Topology) == s.Topology && cmp.Or(f.Subject, s.Subject) == s.Subject && cmp.Or(f.State, s.State) == s.State
}

var allStates = []string{string(run.StateOpen), string(run.StateDone), string(run.StateFailed), string(run.StateHalted), string(run.StateCancelled)}

// maxRunsRead bounds the runs that are loaded for one page.
const maxRunsRead = 100

// List reads a page of the runs that Read would show. A zero cursor in return means that it is the last.
// The index only proposes runs. Each is read, and shown as it stands.
func (s *Service) List(ctx context.Context, caller authority.Actor, filter Filter, before int64, limit int) ([]Summary, int64, error) {
	if err := errors.Join(refusal.CheckName("topology", filter.Topology), refusal.CheckName("subject", filter.Subject)); err != nil {
		return nil, 0, err
	}
	who, err := s.authority.Identify(ctx, caller)
	if err != nil {
		return nil, 0, err
	}
	search, err := s.searchFor(ctx, who, filter)
	if err != nil {
		return nil, 0, err
	}
	found, err := s.runs.Latest(ctx, search, before, maxRunsRead+1)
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
		if filter.picks(summary) {
			page = append(page, summary)
		}
	}
	return page, 0, nil
}

func (s *Service) searchFor(ctx context.Context, who access.Caller, filter Filter) (ledger.RunFilter, error) {
	search := ledger.RunFilter{Topology: filter.Topology, States: allStates}
	if filter.State != "" {
		search.States = []string{string(filter.State)}
	}
	if inspected := who.Oversight().Inspects; !inspected[""] {
		search.Inspected = inspected.Patterns()
		search.Participant = who.ID
		search.Reviewed = s.reviewedBy(who)
	}
	if filter.Subject == "" {
		return search, nil
	}
	topologies := []string{filter.Topology}
	if filter.Topology == "" {
		used, err := s.runs.Topologies(ctx)
		if err != nil {
			return search, err
		}
		topologies = slices.AppendSeq(used, maps.Keys(s.authority.Bundle().Topologies))
	}
	search.Subjects = exchange.SubjectHashes(topologies, filter.Subject)
	return search, nil
}

// reviewedBy lists the topologies that give evidence for an action which the caller may approve or inspect.
func (s *Service) reviewedBy(who access.Caller) []string {
	var topologies []string
	for action, demand := range s.authority.Bundle().Evidence {
		if who.MayOnSomeResource(authority.Approve, action) || who.MayOnSomeResource(authority.Inspect, action) {
			topologies = append(topologies, demand.Topology)
		}
	}
	return topologies
}
