package notify

import (
	"context"
	"fmt"
	"strings"

	"github.com/remit/remit/internal/action"
	"github.com/remit/remit/internal/batches"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/ledger"
)

// waiting reads the members of a batch that can still be approved: one team's, or with the empty name all.
func (s *Service) waiting(ctx context.Context, id, team string) (batches.Waiting, error) {
	now := s.Ledger.Now()
	return s.Batches.Waiting(ctx, id, func(m *intent.Intent) bool {
		return now.Before(m.Deadline) && (team == "" || s.Authority.TeamOfRequest(m.Request) == team)
	})
}

// asOne is an intent that waits for all that a batch's members do.
func asOne(w batches.Waiting) *intent.Intent {
	in := *w.First
	in.Quorum = w.Sum.Needs.Quorum
	in.Terms = w.Sum.Needs.Terms
	in.Deadline = w.Sum.Deadline
	return &in
}

func (s *Service) lookAtBatch(ctx context.Context, wait ledger.Wait) error {
	w, err := s.waiting(ctx, wait.IntentID, "")
	switch {
	case err != nil:
		return err
	case w.First == nil:
		return s.Ledger.EndWait(ctx, wait)
	}
	return s.lookAt(ctx, wait, asOne(w), w.Sum.Filled(), s.teamsOf(w.Sum.Actions()))
}

// describeBatch fills the same fields as for an intent, so that one hook serves both. To a team's
// hook the batch has only that team's members. The owner is the team that has all that are described, if one does.
func (s *Service) describeBatch(ctx context.Context, id, team string) (data action.EventData, owner string, err error) {
	w, err := s.waiting(ctx, id, team)
	if err != nil || w.First == nil {
		// It has nobody to ask any more. That is not always so in its own state yet.
		return action.EventData{BatchID: id}, "", err
	}
	data = describe(asOne(w), w.Sum.Filled(), s.Ledger.Now())
	data.IntentID = ""
	data.BatchID = id
	data.Members = w.Sum.Members
	data.Fields = nil
	data.Summary = fmt.Sprintf("A batch of %d: %s", w.Sum.Members, strings.Join(w.Sum.Actions(), ", "))
	data.FormattedAmount = strings.Join(w.Sum.FormatTotals(), " and ")
	// With several units, the amount is the largest total, so that a condition on it errs on the side of telling.
	data.Amount = 0
	for unit, total := range w.Sum.Totals {
		if total >= data.Amount {
			data.Amount = total
			data.Unit = unit
		}
	}
	if teams := s.teamsOf(w.Sum.Actions()); len(teams) == 1 {
		owner = teams[0]
	}
	return data, owner, nil
}
