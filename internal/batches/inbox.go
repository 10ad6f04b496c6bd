package batches

import (
	"context"
	"slices"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
)

const (
	// maxInbox bounds the batches that are looked at for one approver.
	maxInbox = 10_000
	// Most batches are told by their first few members, which are read for many batches at once.
	firstFew = 8
)

// Awaited is a batch that waits for one approver, by the first member that does.
type Awaited struct {
	ID     string
	Member intent.Intent
}

// Awaiting lists the batches with a member whose open seat the caller's approval would fill. Each stands by a member
// whose action fits the pattern, if it has one. cut says that there were too many to look at all.
func (s *Service) Awaiting(ctx context.Context, who access.Caller, action string) (list []Awaited, cut bool, err error) {
	if len(who.ActionsOf(authority.Approve)) == 0 {
		return nil, false, nil
	}
	ids, err := s.Ledger.BatchesIn(ctx, []batch.State{batch.AwaitingApproval}, "", maxInbox)
	if err != nil {
		return nil, false, err
	}
	for some := range slices.Chunk(ids, pageSize) {
		found, err := s.awaitedAmong(ctx, who, action, some)
		if err != nil {
			return nil, false, err
		}
		list = append(list, found...)
	}
	return list, len(ids) == maxInbox, nil
}

func (s *Service) awaitedAmong(ctx context.Context, who access.Caller, action string, ids []string) (list []Awaited, err error) {
	members, err := s.Ledger.FirstAwaiting(ctx, ids, firstFew)
	if err != nil {
		return nil, err
	}
	byBatch := map[string][]intent.Intent{}
	for _, m := range members {
		if m.Batch != nil {
			byBatch[m.Batch.ID] = append(byBatch[m.Batch.ID], m)
		}
	}
	sought := func(m *intent.Intent) bool {
		return (action == "" || authority.Match(action, m.Action)) && who.IsAwaited(m)
	}
	for _, id := range ids {
		awaited, err := s.firstAwaiting(ctx, id, byBatch[id], sought)
		if awaited == nil && err == nil && action != "" {
			awaited, err = s.firstAwaiting(ctx, id, byBatch[id], who.IsAwaited)
		}
		if err != nil {
			return nil, err
		}
		if awaited != nil {
			list = append(list, Awaited{ID: id, Member: *awaited})
		}
	}
	return list, nil
}

// firstAwaiting looks among a batch's first few waiting members, and reads the others only if it must.
func (s *Service) firstAwaiting(ctx context.Context, id string, few []intent.Intent, picked func(*intent.Intent) bool) (*intent.Intent, error) {
	if i := slices.IndexFunc(few, func(m intent.Intent) bool { return picked(&m) }); i >= 0 {
		return &few[i], nil
	}
	if len(few) < firstFew {
		return nil, nil
	}
	return s.find(ctx, &batch.Batch{ID: id}, awaiting, picked)
}

// Waiting is a batch with the sum of some members that await approval.
type Waiting struct {
	batch.Batch
	Sum batch.Sum
	// First is the first of those members, or nil if there is none.
	First *intent.Intent
}

// Waiting adds up the members of a batch that await approval and are picked. It does not ask who may see them.
func (s *Service) Waiting(ctx context.Context, id string, picked func(*intent.Intent) bool) (w Waiting, err error) {
	w.Batch, err = s.read(ctx, id)
	if err != nil || w.State != batch.AwaitingApproval {
		return w, err
	}
	err = s.each(ctx, &w.Batch, awaiting, func(m *intent.Intent) {
		if !picked(m) {
			return
		}
		if w.First == nil {
			w.First = new(*m)
		}
		w.Sum.Add(m, s.Authority.Tally(m).Filled)
	})
	return w, err
}
