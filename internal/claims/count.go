package claims

import (
	"context"

	"github.com/remit/remit/internal/authority"
	"github.com/remit/remit/ledger"
)

// Count says how many tasks List would give, up to most. Every page of the console asks, so it goes by
// the index and reads no run.
func (s *Service) Count(ctx context.Context, caller authority.Actor, most int) (int, error) {
	who, err := s.Authority.Identify(ctx, caller)
	if err != nil {
		return 0, err
	}
	rows, err := s.Store.ReadyTasks(ctx, ledger.Want{Principal: who.ID}, ledger.TaskCursor{}, most)
	return len(rows), err
}
