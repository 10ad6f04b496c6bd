package batches

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/internal/batch"
	"github.com/remit/remit/internal/intent"
	"github.com/remit/remit/internal/kernel"
	"github.com/remit/remit/internal/refusal"
	"github.com/remit/remit/internal/safely"
	"github.com/remit/remit/ledger"
	"github.com/remit/remit/receipts"
)

// EndedAt is when a batch last changed, if it is final. It is zero while the batch is open.
func (s *Service) EndedAt(ctx context.Context, id string) (time.Time, error) {
	b, err := s.read(ctx, id)
	if err != nil || !b.State.Final() {
		return time.Time{}, err
	}
	return b.UpdatedAt, nil
}

// Erase removes the personal data of a final batch, of its members, and of the undos that it made. The caller
// has checked the right to. The zero actor is Remit itself.
func (s *Service) Erase(ctx context.Context, id string, by authority.Actor, note string) error {
	b, err := s.read(ctx, id)
	if errors.Is(err, ledger.ErrNotFound) {
		return refusal.New(refusal.NotFound, refusal.BatchNotFound, "there is no batch %q", id)
	}
	if err == nil {
		err = batch.Begin(b, s.Ledger.Now()).Erase(by, note)
	}
	if err != nil {
		return err
	}
	err = s.eachPage(ctx, &b, nil, 0, func(page []intent.Intent) (bool, error) {
		return true, safely.ForEach(page, kernel.ChangesAtOnce, func(m intent.Intent) error { return s.eraseMember(ctx, &b, m, by, note) })
	})
	if err != nil {
		return err
	}
	_, err = s.change(ctx, id, func(c *batch.Change) error { return c.Erase(by, note) })
	return err
}

func (s *Service) eraseMember(ctx context.Context, b *batch.Batch, m intent.Intent, by authority.Actor, note string) error {
	if b.OnFailure == receipts.OnFailureUndo && m.State == intent.Succeeded {
		undo, err := s.ownUndo(ctx, b, m.ID)
		if err == nil && undo != nil && undo.State.Final() {
			err = s.Members.Kernel.Erase(ctx, *undo, by, note)
		}
		if err != nil {
			return err
		}
	}
	return s.Members.Kernel.Erase(ctx, m, by, note)
}
