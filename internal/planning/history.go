package planning

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/bundle"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/plan"
	"github.com/remit/remit/internal/undos"
	"github.com/remit/remit/ledger"
)

// historyPage is how many receipts a replay holds at once.
const historyPage = 2048

// replayer feeds a replay from the ledger, with each change of authority in its place among the decisions.
type replayer struct {
	*plan.Replay
	service *Service
	since   time.Time
	// amendments have been read and not yet fed. nextSeq follows the last that was read.
	amendments []ledger.Recorded
	nextSeq    int64
}

// newReplayer also gives the stretch of history that the replay needs, to know its budgets at since.
func (s *Service) newReplayer(ctx context.Context, active, candidate *bundle.Bundle, team string, since time.Time, workers int) (*replayer, ledger.Stretch, error) {
	r := &replayer{service: s, since: since, Replay: plan.New(plan.Config{
		Active: active, Candidate: candidate, Team: team, Since: since, Workers: workers, Action: s.earlierAction, Holders: s.holders,
	})}
	delegated, err := s.ledger.DelegatedBudgets(ctx, since)
	if err != nil {
		return nil, ledger.Stretch{}, err
	}
	whole, err := s.ledger.StretchFrom(ctx, r.Horizon(delegated))
	return r, whole, err
}

// earlierAction is nil for a bundle that this program no longer loads.
func (s *Service) earlierAction(digest, name string) (*action.Action, error) {
	b, err := s.authority.Bundles.Declaring(s.jobs.UntilAbandon(), digest, name)
	if _, unloadable := errors.AsType[bundle.Problems](err); unloadable {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return b.Actions[name], nil
}

func (s *Service) holders(ctx context.Context, key string) ([]intent.Intent, error) {
	const formerHolders = 20
	found, err := s.ledger.SameKey(ctx, key, formerHolders)
	if err != nil {
		return nil, err
	}
	finder := undos.Finder{Ledger: s.ledger, Authority: s.authority}
	return found, finder.MarkAll(ctx, found)
}

// read gives the first page of a stretch, and what is left of it.
func (r *replayer) read(ctx context.Context, s ledger.Stretch) ([]ledger.Recorded, ledger.Stretch, error) {
	page, left, err := r.service.ledger.HistoryOf(ctx, r.Actions(), ledger.Stretch{First: s.First, End: min(s.End, s.First+historyPage)}, r.since)
	s.First = left.First
	return page, s, err
}

// feed replays a page.
func (r *replayer) feed(ctx context.Context, page []ledger.Recorded) (found plan.Findings, err error) {
	// An amendment that a decision saw had committed before the page was read, so one look finds it.
	looked := false
	for len(page) > 0 {
		if len(r.amendments) == 0 && !looked {
			r.amendments, err = r.service.ledger.Amendments(ctx, r.nextSeq, historyPage)
			if err != nil {
				return found, err
			}
			r.nextSeq += int64(len(r.amendments))
			looked = len(r.amendments) < historyPage
		}
		var merged []plan.Record
		for len(page) > 0 && (len(r.amendments) > 0 || looked) {
			from := &page
			if len(r.amendments) > 0 && r.amendments[0].ID < page[0].ID {
				from = &r.amendments
			}
			merged = append(merged, plan.Record((*from)[0]))
			*from = (*from)[1:]
		}
		part, err := r.Feed(ctx, merged)
		if err != nil {
			return found, err
		}
		found.Add(part.Coverage)
		found.Differences = append(found.Differences, part.Differences...)
	}
	return found, nil
}

// catchUp feeds the changes of authority that came after the last decision.
func (r *replayer) catchUp(ctx context.Context) error {
	_, err := r.feed(ctx, []ledger.Recorded{{ID: math.MaxInt64}})
	return err
}
