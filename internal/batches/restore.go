package batches

import (
	"context"
	"errors"
	"slices"

	"github.com/remit/remit/internal/access"
	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/refusal"
)

// PauseAll holds every batch that a restore has found open.
func (s *Service) PauseAll(ctx context.Context) error {
	open := []batch.State{batch.AwaitingApproval, batch.Approved, batch.Running, batch.Undoing}
	for after := ""; ; {
		page, err := s.Ledger.BatchesIn(ctx, open, after, pageSize)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, id := range page {
			if _, err := s.change(ctx, id, func(c *batch.Change) error { return s.pause(ctx, c) }); err != nil {
				return err
			}
			after = id
		}
	}
}

func (s *Service) pause(ctx context.Context, c *batch.Change) error {
	first, err := s.find(ctx, &c.Batch, nil, func(*intent.Intent) bool { return true })
	if err == nil && first == nil {
		err = errors.New("batch " + c.Batch.ID + " has no member that can be read")
	}
	if err == nil {
		c.Pause(first)
	}
	return err
}

// Resume records what a batch is to do after a restore. That is for an administrator, or for someone who
// could resolve each of its members.
func (s *Service) Resume(ctx context.Context, caller authority.Actor, id string, choice batch.Choice, note string) (batch.Batch, error) {
	if err := errors.Join(refusal.CheckNote("note", note), s.Requests.Charge(caller)); err != nil {
		return batch.Batch{}, err
	}
	b, err := s.openToResume(ctx, caller, id)
	if err != nil {
		return b, err
	}
	if s.Authority.Restoring() {
		return b, refusal.New(refusal.Precondition, authority.Restoring, "finish the restore first, so that the targets' records have told what was done and undone")
	}
	undone, err := s.firstUndone(ctx, &b)
	if err != nil {
		return b, err
	}
	return s.changeAndCarry(ctx, id, func(c *batch.Change) error { return c.Resume(s.Authority.CanonicalActor(caller), choice, note, undone) })
}

func (s *Service) openToResume(ctx context.Context, caller authority.Actor, id string) (batch.Batch, error) {
	seen, err := s.Open(ctx, caller, id)
	if seen.ID != "" && seen.Who.Administers() {
		return seen.Batch, nil
	}
	if err != nil {
		return seen.Batch, err
	}
	beyond, err := s.find(ctx, &seen.Batch, nil, func(m *intent.Intent) bool { return seen.Who.CannotResolve(m) != nil })
	if beyond != nil {
		err = access.Forbid(seen.Who.CannotResolve(beyond))
	}
	return seen.Batch, err
}

// firstUndone gives a member whose undo has begun, or nil.
func (s *Service) firstUndone(ctx context.Context, b *batch.Batch) (undone *intent.Intent, err error) {
	err = s.eachPage(ctx, b, []intent.State{intent.Succeeded}, 0, func(page []intent.Intent) (bool, error) {
		err := s.Undos.MarkAll(ctx, page)
		if i := slices.IndexFunc(page, func(m intent.Intent) bool { return m.Undo != nil }); i >= 0 {
			undone = &page[i]
		}
		return undone == nil, err
	})
	return undone, err
}
