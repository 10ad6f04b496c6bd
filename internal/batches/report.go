package batches

import (
	"context"
	"time"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/memory"
)

// Page picks some of a batch's members.
type Page struct {
	// States is nil for members in any.
	States     []intent.State
	From, Size int
}

// Report is a batch with one page of its members. For a principal who may not see them all, its totals and
// counts are of the others.
type Report struct {
	batch.Batch
	// Repeated says that a preview has found the batch stored already.
	Repeated bool
	// Hidden counts the members that are left out of everything.
	Hidden  int
	Members []intent.Intent
	// Next is the index at which the next page begins, or zero after the last.
	Next int
	// Undo is, while it is UNDOING, the intent that it has proposed to undo the current member. It may be empty.
	Undo string
}

// Get reads a batch that the caller may see, once it is at rest or the wait is over.
func (s *Service) Get(ctx context.Context, caller authority.Actor, id string, page Page, wait time.Duration) (Report, error) {
	seen, err := s.Open(ctx, caller, id)
	if err != nil {
		return Report{}, err
	}
	if wait > 0 {
		// A member may have been approved by itself a moment ago, so that the batch no longer rests.
		seen.Batch = s.Await(ctx, s.refresh(ctx, seen.Batch), wait)
	}
	return s.Report(ctx, seen, page)
}

// ReportTo is Report for a caller whose request has been carried out. That stands even if the caller has
// lost its rights since, so it is then told only where the batch is.
func (s *Service) ReportTo(ctx context.Context, caller authority.Actor, b batch.Batch, page Page) (Report, error) {
	who, err := s.Authority.Caller(caller)
	if err != nil {
		bare := batch.Batch{ID: b.ID, State: b.State, BatchTerms: b.BatchTerms}
		bare.Totals = nil
		return Report{Batch: bare, Hidden: b.Size}, nil //nolint:nilerr // an error would say that nothing was stored
	}
	return s.Report(ctx, see(b, who), page)
}

// Report reads what goes with a batch in an answer.
func (s *Service) Report(ctx context.Context, seen Seen, page Page) (r Report, err error) {
	r.Batch, err = s.withoutForeign(ctx, &seen)
	if err != nil {
		return r, err
	}
	if err := s.count(ctx, &seen, &r); err != nil {
		return r, err
	}
	if err := s.readPage(ctx, &seen, page, &r); err != nil {
		return r, err
	}
	if r.State == batch.Undoing && r.Hidden == 0 && r.Size == seen.Size {
		view, err := s.look(ctx, &seen.Batch)
		if err != nil {
			return r, err
		}
		if view.OwnUndo != nil {
			r.Undo = view.OwnUndo.ID
		}
	}
	bytes := 0
	for i := range r.Members {
		bytes += r.Members[i].Size()
	}
	// Something may have been stored, so the room for the answer is counted and not refused.
	memory.TabOf(ctx).Settle(memory.AnswerCost(bytes))
	return r, s.Undos.MarkAll(ctx, r.Members)
}

func (s *Service) count(ctx context.Context, seen *Seen, r *Report) (err error) {
	if seen.Whole {
		if r.Counts == nil {
			r.Counts, err = s.Ledger.CountMembers(ctx, r.ID)
		}
		return err
	}
	var sum batch.Sum
	err = s.each(ctx, &seen.Batch, nil, func(m *intent.Intent) {
		if seen.Shows(m) {
			sum.Add(m, nil)
		}
	})
	r.Counts = sum.ByState
	r.Totals = sum.Totals
	r.Hidden = r.Size - sum.Members
	if r.Hidden > 0 {
		r.Reasons = nil // they name members
	}
	return err
}

func (s *Service) readPage(ctx context.Context, seen *Seen, want Page, r *Report) error {
	bytes := 0
	return s.eachPage(ctx, &seen.Batch, want.States, want.From, func(page []intent.Intent) (bool, error) {
		for _, m := range page {
			if !seen.Shows(&m) {
				continue
			}
			if len(r.Members) == want.Size || bytes > memory.MaxPage {
				r.Next = m.Batch.Index
				return false, nil
			}
			if err := s.Ledger.Complete(ctx, &m); err != nil {
				return false, err
			}
			r.Members = append(r.Members, m)
			bytes += m.Size()
		}
		return true, nil
	})
}

// Intents lists a batch's members and what has undone them, for a caller who may see every member.
func (s *Service) Intents(ctx context.Context, who access.Caller, id string) (list []string, err error) {
	if err := s.MustSeeWhole(ctx, who, id); err != nil {
		return nil, err
	}
	var undos []string
	err = s.each(ctx, &batch.Batch{ID: id}, nil, func(m *intent.Intent) {
		list = append(list, m.ID)
		if m.Undo != nil {
			undos = append(undos, m.Undo.By)
		}
	})
	if err != nil {
		return nil, err
	}
	briefs, err := s.Ledger.Log().Briefs(ctx, undos)
	for _, undo := range briefs {
		if who.MaySee(&undo.Intent) {
			list = append(list, undo.Intent.ID)
		}
	}
	return list, err
}
